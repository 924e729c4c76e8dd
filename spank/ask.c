#include "spank/ask.h"

#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "spank/text.h"

#define NCCL_SWITCH "NCCL_COLLNET_ENABLE"
#define HCOLL_SWITCH "HCOLL_ENABLE_SHARP"
#define STREAMING_SWITCH "SHARP_COLL_ENABLE_SAT"
#define NVLINK_SWITCH "NCCL_MNNVL_ENABLE"

const char *const ask_library_switches[] = {NCCL_SWITCH, HCOLL_SWITCH, STREAMING_SWITCH,
                                            NVLINK_SWITCH, NULL};

static const char *get_from_process(void *context, const char *name)
{
    (void)context;
    return getenv(name);
}

void environment_set_in_process(void *context, const char *name, const char *value)
{
    (void)context;
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

const struct environment process_environment = {.get = get_from_process,
                                                .set = environment_set_in_process};

const char *environment_get(const struct environment *environment, const char *name)
{
    return environment->get(environment->context, name);
}

void environment_copy(const struct environment *environment, const char *name, char *value,
                      size_t size)
{
    const char *text = environment_get(environment, name);

    snprintf(value, size, "%s", or_empty(text));
}

int64_t environment_number(const struct environment *environment, const char *name,
                           int64_t fallback)
{
    const char *text = environment_get(environment, name);

    if (text)
        number_parse(text, 0, INT64_MAX, &fallback);
    return fallback;
}

/* A plain job inherits these from a heterogeneous job that submits it, with that job's id. */
uint32_t environment_count_components(const struct environment *environment)
{
    if (environment_number(environment, "SLURM_JOB_ID_HET_GROUP_0", -1) !=
        environment_number(environment, "SLURM_JOB_ID", 0))
        return 0;
    return (uint32_t)environment_number(environment, "SLURM_HET_SIZE", 0);
}

bool switch_is_off(const char *value)
{
    return !*value || comma_list_contains("0,n,no,off,false", value);
}

bool switch_is_on(const char *name, const char *value)
{
    if (!strcmp(name, NCCL_SWITCH))
        return !strcmp(value, "1"); /* to NCCL, "true" and "2" mean off */
    return !switch_is_off(value);
}

static bool is_switched_on(const struct environment *environment, const char *name)
{
    const char *value = environment_get(environment, name);

    return value && switch_is_on(name, value);
}

bool ask_wants_trees(const struct ask *ask)
{
    return ask->source != ASK_NONE && ask->words.need != NEED_OFF;
}

int ask_from_text(struct ask *ask, const char *origin, const char *text, struct error *error)
{
    struct error cause;

    if (words_parse(text, &ask->words, &cause) < 0)
        return fail(error, "%s: %s", origin, cause.text);
    ask->source = ASK_STATED;
    return 0;
}

int ask_from_network(struct ask *ask, const char *network, struct error *error)
{
    const char *item = strstr(or_empty(network), "sharp=");
    char words[WORDS_MAX_TEXT] = "";

    if (item) {
        item += strlen("sharp=");
        snprintf(words, sizeof words, "%.*s", (int)strcspn(item, ","), item);
        replace_all(words, ';', ',');
    } else if (!comma_list_contains(network, "sharp")) {
        return 0;
    }
    return ask_from_text(ask, "--network", words, error);
}

int ask_from_environment(struct ask *ask, const struct environment *environment,
                         struct error *error)
{
    const char *text = environment_get(environment, "SLURM_SHARP");

    if (text && *text)
        return ask_from_text(ask, "SLURM_SHARP", text, error);
    text = environment_get(environment, ASK_INHERITED_WORDS);
    if (text) {
        if (ask_from_text(ask, ASK_INHERITED_WORDS, text, error) < 0)
            return -1;
        ask->source = ASK_INHERITED;
        return 0;
    }
    text = environment_get(environment, "SBATCH_NETWORK");
    if (!text)
        text = environment_get(environment, "SLURM_NETWORK");
    return ask_from_network(ask, text, error);
}

bool ask_may_have_defaults(const struct site *site, const struct environment *environment)
{
    return site->default_partitions || site->default_min_nodes ||
           is_switched_on(environment, NCCL_SWITCH) || is_switched_on(environment, HCOLL_SWITCH);
}

static bool site_asks_for(const struct site *site, const char *partition, int64_t nodes)
{
    if (site->default_partitions && !comma_list_contains(site->default_partitions, partition))
        return false;
    return (site->default_partitions || site->default_min_nodes) &&
           nodes >= site->default_min_nodes;
}

/* NCCL uses only streaming trees. HCOLL uses low-latency ones, unless it is told to stream. */
static bool find_library_type(const struct environment *environment, enum tree_type *type)
{
    if (is_switched_on(environment, NCCL_SWITCH))
        *type = TREE_SAT;
    else if (!is_switched_on(environment, HCOLL_SWITCH))
        return false;
    else if (is_switched_on(environment, STREAMING_SWITCH))
        *type = TREE_ANY;
    else
        *type = TREE_LLT;
    return true;
}

static void ask_by_default(struct ask *ask, const struct site *site,
                           const struct environment *environment, const char *partition,
                           int64_t nodes)
{
    enum tree_type type;

    if (site_asks_for(site, partition, nodes) &&
        words_parse(site->default_words, &ask->words, NULL) == 0)
        ask->source = ASK_SITE_DEFAULT;
    if (find_library_type(environment, &type)) {
        ask->source = ASK_LIBRARY;
        if (!ask->words.type_named)
            ask->words.shape.type = type;
        ask->words.type_named = true;
        return;
    }
    /* A job that has switched its library off would not use the site's trees, so it takes none. */
    const char *name = NCCL_SWITCH;
    if (ask->words.shape.type == TREE_LLT)
        name = HCOLL_SWITCH;
    if (environment_get(environment, name))
        *ask = (struct ask){.source = ASK_NONE};
}

void ask_apply_defaults(struct ask *ask, const struct site *site,
                        const struct environment *environment, const char *partition, int64_t nodes)
{
    /* A single node can have no tree, and should not be told so when it did not ask. */
    if (ask->source == ASK_NONE && nodes >= 2)
        ask_by_default(ask, site, environment, or_empty(partition), nodes);
    if (ask->words.need == NEED_REQUIRED && site->required_waits)
        ask->words.need = NEED_WAIT;
    if (ask_wants_trees(ask) && site->measure_use)
        ask->words.measure = true;
    if (ask_wants_trees(ask) && environment_number(environment, NVLINK_SWITCH, 1) == 0)
        ask->words.shape.ignores_nvlink = true;
}

static const char *get_from_job_control(void *context, const char *name)
{
    char prefixed[64];

    (void)context;
    snprintf(prefixed, sizeof prefixed, "SPANK_%s", name);
    return getenv(prefixed);
}

struct ask ask_of_hook(const struct site *site)
{
    static const struct environment job_control = {.get = get_from_job_control};
    const char *words = environment_get(&job_control, ASK_CONTROL_WORDS);
    struct ask ask = {.source = ASK_NONE};

    if (words)
        ask_from_text(&ask, "", words, NULL);
    ask_apply_defaults(&ask, site, &job_control, getenv("SLURM_JOB_PARTITION"),
                       environment_number(&process_environment, "SLURM_JOB_NUM_NODES", 0));
    return ask;
}
