#include "spank/environment.h"

#include <stdlib.h>
#include <string.h>

#include "common/strlist.h"
#include "spank/rdma_policy.h"

/* Lists what we set, as NAME:VALUE,...; it starts with SLURM_ so that --export passes it on. */
#define MARKS "SLURM_SHARP_SET"

static void set_in_process(void *context, const char *name, const char *value)
{
    (void)context;
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

const struct environment process_environment = {getenv_of_process, set_in_process, NULL};

static void set(const struct environment *environment, const char *name, const char *value)
{
    if ((value && *value) || environment->get(environment->context, name))
        environment->set(environment->context, name, value && *value ? value : NULL);
}

/* Calls `each` with the name and value of every NAME=VALUE or NAME:VALUE in the list. */
static void for_each_variable(const char *list, void (*each)(void *, const char *, const char *),
                              void *context)
{
    struct strlist items = {0};

    strlist_split(&items, list ? list : "", ", \t");
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i], *name = strsep(&value, "=:");
        if (value)
            each(context, name, value);
    }
    strlist_free(&items);
}

struct change {
    const struct environment *environment;
    struct buffer marks;
};

static void unset_if_ours(void *context, const char *name, const char *value)
{
    const struct environment *environment = ((struct change *)context)->environment;
    const char *current = environment->get(environment->context, name);

    if (current && !strcmp(current, value))
        set(environment, name, NULL);
}

void environment_clear(const struct environment *environment)
{
    static const char *const ours[] = {"SHARP_GRANT",
                                       "SHARP_GRANT_REASON",
                                       "SHARP_GRANT_ID",
                                       "SHARP_GRANT_TYPE",
                                       "SHARP_GRANT_HCAS",
                                       "SHARP_GRANT_KEY",
                                       MARKS};
    struct change change = {.environment = environment};

    for_each_variable(environment->get(environment->context, MARKS), unset_if_ours, &change);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        set(environment, ours[i], NULL);
}

static void offer(void *context, const char *name, const char *value)
{
    struct change *change = context;
    const struct environment *environment = change->environment;

    if (environment->get(environment->context, name))
        return;
    environment->set(environment->context, name, value);
    buffer_printf(&change->marks, "%s%s:%s", change->marks.length ? "," : "", name, value);
}

static const char *site_variables(const struct site *site, const struct verdict *verdict)
{
    if (verdict->status == VERDICT_GRANTED)
        return strcmp(verdict->type, "sat") ? site->env_llt : site->env_sat;
    return verdict->status == VERDICT_DENIED ? site->env_denied : site->env_unavailable;
}

static void set_verdict(struct change *change, const struct site *site,
                        const struct verdict *verdict)
{
    const struct environment *environment = change->environment;
    struct rdma_policy policy = rdma_policy_for(site, verdict->driver);
    char reason[sizeof verdict->reason + sizeof verdict->message + 2];

    set(environment, "SHARP_GRANT", verdict_status_word(verdict->status));
    if (verdict->status == VERDICT_GRANTED) {
        set(environment, "SHARP_GRANT_ID", verdict->grant);
        set(environment, "SHARP_GRANT_TYPE", verdict->type);
        set(environment, "SHARP_GRANT_HCAS", verdict->hcas);
        set(environment, "SHARP_GRANT_KEY", verdict->key);
    } else {
        snprintf(reason, sizeof reason, "%s: %s", verdict->reason, verdict->message);
        set(environment, "SHARP_GRANT_REASON", reason);
    }
    offer(change, "SHARP_AM_ADDRESS", site_client(site, NULL).address);
    offer(change, "SHARP_USE_USER_QKEY", policy.user_qkey ? "TRUE" : "FALSE");
    offer(change, "SHARP_SR_QUERY_SOURCE", (char[]){(char)('0' + policy.sr_query_source), '\0'});
    for_each_variable(site_variables(site, verdict), offer, change);
}

void environment_apply(const struct environment *environment, const struct site *site,
                       const struct verdict *verdict)
{
    struct change change = {.environment = environment};

    environment_clear(environment);
    if (!verdict)
        for_each_variable(site->env_unasked, offer, &change);
    else if (verdict->status != VERDICT_NONE)
        set_verdict(&change, site, verdict);
    set(environment, MARKS, buffer_text(&change.marks));
    buffer_free(&change.marks);
}
