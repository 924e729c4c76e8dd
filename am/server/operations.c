/* Dispatch, and the operations that only report or change settings. */
#include "am/server/operations.h"

#include <ctype.h>
#include <string.h>

#include "am/server/service.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/number.h"

int require_text(json_object *request, const char *key, size_t max_length, const char **value,
                 struct error *error)
{
    *value = "";
    if (json_read_text(request, key, max_length, value, error) < 0)
        return -1;
    return **value ? 0 : fail(error, "\"%s\" is missing", key);
}

int read_name(json_object *request, const char *key, const char **name, struct error *error)
{
    if (require_text(request, key, JOB_MAX_NAME, name, error) < 0)
        return -1;
    for (const char *at = *name; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '/')
            return fail(error, "\"%s\" must be printable, with no space and no '/'", key);
    return 0;
}

int read_words(json_object *request, struct words *words, struct error *error)
{
    const char *text = "";

    if (json_read_text(request, "words", WORDS_MAX_TEXT, &text, error) < 0)
        return -1;
    return words_parse(text, words, error);
}

static int reply_with_view(struct call *call, view_fn *view, struct error *error)
{
    struct throttle *throttle = &call->server->throttle;
    bool trusted = call->access == ACCESS_TRUSTED;
    int64_t now = clock_steady_ms() * 1000, started = clock_thread_us();
    struct viewer viewer;
    json_object *reply = NULL;

    if (!trusted && !throttle_allows(throttle, call->uid, now)) {
        call_fail(call, "busy", "sharp_am is being asked for too many reports; try again shortly");
        return 0;
    }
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

static int op_status(struct call *call, struct error *error)
{
    const struct daemon *daemon = daemon_of_call(call);
    json_object *status = daemon_status(daemon);

    (void)error;
    if (call->access == ACCESS_TRUSTED)
        json_put(status, "exposed_files", settings_exposed_files(daemon->source, daemon->settings));
    call_reply(call, status);
    return 0;
}

static void setting_saved(struct save_waiter *waiter, const struct error *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, save_waiter);

    if (failure)
        call_fail(call, "unsaved", "it is in force, but not yet saved: %s", failure->text);
    else
        call_reply(call, view_status(call->server->core));
}

static void stop_waiting_for_save(struct call *call)
{
    save_waiter_cancel(&call->save_waiter);
}

static int op_set(struct call *call, struct error *error)
{
    struct core *core = call->server->core;
    const char *key, *value;

    if (require_text(call->request, "setting", 2 * PROTOCOL_MAX_NAME, &key, error) < 0 ||
        require_text(call->request, "value", 4096, &value, error) < 0)
        return -1;
    call->save_waiter = (struct save_waiter){.done = setting_saved};
    if (overrides_set(&core->overrides, key, value, &call->save_waiter, error) < 0)
        return -1;
    call->cancel = stop_waiting_for_save;
    core_reconsider(core);
    log_info("uid %u set %s to %s", call->uid, key, value);
    return 0;
}

static const struct operation operations[] = {
    {"reserve", ACCESS_TRUSTED, op_reserve, NULL},
    {"release", ACCESS_TRUSTED, op_release, NULL},
    {"drop_hosts", ACCESS_TRUSTED, op_drop_hosts, NULL},
    {"held", ACCESS_TRUSTED, op_held, NULL},
    {"await_lookups", ACCESS_TRUSTED, op_await_lookups, NULL},
    {"set", ACCESS_TRUSTED, op_set, NULL},
    {"verdict", ACCESS_USER, op_verdict, NULL},
    {"status", ACCESS_USER, op_status, NULL},
    {"jobs", ACCESS_USER, NULL, view_jobs},
    {"tenants", ACCESS_USER, NULL, view_tenants},
    {"history", ACCESS_USER, NULL, view_history},
    {"why", ACCESS_USER, NULL, view_why},
    {"fabric", ACCESS_USER, NULL, view_fabric},
    {"topology", ACCESS_USER, NULL, view_topology},
    {"challenge", ACCESS_ANYONE, op_challenge, NULL},
    {"attach", ACCESS_ANYONE, op_attach, NULL},
};

static const struct operation *find_operation(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (!strcmp(name, operations[i].name))
            return &operations[i];
    return services_find_operation(name);
}

void operation_dispatch(struct call *call)
{
    const char *name = json_get_text(call->request, "op", "");
    const struct operation *operation = find_operation(name);
    struct error error;

    if (json_get_int(call->request, "v", 0) != PROTOCOL_VERSION)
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
