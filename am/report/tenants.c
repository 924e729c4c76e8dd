/* Use against limits: of tenants, and of reservations. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "am/report/views.h"
#include "common/tenant.h"
#include "model/policy/accounts.h"

/* Where tenants are accounts, each cluster has its own. Users and PKeys are of this one. */
#define ALL_CLUSTERS ""

enum {
    TALLY_NAME_SIZE = JOB_MAX_NAME + PROTOCOL_MAX_NAME + 2
};

static bool has_accounts(const struct core *core)
{
    return core_settings(core)->tenant_source == TENANT_BY_ACCOUNT;
}

/* NULL where tenants are no accounts. */
static json_object *accounts_in(const struct core *core, const char *cluster)
{
    if (!has_accounts(core))
        return NULL;
    return accounts_of_cluster(core_policy(core)->accounts, cluster);
}

struct held {
    int64_t jobs, trees;
};

/* What a tenant holds, for every tenant that holds anything and the accounts above it. */
struct tally {
    struct held own, with_those_below;
    char name[TALLY_NAME_SIZE]; /* CLUSTER/TENANT, with the tenant in lower case */
    UT_hash_handle hh;
};

/* Returns NULL when out of memory. */
static struct tally *find_or_add_tally(struct tally **tallies, const char *cluster,
                                       const char *tenant)
{
    char name[TALLY_NAME_SIZE] = "";
    struct tally *tally;

    snprintf(name, sizeof name, "%.*s/%s", JOB_MAX_NAME, cluster, tenant);
    tenant_normalise(name + strcspn(name, "/"));
    HASH_FIND_STR(*tallies, name, tally);
    if (tally)
        return tally;
    tally = calloc(1, sizeof *tally);
    if (!tally)
        return NULL;
    memcpy(tally->name, name, sizeof name);
    HASH_ADD_STR(*tallies, name, tally);
    return tally;
}

static int tally_grant(struct tally **tallies, const char *cluster, const struct grant *grant,
                       json_object *accounts)
{
    const char *tenant = grant->shared.tenant;

    for (const char *name = tenant; name; name = account_parent(accounts, name)) {
        struct tally *tally = find_or_add_tally(tallies, cluster, name);
        if (!tally)
            return -1;
        tally->with_those_below.jobs++;
        tally->with_those_below.trees += grant->shared.placement->tree_count;
        if (name == tenant) {
            tally->own.jobs++;
            tally->own.trees += grant->shared.placement->tree_count;
        }
    }
    return 0;
}

/* One pass over the grants serves all tenants, of which there may be tens of thousands. */
static int tally_grants(const struct core *core, struct tally **tallies)
{
    CORE_EACH_GRANT(core, grant) {
        if (!grant->holding)
            continue;
        json_object *accounts = accounts_in(core, grant->cluster);
        if (tally_grant(tallies, ALL_CLUSTERS, grant, accounts) < 0)
            return -1;
        if (*grant->cluster && tally_grant(tallies, grant->cluster, grant, accounts) < 0)
            return -1;
    }
    return 0;
}

static void free_tallies(struct tally *tallies)
{
    struct tally *tally = tallies;

    HASH_CLEAR(hh, tallies);
    while (tally) {
        struct tally *next = tally->hh.next;
        free(tally);
        tally = next;
    }
}

static json_object *tenant_json(const struct core *core, const char *cluster, const char *tenant,
                                const uint32_t *ports, struct tally **tallies)
{
    const struct policy *policy = core_policy(core);
    const struct settings *settings = core_settings(core);
    json_object *accounts = accounts_in(core, cluster);
    int64_t slurm_max_jobs = association_max_jobs(accounts, tenant, NULL, NULL);
    bool names_jobs = tenant_limit_named(&settings->tenant_max_jobs, tenant);
    bool names_trees = tenant_limit_named(&settings->app_resources_default_limit, tenant);
    uint16_t pkey = ports ? tenant_pkey(settings, tenant) : PKEY_NONE;
    const struct tally *here = find_or_add_tally(tallies, cluster, tenant);
    const struct tally *everywhere = find_or_add_tally(tallies, ALL_CLUSTERS, tenant);

    if (!here || !everywhere)
        return NULL;

    struct held held = here->own;
    if (slurm_max_jobs >= 0 || names_jobs || names_trees)
        held = here->with_those_below;
    /* A setting that names an account is one limit for all clusters. */
    if (names_jobs)
        held.jobs = everywhere->with_those_below.jobs;
    if (names_trees)
        held.trees = everywhere->with_those_below.trees;
    json_object *entry = json_object_new_object();
    json_put_text(entry, "tenant", tenant);
    json_put_int(entry, "jobs", held.jobs);
    json_put_int(entry, "max_jobs", tenant_limit_for(&settings->tenant_max_jobs, tenant));
    json_put_int(entry, "trees", held.trees);
    json_put_int(entry, "max_trees",
                 tenant_limit_for(&settings->app_resources_default_limit, tenant));
    json_put_bool(
        entry, "entitled",
        pkey ? tenancy_is_entitled(core_tenancy(core), pkey)
             : policy_entitles(policy, &(struct holder){.cluster = cluster, .tenant = tenant}));
    json_put_text(entry, "parent", account_parent(accounts, tenant));
    if (slurm_max_jobs >= 0)
        json_put_int(entry, "slurm_max_jobs", slurm_max_jobs);
    if (pkey) {
        const struct partition *partition =
            pkey_table_find(tenancy_table(core_tenancy(core)), pkey);
        json_put_text(entry, "partition", partition ? partition->name : NULL);
        json_put_int(entry, "ports", ports[pkey]);
    }
    return entry;
}

/* Leaves out what others' jobs hold, and Slurm's associations, where Slurm hides them. */
static json_object *shown_tenant_json(const struct viewer *viewer, const char *cluster,
                                      const char *tenant, const uint32_t *ports,
                                      struct tally **tallies)
{
    json_object *entry = tenant_json(viewer->core, cluster, tenant, ports, tallies);

    if (entry && viewer_is_denied(viewer, tenant, PRIVATE_JOBS)) {
        json_object_object_del(entry, "jobs");
        json_object_object_del(entry, "trees");
    }
    if (entry && viewer_is_denied(viewer, tenant, PRIVATE_ACCOUNTS | PRIVATE_USAGE)) {
        json_object_object_del(entry, "parent");
        json_object_object_del(entry, "slurm_max_jobs");
    }
    return entry;
}

/* Where tenants are PKeys, anything else is the user of a refused job, or an idle setting. */
static int add_name(const struct settings *settings, struct strlist *names, const char *tenant)
{
    uint16_t pkey = tenant_pkey(settings, tenant);
    char name[PKEY_TEXT_SIZE];

    if (settings->tenant_source != TENANT_BY_PKEY)
        return strlist_add(names, tenant);
    return pkey && pkey != PKEY_DEFAULT ? strlist_add(names, pkey_format(pkey, name)) : 0;
}

/* Adds the accounts that have a limit in Slurm, and all above those that are listed. */
static int add_accounts(json_object *accounts, struct strlist *names)
{
    json_object *limits = json_get(accounts, "limits", json_type_object);
    int status = 0;

    if (limits) {
        json_object_object_foreach(limits, name, limit) {
            (void)limit;
            if (!strchr(name, '/'))
                status |= strlist_add(names, name);
        }
    }
    for (size_t i = 0; i < names->count; i++) {
        const char *parent = account_parent(accounts, names->items[i]);
        if (parent && account_parent(accounts, parent))
            status |= strlist_add(names, parent);
    }
    return status;
}

/* Lists every tenant that anything is known of, some more than once. */
static int list_tenants(const struct viewer *viewer, const char *cluster, bool by_pkey,
                        struct strlist *names)
{
    const struct settings *settings = core_settings(viewer->core);
    const struct tenant_limit *limits[] = {&settings->tenant_max_jobs,
                                           &settings->app_resources_default_limit,
                                           &settings->tenant_entitled};
    const struct pkey_table *table = by_pkey ? tenancy_table(core_tenancy(viewer->core)) : NULL;
    char name[PKEY_TEXT_SIZE];
    int status = 0;

    CORE_EACH_GRANT(viewer->core, grant)
        if (grant->holding && (!*cluster || !strcmp(grant->cluster, cluster)))
            status |= strlist_add(names, grant->shared.tenant);
    for (size_t i = 0; i < viewer->tenants.count; i++)
        status |= add_name(settings, names, viewer->tenants.items[i]);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (size_t j = 0; j < limits[i]->override_count; j++)
            status |= add_name(settings, names, limits[i]->overrides[j].tenant);
    for (size_t i = 0; table && i < table->count; i++)
        status |= add_name(settings, names, pkey_format(table->partitions[i].pkey, name));
    return status | add_accounts(accounts_in(viewer->core, cluster), names);
}

static int add_cluster(struct strlist *clusters, const char *name)
{
    char cluster[JOB_MAX_NAME + 1];

    snprintf(cluster, sizeof cluster, "%.*s", (int)strcspn(name, "/"), name);
    if (strlist_contains(clusters, cluster))
        return 0;
    return strlist_add(clusters, cluster);
}

/* Lists the clusters that have tenants of their own, or else ALL_CLUSTERS. */
static int list_clusters(const struct viewer *viewer, struct strlist *clusters)
{
    const struct policy *policy = core_policy(viewer->core);
    int status = 0;

    if (!has_accounts(viewer->core))
        return strlist_add(clusters, ALL_CLUSTERS);
    if (policy->accounts) {
        json_object_object_foreach(policy->accounts, cluster, accounts) {
            (void)accounts;
            status |= add_cluster(clusters, cluster);
        }
    }
    CORE_EACH_GRANT(viewer->core, grant)
        if (grant->holding)
            status |= add_cluster(clusters, grant->cluster);
    for (size_t i = 0; i < viewer->memberships.count; i++)
        status |= add_cluster(clusters, viewer->memberships.items[i]);
    if (!clusters->count)
        status |= strlist_add(clusters, ALL_CLUSTERS);
    return status;
}

static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    uint16_t a_pkey = PKEY_NONE, b_pkey = PKEY_NONE;

    pkey_parse(a, &a_pkey);
    pkey_parse(b, &b_pkey);
    return a_pkey != b_pkey ? a_pkey - b_pkey : strcasecmp(a, b);
}

/* How many of the fabric's ports belong to each PKey. The caller frees it. */
static uint32_t *count_ports(const struct core *core)
{
    uint32_t *ports = calloc(PKEY_DEFAULT + 1, sizeof *ports);

    for (uint32_t i = 0; ports && i < core_fabric(core)->adapter_count; i++)
        ports[tenancy_pkey_of(core_tenancy(core), core_fabric(core)->adapters[i].guid, NULL)]++;
    return ports;
}

static void push_tenants(json_object *list, const struct viewer *viewer, const char *cluster,
                         bool names_cluster, const uint32_t *ports, struct tally **tallies)
{
    struct strlist names = {0};

    if (list_tenants(viewer, cluster, ports != NULL, &names) < 0)
        json_push(list, NULL);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && !strcasecmp(names.items[i - 1], names.items[i]))
            continue;
        if (!viewer_sees_in(viewer, cluster, names.items[i]))
            continue;
        json_object *entry = shown_tenant_json(viewer, cluster, names.items[i], ports, tallies);
        if (names_cluster)
            json_put_text(entry, "cluster", cluster);
        json_push(list, entry);
    }
    strlist_free(&names);
}

json_object *view_tenants(const struct viewer *viewer, json_object *request, struct error *error)
{
    static const char *const sources[] = {"account", "user", "pkey"};
    const struct core *core = viewer->core;
    const struct settings *settings = core_settings(core);
    bool by_pkey = settings->tenant_source == TENANT_BY_PKEY;
    uint32_t *ports = by_pkey ? count_ports(core) : NULL;
    json_object *list = json_object_new_array();
    struct strlist clusters = {0};
    struct tally *tallies = NULL;

    (void)request;
    if (tally_grants(core, &tallies) < 0)
        json_push(list, NULL);
    if (list_clusters(viewer, &clusters) < 0 || (by_pkey && !ports))
        json_push(list, NULL);
    for (size_t i = 0; i < clusters.count; i++)
        push_tenants(list, viewer, clusters.items[i], clusters.count > 1, ports, &tallies);
    strlist_free(&clusters);
    free(ports);
    free_tallies(tallies);
    json_object *view = view_wrap("tenants", list, error);
    json_put_text(view, "tenant_source", sources[settings->tenant_source]);
    json_put_int(view, "default_max_jobs", settings->tenant_max_jobs.everyone);
    json_put_int(view, "default_max_trees", settings->app_resources_default_limit.everyone);
    json_put_bool(view, "default_entitled", settings->tenant_entitled.everyone != 0);
    return view;
}

static json_object *reservation_json(const struct core *core, const struct reservation *reservation)
{
    json_object *entry = json_object_new_object();
    char pkey[PKEY_TEXT_SIZE];
    int64_t trees = 0;

    CORE_EACH_GRANT(core, grant)
        if (grant->holding)
            trees += reserved_trees(core_tenancy(core), reservation, grant->shared.placement);
    json_put_text(entry, "id", reservation->id);
    json_put_text(entry, "pkey", pkey_format(reservation->pkey, pkey));
    json_put_int(entry, "trees", trees);
    json_put_int(entry, "max_trees", reservation->max_trees);
    json_put(entry, "guids", reservation_guids_json(reservation));
    return entry;
}

json_object *view_reservations(const struct viewer *viewer, json_object *request,
                               struct error *error)
{
    const struct tenancy *tenancy = viewer->sees_all ? core_tenancy(viewer->core) : NULL;
    json_object *list = json_object_new_array();

    (void)request;
    for (const struct reservation *at = tenancy ? tenancy->reservations : NULL; at;
         at = at->hh.next)
        json_push(list, reservation_json(viewer->core, at));
    json_object *view = view_wrap("reservations", list, error);
    json_put_bool(view, "reservation_mode", reservations_apply(core_settings(viewer->core)));
    return view;
}

static void list_if_unknown(const struct policy *policy, enum scheduler_name kind, const char *name,
                            const char *setting, json_object *list)
{
    static const char *const kinds[] = {"account", "user", "partition"};

    if (!name_is_unknown(policy->accounts, kind, name))
        return;
    json_object *entry = json_object_new_object();
    json_put_text(entry, "kind", kinds[kind]);
    json_put_text(entry, "name", name);
    json_put_text(entry, "setting", setting);
    json_push(list, entry);
}

static void list_unknown_of(const struct policy *policy, enum scheduler_name kind,
                            const char *names, const char *setting, json_object *list)
{
    struct strlist items = {0};

    if (names && strlist_split(&items, names, ", ") < 0)
        json_push(list, NULL);
    for (size_t i = 0; i < items.count; i++)
        list_if_unknown(policy, kind, items.items[i], setting, list);
    strlist_free(&items);
}

json_object *unknown_names_json(const struct core *core)
{
    const struct policy *policy = core_policy(core);
    const struct settings *settings = policy->settings;
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < settings_table.count && settings->tenant_source != TENANT_BY_PKEY; i++) {
        const struct setting *row = &settings_table.rows[i];
        const struct tenant_limit *limit = (const void *)((const char *)settings + row->offset);
        for (size_t j = 0; row->type == SETTING_LIMIT && j < limit->override_count; j++)
            list_if_unknown(
                policy, settings->tenant_source == TENANT_BY_USER ? NAME_OF_USER : NAME_OF_ACCOUNT,
                limit->overrides[j].tenant, row->name, list);
    }
    list_unknown_of(policy, NAME_OF_ACCOUNT, settings->enforce_accounts, "enforce_accounts", list);
    list_unknown_of(policy, NAME_OF_PARTITION, settings->enforce_partitions, "enforce_partitions",
                    list);
    return list;
}
