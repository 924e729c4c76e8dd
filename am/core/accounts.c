/* What each cluster's scheduler last said of its accounts, kept through its outages and ours. */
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
    struct accounts_record *found = core->accounts_records;

    while (found && strcmp(found->cluster, cluster))
        found = found->next;
    if (found || !(found = calloc(1, sizeof *found)))
        return found;
    found->record = (struct record){.type = &accounts_record_type, .name = found->cluster};
    found->core = core;
    snprintf(found->cluster, sizeof found->cluster, "%s", cluster);
    LL_PREPEND(core->accounts_records, found);
    return found;
}

static struct accounts_record *keep(struct core *core, const char *cluster, json_object *accounts,
                                    struct error *error)
{
    if (accounts_check(accounts, error) < 0)
        return NULL;
    struct accounts_record *record = find_or_add_record(core, cluster);
    if (!core->policy.accounts)
        core->policy.accounts = json_object_new_object();
    if (!record || !core->policy.accounts ||
        json_object_object_add(core->policy.accounts, record->cluster, accounts) < 0) {
        error_format(error, "out of memory");
        return NULL;
    }
    json_object_get(accounts);
    return record;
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
    struct accounts_record *record, *next;

    LL_FOREACH_SAFE(core->accounts_records, record, next)
    free(record);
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
    return keep(core, cluster, accounts, error) ? 0 : -1;
}

const struct record_type accounts_record_type = {"accounts", describe, NULL, restore};
