#include "am/core/former_accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "model/policy/accounts.h"

struct former_account {
    struct record record;
    struct core *core;
    char name[JOB_MAX_NAME + 1 + PROTOCOL_MAX_NAME + 1]; /* CLUSTER/ACCOUNT */
    char cluster[JOB_MAX_NAME + 1], account[PROTOCOL_MAX_NAME + 1], parent[PROTOCOL_MAX_NAME + 1];
    int64_t deleted_ms;
    bool is_forgotten; /* it is freed once the store has deleted it */
    UT_hash_handle hh;
};

static json_object *parents_in(json_object *accounts)
{
    return json_get(accounts, "parents", json_type_object);
}

/* Returns NULL when out of memory. */
static struct former_account *remember(struct core *core, const char *cluster, const char *account,
                                       const char *parent, int64_t deleted_ms)
{
    struct former_account *former;
    char name[sizeof former->name];

    snprintf(name, sizeof name, "%s/%s", cluster, account);
    HASH_FIND_STR(core->former_accounts, name, former);
    if (!former) {
        former = calloc(1, sizeof *former);
        if (!former)
            return NULL;
        former->record = (struct record){.type = &former_account_record_type, .name = former->name};
        former->core = core;
        snprintf(former->name, sizeof former->name, "%s", name);
        snprintf(former->cluster, sizeof former->cluster, "%s", cluster);
        snprintf(former->account, sizeof former->account, "%s", account);
        HASH_ADD_STR(core->former_accounts, name, former);
    }
    if (!former->hh.tbl) {
        free(former);
        return NULL;
    }
    snprintf(former->parent, sizeof former->parent, "%s", parent);
    former->deleted_ms = deleted_ms;
    former->is_forgotten = false;
    return former;
}

static void forget_unneeded(struct core *core, const char *cluster, json_object *parents,
                            int64_t now_ms)
{
    for (struct former_account *former = core->former_accounts; former; former = former->hh.next) {
        if (former->is_forgotten || strcmp(former->cluster, cluster))
            continue;
        bool is_back = json_object_object_get(parents, former->account) != NULL;
        if (!is_back && now_ms - former->deleted_ms <= CHARGES_KEPT_MS)
            continue;
        former->is_forgotten = true;
        journal_mark(&core->journal, &former->record);
    }
}

int former_accounts_note(struct core *core, const char *cluster, json_object *accounts,
                         struct error *error)
{
    json_object *before = parents_in(accounts_of_cluster(core->policy.accounts, cluster));
    json_object *after = parents_in(accounts);
    int64_t now_ms = core->time->wall_us(core->time) / 1000;

    forget_unneeded(core, cluster, after, now_ms);
    if (!before)
        return 0;
    json_object_object_foreach(before, account, parent) {
        if (!json_as_text(parent) || json_object_object_get(after, account))
            continue;
        struct former_account *former =
            remember(core, cluster, account, json_as_text(parent), now_ms);
        if (!former)
            return fail_memory(error);
        journal_mark(&core->journal, &former->record);
    }
    return 0;
}

json_object *former_accounts_all_parents(const struct core *core, const char *cluster)
{
    json_object *present = parents_in(accounts_of_cluster(core->policy.accounts, cluster));
    json_object *all = json_object_new_object();

    for (const struct former_account *at = core->former_accounts; at; at = at->hh.next)
        if (!at->is_forgotten && !strcmp(at->cluster, cluster))
            json_put_text(all, at->account, at->parent);
    if (!present)
        return all;
    json_object_object_foreach(present, account, parent)
        json_put_text(all, account, json_as_text(parent));
    return all;
}

void former_accounts_free(struct core *core)
{
    struct former_account *former = core->former_accounts;

    HASH_CLEAR(hh, core->former_accounts);
    for (struct former_account *next; former; former = next) {
        next = former->hh.next;
        free(former);
    }
}

static bool describe(struct record *record, json_object *value)
{
    const struct former_account *former = CONTAINER_OF(record, struct former_account, record);

    if (former->is_forgotten)
        return false;
    json_put_text(value, "cluster", former->cluster);
    json_put_text(value, "account", former->account);
    json_put_text(value, "parent", former->parent);
    json_put_int(value, "deleted_ms", former->deleted_ms);
    return true;
}

static void saved(struct record *record, const struct error *failure)
{
    struct former_account *former = CONTAINER_OF(record, struct former_account, record);

    if (failure || !former->is_forgotten)
        return;
    HASH_DEL(former->core->former_accounts, former);
    free(former);
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    const char *cluster = json_get_text(value, "cluster", NULL);
    const char *account = json_get_text(value, "account", NULL);
    const char *parent = json_get_text(value, "parent", NULL);

    (void)name;
    if (!cluster || !account || !parent)
        return fail(error, "it lacks its cluster, account or parent");
    if (!remember(core, cluster, account, parent, json_get_int(value, "deleted_ms", 0)))
        return fail_memory(error);
    return 0;
}

const struct record_type former_account_record_type = {
    .kind = "former_account",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};
