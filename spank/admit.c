#include "spank/admit.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "spank/controller.h"
#include "spank/record.h"
#include "spank/resolve.h"

enum {
    REGROUP_POLL_MS = 200
};

/* What the defaults and the verdict depend on. */
struct job_summary {
    char cluster[72], account[256], partition[256];
    int64_t node_count, restart;
};

/* Whether the variables are this job's. In a heterogeneous job, they mix all components. */
static bool summarise_environment(const struct admission *admission,
                                  const struct environment *environment,
                                  struct job_summary *summary)
{
    const struct {
        const char *name;
        char *value;
        size_t size;
    } texts[] = {{"SLURM_CLUSTER_NAME", summary->cluster, sizeof summary->cluster},
                 {"SLURM_JOB_ACCOUNT", summary->account, sizeof summary->account},
                 {"SLURM_JOB_PARTITION", summary->partition, sizeof summary->partition}};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *value = environment_get(environment, texts[i].name);
        snprintf(texts[i].value, texts[i].size, "%s", value ? value : "");
    }
    summary->node_count = environment_number(environment, "SLURM_JOB_NUM_NODES", 0);
    summary->restart = environment_number(environment, "SLURM_RESTART_COUNT", 0);
    return environment_number(environment, "SLURM_JOB_ID", 0) == admission->job &&
           admission->component_count <= 1 && !environment_get(environment, "SLURM_HET_SIZE") &&
           *summary->cluster && summary->node_count;
}

/* A later component's words are in its network: the environment has only those of the leader. */
static void summarise_job(struct admission *admission, struct job_summary *summary)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(admission->job, &list, &job, NULL) == 0) {
        snprintf(summary->cluster, sizeof summary->cluster, "%s", job.cluster);
        snprintf(summary->account, sizeof summary->account, "%s", job.account);
        snprintf(summary->partition, sizeof summary->partition, "%s", job.partition);
        summary->node_count = job.node_count;
        summary->restart = job.restart;
        if (job.is_later_component && admission->ask.source != ASK_STATED) {
            admission->ask = (struct ask){.source = ASK_NONE};
            ask_from_network(&admission->ask, job.network, NULL);
        }
    }
    job_list_free(&list);
}

static bool read_admin_comment(uint32_t id, struct verdict *grant)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool found = controller_find_job(id, &list, &job, NULL) == 0 &&
                 record_read_grant(job.comment, job.restart, grant);

    job_list_free(&list);
    return found;
}

/* Whether the job has lost a node that its grant still counts on. */
static bool awaits_spare(uint32_t id, const struct verdict *grant)
{
    struct job_list list = {0};
    struct strlist nodes = {0};
    struct slurm_job job;
    bool awaits = grant->node_count && controller_find_job(id, &list, &job, NULL) == 0 &&
                  hostlist_expand(job.nodes, &nodes, NULL) == 0 &&
                  (int64_t)nodes.count < grant->node_count;

    strlist_free(&nodes);
    job_list_free(&list);
    return awaits;
}

static void fetch(struct admission *admission, const struct site *site,
                  const struct job_summary *summary)
{
    static const struct verdict_sources sources = {.ask_daemon = verdict_fetch,
                                                   .read_admin_comment = read_admin_comment};
    const struct step_query query = {
        .site = site,
        .words = &admission->ask.words,
        .request = {.cluster = summary->cluster,
                    .host = admission->host,
                    .job = admission->job,
                    .restart = summary->restart,
                    .uid = -1,
                    .with_key = admission->with_key,
                    .on_wait = admission->on_wait},
    };

    admission->verdict = resolve_verdict(&query, &sources);
    /* A step that follows a node's loss at once must wait until the watcher has put a spare in. */
    int64_t deadline = clock_steady_ms() + 1000 * (site->watch_interval + site->reserve_timeout);
    while (awaits_spare(admission->job, &admission->verdict) && clock_steady_ms() < deadline) {
        clock_sleep_ms(REGROUP_POLL_MS);
        admission->verdict = resolve_verdict(&query, &sources);
    }
}

static void admit_component(struct admission *admission, const struct site *site,
                            const struct environment *environment)
{
    struct ask *ask = &admission->ask;
    struct job_summary summary;

    admission->verdict = (struct verdict){.status = VERDICT_NONE};
    bool is_described = summarise_environment(admission, environment, &summary);
    bool is_heterogeneous =
        admission->component_count > 1 || environment_get(environment, "SLURM_HET_SIZE");
    if (ask->source == ASK_NONE && !is_heterogeneous && !ask_may_have_defaults(site, environment))
        return;
    if (!is_described)
        summarise_job(admission, &summary);
    ask_apply_defaults(ask, site, environment, summary.partition, summary.node_count);
    if (ask->source == ASK_NONE)
        return;
    /* srun --jobid does not set it, and the step's nodes need it. */
    if (!is_described)
        environment->set(environment->context, "SLURM_CLUSTER_NAME", summary.cluster);
    if (!*summary.cluster)
        verdict_set_unavailable(&admission->verdict, "slurmctld gives no job %u", admission->job);
    else if (ask->words.need != NEED_OFF)
        fetch(admission, site, &summary);
    else if (verdict_is_enforced(site, summary.cluster, summary.account, summary.partition))
        admission->verdict.status = VERDICT_OFF;
    /* A user who did not ask need not hear of an outage. */
    if (admission->verdict.status == VERDICT_UNAVAILABLE && ask->source == ASK_SITE_DEFAULT &&
        !words_insist(&ask->words))
        admission->verdict.status = VERDICT_OFF;
}

void admit_job(struct admission *admission, const struct site *site,
               const struct environment *environment)
{
    admit_component(admission, site, environment);
    for (uint32_t offset = 1; offset < admission->component_count; offset++) {
        if (verdict_stops(&admission->verdict, &admission->ask.words))
            return;
        /* Slurm numbers the components in order, from the leader on. */
        struct admission later = {.job = admission->job + offset,
                                  .component_count = admission->component_count,
                                  .on_wait = admission->on_wait};
        admit_component(&later, site, environment);
        if (verdict_stops(&later.verdict, &later.ask.words))
            *admission = later;
    }
}
