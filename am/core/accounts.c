/*
 * Stores the accounts that each cluster's scheduler last reported, so that their limits still apply
 * while the scheduler is down and after sharp_am restarts.
 */
#include "model/policy/accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"

struct accounts_record {
    struct record record;
    struct core *core;
    char cluster[JOB_MAX_NAME + 1];
    struct accounts_record *next;
};

static struct accounts_record *find_or_add_record(struct core *core, const char *cluster)
{
    struct accounts_record *record;

    for (record = core->accounts_records; record; record = record->next)
        if (!strcmp(record->cluster, cluster))
            return record;

    record = calloc(1, sizeof *record);
    if (!record)
        return NULL;
    record->record = (struct record){.type = &accounts_record_type, .name = record->cluster};
    record->core = core;
    snprintf(record->cluster, sizeof record->cluster, "%s", cluster);
    LL_PREPEND(core->accounts_records, record);
    return record;
}

/* Puts the accounts in force, with a reference of its own. Returns their record, or NULL. */
static struct accounts_record *keep(struct core *core, const char *cluster, json_object *accounts,
                                    struct error *error)
{
    if (accounts_check(accounts, error) < 0)
        return NULL;
    struct accounts_record *record = find_or_add_record(core, cluster);
    if (!core->policy.accounts)
        core->policy.accounts = json_object_new_object();
    if (!record || !core->policy.accounts)
        goto no_memory;
    if (json_object_object_add(core->policy.accounts, record->cluster, accounts) < 0)
        goto no_memory;
    json_object_get(accounts);
    return record;

no_memory:
    error_format(error, "out of memory");
    return NULL;
}

int core_set_accounts(struct core *core, const char *cluster, json_object *accounts,
                      struct error *error)
{
    if (json_object_equal(accounts, accounts_of_cluster(core->policy.accounts, cluster)))
        return 0;
    struct accounts_record *record = keep(core, cluster, accounts, error);
    if (!record)
        return -1;
    journal_mark(&core->journal, &record->record);
    core_reconsider(core);
    return 0;
}

bool core_knows_cluster(const struct core *core, const char *cluster)
{
    return accounts_of_cluster(core->policy.accounts, cluster) != NULL;
}

void accounts_free(struct core *core)
{
    while (core->accounts_records) {
        struct accounts_record *record = core->accounts_records;
        core->accounts_records = record->next;
        free(record);
    }
    json_object_put(core->policy.accounts);
}

static bool describe(struct record *record, json_object *value)
{
    const struct accounts_record *kept = CONTAINER_OF(record, struct accounts_record, record);

    json_put(value, "accounts",
             json_object_get(accounts_of_cluster(kept->core->policy.accounts, kept->cluster)));
    return true;
}

static int restore(struct core *core, const char *cluster, json_object *value, struct error *error)
{
    json_object *accounts = json_get(value, "accounts", json_type_object);

    if (!accounts)
        return fail(error, "it has no accounts");
    if (!keep(core, cluster, accounts, error))
        return -1;
    return 0;
}

const struct record_type accounts_record_type = {
    .kind = "accounts",
    .describe = describe,
    .restore = restore,
};
