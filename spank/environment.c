#include "spank/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/strlist.h"
#include "spank/rdma_policy.h"

/*
 * Lists what we set, as NAME:VALUE,..., with ';' for a value's commas. These names start with
 * SLURM_ so that --export passes them on.
 */
#define MARKS "SLURM_SHARP_SET"
/* The user's list of variables that a streaming grant is not to set. */
#define LEFT_TO_PROGRAM "SLURM_SHARP_UNSET"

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
    const char *forced; /* names whose value from us beats the user's */
    char left_to_program[256];
    struct buffer marks;
    struct buffer *objections; /* the user's values that stand against the verdict; may be NULL */
};

static void unset_if_ours(void *context, const char *name, const char *value)
{
    const struct environment *environment = ((struct change *)context)->environment;
    const char *current = environment->get(environment->context, name);

    for (; current && *current && (*current == *value || (*current == ',' && *value == ';'));
         value++)
        current++;
    if (current && !*current && !*value)
        set(environment, name, NULL);
}

void environment_clear(const struct environment *environment)
{
    static const char *const ours[] = {
        "SHARP_GRANT",      "SHARP_GRANT_REASON", "SHARP_GRANT_ID",    "SHARP_GRANT_TYPE",
        "SHARP_GRANT_HCAS", "SHARP_GRANT_KEY",    "SHARP_GRANT_GROUP", MARKS};
    struct change change = {.environment = environment};

    for_each_variable(environment->get(environment->context, MARKS), unset_if_ours, &change);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        set(environment, ours[i], NULL);
}

static bool is_off(const char *value)
{
    return !*value || comma_list_contains("0,n,no,off,false", value);
}

/* Whether each of the user's adapters is one of ours, which are all written with their ports. */
static bool is_within(const char *users, const char *ours)
{
    struct strlist names = {0};
    char with_port[64];
    bool within =
        *users != '^' && strlist_split(&names, users + (*users == '='), ", ") == 0 && names.count;

    for (size_t i = 0; within && i < names.count; i++) {
        snprintf(with_port, sizeof with_port, "%s%s", names.items[i],
                 strchr(names.items[i], ':') ? "" : ":1");
        within = comma_list_contains(ours + (*ours == '='), with_port);
    }
    strlist_free(&names);
    return within;
}

/* A switch stands against us if it is the other way, and a list of adapters if it has others. */
static bool stands_against(const char *name, const char *users, const char *ours)
{
    if (!strcmp(name, "NCCL_IB_HCA") || !strcmp(name, "UCC_TL_SHARP_DEVICES"))
        return !is_within(users, ours);
    return is_off(users) != is_off(ours);
}

static void offer(void *context, const char *name, const char *value)
{
    struct change *change = context;
    const struct environment *environment = change->environment;
    const char *users = environment->get(environment->context, name);
    struct buffer *marks = &change->marks, *objections = change->objections;

    if (users && !comma_list_contains(change->forced, name)) {
        if (objections && stands_against(name, users, value))
            buffer_printf(objections, "%s%s=%.100s (we would set %s)",
                          objections->length ? ", " : "", name, users, value);
        return;
    }
    if (!users && comma_list_contains(change->left_to_program, name))
        return;
    environment->set(environment->context, name, value);
    buffer_printf(marks, "%s%s:", marks->length ? "," : "", name);
    for (; *value; value++)
        buffer_append(marks, *value == ',' ? ";" : value, 1);
}

/* NCCL opens SHARP on every adapter that it uses or on none, so it must use only the granted ones.
 */
static void confine_to_grant(struct change *change, const struct verdict *verdict)
{
    char exactly[sizeof verdict->hcas + 1];

    if (verdict->rails >= verdict->host_rails || !*verdict->hcas)
        return;
    snprintf(exactly, sizeof exactly, "=%s", verdict->hcas);
    if (!strcmp(verdict->type, "sat"))
        offer(change, "NCCL_IB_HCA", exactly);
    offer(change, "UCC_TL_SHARP_DEVICES", verdict->hcas);
}

static const char *site_variables(const struct site *site, const struct verdict *verdict)
{
    if (verdict->is_spare)
        return site->env_denied;
    if (verdict->status == VERDICT_GRANTED)
        return strcmp(verdict->type, "sat") ? site->env_llt : site->env_sat;
    return verdict->status == VERDICT_DENIED ? site->env_denied : site->env_unavailable;
}

static void set_verdict(struct change *change, const struct site *site,
                        const struct verdict *verdict, struct buffer *objections)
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
        snprintf(reason, sizeof reason, "%" PRId64, verdict->group);
        set(environment, "SHARP_GRANT_GROUP", verdict->has_group ? reason : NULL);
    } else {
        snprintf(reason, sizeof reason, "%s: %s", verdict->reason, verdict->message);
        set(environment, "SHARP_GRANT_REASON", reason);
    }
    offer(change, "SHARP_AM_ADDRESS", site_client(site, NULL).address);
    offer(change, "SHARP_USE_USER_QKEY", policy.user_qkey ? "TRUE" : "FALSE");
    offer(change, "SHARP_SR_QUERY_SOURCE", (char[]){(char)('0' + policy.sr_query_source), '\0'});
    change->objections = objections;
    bool streams =
        verdict->status == VERDICT_GRANTED && !strcmp(verdict->type, "sat") && !verdict->is_spare;
    const char *left = streams ? environment->get(environment->context, LEFT_TO_PROGRAM) : NULL;
    snprintf(change->left_to_program, sizeof change->left_to_program, "%s", left ? left : "");
    for_each_variable(site_variables(site, verdict), offer, change);
    if (verdict->status == VERDICT_GRANTED)
        confine_to_grant(change, verdict);
}

void environment_apply(const struct environment *environment, const struct site *site,
                       const struct verdict *verdict, struct buffer *warning)
{
    struct change change = {.environment = environment, .forced = site->env_forced};
    struct buffer objections = {0};

    environment_clear(environment);
    if (!verdict)
        for_each_variable(site->env_unasked, offer, &change);
    else if (verdict->status != VERDICT_NONE)
        set_verdict(&change, site, verdict, &objections);
    set(environment, MARKS, buffer_text(&change.marks));
    if (objections.length)
        buffer_printf(warning, "your own %s stands against the verdict (%s)",
                      buffer_text(&objections), verdict_status_word(verdict->status));
    buffer_free(&objections);
    buffer_free(&change.marks);
}
