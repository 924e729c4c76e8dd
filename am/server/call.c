/* A call from its request to its reply: who asks, and what travels through MUNGE. */
#include <event2/bufferevent.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "am/server/connection.h"
#include "am/server/operations.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/wire/seal.h"

static struct connection *connection_of(const struct call *call)
{
    return CONTAINER_OF(call, struct connection, call);
}

enum access access_of_uid(const struct server *server, uid_t uid)
{
    return uid == 0 || uid == server->slurm_uid || uid == geteuid() ? ACCESS_TRUSTED : ACCESS_USER;
}

static void seal(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);

    connection->munge_result =
        seal_message(connection->message, connection->call.server->munge_socket,
                     connection->call.uid, &connection->munge_error);
}

static void unseal(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);

    connection->munge_result = unseal_message(json_get_text(connection->message, "munge", ""),
                                              connection->call.server->munge_socket,
                                              &connection->call.uid, &connection->munge_error);
}

static void serve(struct connection *connection, json_object *request)
{
    connection->state = SERVING;
    connection->call.request = request;
    operation_dispatch(&connection->call);
}

static void munge_done(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    struct call *call = &connection->call;
    json_object *result = connection->munge_result;

    connection->munge_result = NULL;
    json_object_put(connection->message);
    connection->message = NULL;
    if (connection->closed) {
        json_object_put(result);
        connection_free(connection);
    } else if (!result) {
        call_fail(call, "unauthenticated", "%s", connection->munge_error.text);
    } else if (connection->state == SEALING) {
        connection_send(connection, result);
    } else {
        const char *text = json_text(result); /* MUNGE compresses, so it may be the heavier */
        connection->request_weight = text ? json_weight(text, strlen(text)) : 0;
        call->access = access_of_uid(call->server, call->uid);
        crowd_make_room(connection);
        serve(connection, result);
    }
}

static void ask_munge(struct connection *connection, json_object *message, bool sealing)
{
    connection->state = sealing ? SEALING : UNSEALING;
    connection->message = message;
    connection->task = (struct task){.work = sealing ? seal : unseal, .done = munge_done};
    worker_submit(connection->call.server->munge, &connection->task);
}

void call_begin(struct connection *connection, json_object *message, const struct error *why_not)
{
    struct call *call = &connection->call;

    call->uid = connection->peer_uid;
    call->access = connection->is_unix ? access_of_uid(call->server, call->uid) : ACCESS_ANYONE;
    if (!message)
        call_fail(call, "malformed", "%s", why_not->text);
    else if (json_get_text(message, "munge", NULL) && !connection->is_unix)
        ask_munge(connection, message, false);
    else
        serve(connection, message);
}

static void finish_call(struct call *call, json_object *reply, bool ok)
{
    struct connection *connection = connection_of(call);

    json_put_int(reply, "v", PROTOCOL_VERSION);
    json_put_bool(reply, "ok", ok);
    json_put_text(reply, "nonce", json_get_text(call->request, "nonce", NULL));
    json_object_put(call->request);
    call->request = NULL;
    call->cancel = NULL;
    call->needs_listener = false;
    if (!connection->is_unix && json_get(reply, "key", json_type_string))
        ask_munge(connection, reply, true);
    else
        connection_send(connection, reply);
}

void call_reply(struct call *call, json_object *reply)
{
    if (json_is_whole(reply)) {
        finish_call(call, reply, true);
        return;
    }
    json_object_put(reply);
    call_fail(call, "no_memory", "out of memory");
}

void call_fail(struct call *call, const char *word, const char *format, ...)
{
    json_object *reply = json_object_new_object();
    char message[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_debug("refused a request: %s: %s", word, message);
    json_put_text(reply, "error", word);
    json_put_text(reply, "message", message);
    finish_call(call, reply, false);
}

int call_socket(const struct call *call)
{
    return bufferevent_getfd(connection_of(call)->stream);
}

bool call_is_abandoned(const struct call *call)
{
    struct pollfd peer = {call_socket(call), POLLRDHUP, 0};

    return poll(&peer, 1, 0) > 0;
}

void call_expire_after(struct call *call, int64_t ms)
{
    connection_of(call)->expires_at = clock_steady_ms() + ms;
}
