/* At submission: checks what the user asks for, and sends it with the job. */
#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "spank/environment.h"
#include "spank/plugin/plugin.h"
#include "spank/reserve.h"

/* Slurm's own copy of the option, in the job-control variables. */
#define SLURMS_COPY "_SLURM_SPANK_OPTION_sharp_sharp"

static struct ask from_option, first_component;
static unsigned components;
static struct buffer step_words;
static bool any_step_words;

/*
 * Slurm would replay an inherited option after a script's #SBATCH lines, and so overrule them. We
 * pass the words on ourselves, as a fallback.
 */
void submit_begin(void)
{
    const char *inherited = getenv("SLURM_SPANK_" SLURMS_COPY);

    if (inherited)
        setenv(ASK_INHERITED_WORDS, inherited, 0);
    unsetenv("SLURM_SPANK_" SLURMS_COPY);
}

int submit_option(int value, const char *argument, int remote)
{
    struct error error;

    (void)value;
    if (remote) /* a failure there would drain the node, and srun has sent its words anyway */
        return 0;
    if (ask_from_text(&from_option, "--sharp", argument, &error) == 0)
        return 0;
    slurm_error("%s", error.text);
    return -1;
}

const struct ask *submit_first_ask(void)
{
    return &first_component;
}

unsigned submit_component_count(void)
{
    return components;
}

/* In a heterogeneous job, inherited words may be another component's. */
static bool is_for_the_record(const struct ask *ask)
{
    int64_t leader = getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0);

    return leader && getenv("SLURM_HET_SIZE") && (ask->inherited || !ask->stated) &&
           job_components_have_verdicts((uint32_t)leader);
}

static int find_ask(struct ask *ask, struct error *error)
{
    if (!from_option.stated)
        return ask_from_environment(ask, getenv_of_process, NULL, error);
    *ask = from_option;
    /* Overruled here, it must not win again at the job's own steps. */
    unsetenv("SLURM_SHARP");
    return 0;
}

/* A step that names other trees, and nothing of how much it needs them, needs them as its job does.
 */
static void inherit_need(struct ask *ask)
{
    const char *text = getenv(ASK_INHERITED_WORDS);
    struct words job;

    if (ask->stated && !ask->words.need_named && text && getenv("SLURM_JOB_ID") &&
        words_parse(text, &job, NULL) == 0 && words_insist(&job)) {
        ask->words.need = job.need;
        ask->words.wait_seconds = job.wait_seconds;
    }
}

static bool is_enforced(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    char partition[256], account[256];

    if (!site)
        return false;
    struct client client = site_client(site, NULL);
    json_object *request = request_new("enforces");
    json_put_text(request, "partition", command_option("partition", partition, sizeof partition));
    json_put_text(request, "account", command_option("account", account, sizeof account));
    json_object *reply = client_call(&client, request, client.silence_ms, NULL);
    bool enforced = json_get_bool(reply, "enforced");
    json_object_put(reply);
    return enforced;
}

/* Fails if the job has a fixed number of nodes that no fabric could give these trees. */
static int check_node_count(const struct plugin_call *call, const struct ask *ask,
                            struct error *error)
{
    bool is_step = spank_context() == S_CTX_LOCAL &&
                   (getenv("SLURM_JOB_ID") || getenv("SLURM_JOBID") || srun_option("--jobid", 0));
    char text[32];
    int64_t nodes;

    if (!ask_wants_sharp(ask) || is_step || !command_option("nodes", text, sizeof text) ||
        !number_parse(text, 1, INT32_MAX, &nodes))
        return 0;
    enum reason reason = shape_check_nodes(&ask->words.shape, (size_t)nodes, "node", error);
    /* Groups that do not divide are a mistake in the words. A lone node is one only if it insists.
     */
    if (!reason ||
        (!words_insist(&ask->words) && (reason != REASON_BAD_REQUEST || ask->inherited)) ||
        !is_enforced(call))
        return 0;
    return fail(error, "sharp: %s: %s; this can never be granted, so the job is not submitted",
                reason_word(reason), error->text);
}

static void pass_to_step(const char *words)
{
    buffer_printf(&step_words, "%u:%s;", srun_het_group(components - 1), words);
    any_step_words |= *words != '\0';
    if (any_step_words && !step_words.failed)
        setenv(STEP_WORDS_VARIABLE, buffer_text(&step_words), 1);
}

static void pass_arguments_to_shell(const struct plugin_call *call)
{
    struct buffer list = {0};

    for (int i = 0; i < call->argument_count; i++)
        buffer_printf(&list, "%s%s", i ? " " : "", call->arguments[i]);
    if (list.length && !list.failed)
        setenv(ENVIRONMENT_PLUGIN_ARGUMENTS, buffer_text(&list), 1);
    buffer_free(&list);
}

/* Runs once for each component of a heterogeneous job. */
int submit_request(const struct plugin_call *call)
{
    bool is_srun = spank_context() == S_CTX_LOCAL;
    char words[WORDS_MAX_TEXT] = "";
    struct ask ask = {0};
    struct error error;

    if (find_ask(&ask, &error) < 0 || check_node_count(call, &ask, &error) < 0) {
        slurm_error("%s", error.text);
        return -1;
    }
    if (is_srun && !getenv("SLURM_HET_SIZE"))
        inherit_need(&ask);
    if (is_srun && is_for_the_record(&ask))
        ask_for_what_is_recorded(&ask);
    if (components++ == 0) {
        first_component = ask;
        /* Another job's key must not be stored with this one, nor cross the network. */
        environment_clear(&process_environment);
        unsetenv(STEP_WORDS_VARIABLE);
        unsetenv(STEP_VERDICT_VARIABLE);
    }
    spank_job_control_unsetenv(call->spank, SLURMS_COPY); /* or the next component replays it */
    if (ask.stated) {
        spank_job_control_setenv(call->spank, ASK_CONTROL_WORDS, words_format(&ask.words, words),
                                 1);
        spank_job_control_setenv(call->spank, ASK_CONTROL_COMMAND, is_srun ? "srun" : "other", 1);
    }
    if (is_srun)
        pass_to_step(ask.recorded ? STEP_WORDS_RECORDED : words);
    else if (ask.stated)
        pass_arguments_to_shell(call);
    return 0;
}
