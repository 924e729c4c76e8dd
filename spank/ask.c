#include "spank/ask.h"

#include <stdlib.h>

#include "common/number.h"
#include "common/strlist.h"

const char *getenv_of_process(void *context, const char *name)
{
    (void)context;
    return getenv(name);
}

int64_t getenv_number(getenv_fn get, void *context, const char *name, int64_t fallback)
{
    const char *text = get(context, name);

    if (text)
        number_parse(text, 0, INT64_MAX, &fallback);
    return fallback;
}

bool ask_wants_sharp(const struct ask *ask)
{
    return (ask->stated || ask->implicit) && ask->words.need != NEED_OFF;
}

int ask_from_text(struct ask *ask, const char *source, const char *text, struct error *error)
{
    struct error cause;

    if (words_parse(text, &ask->words, &cause) < 0)
        return fail(error, "%s: %s", source, cause.text);
    ask->stated = true;
    return 0;
}

int ask_from_environment(struct ask *ask, getenv_fn get, void *context, struct error *error)
{
    static const char *const networks[] = {"SBATCH_NETWORK", "SLURM_NETWORK"};
    const char *text = get(context, "SLURM_SHARP");

    if (text && *text)
        return ask_from_text(ask, "SLURM_SHARP", text, error);
    if ((text = get(context, ASK_INHERITED_WORDS))) {
        ask->inherited = true;
        return ask_from_text(ask, ASK_INHERITED_WORDS, text, error);
    }
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        if (comma_list_contains(get(context, networks[i]), "sharp"))
            return ask_from_text(ask, networks[i], "", error);
    return 0;
}

void ask_for_what_is_recorded(struct ask *ask)
{
    *ask = (struct ask){.implicit = true, .recorded = true};
}

bool site_has_defaults(const struct site *site)
{
    return site->default_partitions || site->default_min_nodes;
}

void ask_apply_defaults(struct ask *ask, const struct site *site, const char *partition,
                        int64_t nodes)
{
    /* A single node can have no tree, and should not be told so when it did not ask. */
    if (ask->stated || ask->recorded || !site_has_defaults(site) || nodes < 2 ||
        nodes < site->default_min_nodes ||
        (site->default_partitions && !comma_list_contains(site->default_partitions, partition)))
        return;
    ask->implicit = words_parse(site->default_words, &ask->words, NULL) == 0;
}

void ask_hide_outage(const struct ask *ask, struct verdict *verdict)
{
    if (ask->implicit && verdict->status == VERDICT_UNAVAILABLE)
        *verdict = (struct verdict){.status = VERDICT_NONE};
}

void ask_from_hook_environment(struct ask *ask, const struct site *site)
{
    const char *text = getenv("SPANK_" ASK_CONTROL_WORDS);

    *ask = (struct ask){0};
    if (text)
        ask_from_text(ask, "", text, NULL);
    ask_apply_defaults(ask, site, getenv("SLURM_JOB_PARTITION"),
                       getenv_number(getenv_of_process, NULL, "SLURM_JOB_NUM_NODES", 0));
}
