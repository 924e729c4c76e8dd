/* On a node: finds the step's verdict, exports it, and keeps a refused job's tasks from running. */
#include <stdlib.h>
#include <string.h>

#include "spank/environment.h"
#include "spank/plugin/plugin.h"
#include "spank/reserve.h"
#include "spank/resolve.h"

/* Slurm's ids for the steps that run a script, and that only hold a container. */
#define BATCH_STEP 0xfffffffbU
#define EXTERN_STEP 0xfffffffcU

/* One slurmstepd runs one step. */
static struct {
    struct ask ask;
    struct verdict verdict;
    bool is_first_node;
    bool prints_line; /* this node prints the step's line */
    char cluster[72];
    uint32_t job, id;
    uid_t uid;
    struct error bad_words;    /* what is wrong with words that were not checked at submission */
    char other_component[640]; /* why another component stops this heterogeneous job */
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

/* A step on a single component has only one entry, so the first is the default. */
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
    int64_t leader = getenv_number(get_from_job, spank, "SLURM_JOB_ID", step.job);
    const char *list = get_from_job(spank, STEP_WORDS_VARIABLE);
    char words[WORDS_MAX_TEXT];

    if (!list)
        return;
    const char *entry = entry_of_group(list, step.job - leader);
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
    bool ours = step.id != BATCH_STEP && json_get_int(json, "job", -1) == step.job &&
                json_get_int(json, "step", -1) == step.id &&
                ask_from_text(&step.ask, "", json_get_text(json, "words", NULL), NULL) == 0;

    if (ours) {
        verdict_from_json(json, &step.verdict);
        step.verdict.key[0] = '\0';
    }
    json_object_put(json);
    return ours;
}

/* Also corrects step.cluster, which the request in resolve_on_node points to. */
static int reserve_for_job(const struct site *site, const struct words *words, struct error *error)
{
    return job_look_up_and_reserve(site, step.job, step.uid, words, step.cluster,
                                   sizeof step.cluster, error);
}

static void resolve_on_node(spank_t spank, const struct site *site, bool srun_decided)
{
    const struct verdict_sources sources = {
        .ask_daemon = verdict_fetch,
        .reserve = reserve_for_job,
        .read_node_record = node_read_record,
        .write_node_record = node_write_record,
        /* Other steps run on many nodes, which must not all call slurmctld. */
        .read_admin_comment = step.id == BATCH_STEP ? job_read_grant : NULL,
    };
    char no_verdict[80];
    const struct step_query query = {
        .site = site,
        .ask = &step.ask,
        .request = {.cluster = step.cluster,
                    .host = getenv("SLURMD_NODENAME"), /* slurmstepd's own, not the job's */
                    .job = step.job,
                    .restart = getenv_number(get_from_job, spank, "SLURM_RESTART_COUNT", 0),
                    .uid = step.uid,
                    .with_key = true},
        .from_srun = srun_decided ? &step.verdict : NULL,
        .no_verdict_message = no_verdict,
    };

    /* The user can falsify this. sharp_am then has no verdict, and slurmctld gives the true name.
     */
    const char *cluster = get_from_job(spank, "SLURM_CLUSTER_NAME");
    bool usable = cluster && *cluster && !cluster[strcspn(cluster, "/ \t\n")];
    snprintf(step.cluster, sizeof step.cluster, "%.64s", usable ? cluster : "-");
    snprintf(no_verdict, sizeof no_verdict,
             "no node could learn about job %u from slurmctld in time", step.job);
    if (query.request.host)
        step.verdict = resolve_verdict(&query, &sources);
    else
        verdict_set_unavailable(&step.verdict, "slurmstepd does not say which node this is");
}

void step_decide(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    spank_t spank = call->spank;
    uint32_t node_index = 0;

    if (!site || spank_get_item(spank, S_JOB_ID, &step.job) ||
        spank_get_item(spank, S_JOB_STEPID, &step.id) ||
        spank_get_item(spank, S_JOB_UID, &step.uid) || step.id == EXTERN_STEP)
        return;
    bool srun_decided = take_verdict_from_srun(spank);
    if (!srun_decided)
        find_ask(spank, site);
    spank_get_item(spank, S_JOB_NODEID, &node_index);
    step.is_first_node = step.id == BATCH_STEP || node_index == 0;
    step.prints_line = !srun_decided && step.is_first_node;
    if (step.id == BATCH_STEP && get_from_job(spank, "SLURM_HET_SIZE"))
        job_other_component_stops(step.job, step.other_component, sizeof step.other_component);
    if (!ask_wants_sharp(&step.ask))
        return;
    resolve_on_node(spank, site, srun_decided);
    /* The prolog normally requeues. It cannot at a site without hooks, or for slurmrestd's jobs. */
    if (step.id == BATCH_STEP && verdict_stops(&step.verdict, &step.ask.words))
        job_requeue_if_due(site, step.job, &step.ask.words, &step.verdict);
}

void step_export(const struct plugin_call *call)
{
    const struct environment environment = {get_from_job, set_in_job, call->spank};
    const struct site *site = plugin_site(call);

    if (!site || step.id == EXTERN_STEP)
        return;
    spank_unsetenv(call->spank, STEP_WORDS_VARIABLE);
    spank_unsetenv(call->spank, STEP_VERDICT_VARIABLE);
    struct buffer warning = {0};
    environment_apply(&environment, site, ask_wants_sharp(&step.ask) ? &step.verdict : NULL,
                      &warning);
    if (step.ask.words.need == NEED_OFF && get_from_job(call->spank, ASK_INHERITED_WORDS))
        set_in_job(call->spank, ASK_INHERITED_WORDS, "off"); /* for an srun within this step */
    if (step.other_component[0])
        slurm_spank_log("sharp: another component: %s; not running, since SHARP is required",
                        text_make_printable(step.other_component));
    else if (step.prints_line && step.bad_words.text[0])
        slurm_spank_log("sharp: bad_request: %s; running without SHARP", step.bad_words.text);
    else if (step.prints_line)
        plugin_tell(&step.verdict, &step.ask.words);
    if (step.is_first_node && warning.length && step_admits_tasks())
        slurm_spank_log("sharp: %s", text_make_printable(warning.data));
    buffer_free(&warning);
}

bool step_admits_tasks(void)
{
    return !step.other_component[0] &&
           (!ask_wants_sharp(&step.ask) || !verdict_stops(&step.verdict, &step.ask.words));
}
