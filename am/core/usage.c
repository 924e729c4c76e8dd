#include "am/core/usage.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "am/core/private.h"
#include "common/log.h"

static bool describe(struct record *record, json_object *value)
{
    const struct usage_account *account = CONTAINER_OF(record, struct usage_account, record);

    json_put_text(value, "tenant", account->tenant);
    json_put_bool(value, "observed", account->observed);
    json_put_int(value, "since", account->since_us);
    json_put_int(value, "tree_ms", account->sums.tree_ms);
    json_put_int(value, "jobs", account->sums.jobs);
    json_put_int(value, "refusals", account->sums.refusals);
    return true;
}

static struct usage_account *account_new(struct usage *usage, const char *name, const char *tenant,
                                         bool observed, int64_t since_us)
{
    struct usage_account *account = calloc(1, sizeof *account);

    if (!account)
        return NULL;
    account->record = (struct record){.type = &usage_record_type, .name = account->name};
    account->observed = observed;
    account->since_us = since_us;
    snprintf(account->name, sizeof account->name, "%s", name);
    snprintf(account->tenant, sizeof account->tenant, "%s", tenant);
    HASH_ADD_STR(usage->accounts, name, account);
    if (!account->hh.tbl) {
        free(account);
        return NULL;
    }
    return account;
}

static struct usage_account *find_or_add(struct usage *usage, const char *tenant, bool observed,
                                         int64_t since_us, bool may_add)
{
    struct usage_account *account;
    char name[sizeof account->name];

    snprintf(name, sizeof name, "%s/%s", observed ? "observed" : "enforced", tenant);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    HASH_FIND_STR(usage->accounts, name, account);
    if (!account && may_add)
        account = account_new(usage, name, tenant, observed, since_us);
    return account;
}

void usage_add(struct usage *usage, const char *tenant, bool observed, int64_t since_us,
               struct usage_sums more)
{
    bool has_room = HASH_COUNT(usage->accounts) < USAGE_MAX_ACCOUNTS;
    struct usage_account *account = find_or_add(usage, tenant, observed, since_us, has_room);

    if (!account)
        account = find_or_add(usage, USAGE_OTHERS, observed, since_us, true);
    if (!account) {
        log_error("out of memory: some use by tenant %s is not counted", tenant);
        return;
    }
    if (since_us < account->since_us)
        account->since_us = since_us;
    account->sums.tree_ms += more.tree_ms;
    account->sums.jobs += more.jobs;
    account->sums.refusals += more.refusals;
    journal_mark(usage->journal, &account->record);
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    const char *tenant = json_get_text(value, "tenant", NULL);
    struct usage_sums sums = {
        .tree_ms = json_get_int(value, "tree_ms", -1),
        .jobs = json_get_int(value, "jobs", -1),
        .refusals = json_get_int(value, "refusals", -1),
    };

    if (!tenant || sums.tree_ms < 0 || sums.jobs < 0 || sums.refusals < 0)
        return fail(error, "it has no tenant, or no sums");
    struct usage_account *account =
        account_new(&core->usage, name, tenant, json_get_bool(value, "observed"),
                    json_get_int(value, "since", 0));
    if (!account)
        return fail_memory(error);
    account->sums = sums;
    return 0;
}

const struct record_type usage_record_type = {
    .kind = "usage",
    .describe = describe,
    .restore = restore,
};

void usage_free(struct usage *usage)
{
    struct usage_account *account = usage->accounts;

    HASH_CLEAR(hh, usage->accounts);
    while (account) {
        struct usage_account *next = account->hh.next;
        free(account);
        account = next;
    }
}
