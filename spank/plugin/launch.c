/*
 * The first process of a job or step gets the verdict, says it once, and stops what must not run.
 * That is srun, salloc's command before its exec, or a batch script before its exec. All are the
 * user's own processes, so one that waits for trees can be killed like any other.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spank/controller.h"
#include "spank/environment.h"
#include "spank/plugin/plugin.h"

/* The job that this srun or salloc is submitting. */
static struct {
    const struct site *site;
    struct ask leader;
    uint32_t component_count;
    struct buffer words;  /* for STEP_WORDS_VARIABLE */
    int64_t enclosing_id; /* of the job that salloc itself runs in, or 0 */
} own_job;

/* How Slurm had set the signals up before a wait. */
static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct {
    bool is_saved;
    struct sigaction actions[COUNT_OF(ending_signals)];
    sigset_t mask;
} before_wait;

/* Slurm's own handlers would pass Ctrl-C and scancel on to tasks, and there are none yet. */
static void begin_wait(const struct verdict *reason, const struct words *words)
{
    sigset_t ending;

    plugin_tell(reason, words);
    if (before_wait.is_saved)
        return;
    before_wait.is_saved = true;
    sigemptyset(&ending);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        sigaction(ending_signals[i], NULL, &before_wait.actions[i]);
        /* nohup stays in force. Slurm itself heeds an interrupt even where it was ignored. */
        if (ending_signals[i] != SIGHUP || before_wait.actions[i].sa_handler != SIG_IGN)
            signal(ending_signals[i], SIG_DFL);
        sigaddset(&ending, ending_signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &ending, &before_wait.mask);
}

static void end_wait(void)
{
    if (!before_wait.is_saved)
        return;
    before_wait.is_saved = false;
    pthread_sigmask(SIG_SETMASK, &before_wait.mask, NULL);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaction(ending_signals[i], &before_wait.actions[i], NULL);
}

/* Returns whether the job may run. */
static bool admit(struct admission *admission, const struct site *site,
                  const struct environment *environment)
{
    uint32_t leader = admission->job;

    admission->on_wait = begin_wait;
    admit_job(admission, site, environment);
    end_wait();
    if (admission->job != leader)
        slurm_spank_log("sharp: component %u stops the whole job:", admission->job - leader);
    plugin_tell(&admission->verdict, &admission->ask.words);
    return !verdict_stops(&admission->verdict, &admission->ask.words);
}

/* All tasks get this one verdict, whatever happens to sharp_am while they start. */
static void send_with_step(const struct site *site, const struct admission *admission)
{
    const char *earlier = getenv(STEP_VERDICTS_VARIABLE);
    char id[16], words[WORDS_MAX_TEXT];

    if (admission->has_bare_node)
        environment_switch_off(&process_environment, site);
    if (admission->ask.source == ASK_NONE)
        return;
    if (!earlier)
        earlier = "{}";
    json_object *verdicts = json_parse_object(earlier, strlen(earlier), NULL);
    json_object *verdict = verdict_to_json(&admission->verdict);
    snprintf(id, sizeof id, "%u", admission->job);
    json_put_text(verdict, "words", words_format(&admission->ask.words, words));
    json_put(verdicts, id, verdict);
    if (json_text(verdicts))
        setenv(STEP_VERDICTS_VARIABLE, json_text(verdicts), 1);
    json_object_put(verdicts);
}

/* In an outage, a job counts as enforced. */
static bool may_be_enforced(const struct site *site)
{
    return verdict_is_enforced(site, getenv("SLURM_CLUSTER_NAME"), getenv("SLURM_JOB_ACCOUNT"),
                               getenv("SLURM_JOB_PARTITION")) != 0;
}

/* The words of the part of the step that srun has just parsed, to compare it with the others. */
static void describe_part(const struct site *site, struct ask ask, char words[WORDS_MAX_TEXT])
{
    ask_apply_defaults(&ask, site, &exported_environment, getenv("SLURM_JOB_PARTITION"),
                       environment_number(&process_environment, "SLURM_JOB_NUM_NODES", 2));
    if (ask.source == ASK_NONE)
        snprintf(words, WORDS_MAX_TEXT, "nothing");
    else
        words_format(&ask.words, words);
}

/* A step that is made and never launched keeps its CPUs until its job ends, so this comes first. */
bool launch_step(const struct site *site, uint32_t job, const struct ask *ask)
{
    static uint32_t earlier_job;
    static char earlier_words[WORDS_MAX_TEXT];
    struct admission admission = {.job = job, .is_step = true, .ask = *ask};
    char words[WORDS_MAX_TEXT];

    describe_part(site, *ask, words);
    if (job == earlier_job && !strcmp(words, earlier_words))
        return true;
    /* A node cannot tell which part of a step it runs, so all parts in one job get one verdict. */
    if (job == earlier_job && may_be_enforced(site)) {
        slurm_error("sharp: one part of this step asks for %s, and another for %s; give all parts "
                    "the same --sharp, or run them as separate steps",
                    earlier_words, words);
        return false;
    }
    earlier_job = job;
    memcpy(earlier_words, words, sizeof words);
    bool may_run = admit(&admission, site, &exported_environment);
    send_with_step(site, &admission);
    return may_run;
}

bool launch_own_job(const struct plugin_call *call)
{
    struct admission admission = {.ask = own_job.leader,
                                  .component_count = own_job.component_count};

    if (!own_job.site || spank_get_item(call->spank, S_JOB_ID, &admission.job))
        return true;
    /* srun calls us for whichever component's thread runs first. */
    if (own_job.component_count > 1) {
        admission.job = (uint32_t)environment_number(&process_environment, "SLURM_JOB_ID", 0);
        /* The defaults go by the user's own switches, which submission may have turned off. */
        environment_clear(&process_environment);
    }
    bool may_run = admit(&admission, own_job.site, &exported_environment);
    send_with_step(own_job.site, &admission);
    return may_run;
}

/*
 * salloc has no SPANK callback after its allocation. But it sets the job's variables and then forks
 * its command, and this runs in that child. If it ends the child, salloc gives the job up.
 */
static void launch_salloc_command(void)
{
    struct admission admission = {
        .job = (uint32_t)environment_number(&process_environment, "SLURM_JOB_ID", 0),
        .component_count = own_job.component_count,
        .with_key = true,
        .ask = own_job.leader,
    };
    char words[WORDS_MAX_TEXT];

    if (!admission.job || admission.job == own_job.enclosing_id)
        return;
    /* salloc has left the last component's words here, and steps take them for the leader's. */
    if (own_job.leader.source == ASK_NONE)
        unsetenv(ASK_INHERITED_WORDS);
    else
        setenv(ASK_INHERITED_WORDS, words_format(&own_job.leader.words, words), 1);
    if (!admit(&admission, own_job.site, &process_environment))
        _exit(EXIT_FAILURE);
    plugin_export(own_job.site, &process_environment, &admission, true);
}

void launch_expect(const struct site *site, const struct ask *ask, bool is_srun)
{
    char words[WORDS_MAX_TEXT] = "";

    if (own_job.component_count++ == 0) {
        own_job.site = site;
        own_job.leader = *ask;
        own_job.enclosing_id = environment_number(&process_environment, "SLURM_JOB_ID", 0);
        if (!is_srun)
            pthread_atfork(NULL, NULL, launch_salloc_command);
    }
    if (ask->source != ASK_NONE)
        words_format(&ask->words, words);
    buffer_printf(&own_job.words, "%s;", words);
    if (is_srun && own_job.component_count > 1)
        setenv(STEP_WORDS_VARIABLE, buffer_text(&own_job.words), 1);
}

static void defer(uint32_t job)
{
    struct error error;

    /* The requeue signals this process, which has yet to say what it did. */
    signal(SIGTERM, SIG_IGN);
    if (controller_requeue(job, &error) < 0)
        slurm_spank_log("sharp: the job cannot be requeued: %s", error.text);
    else
        slurm_spank_log("sharp: the job is requeued, and will try again");
}

bool launch_batch_script(const struct site *site, const struct environment *environment,
                         uint32_t job)
{
    struct admission admission = {
        .job = job,
        .component_count = environment_count_components(environment),
        .host = getenv("SLURMD_NODENAME"),
        .with_key = true,
    };
    struct error error;

    /* proctrack/linuxproc signals no process that is named slurmstepd, as this one still is. */
    prctl(PR_SET_NAME, "sharp_admit");
    /* Words that came with no plugin, as through slurmrestd, may have meant to insist. */
    if (ask_from_environment(&admission.ask, environment, &error) < 0) {
        slurm_spank_log("sharp: bad_request: %s; not running", error.text);
        return false;
    }
    if (admit(&admission, site, environment)) {
        plugin_export(site, environment, &admission, true);
        measure_export(environment, &admission, true);
        return true;
    }
    if (verdict_defers(&admission.verdict, &admission.ask.words))
        defer(job);
    return false;
}
