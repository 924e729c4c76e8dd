#include "am/core/usage.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"

static bool describe(struct record *record, json_object *value)
{
    const struct usage_account *account = CONTAINER_OF(record, struct usage_account, record);

    json_put_text(value, "cluster", account->cluster);
    json_put_text(value, "tenant", account->tenant);
    json_put_bool(value, "observed", account->observed);
    json_put_int(value, "since", account->since_us);
    json_put_int(value, "tree_ms", account->sums.tree_ms);
    json_put_int(value, "jobs", account->sums.jobs);
    json_put_int(value, "refusals", account->sums.refusals);
    return true;
}

static struct usage_account *account_new(struct usage *usage, const char *name, const char *cluster,
                                         const char *tenant, bool observed, int64_t since_us)
{
    struct usage_account *account = calloc(1, sizeof *account);

    if (!account)
        return NULL;
    account->record = (struct record){.type = &usage_record_type, .name = account->name};
    account->observed = observed;
    account->since_us = since_us;
    snprintf(account->name, sizeof account->name, "%s", name);
    snprintf(account->cluster, sizeof account->cluster, "%s", cluster);
    snprintf(account->tenant, sizeof account->tenant, "%s", tenant);
    HASH_ADD_STR(usage->accounts, name, account);
    if (!account->hh.tbl) {
        free(account);
        return NULL;
    }
    return account;
}

/* Format 1 had no cluster in the name, and its accounts keep theirs. */
static struct usage_account *find(const struct usage *usage, const char *cluster,
                                  const char *tenant, bool observed, char *name, size_t size)
{
    const char *mode = observed ? "observed" : "enforced";
    char lower[PROTOCOL_MAX_NAME + 1];
    struct usage_account *account;

    snprintf(lower, sizeof lower, "%s", tenant);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    snprintf(name, size, "%s/%s", mode, lower);
    HASH_FIND_STR(usage->accounts, name, account);
    if (account && !strcmp(account->cluster, cluster))
        return account;
    snprintf(name, size, "%s:%s/%s", mode, cluster, lower);
    HASH_FIND_STR(usage->accounts, name, account);
    return account;
}

static struct usage_account *find_or_add(struct usage *usage, const char *cluster,
                                         const char *tenant, bool observed, int64_t since_us,
                                         bool may_add)
{
    char name[sizeof usage->accounts->name];
    struct usage_account *account = find(usage, cluster, tenant, observed, name, sizeof name);

    if (!account && may_add)
        account = account_new(usage, name, cluster, tenant, observed, since_us);
    return account;
}

void usage_adopt(struct usage *usage, const char *cluster)
{
    for (struct usage_account *account = usage->accounts; account; account = account->hh.next) {
        if (*account->cluster)
            continue;
        snprintf(account->cluster, sizeof account->cluster, "%s", cluster);
        journal_mark(usage->journal, &account->record);
    }
}

void usage_add(struct usage *usage, const char *cluster, const char *tenant, bool observed,
               int64_t since_us, struct usage_sums more)
{
    bool has_room = HASH_COUNT(usage->accounts) < USAGE_MAX_ACCOUNTS;
    struct usage_account *account =
        find_or_add(usage, cluster, tenant, observed, since_us, has_room);

    if (!account)
        account = find_or_add(usage, cluster, USAGE_OTHERS, observed, since_us, true);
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
        account_new(&core->usage, name, json_get_text(value, "cluster", ""), tenant,
                    json_get_bool(value, "observed"), json_get_int(value, "since", 0));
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
