/* Dispatch, and the operations that only report or change settings. */
#include "am/server/operations.h"

#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/number.h"

enum {
    MAX_WHY_COST_MS = 100
};

/* If so, the call is answered. */
static bool is_throttled(struct call *call)
{
    if (call->access == ACCESS_TRUSTED ||
        throttle_allows(&call->server->throttle, call->uid, clock_steady_ms() * 1000))
        return false;
    call_fail(call, "busy", "you have asked sharp_am for too many reports; try again shortly");
    return true;
}

static int reply_with_view(struct call *call, view_fn *view, struct error *error)
{
    struct throttle *throttle = &call->server->throttle;
    bool trusted = call->access == ACCESS_TRUSTED;
    int64_t now = clock_steady_ms() * 1000, started = clock_thread_us();
    struct viewer viewer;
    json_object *reply = NULL;

    if (is_throttled(call))
        return 0;
    if (viewer_init(&viewer, call->server->core, call->uid, trusted) < 0)
        error_format(error, "out of memory");
    else
        reply = view(&viewer, call->request, error);
    viewer_free(&viewer);
    if (reply)
        call_reply(call, reply);
    if (!trusted)
        throttle_charge(throttle, call->uid, now, clock_thread_us() - started);
    return reply ? 0 : -1;
}

static void stop_why(struct call *call)
{
    why_cancel(&call->why);
}

static void answer_why(struct why *why, json_object *reply, const struct error *error)
{
    struct call *call = CONTAINER_OF(why, struct call, why);
    int64_t spent_ms = why->dry_run.search_ms;

    /* The search ran beside the loop, which spent no more than this on its start and its end. */
    if (spent_ms > MAX_WHY_COST_MS)
        spent_ms = MAX_WHY_COST_MS;
    if (call->access != ACCESS_TRUSTED)
        throttle_charge(&call->server->throttle, call->uid, clock_steady_ms() * 1000,
                        spent_ms * 1000);
    if (reply)
        call_reply(call, reply);
    else
        call_fail(call, "bad_request", "why: %s", error->text);
}

static int op_why(struct call *call, struct error *error)
{
    if (is_throttled(call))
        return 0;
    call->why = (struct why){.done = answer_why};
    if (viewer_init(&call->why.viewer, call->server->core, call->uid,
                    call->access == ACCESS_TRUSTED) < 0) {
        why_cancel(&call->why);
        return fail_memory(error);
    }
    call->cancel = stop_why;

    /* Charge its start too, since the caller may hang up. The call may be gone afterwards. */
    struct throttle *throttle = &call->server->throttle;
    bool trusted = call->access == ACCESS_TRUSTED;
    uid_t uid = call->uid;
    int64_t started = clock_thread_us();
    why_start(&call->why, call->request);
    if (!trusted)
        throttle_charge(throttle, uid, clock_steady_ms() * 1000, clock_thread_us() - started);
    return 0;
}

static int op_status(struct call *call, struct error *error)
{
    (void)error;
    call_reply(call, report_status(call->server->reporter, call->access == ACCESS_TRUSTED));
    return 0;
}

static int op_telemetry(struct call *call, struct error *error)
{
    (void)error;
    call_reply(call, report_telemetry(call->server->reporter));
    return 0;
}

static void stop_waiting(struct call *call)
{
    completion_cancel(&call->completion);
}

static void change_saved(struct completion *completion, const struct error *failure)
{
    struct call *call = CONTAINER_OF(completion, struct call, completion);

    if (failure)
        call_fail(call, "unsaved", "it is in force, but not yet saved: %s", failure->text);
    else if (json_has_text(call->request, "op", "set"))
        call_reply(call, report_status(call->server->reporter, false));
    else
        call_reply(call, json_object_new_object());
}

void call_reply_when_saved(struct call *call)
{
    call->completion = (struct completion){.done = change_saved};
    call->cancel = stop_waiting;
    core_await_saved(call->server->core, &call->completion);
}

static int op_set(struct call *call, struct error *error)
{
    const char *key, *value;

    if (request_require_text(call->request, "setting", 2 * PROTOCOL_MAX_NAME, &key, error) < 0 ||
        request_require_text(call->request, "value", 4096, &value, error) < 0 ||
        core_set(call->server->core, key, value, error) < 0)
        return -1;
    log_info("uid %u set %s to %s", call->uid, key, value);
    call_reply_when_saved(call);
    return 0;
}

static int op_set_tenant(struct call *call, struct error *error)
{
    json_object *changes = json_get(call->request, "changes", json_type_object);
    const char *tenant = NULL;

    if (json_read_text(call->request, "tenant", PROTOCOL_MAX_NAME, &tenant, error) < 0 ||
        core_set_tenant(call->server->core, tenant, changes, error) < 0)
        return -1;
    log_info("uid %u changed %s", call->uid, tenant ? tenant : "the tenants' defaults");
    call_reply_when_saved(call);
    return 0;
}

static int op_set_accounts(struct call *call, struct error *error)
{
    json_object *accounts = json_get(call->request, "accounts", json_type_object);
    struct accounts_part part = {.count = 1};
    const char *cluster;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0)
        return -1;
    if (!accounts)
        return fail(error, "\"accounts\" must be an object");
    if (json_read_int(call->request, "report", 0, INT64_MAX, &part.report, error) < 0 ||
        json_read_int(call->request, "parts", 1, ACCOUNTS_MAX_PARTS, &part.count, error) < 0 ||
        json_read_int(call->request, "part", 0, part.count - 1, &part.index, error) < 0)
        return -1;
    if (core_set_accounts(call->server->core, cluster, accounts, part, error) < 0)
        return -1;
    call_reply(call, json_object_new_object());
    return 0;
}

static int op_set_privacy(struct call *call, struct error *error)
{
    const char *cluster, *private_data;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        request_require_text(call->request, "private_data", 256, &private_data, error) < 0 ||
        core_set_privacy(call->server->core, cluster, private_data, error) < 0)
        return -1;
    call_reply(call, json_object_new_object());
    return 0;
}

static void fabric_refreshed(struct completion *completion, const struct error *failure)
{
    struct call *call = CONTAINER_OF(completion, struct call, completion);

    if (failure)
        call_fail(call, "failed", "%s", failure->text);
    else
        call_reply(call, view_fabric(&(struct viewer){.core = call->server->core, .sees_all = true},
                                     NULL, &(struct error){0}));
}

static int op_refresh_fabric(struct call *call, struct error *error)
{
    (void)error;
    call->completion = (struct completion){.done = fabric_refreshed};
    call->cancel = stop_waiting;
    live_refresh(call->server->live, &call->completion);
    return 0;
}

static void backed_up(struct completion *completion, const struct error *failure)
{
    struct call *call = CONTAINER_OF(completion, struct call, completion);
    json_object *reply = failure ? NULL : json_object_new_object();

    json_put_text(reply, "path", call->server->backup->path);
    if (failure)
        call_fail(call, "failed", "%s", failure->text);
    else
        call_reply(call, reply);
}

static int op_backup(struct call *call, struct error *error)
{
    (void)error;
    call->completion = (struct completion){.done = backed_up};
    call->cancel = stop_waiting;
    call->server->backup->make(call->server->backup, &call->completion);
    return 0;
}

static const struct operation operations[] = {
    {"reserve", ACCESS_TRUSTED, op_reserve, NULL},
    {"release", ACCESS_TRUSTED, op_release, NULL},
    {"drop_hosts", ACCESS_TRUSTED, op_drop_hosts, NULL},
    {"held", ACCESS_TRUSTED, op_held, NULL},
    {"agree", ACCESS_TRUSTED, op_agree, NULL},
    {"await_lookups", ACCESS_TRUSTED, op_await_lookups, NULL},
    {"lookup_failed", ACCESS_TRUSTED, op_lookup_failed, NULL},
    {"await_records", ACCESS_TRUSTED, op_await_records, NULL},
    {"snapshot", ACCESS_TRUSTED, op_snapshot, NULL},
    {"expect_plugin", ACCESS_TRUSTED, op_expect_plugin, NULL},
    {"set", ACCESS_TRUSTED, op_set, NULL},
    {"set_tenant", ACCESS_TRUSTED, op_set_tenant, NULL},
    {"set_accounts", ACCESS_TRUSTED, op_set_accounts, NULL},
    {"report_node", ACCESS_TRUSTED, op_report_node, NULL},
    {"measured", ACCESS_TRUSTED, op_measured, NULL},
    {"infiniband_nodes", ACCESS_TRUSTED, op_infiniband_nodes, NULL},
    {"set_nodes", ACCESS_TRUSTED, op_set_nodes, NULL},
    {"set_privacy", ACCESS_TRUSTED, op_set_privacy, NULL},
    {"refresh_fabric", ACCESS_TRUSTED, op_refresh_fabric, NULL},
    {"drain", ACCESS_TRUSTED, op_drain, NULL},
    {"resume", ACCESS_TRUSTED, op_resume, NULL},
    {"drains", ACCESS_TRUSTED, op_drains, NULL},
    {"set_trial", ACCESS_TRUSTED, op_set_trial, NULL},
    {"backup", ACCESS_TRUSTED, op_backup, NULL},
    {"telemetry", ACCESS_TRUSTED, op_telemetry, NULL},
    {"verdict", ACCESS_USER, op_verdict, NULL},
    {"status", ACCESS_USER, op_status, NULL},
    {"jobs", ACCESS_USER, NULL, view_jobs},
    {"tenants", ACCESS_USER, NULL, view_tenants},
    {"history", ACCESS_USER, NULL, view_history},
    {"why", ACCESS_USER, op_why, NULL},
    {"enforces", ACCESS_USER, op_enforces, NULL},
    {"used", ACCESS_USER, op_used, NULL},
    {"report_faults", ACCESS_USER, op_report_faults, NULL},
    {"offers", ACCESS_USER, NULL, view_offers},
    {"fabric", ACCESS_USER, NULL, view_fabric},
    {"topology", ACCESS_USER, NULL, view_topology},
    {"usage", ACCESS_USER, NULL, view_usage},
    {"report", ACCESS_USER, op_report, NULL},
    {"drawing", ACCESS_USER, NULL, view_drawing},
    {"challenge", ACCESS_ANYONE, op_challenge, NULL},
    {"attach", ACCESS_ANYONE, op_attach, NULL},
};

static const struct operation *find_operation(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (!strcmp(name, operations[i].name))
            return &operations[i];
    return NULL;
}

void operation_dispatch(struct call *call)
{
    const char *name = json_get_text(call->request, "op", "");
    const struct operation *operation = find_operation(name);
    struct error error;

    if (call->server->standby)
        call_fail(call, "standby", "%s", call->server->standby->text);
    else if (json_get_int(call->request, "v", 0) != PROTOCOL_VERSION)
        call_fail(call, "version", "\"v\" must be a protocol version that this daemon speaks: %d",
                  PROTOCOL_VERSION);
    else if (!operation)
        call_fail(call, "unknown_op", "there is no operation \"%.60s\"", name);
    else if (call->access < operation->access && call->access == ACCESS_ANYONE)
        call_fail(call, "unauthenticated", "over TCP, %s must come inside a MUNGE credential",
                  name);
    else if (call->access < operation->access)
        call_fail(call, "forbidden",
                  "only root and slurm_user may do that (%s), and you are uid %u", name, call->uid);
    else if ((operation->view ? reply_with_view(call, operation->view, &error)
                              : operation->run(call, &error)) < 0)
        call_fail(call, "bad_request", "%s: %s", name, error.text);
}
