/* On a node: finds the step's verdict, exports it, and keeps a refused job's tasks from running. */
#include <stdlib.h>
#include <string.h>

#include "spank/environment.h"
#include "spank/plugin/plugin.h"
#include "spank/reserve.h"

/* Slurm's ids for the steps that run a script, and that only hold a container. */
#define BATCH_STEP 0xfffffffbU
#define EXTERN_STEP 0xfffffffcU

/* One slurmstepd runs one step. */
static struct {
    struct ask ask;
    struct verdict verdict;
    bool speaks; /* this node prints the step's line */
    char cluster[72];
    struct node_job job;
    uint32_t id;
    struct error bad_words;    /* that reached the job by a way which we could not check */
    char other_component[640]; /* why it stops the job */
} step;

static const char *get_from_job(void *spank, const char *name)
{
    static char value[16384];
    spank_err_t status = spank_getenv(spank, name, value, sizeof value);

    return status == ESPANK_SUCCESS ? value : status == ESPANK_NOSPACE ? "" : NULL;
}

static void set_in_job(void *spank, const char *name, const char *value)
{
    if (value)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

/* A step on one component alone is no heterogeneous one, and has only its own entry. */
static const char *entry_of_group(const char *list, int64_t group)
{
    for (const char *entry = list, *end; (end = strchr(entry, ';')); entry = end + 1)
        if (strtoll(entry, NULL, 10) == group)
            return entry;
    return list;
}

/* srun lists its components' words; their job ids follow the leader's, which the tasks see. */
static void ask_from_srun(spank_t spank)
{
    int64_t leader = getenv_number(get_from_job, spank, "SLURM_JOB_ID", step.job.id);
    const char *list = get_from_job(spank, STEP_WORDS_VARIABLE);
    char words[WORDS_MAX_TEXT];

    if (!list)
        return;
    const char *entry = entry_of_group(list, step.job.id - leader);
    entry += strspn(entry, "0123456789:");
    snprintf(words, sizeof words, "%.*s", (int)strcspn(entry, ";"), entry);
    if (!strcmp(words, STEP_WORDS_RECORDED))
        ask_for_what_is_recorded(&step.ask);
    else if (*words)
        ask_from_text(&step.ask, "", words, NULL);
}

static void find_ask(spank_t spank, const struct site *site)
{
    int64_t nodes = getenv_number(get_from_job, spank, "SLURM_JOB_NUM_NODES", 0);

    if (step.id != BATCH_STEP && get_from_job(spank, STEP_WORDS_VARIABLE))
        ask_from_srun(spank);
    else
        ask_from_environment(&step.ask, get_from_job, spank, &step.bad_words);
    ask_apply_defaults(&step.ask, site, get_from_job(spank, "SLURM_JOB_PARTITION"), nodes);
}

static bool take_verdict_from_srun(spank_t spank)
{
    const char *text = get_from_job(spank, STEP_VERDICT_VARIABLE);
    json_object *json = text ? json_parse_object(text, strlen(text), NULL) : NULL;
    bool ours = step.id != BATCH_STEP && json_get_int(json, "job", -1) == step.job.id &&
                json_get_int(json, "step", -1) == step.id &&
                ask_from_text(&step.ask, "", json_get_text(json, "words", NULL), NULL) == 0;

    if (ours) {
        verdict_from_json(json, &step.verdict);
        step.verdict.key[0] = '\0';
    }
    json_object_put(json);
    return ours;
}

static struct verdict_request request_for_node(void)
{
    return (struct verdict_request){.cluster = step.cluster,
                                    .host = step.job.node,
                                    .job = step.job.id,
                                    .uid = step.job.uid,
                                    .with_key = true};
}

/* srun's verdict stands. This adds the key, which srun does not carry, and this node's adapters. */
static void complete_grant(const struct site *site)
{
    struct verdict_request request = request_for_node();
    struct verdict own = {.status = VERDICT_UNAVAILABLE};

    if (!step.verdict.offline)
        verdict_fetch(site, &step.ask.words, &request, &own);
    if (own.status == VERDICT_GRANTED)
        node_remember(site, &step.job, &own);
    else if (own.status == VERDICT_UNAVAILABLE)
        node_recall(site, &step.job, &own);
    if (own.status == VERDICT_GRANTED && !strcmp(own.grant, step.verdict.grant))
        step.verdict = own;
}

static void fetch_or_reserve(const struct site *site, int64_t restart)
{
    struct verdict_request request = request_for_node();
    struct verdict *verdict = &step.verdict;
    struct error error;

    request.restart = step.ask.recorded ? 0 : restart;
    request.look_up = !step.ask.recorded;
    verdict_fetch(site, &step.ask.words, &request, verdict);
    if (verdict->status == VERDICT_ASK_SLURM) {
        if (job_look_up_and_reserve(site, step.job.id, step.job.uid, &step.ask.words, step.cluster,
                                    sizeof step.cluster, &error) < 0) {
            verdict_set_unavailable(verdict, "%s", error.text);
            return;
        }
        request = request_for_node();
        verdict_fetch(site, &step.ask.words, &request, verdict);
    }
    if (step.ask.recorded && verdict->status == VERDICT_UNKNOWN)
        verdict->status = VERDICT_NONE;
    if (verdict->status > VERDICT_UNAVAILABLE)
        verdict_set_unavailable(verdict, "no node could learn about job %u from slurmctld in time",
                                step.job.id);
}

static void decide_alone(const struct site *site, int64_t restart)
{
    struct verdict remembered;

    fetch_or_reserve(site, restart);
    if (step.verdict.status == VERDICT_GRANTED)
        node_remember(site, &step.job, &step.verdict);
    if (step.verdict.status != VERDICT_UNAVAILABLE)
        return;
    if (node_recall(site, &step.job, &remembered) && remembered.restart >= restart &&
        verdict_has_shape(&remembered, &step.ask.words.shape))
        step.verdict = remembered;
    else if (step.id != BATCH_STEP ||
             !job_recall_grant(step.job.id, &step.ask.words, &step.verdict))
        ask_excuse(&step.ask, &step.verdict);
}

void step_decide(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    spank_t spank = call->spank;
    uint32_t node_index = 0;

    if (!site || spank_get_item(spank, S_JOB_ID, &step.job.id) ||
        spank_get_item(spank, S_JOB_STEPID, &step.id) ||
        spank_get_item(spank, S_JOB_UID, &step.job.uid) || step.id == EXTERN_STEP)
        return;
    bool srun_decided = take_verdict_from_srun(spank);
    if (!srun_decided)
        find_ask(spank, site);
    spank_get_item(spank, S_JOB_NODEID, &node_index);
    step.speaks = !srun_decided && (step.id == BATCH_STEP || node_index == 0);
    if (step.id == BATCH_STEP && get_from_job(spank, "SLURM_HET_SIZE"))
        job_other_component_stops(step.job.id, step.other_component, sizeof step.other_component);
    if (!ask_wants_sharp(&step.ask))
        return;
    /* The user can change this name; sharp_am then has no verdict, and slurmctld gives the true
     * one. */
    const char *cluster = get_from_job(spank, "SLURM_CLUSTER_NAME");
    bool usable = cluster && *cluster && !cluster[strcspn(cluster, "/ \t\n")];
    snprintf(step.cluster, sizeof step.cluster, "%.64s", usable ? cluster : "-");
    step.job.node = getenv("SLURMD_NODENAME"); /* slurmstepd's own, not the job's */
    if (!step.job.node)
        verdict_set_unavailable(&step.verdict, "slurmstepd does not say which node this is");
    else if (!srun_decided)
        decide_alone(site, getenv_number(get_from_job, spank, "SLURM_RESTART_COUNT", 0));
    else if (step.verdict.status == VERDICT_GRANTED)
        complete_grant(site);
    /* Where no prolog has done it: there are no hooks, or the request came by slurmrestd. */
    if (step.id == BATCH_STEP && verdict_stops(&step.verdict, &step.ask.words))
        job_requeue_if_due(site, step.job.id, &step.ask.words, &step.verdict);
}

void step_export(const struct plugin_call *call)
{
    const struct environment environment = {get_from_job, set_in_job, call->spank};
    const struct site *site = plugin_site(call);

    if (!site || step.id == EXTERN_STEP)
        return;
    spank_unsetenv(call->spank, STEP_WORDS_VARIABLE);
    spank_unsetenv(call->spank, STEP_VERDICT_VARIABLE);
    environment_apply(&environment, site, ask_wants_sharp(&step.ask) ? &step.verdict : NULL);
    if (step.ask.words.need == NEED_OFF && get_from_job(call->spank, ASK_INHERITED_WORDS))
        set_in_job(call->spank, ASK_INHERITED_WORDS, "off"); /* for an srun within this step */
    if (step.other_component[0])
        slurm_spank_log("sharp: another component: %s; not running, since SHARP is required",
                        text_make_printable(step.other_component));
    else if (step.speaks && step.bad_words.text[0])
        slurm_spank_log("sharp: bad_request: %s; running without SHARP", step.bad_words.text);
    else if (step.speaks)
        plugin_tell(&step.verdict, &step.ask.words);
}

bool step_admits_tasks(void)
{
    return !step.other_component[0] &&
           (!ask_wants_sharp(&step.ask) || !verdict_stops(&step.verdict, &step.ask.words));
}
