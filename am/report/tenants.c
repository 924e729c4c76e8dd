/* Use against limits: of tenants, and of reservations. */
#include <stdlib.h>
#include <strings.h>

#include "am/core/admit.h"
#include "am/report/views.h"

static json_object *tenant_json(const struct core *core, const char *tenant, const uint32_t *ports)
{
    const struct settings *settings = core_settings(core);
    uint16_t pkey = ports ? tenant_pkey(settings, tenant) : PKEY_NONE;
    json_object *entry = json_object_new_object();
    int64_t jobs = 0, trees = 0;

    CORE_EACH_GRANT(core, grant) {
        if (grant->holding && !strcasecmp(grant->shared.tenant, tenant)) {
            jobs++;
            trees += grant->shared.placement->tree_count;
        }
    }
    json_put_text(entry, "tenant", tenant);
    json_put_int(entry, "jobs", jobs);
    json_put_int(entry, "max_jobs", tenant_limit_for(&settings->tenant_max_jobs, tenant));
    json_put_int(entry, "trees", trees);
    json_put_int(entry, "max_trees",
                 tenant_limit_for(&settings->app_resources_default_limit, tenant));
    json_put_bool(entry, "entitled",
                  pkey ? tenancy_is_entitled(core_tenancy(core), pkey)
                       : tenant_limit_for(&settings->tenant_entitled, tenant) != 0);
    if (pkey) {
        const struct partition *partition =
            pkey_table_find(tenancy_table(core_tenancy(core)), pkey);
        json_put_text(entry, "partition", partition ? partition->name : NULL);
        json_put_int(entry, "ports", ports[pkey]);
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

/* Lists every tenant that anything is known of, some more than once. */
static int list_tenants(const struct viewer *viewer, bool by_pkey, struct strlist *names)
{
    const struct settings *settings = core_settings(viewer->core);
    const struct tenant_limit *limits[] = {&settings->tenant_max_jobs,
                                           &settings->app_resources_default_limit,
                                           &settings->tenant_entitled};
    const struct pkey_table *table = by_pkey ? tenancy_table(core_tenancy(viewer->core)) : NULL;
    char name[PKEY_TEXT_SIZE];
    int status = 0;

    CORE_EACH_GRANT(viewer->core, grant)
        status |= grant->holding ? strlist_add(names, grant->shared.tenant) : 0;
    for (size_t i = 0; i < viewer->tenants.count; i++)
        status |= add_name(settings, names, viewer->tenants.items[i]);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        for (size_t j = 0; j < limits[i]->override_count; j++)
            status |= add_name(settings, names, limits[i]->overrides[j].tenant);
    for (size_t i = 0; table && i < table->count; i++)
        status |= add_name(settings, names, pkey_format(table->partitions[i].pkey, name));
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

json_object *view_tenants(const struct viewer *viewer, json_object *request, struct error *error)
{
    static const char *const sources[] = {"account", "user", "pkey"};
    const struct core *core = viewer->core;
    const struct settings *settings = core_settings(core);
    bool by_pkey = settings->tenant_source == TENANT_BY_PKEY;
    uint32_t *ports = by_pkey ? count_ports(core) : NULL;
    json_object *list = json_object_new_array();
    struct strlist names = {0};

    (void)request;
    if (list_tenants(viewer, by_pkey, &names) < 0 || (by_pkey && !ports))
        json_push(list, NULL);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++)
        if ((i == 0 || strcasecmp(names.items[i - 1], names.items[i])) &&
            viewer_sees(viewer, names.items[i]))
            json_push(list, tenant_json(core, names.items[i], ports));
    strlist_free(&names);
    free(ports);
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
        trees += admit_reserved_trees(grant, reservation);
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
