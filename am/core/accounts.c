/*
 * Stores the accounts that each cluster's scheduler last reported, so that their limits still apply
 * while the scheduler is down and after sharp_am restarts.
 *
 * A large cluster's report comes in parts, and takes effect when the last has come. Each part is a
 * record, so no record outgrows the store's limit, and only parts that have changed are written.
 */
#include "model/policy/accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/former_accounts.h"
#include "am/core/private.h"

struct part {
    struct record record;
    char name[JOB_MAX_NAME + sizeof "/4294967295"];
    const char *cluster;
    unsigned index;
    json_object *in_force; /* NULL if the report in force has fewer parts */
    json_object *incoming;
    struct part *next;
};

struct accounts_record {
    char cluster[JOB_MAX_NAME + 1];
    struct part *parts;
    json_object *incoming;        /* the parts that have come so far, merged; or NULL */
    struct accounts_part awaited; /* the next part of that report */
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
    snprintf(record->cluster, sizeof record->cluster, "%s", cluster);
    LL_PREPEND(core->accounts_records, record);
    return record;
}

static struct part *find_or_add_part(struct accounts_record *record, unsigned index)
{
    struct part *part;

    LL_SEARCH_SCALAR(record->parts, part, index, index);
    if (part)
        return part;

    part = calloc(1, sizeof *part);
    if (!part)
        return NULL;
    part->record = (struct record){.type = &accounts_record_type, .name = part->name};
    part->cluster = record->cluster;
    part->index = index;
    if (index == 0)
        snprintf(part->name, sizeof part->name, "%s", record->cluster);
    else
        snprintf(part->name, sizeof part->name, "%s/%u", record->cluster, index);
    LL_PREPEND(record->parts, part);
    return part;
}

static void drop_incoming(struct accounts_record *record)
{
    for (struct part *part = record->parts; part; part = part->next) {
        json_object_put(part->incoming);
        part->incoming = NULL;
    }
    json_object_put(record->incoming);
    record->incoming = NULL;
}

/* Has the policy use the cluster's accounts, with a reference of its own. */
static int give_to_policy(struct core *core, const char *cluster, json_object *accounts,
                          struct error *error)
{
    if (!core->policy.accounts)
        core->policy.accounts = json_object_new_object();
    if (!accounts || !core->policy.accounts)
        return fail_memory(error);
    if (json_object_object_add(core->policy.accounts, cluster, accounts) < 0)
        return fail_memory(error);
    json_object_get(accounts);
    return 0;
}

static bool incoming_differs(const struct accounts_record *record)
{
    for (const struct part *part = record->parts; part; part = part->next)
        if (part->incoming != part->in_force)
            return true;
    return false;
}

static int put_in_force(struct core *core, struct accounts_record *record, struct error *error)
{
    if (!incoming_differs(record))
        return 0;
    if (accounts_check(record->incoming, error) < 0 ||
        former_accounts_note(core, record->cluster, record->incoming, error) < 0 ||
        give_to_policy(core, record->cluster, record->incoming, error) < 0)
        return -1;
    for (struct part *part = record->parts; part; part = part->next) {
        if (part->incoming == part->in_force)
            continue;
        json_object_put(part->in_force);
        part->in_force = json_object_get(part->incoming);
        journal_mark(&core->journal, &part->record);
    }
    core_reconsider(core);
    return 0;
}

static int receive(struct accounts_record *record, json_object *accounts, struct error *error)
{
    struct part *part = find_or_add_part(record, (unsigned)record->awaited.index);

    if (!part || !record->incoming)
        return fail_memory(error);
    if (json_object_equal(accounts, part->in_force))
        accounts = part->in_force;
    part->incoming = json_object_get(accounts);
    record->awaited.index++;
    return accounts_merge(record->incoming, accounts, error);
}

static bool is_awaited(const struct accounts_record *record, struct accounts_part part)
{
    return record->incoming && part.report == record->awaited.report &&
           part.index == record->awaited.index && part.count == record->awaited.count;
}

int core_set_accounts(struct core *core, const char *cluster, json_object *accounts,
                      struct accounts_part part, struct error *error)
{
    struct accounts_record *record = find_or_add_record(core, cluster);

    if (!record)
        return fail_memory(error);
    if (part.index == 0) {
        drop_incoming(record);
        record->incoming = json_object_new_object();
        record->awaited = part;
    } else if (!is_awaited(record, part)) {
        return fail(error, "this part of the accounts does not follow the last one that came: "
                           "send them again from part 0");
    }

    int result = receive(record, accounts, error);
    if (result == 0 && record->awaited.index < part.count)
        return 0;
    if (result == 0)
        result = put_in_force(core, record, error);
    drop_incoming(record);
    return result;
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
        drop_incoming(record);
        while (record->parts) {
            struct part *part = record->parts;
            record->parts = part->next;
            json_object_put(part->in_force);
            free(part);
        }
        free(record);
    }
    json_object_put(core->policy.accounts);
}

static bool describe(struct record *record, json_object *value)
{
    const struct part *part = CONTAINER_OF(record, struct part, record);

    if (!part->in_force)
        return false;
    if (part->index > 0) {
        json_put_text(value, "cluster", part->cluster);
        json_put_int(value, "part", part->index);
    }
    json_put(value, "accounts", json_object_get(part->in_force));
    return true;
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *accounts = json_get(value, "accounts", json_type_object);
    int64_t index = 0;

    if (!accounts)
        return fail(error, "it has no accounts");
    if (json_read_int(value, "part", 0, ACCOUNTS_MAX_PARTS - 1, &index, error) < 0)
        return -1;

    struct accounts_record *record =
        find_or_add_record(core, json_get_text(value, "cluster", name));
    if (!record)
        return fail_memory(error);
    struct part *part = find_or_add_part(record, (unsigned)index);
    if (!part)
        return fail_memory(error);
    json_object_put(part->in_force);
    part->in_force = json_object_get(accounts);

    json_object *merged =
        json_object_get(json_object_object_get(core->policy.accounts, record->cluster));
    if (!merged)
        merged = json_object_new_object();
    int result = accounts_merge(merged, accounts, error);
    if (result == 0)
        result = give_to_policy(core, record->cluster, merged, error);
    json_object_put(merged);
    return result;
}

const struct record_type accounts_record_type = {
    .kind = "accounts",
    .describe = describe,
    .restore = restore,
};
