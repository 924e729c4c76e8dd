/*
 * In srun: fetches the verdict once and sends it with the step, so that all its tasks get the same
 * one whatever happens to sharp_am meanwhile, and a refusal is one line rather than one a node.
 */
#include <stdlib.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/strlist.h"
#include "spank/plugin/plugin.h"
#include "spank/reserve.h"
#include "spank/resolve.h"

enum {
    REGROUP_POLL_MS = 200
};

/* The verdict that was fetched before the step was made, and for which job. */
static struct verdict early_verdict;
static uint32_t early_job;
/* The job that srun was started in; 0 if none. */
static uint32_t enclosing_job;
static bool makes_its_own_job;

/* job_submit.lua cannot reach an srun's tasks, so this is read from the command line. */
static void apply_network(struct ask *ask, spank_t spank)
{
    int task_words = 0;
    char **task;

    if (ask->stated || ask->recorded || spank_get_item(spank, S_JOB_ARGV, &task_words, &task) ||
        !comma_list_contains(srun_option("--network", task_words), "sharp"))
        return;
    ask->stated = true;
    setenv(STEP_WORDS_VARIABLE, "0:preferred;", 1);
}

static void apply_defaults(struct ask *ask, const struct site *site, uint32_t id)
{
    const char *partition = getenv("SLURM_JOB_PARTITION");
    int64_t nodes = getenv_number(getenv_of_process, NULL, "SLURM_JOB_NUM_NODES", 0);
    struct job_list list = {0};
    struct slurm_job job;

    if (ask->stated || ask->recorded || !site_has_defaults(site))
        return;
    if (partition && nodes && getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0) == id)
        ask_apply_defaults(ask, site, partition, nodes);
    else if (controller_find_job(id, &list, &job, NULL) == 0)
        ask_apply_defaults(ask, site, job.partition, job.node_count);
    job_list_free(&list);
}

/* With --jobid, srun does not set the variable, which the step's nodes need too. */
static const char *cluster_of(uint32_t id)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (!getenv("SLURM_CLUSTER_NAME") && controller_find_job(id, &list, &job, NULL) == 0)
        setenv("SLURM_CLUSTER_NAME", job.cluster, 1);
    job_list_free(&list);
    return getenv("SLURM_CLUSTER_NAME");
}

static void send_with_step(const struct verdict *verdict, const struct ask *ask, uint32_t job,
                           uint32_t step)
{
    json_object *json = verdict_to_json(verdict);
    char words[WORDS_MAX_TEXT];

    json_put_int(json, "job", job);
    json_put_int(json, "step", step);
    json_put_text(json, "words", words_format(&ask->words, words));
    if (json_text(json))
        setenv(STEP_VERDICT_VARIABLE, json_text(json), 1);
    json_object_put(json);
}

/* INT64_MAX if slurmctld does not say. */
static int64_t count_nodes_left(uint32_t id)
{
    struct job_list list = {0};
    struct strlist nodes = {0};
    struct slurm_job job;
    bool is_known = controller_find_job(id, &list, &job, NULL) == 0 &&
                    hostlist_expand(job.nodes, &nodes, NULL) == 0;
    int64_t count = is_known ? (int64_t)nodes.count : INT64_MAX;

    strlist_free(&nodes);
    job_list_free(&list);
    return count;
}

static struct verdict resolve_in_srun(const struct site *site, const struct ask *ask, uint32_t job)
{
    /* srun runs as the user, so it can neither reserve nor read a node's record. */
    static const struct verdict_sources sources = {.ask_daemon = verdict_fetch,
                                                   .read_admin_comment = job_read_grant};
    struct step_query query = {
        .site = site,
        .ask = ask,
        .request = {.cluster = cluster_of(job), .job = job, .uid = -1},
    };

    query.request.restart = getenv_number(getenv_of_process, NULL, "SLURM_RESTART_COUNT", 0);
    struct verdict verdict = resolve_verdict(&query, &sources);
    /* A step that follows a node's loss at once must wait until the watcher has put a spare in. */
    int64_t nodes_left = verdict.node_count ? count_nodes_left(job) : INT64_MAX;
    int64_t deadline = clock_steady_ms() + 1000 * (site->watch_interval + site->reserve_timeout);
    while (verdict.node_count > nodes_left && clock_steady_ms() < deadline) {
        clock_sleep_ms(REGROUP_POLL_MS);
        verdict = resolve_verdict(&query, &sources);
    }
    return verdict;
}

/* A step that is made and never launched keeps its CPUs until its job ends, so refuse before. */
int launch_check_before_step(const struct plugin_call *call)
{
    const struct ask *ask = submit_first_ask();
    bool names_job = spank_context() == S_CTX_LOCAL && srun_option("--jobid", 0);
    const struct site *site;

    enclosing_job =
        names_job ? 0 : (uint32_t)getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0);
    makes_its_own_job = !names_job && !enclosing_job && !getenv("SLURM_JOBID");
    if (spank_context() != S_CTX_LOCAL || !enclosing_job || early_job || getenv("SLURM_HET_SIZE") ||
        !words_insist(&ask->words) || !(site = plugin_site(call)))
        return 0;
    early_job = enclosing_job;
    early_verdict = resolve_in_srun(site, ask, early_job);
    if (!verdict_stops(&early_verdict, &ask->words))
        return 0;
    plugin_tell(&early_verdict, &ask->words);
    return -1;
}

/* srun calls us for whichever component's thread runs first. All share the step's id. */
static uint32_t first_component(uint32_t job)
{
    int64_t leader = getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0);

    return submit_component_count() > 1 && leader ? (uint32_t)leader + srun_het_group(0) : job;
}

int launch_prepare(const struct plugin_call *call)
{
    struct ask ask = *submit_first_ask();
    const struct site *site = plugin_site(call);
    struct verdict verdict = early_verdict;
    uint32_t job, step;

    if (!site || spank_get_item(call->spank, S_JOB_ID, &job) ||
        spank_get_item(call->spank, S_JOB_STEPID, &step))
        return 0;
    job = first_component(job);
    apply_network(&ask, call->spank);
    apply_defaults(&ask, site, job);
    if (!ask_wants_sharp(&ask))
        return 0;
    if (job != early_job)
        verdict = resolve_in_srun(site, &ask, job);
    if (verdict.status == VERDICT_UNKNOWN)
        return 0; /* the step's nodes decide: they can reserve, and a user cannot */
    plugin_tell(&verdict, &ask.words);
    send_with_step(&verdict, &ask, job, step);
    /* In a job that goes on, the step is launched all the same, and its tasks are stopped. */
    return makes_its_own_job && verdict_stops(&verdict, &ask.words) ? -1 : 0;
}
