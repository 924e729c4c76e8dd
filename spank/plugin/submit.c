/* At submission: checks what the user asks for, and sends it with the job. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "spank/controller.h"
#include "spank/environment.h"
#include "spank/libslurm.h"
#include "spank/plugin/plugin.h"
#include "spank/text.h"

/* Slurm's own copy of the option, in the job-control variables. */
#define SLURMS_COPY "_SLURM_SPANK_OPTION_sharp_sharp"
/* The job-control variable from which job_submit.lua learns which licences a job is to take. */
#define CONTROL_LICENSES "SHARP_LICENSES"

enum {
    MAX_COMPONENTS = 128, /* Slurm's */
    /* A job that does not insist is not held up for long by a daemon that hangs. */
    BRIEF_CALL_MS = 300,
};

static struct ask from_option;
static unsigned components;
static bool has_asked;  /* some component so far wants trees */
static bool starts_off; /* such a component may get a node without the plugin */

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

static int find_ask(struct ask *ask, struct error *error)
{
    char network[1024];

    option_take_export("SLURM_SHARP");
    *ask = from_option;
    if (ask->source != ASK_NONE) {
        /* Overruled here, it must not win again at the job's own steps. */
        unsetenv("SLURM_SHARP");
        return 0;
    }
    if (ask_from_environment(ask, &process_environment, error) < 0)
        return -1;
    if (ask->source != ASK_NONE)
        return 0;
    return ask_from_network(ask, option_get("network", network, sizeof network), error);
}

/* A step that names other trees, but not how much it needs them, needs them as its job does. */
static void inherit_need(struct ask *ask)
{
    const char *text = getenv(ASK_INHERITED_WORDS);
    struct words job;

    if (ask->source != ASK_STATED || !text || words_parse(text, &job, NULL) < 0)
        return;
    /* A job is measured in all its steps, or its counts would mislead. */
    if (job.measure && ask_wants_trees(ask))
        ask->words.measure = true;
    if (!ask->words.need_named && words_insist(&job)) {
        ask->words.need = job.need;
        ask->words.wait_seconds = job.wait_seconds;
    }
}

/* The component that srun has just parsed. For --het-group=1,2 it parses one part twice. */
static uint32_t next_het_group(void)
{
    static bool is_taken[MAX_COMPONENTS];
    struct strlist groups = {0};
    char option[500], list[512];
    int64_t group = 0;

    if (!option_get("het-group", option, sizeof option))
        return 0;
    if (*option == '[')
        snprintf(list, sizeof list, "%s", option);
    else
        snprintf(list, sizeof list, "[%s]", option);
    hostlist_expand(list, &groups, NULL);
    int64_t lowest = MAX_COMPONENTS - 1;
    for (size_t i = 0; i < groups.count; i++)
        if (number_parse(groups.items[i], 0, lowest, &group) && !is_taken[group])
            lowest = group;
    strlist_free(&groups);
    is_taken[lowest] = true;
    return (uint32_t)lowest;
}

/* A step from outside its job has no variables of that job's, and may have another job's. */
static void adopt_job_words(const struct site *site, uint32_t job)
{
    char words[WORDS_MAX_TEXT];

    unsetenv(ASK_INHERITED_WORDS);
    if (!from_option.words.need_named && admit_find_job_words(site, job, words))
        setenv(ASK_INHERITED_WORDS, words, 1);
}

static int submit_step(const struct site *site, uint32_t job)
{
    bool is_own_job = job == environment_number(&process_environment, "SLURM_JOB_ID", 0);
    struct error error;
    struct ask ask;

    if (!is_own_job)
        adopt_job_words(site, job);
    if (find_ask(&ask, &error) < 0) {
        slurm_error("%s", error.text);
        return -1;
    }
    if (is_own_job && environment_count_components(&process_environment))
        job += next_het_group();
    else
        inherit_need(&ask);
    if (!launch_step(site, job, &ask))
        return -1;
    return 0;
}

/* Fails if the job has a fixed number of nodes that no fabric could give these trees. */
static int check_node_count(const struct site *site, const struct ask *ask, struct error *error)
{
    char text[32], account[256], partition[256];
    int64_t nodes;

    if (!ask_wants_trees(ask) || !option_get("nodes", text, sizeof text) ||
        !number_parse(text, 1, INT32_MAX, &nodes))
        return 0;
    enum reason reason = shape_check_nodes(&ask->words.shape, (size_t)nodes, "node", error);
    /* Groups that do not divide are always a mistake. Too few nodes matter if the job insists. */
    bool is_mistake = reason == REASON_BAD_REQUEST && ask->source == ASK_STATED;
    if (!reason || (!is_mistake && !words_insist(&ask->words)))
        return 0;
    if (verdict_is_enforced(site, NULL, option_get("account", account, sizeof account),
                            option_get("partition", partition, sizeof partition)) <= 0)
        return 0;
    const char *advice = "";
    if (ask->source == ASK_INHERITED)
        advice = ". It has inherited --sharp from the job that submits it; give it --sharp=off";
    return fail(error, "sharp: %s: %s; this can never be granted, so the job is not submitted%s",
                reason_word(reason), error->text, advice);
}

/* A NULL value unsets, since the variables of one component are passed on to the next. */
static void set_job_control(spank_t spank, const char *name, const char *value)
{
    if (value)
        spank_job_control_setenv(spank, name, value, 1);
    else
        spank_job_control_unsetenv(spank, name);
}

/* A licence has no time limit, so a job with wait=SECONDS takes none. */
static void offer_licenses(spank_t spank, const struct site *site, struct ask ask)
{
    struct buffer names = {0};
    char nodes[32] = "", partition[256];

    option_get("nodes", nodes, sizeof nodes);
    ask_apply_defaults(&ask, site, &exported_environment,
                       option_get("partition", partition, sizeof partition),
                       strtol(nodes, NULL, 10));
    if (ask.words.need == NEED_WAIT && !ask.words.wait_seconds)
        controller_list_licenses(&names);
    set_job_control(spank, CONTROL_LICENSES, names.data);
    buffer_free(&names);
}

/*
 * Slurm shows job-control variables only to the hooks. So a later component's words also go into
 * its network, where the job's first process can read them.
 */
static int put_into_network(const char *words, struct error *error)
{
    char network[1024] = "";

    option_get("network", network, sizeof network);
    size_t start = strlen(network);
    if (start > 0 && start + 1 < sizeof network)
        network[start++] = ',';
    snprintf(network + start, sizeof network - start, "sharp=%s", words);
    replace_all(network + start, ',', ';');
    if (option_set("network", network) < 0)
        return fail(error, "sharp: this Slurm cannot carry a later component's --sharp");
    return 0;
}

/* Returns the nodes that lack the plugin, which the caller frees. NULL unless they matter. */
static char *fetch_bare_nodes(const struct site *site, const struct words *words)
{
    struct client client = site_client(site, NULL);
    int64_t timeout_ms = BRIEF_CALL_MS;
    const slurm_conf_t *conf = dlsym(RTLD_DEFAULT, "slurm_conf");
    char account[256], partition[256];
    char *nodes = NULL;

    /* The nodes of another cluster are not the ones that sharp_am would name. */
    if (!conf || option_get("clusters", account, sizeof account))
        return NULL;
    if (words_insist(words))
        timeout_ms = client.silence_ms;
    json_object *request = request_new("enforces");
    json_put_text(request, "cluster", conf->cluster_name);
    json_put_text(request, "account", option_get("account", account, sizeof account));
    json_put_text(request, "partition", option_get("partition", partition, sizeof partition));
    json_put_bool(request, "with_nodes", true);
    json_object *reply = client_call(&client, request, timeout_ms, NULL);
    if (json_get_bool(reply, "enforced") && json_get_text(reply, "without_plugin", NULL))
        nodes = strdup(json_get_text(reply, "without_plugin", NULL));
    json_object_put(reply);
    return nodes;
}

/* Nothing of ours could stop a script that starts on a node without the plugin. */
static void exclude_bare_nodes(const char *bare)
{
    static char excluded[65536];
    struct buffer list = {0};

    if (option_get("exclude", excluded, sizeof excluded))
        buffer_printf(&list, "%s,", excluded);
    buffer_printf(&list, "%s", bare);
    /* Slurm reads a value that has a slash as a file of names, and there is no adding to that. */
    if (!list.failed && !strchr(list.data, '/') && option_set("exclude", list.data) == 0)
        slurm_spank_log("sharp: the job is kept off %s, where slurmd lacks the plugin", bare);
    buffer_free(&list);
}

/* What the job will ask for once the defaults apply, if it has nodes enough for a tree. */
static struct ask foresee_ask(const struct site *site, struct ask ask)
{
    char partition[256];

    ask_apply_defaults(&ask, site, &exported_environment,
                       option_get("partition", partition, sizeof partition), 2);
    return ask;
}

/*
 * Ranks on a node without the plugin must have SHARP off, and the plugin undoes this on the others.
 * A plain srun does so once it knows its nodes. That is too late for a script, and for a
 * heterogeneous srun, where a late change reaches only the component whose thread runs first.
 */
static void guard_bare_nodes(const struct site *site, const struct ask *stated)
{
    bool is_batch = !strcmp(program_invocation_short_name, "sbatch");
    bool is_heterogeneous_srun = spank_context() == S_CTX_LOCAL && components > 1;
    struct ask ask = foresee_ask(site, *stated);
    char *bare = NULL;

    has_asked |= ask_wants_trees(&ask);
    if ((is_batch && ask_wants_trees(&ask)) || (is_heterogeneous_srun && has_asked))
        bare = fetch_bare_nodes(site, &ask.words);
    if (bare && is_batch && words_insist(&ask.words))
        exclude_bare_nodes(text_make_printable(bare));
    else if (bare)
        starts_off = true;
    if (starts_off)
        environment_switch_off(&process_environment, site);
    free(bare);
}

static int submit_job(const struct plugin_call *call, const struct site *site, struct ask *ask,
                      struct error *error)
{
    char text[WORDS_MAX_TEXT];
    const char *words = NULL;

    if (check_node_count(site, ask, error) < 0)
        return -1;
    if (ask->source != ASK_NONE)
        words = words_format(&ask->words, text);
    if (words && components > 1 && put_into_network(words, error) < 0)
        return -1;
    set_job_control(call->spank, ASK_CONTROL_WORDS, words);
    /* The hooks and the scheduler plugin cannot see the job's environment. */
    for (const char *const *name = ask_library_switches; *name; name++)
        set_job_control(call->spank, *name, environment_get(&exported_environment, *name));
    offer_licenses(call->spank, site, *ask);
    guard_bare_nodes(site, ask);
    launch_expect(site, ask, spank_context() == S_CTX_LOCAL);
    return 0;
}

int submit_request(const struct plugin_call *call)
{
    const struct site *site = plugin_site(call);
    char text[32];
    struct error error;
    struct ask ask;
    int64_t job;

    if (!site)
        return 0;
    /* Another job's key must not be stored with this one, nor cross the network. */
    if (components == 0 || starts_off)
        environment_clear(&process_environment);
    if (components++ == 0) {
        unsetenv(STEP_WORDS_VARIABLE);
        unsetenv(STEP_VERDICTS_VARIABLE);
    }
    spank_job_control_unsetenv(call->spank, SLURMS_COPY); /* or the next component replays it */
    if (spank_context() == S_CTX_LOCAL && option_get("jobid", text, sizeof text) &&
        number_parse(text, 1, UINT32_MAX, &job))
        return submit_step(site, (uint32_t)job);
    if (find_ask(&ask, &error) < 0 || submit_job(call, site, &ask, &error) < 0) {
        slurm_error("%s", error.text);
        return -1;
    }
    return 0;
}
