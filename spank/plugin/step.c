/* On a node: finds the step's verdict, exports it, and stops a refused step's tasks. */
#include <stdlib.h>
#include <string.h>

#include "spank/environment.h"
#include "spank/plugin/plugin.h"

/* Slurm's ids for the steps that run a script, and that only hold a container. */
#define BATCH_STEP 0xfffffffbU
#define EXTERN_STEP 0xfffffffcU

/* One slurmstepd runs one step. */
static struct {
    uint32_t id;
    struct admission admission;
    uint32_t node_count;
    bool is_first_node;
    bool srun_has_told; /* the verdict's line has been printed */
} step;

static const char *get_from_job(void *spank, const char *name)
{
    static char value[131072];
    spank_err_t status = spank_getenv(spank, name, value, sizeof value);

    if (status == ESPANK_NOSPACE)
        return "";
    if (status != ESPANK_SUCCESS)
        return NULL;
    return value;
}

static void set_in_job(void *spank, const char *name, const char *value)
{
    if (value)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

static struct environment job_environment(const struct plugin_call *call)
{
    return (struct environment){.get = get_from_job, .set = set_in_job, .context = call->spank};
}

static bool take_verdict_from_srun(const struct environment *job)
{
    const char *text = environment_get(job, STEP_VERDICTS_VARIABLE);
    char id[16];

    if (!text)
        return false;
    snprintf(id, sizeof id, "%u", step.admission.job);
    json_object *verdicts = json_parse_object(text, strlen(text), NULL);
    json_object *ours = json_get(verdicts, id, json_type_object);
    bool is_taken =
        ours && ask_from_text(&step.admission.ask, "", json_get_text(ours, "words", ""), NULL) == 0;
    if (is_taken) {
        verdict_from_json(ours, &step.admission.verdict);
        step.admission.verdict.key[0] = '\0';
    }
    json_object_put(verdicts);
    return is_taken;
}

/* Copies one component's entry of STEP_WORDS_VARIABLE. It is empty if that gave no words. */
static void copy_entry(const char *list, int64_t offset, char words[WORDS_MAX_TEXT])
{
    for (int64_t i = 0; i < offset && *list; i++) {
        list += strcspn(list, ";");
        if (*list == ';')
            list++;
    }
    snprintf(words, WORDS_MAX_TEXT, "%.*s", (int)strcspn(list, ";"), list);
}

/* Finds what a step asks for that came with no verdict. */
static void find_ask(const struct site *site, const struct environment *job)
{
    struct ask *ask = &step.admission.ask;
    /* Tasks of every component see the leader's id as SLURM_JOB_ID. */
    int64_t offset = step.admission.job - environment_number(job, "SLURM_JOB_ID", 0);
    int64_t nodes = environment_number(job, "SLURM_JOB_NUM_NODES", 0);
    const char *list = environment_get(job, STEP_WORDS_VARIABLE);
    char words[WORDS_MAX_TEXT], partition[WORDS_MAX_TEXT];

    if (list) {
        nodes = step.node_count; /* the variable counts all components */
        copy_entry(list, offset, words);
        if (*words)
            ask_from_text(ask, "", words, NULL);
    } else if (environment_count_components(job)) {
        return; /* the environment has only the leader's words, and the whole job's size */
    } else {
        ask_from_environment(ask, job, NULL);
    }
    environment_copy(job, "SLURM_JOB_PARTITION", partition, sizeof partition);
    ask_apply_defaults(ask, site, job, partition, nodes);
}

/*
 * srun's verdict stands, so that all tasks get the same one. If it is a grant, sharp_am or else the
 * node's record adds the key and this node's adapters.
 */
static void complete_verdict(const struct site *site, const struct verdict_request *request)
{
    struct verdict *verdict = &step.admission.verdict;
    const struct words *words = &step.admission.ask.words;
    struct verdict fetched = {.status = VERDICT_UNAVAILABLE}, record;

    if (step.srun_has_told && verdict->status != VERDICT_GRANTED)
        return;
    /* If srun has just found sharp_am down, its nodes do not wait for it a second time. */
    if (!verdict->offline)
        verdict_fetch(site, words, request, &fetched);
    if (fetched.status == VERDICT_GRANTED)
        node_write_record(site, request, &fetched);
    else if (fetched.status == VERDICT_UNAVAILABLE && node_read_record(site, request, &record))
        verdict_use_record(&fetched, &record, words);
    /* Only srun's verdict has the other hosts' adapters. */
    if (step.srun_has_told)
        memcpy(fetched.host_hcas, verdict->host_hcas, sizeof fetched.host_hcas);
    if (!step.srun_has_told || !strcmp(fetched.grant, verdict->grant))
        *verdict = fetched;
}

static void decide_on_node(const struct site *site, const struct environment *job, uid_t uid)
{
    char cluster[72], account[256], partition[256];
    const struct verdict_request request = {
        .cluster = cluster,
        .host = getenv("SLURMD_NODENAME"), /* slurmstepd's own, not the job's */
        .account = account,
        .partition = partition,
        .job = step.admission.job,
        .restart = step.admission.verdict.restart, /* SLURM_RESTART_COUNT may be inherited */
        .uid = uid,
        .with_key = true,
        .look_up = !step.srun_has_told,
    };

    /* The user can falsify this, but only a job of that user's would then be found. */
    environment_copy(job, "SLURM_CLUSTER_NAME", cluster, sizeof cluster);
    environment_copy(job, "SLURM_JOB_ACCOUNT", account, sizeof account);
    environment_copy(job, "SLURM_JOB_PARTITION", partition, sizeof partition);
    if (ask_wants_trees(&step.admission.ask) && request.host)
        complete_verdict(site, &request);
    else if (!step.srun_has_told && verdict_is_enforced(site, cluster, account, partition))
        step.admission.verdict.status = VERDICT_OFF;
}

/* A batch script's verdict comes only in its own process, too late to prepare anything as root. */
static bool script_may_be_measured(const struct site *site, const struct environment *job)
{
    struct ask ask = {.source = ASK_NONE};
    struct words defaults;

    ask_from_environment(&ask, job, NULL);
    if (ask.source != ASK_NONE)
        return ask_wants_trees(&ask) && (ask.words.measure || site->measure_use);
    if (!ask_may_have_defaults(site, job))
        return false;
    if (site->measure_use)
        return true;
    return words_parse(site->default_words, &defaults, NULL) == 0 && defaults.measure;
}

void step_decide(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    struct environment job = job_environment(call);
    uint32_t node_index = 0;
    uid_t uid;

    if (!site || spank_get_item(call->spank, S_JOB_ID, &step.admission.job) ||
        spank_get_item(call->spank, S_JOB_STEPID, &step.id) ||
        spank_get_item(call->spank, S_JOB_UID, &uid) || step.id == EXTERN_STEP)
        return;
    environment_clear(&job);
    measure_clear(&job);
    if (step.id == BATCH_STEP) {
        if (script_may_be_measured(site, &job))
            measure_prepare(site, uid, NULL, true);
        return;
    }
    spank_get_item(call->spank, S_JOB_NODEID, &node_index);
    spank_get_item(call->spank, S_JOB_NNODES, &step.node_count);
    step.is_first_node = node_index == 0;
    step.srun_has_told = take_verdict_from_srun(&job);
    if (!step.srun_has_told)
        find_ask(site, &job);
    if (step.admission.ask.source != ASK_NONE)
        decide_on_node(site, &job, uid);
    if (step.admission.ask.words.measure && step.admission.verdict.status == VERDICT_GRANTED)
        measure_prepare(site, uid, &step.admission.verdict, step.is_first_node);
}

/* Whether another component of this step may have a verdict. An observed job is left as it is. */
static bool is_bystander(const struct site *site, const struct environment *job)
{
    char cluster[72], account[256], partition[256];
    const char *words = environment_get(job, STEP_WORDS_VARIABLE);

    if (!words && environment_count_components(job) == 0)
        return false;
    bool has_words = words && words[strspn(words, ";")];
    if (!has_words && !environment_get(job, STEP_VERDICTS_VARIABLE) &&
        !ask_may_have_defaults(site, job))
        return false;
    environment_copy(job, "SLURM_CLUSTER_NAME", cluster, sizeof cluster);
    environment_copy(job, "SLURM_JOB_ACCOUNT", account, sizeof account);
    environment_copy(job, "SLURM_JOB_PARTITION", partition, sizeof partition);
    return verdict_is_enforced(site, cluster, account, partition) != 0;
}

void step_export(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    const struct admission *admission = &step.admission;
    struct environment job = job_environment(call);

    if (!site || step.id == EXTERN_STEP)
        return;
    if (admission->ask.source == ASK_NONE && is_bystander(site, &job))
        environment_apply_to_bystander(&job);
    spank_unsetenv(call->spank, STEP_WORDS_VARIABLE);
    spank_unsetenv(call->spank, STEP_VERDICTS_VARIABLE);
    if (admission->ask.source == ASK_NONE)
        return;
    if (step.is_first_node && !step.srun_has_told)
        plugin_tell(&admission->verdict, &admission->ask.words);
    plugin_export(site, &job, admission, step.is_first_node);
    measure_export(&job, admission, step.is_first_node);
}

bool step_admits_task(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    struct environment job = job_environment(call);

    if (site && step.id == BATCH_STEP)
        return launch_batch_script(site, &job, step.admission.job);
    return !verdict_stops(&step.admission.verdict, &step.admission.ask.words);
}
