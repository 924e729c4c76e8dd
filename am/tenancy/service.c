/* Gives the core its tenancy, and feeds that from partitions_file and from the stored state. */
#include "am/server/service.h"

#include <stdlib.h>

#include "am/tenancy/keeper.h"
#include "am/tenancy/partitions_conf.h"
#include "am/tenancy/watch.h"
#include "common/log.h"
#include "common/number.h"

struct warned_port {
    uint64_t guid;
    UT_hash_handle hh;
};

struct tenancy_state {
    struct tenancy tenancy;
    struct keeper keeper;
    struct file_watch watch;
    struct pkey_table loaded;
    struct warned_port *warned;
};

struct keeper *keeper_of(const struct daemon *daemon)
{
    struct tenancy_state *state = daemon_service_data(daemon, &tenancy_service);

    return &state->keeper;
}

/* Out of memory, the port is news again next time. */
static bool is_news(struct tenancy_state *state, uint64_t guid)
{
    struct warned_port *port;

    HASH_FIND(hh, state->warned, &guid, sizeof guid, port);
    if (port)
        return false;
    if ((port = calloc(1, sizeof *port))) {
        port->guid = guid;
        HASH_ADD(hh, state->warned, guid, sizeof guid, port);
        if (!port->hh.tbl)
            free(port);
    }
    return true;
}

static void warn_of_several_pkeys(struct tenancy_state *state, const struct fabric *fabric)
{
    const struct fabric_adapter *first = NULL;
    char name[PKEY_TEXT_SIZE], others[64] = "";
    size_t count = 0;

    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        bool several;
        tenancy_pkey_of(&state->tenancy, adapter->guid, &several);
        if (several && !adapter->ignored && is_news(state, adapter->guid) && !count++)
            first = adapter;
    }
    if (!first)
        return;
    if (count > 1)
        snprintf(others, sizeof others, "; the same rule settles %zu more", count - 1);
    log_warning(
        "port " GUID_FORMAT " (%s %s) is a full member of several PKeys, and counts in %s%s",
        first->guid, first->host == FABRIC_NONE ? "unnamed" : fabric->hosts[first->host].name,
        first->name ? first->name : "",
        pkey_format(tenancy_pkey_of(&state->tenancy, first->guid, NULL), name), others);
}

static void pkeys_changed(struct tenancy *tenancy)
{
    struct tenancy_state *state = CONTAINER_OF(tenancy, struct tenancy_state, tenancy);

    if (tenancy->settings->tenant_source == TENANT_BY_PKEY)
        warn_of_several_pkeys(state, state->keeper.core->fabric);
    core_reconsider(state->keeper.core);
}

static int load_partitions(struct file_watch *watch, struct error *error)
{
    return partitions_load(watch->paths[0],
                           &CONTAINER_OF(watch, struct tenancy_state, watch)->loaded, error);
}

static int apply_partitions(struct file_watch *watch, struct error *error)
{
    struct tenancy_state *state = CONTAINER_OF(watch, struct tenancy_state, watch);

    if (tenancy_replace(&state->tenancy, PKEYS_FROM_FILE, &state->loaded) < 0)
        return fail_memory(error);
    return 0;
}

static void warn_of_idle_limits(const struct settings *settings, const struct tenant_limit *limit,
                                const char *key)
{
    for (size_t i = 0; settings->tenant_source == TENANT_BY_PKEY && i < limit->override_count; i++)
        if (!tenant_pkey(settings, limit->overrides[i].tenant))
            log_warning("%s.%s has no effect: tenants are PKeys here, written as 0x5a", key,
                        limit->overrides[i].tenant);
}

static int check_settings(const struct settings *settings, struct error *error)
{
    enum pkey_source source = pkey_source_of(settings);
    bool by_pkey = settings->tenant_source == TENANT_BY_PKEY;

    if (source == PKEYS_FROM_FILE && !settings->partitions_file)
        return fail(error, "pkey_source file needs partitions_file");
    if (source == PKEYS_FROM_UFM && settings->driver != DRIVER_UFM)
        return fail(error, "pkey_source ufm needs driver ufm");
    if (by_pkey && source == PKEYS_FROM_REST && !settings->rest_port)
        log_warning("tenants are PKeys, but nothing can set any: set partitions_file or rest_port");
    if (reservations_apply(settings) && !settings->rest_port)
        log_warning("reservation_mode is on, but nothing can make a reservation: set rest_port");
    if (settings->reservation_mode && !reservations_apply(settings))
        log_warning("reservation_mode has no effect under driver ufm: UFM holds the reservations");
    warn_of_idle_limits(settings, &settings->tenant_max_jobs, "tenant_max_jobs");
    warn_of_idle_limits(settings, &settings->app_resources_default_limit,
                        "app_resources_default_limit");
    warn_of_idle_limits(settings, &settings->tenant_entitled, "tenant_entitled");
    return 0;
}

static int check_tenancy(const struct settings *settings, struct error *error)
{
    struct pkey_table table = {0};
    int result = check_settings(settings, error);

    if (result == 0 && pkey_source_of(settings) == PKEYS_FROM_FILE)
        result = partitions_load(settings->partitions_file, &table, error);
    pkey_table_free(&table);
    return result;
}

static int open_tenancy(struct daemon *daemon, void **data, struct error *error)
{
    const struct settings *settings = daemon->settings;
    struct tenancy_state *state = *data = calloc(1, sizeof *state);

    if (!state)
        return fail_memory(error);
    state->tenancy = (struct tenancy){.settings = settings, .changed = pkeys_changed};
    daemon->host.core->tenancy = &state->tenancy;
    keeper_init(&state->keeper, daemon->host.core);
    state->watch = (struct file_watch){
        .paths = {settings->partitions_file}, .load = load_partitions, .apply = apply_partitions};
    if (check_settings(settings, error) < 0)
        return -1;
    if (pkey_source_of(settings) == PKEYS_FROM_FILE)
        return file_watch_start(&state->watch, daemon->base, error);
    return 0;
}

static int start_tenancy(struct daemon *daemon, void **data, struct error *error)
{
    (void)data;
    return keeper_start(keeper_of(daemon), error);
}

static void report_tenancy(void *data, json_object *status)
{
    const struct tenancy *tenancy = &((struct tenancy_state *)data)->tenancy;
    enum pkey_source source = pkey_source_of(tenancy->settings);

    if (tenancy->settings->tenant_source != TENANT_BY_PKEY)
        return;
    json_object *report = json_object_new_object();
    json_put_text(report, "source", pkey_source_word(source));
    json_put_bool(report, "known", tenancy->heard[source]);
    json_put_int(report, "count", (int64_t)tenancy_table(tenancy)->count);
    json_put(status, "pkeys", report);
}

static void tenant_saved(struct save_waiter *waiter, const struct error *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, save_waiter);

    if (failure)
        call_fail(call, "unsaved", "it is in force, but not yet saved: %s", failure->text);
    else
        call_reply(call, json_object_new_object());
}

static void stop_waiting(struct call *call)
{
    save_waiter_cancel(&call->save_waiter);
}

static int op_set_tenant(struct call *call, struct error *error)
{
    json_object *changes = json_get(call->request, "changes", json_type_object);
    const char *tenant = NULL;

    call->save_waiter = (struct save_waiter){.done = tenant_saved};
    if (json_read_text(call->request, "tenant", PROTOCOL_MAX_NAME, &tenant, error) < 0 ||
        tenant_change(call->server->core, tenant, changes, error) < 0 ||
        keeper_await(keeper_of(daemon_of_call(call)), &call->save_waiter, error) < 0)
        return -1;
    call->cancel = stop_waiting;
    log_info("uid %u changed %s", call->uid, tenant ? tenant : "the tenants' defaults");
    return 0;
}

static void stop_tenancy(void *data)
{
    file_watch_stop(&((struct tenancy_state *)data)->watch);
}

static void close_tenancy(void *data)
{
    struct tenancy_state *state = data;
    struct warned_port *port = state->warned;

    HASH_CLEAR(hh, state->warned);
    for (struct warned_port *next; port; port = next) {
        next = port->hh.next;
        free(port);
    }
    pkey_table_free(&state->loaded);
    keeper_free(&state->keeper);
    tenancy_free(&state->tenancy);
    free(state);
}

const struct service tenancy_service = {
    .open = open_tenancy,
    .start = start_tenancy,
    .check = check_tenancy,
    .report = report_tenancy,
    .operations =
        (const struct operation[]){{"set_tenant", ACCESS_TRUSTED, op_set_tenant, NULL}, {0}},
    .stop = stop_tenancy,
    .close = close_tenancy,
};
