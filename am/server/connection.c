/*
 * One client: lines in, one call at a time, and lines out. Over TCP a call passes through MUNGE's
 * threads. The oldest clients are closed to keep all within the daemon's memory and descriptors.
 */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "am/loop/timer.h"
#include "am/server/operations.h"
#include "am/server/session.h"
#include "common/clock.h"
#include "common/log.h"

enum state {
    READING,
    GREETING,
    UNSEALING,
    SERVING,
    SEALING,
    WRITING,
};

struct connection {
    struct call call;
    struct bufferevent *stream;
    struct event *timer; /* heartbeats while serving, else the idle limit */
    enum state state;
    bool is_unix, large;
    bool is_full; /* its input is not read until some is served */
    bool at_end;  /* of its input: close once that is served */
    bool discarding;
    bool closed; /* waits only for MUNGE's thread to let go */
    uid_t peer_uid;
    size_t request_weight; /* until it is answered */
    size_t searched;       /* for the end of the line */
    int64_t expires_at;
    json_object *deferred; /* the reply to send at expires_at; NULL is an empty one */
    struct task task;
    /* While the task runs, these are its own. */
    struct session session;
    json_object *message, *munge_result;
    char *reply_text;
    struct error munge_error;
    struct connection *prev, *next;
};

enum {
    /* For a whole request to arrive, or a reply to leave: a trickle does not extend it. */
    IDLE_MS = 10000,
    /* Only so many clients may hold this much at once, in input, request and reply together. */
    LARGE_BYTES = 16384,
    MAX_LARGE = 32,
};

static void set_timer(struct connection *connection, int64_t ms)
{
    struct timeval timeout = timeval_of_ms(ms);

    evtimer_add(connection->timer, &timeout);
}

static void set_large(struct connection *connection, bool large)
{
    connection->call.server->large_count += (size_t)large - (size_t)connection->large;
    connection->large = large;
}

static void connection_free(struct connection *connection)
{
    DL_DELETE(connection->call.server->connections, connection);
    json_object_put(connection->call.request);
    session_end(&connection->session);
    free(connection->reply_text);
    json_object_put(connection->deferred);
    json_object_put(connection->message);
    json_object_put(connection->munge_result);
    free(connection);
}

static void close_socket(struct connection *connection)
{
    set_large(connection, false);
    connection->call.server->connection_count--;
    if (connection->stream)
        bufferevent_free(connection->stream);
    if (connection->timer)
        event_free(connection->timer);
    connection->closed = true;
}

static bool is_with_munge(const struct connection *connection)
{
    return connection->state == GREETING || connection->state == UNSEALING ||
           connection->state == SEALING;
}

/* Frees it too, unless MUNGE's thread has it: then that task's end does. */
static void connection_close(struct connection *connection)
{
    if (connection->state == SERVING && connection->call.cancel)
        connection->call.cancel(&connection->call);
    close_socket(connection);
    if (!is_with_munge(connection) ||
        worker_withdraw(connection->call.server->munge, &connection->task))
        connection_free(connection);
}

/* Counts what the connection holds now, and stops or resumes reading it. */
static void count_memory(struct connection *connection)
{
    size_t input = evbuffer_get_length(bufferevent_get_input(connection->stream));
    size_t output = evbuffer_get_length(bufferevent_get_output(connection->stream));
    bool is_full = input >= PROTOCOL_MAX_REQUEST;

    set_large(connection, input + output + connection->request_weight > LARGE_BYTES);
    /* Not a watermark: libevent crashes if it has no memory for one. */
    if (is_full != connection->is_full && !connection->at_end)
        (is_full ? bufferevent_disable : bufferevent_enable)(connection->stream, EV_READ);
    connection->is_full = is_full;
}

static bool is_slurm(const struct connection *connection)
{
    return connection->call.access == ACCESS_TRUSTED &&
           (connection->state != READING || connection->is_unix);
}

/* The oldest goes first, and Slurm's own calls never: a flood of clients cannot keep them out. */
static bool evict_one(struct server *server, const struct connection *spared, bool only_large)
{
    for (struct connection *victim = server->connections; victim; victim = victim->next) {
        if (victim != spared && !victim->closed && !is_slurm(victim) &&
            (victim->large || !only_large)) {
            connection_close(victim);
            return true;
        }
    }
    return false;
}

/* Closing others may call into the core, so never call this from within the core. */
static void enforce_memory_limit(struct connection *connection)
{
    struct server *server = connection->call.server;

    count_memory(connection);
    while (server->large_count > MAX_LARGE && evict_one(server, connection, true))
        continue;
}

/* Takes over the message. If it cannot be sent, the connection closes later. */
static void connection_send(struct connection *connection, json_object *message)
{
    const char *text = json_text(message);
    struct evbuffer *output = bufferevent_get_output(connection->stream);

    connection->state = WRITING;
    /* A stream that was made when memory was short does not start writing by itself. */
    if (text && evbuffer_add(output, text, strlen(text)) == 0 &&
        evbuffer_add(output, "\n", 1) == 0 && bufferevent_enable(connection->stream, EV_WRITE) == 0)
        set_timer(connection, IDLE_MS);
    else
        set_timer(connection, 0); /* closes it, outside the caller's stack */
    json_object_put(message);
    connection->request_weight = 0;
    count_memory(connection);
}

static struct connection *connection_of(const struct call *call)
{
    return CONTAINER_OF(call, struct connection, call);
}

static enum access access_of_uid(const struct server *server, uid_t uid)
{
    return uid == 0 || uid == server->slurm_uid || uid == geteuid() ? ACCESS_TRUSTED : ACCESS_USER;
}

static void greet(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    const struct server *server = connection->call.server;

    connection->munge_result =
        session_greet(&connection->session, json_has_text(connection->message, "auth", "sack"),
                      server->munge_socket, server->standby != NULL, &connection->munge_error);
}

static void unseal(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);

    connection->munge_result =
        session_open_request(&connection->session, connection->message, &connection->munge_error);
}

static void seal(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);

    connection->munge_result =
        session_seal_reply(&connection->session, connection->reply_text, &connection->munge_error);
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

    free(connection->reply_text);
    connection->reply_text = NULL;
    connection->munge_result = NULL;
    json_object_put(connection->message);
    connection->message = NULL;
    if (connection->closed) {
        json_object_put(result);
        connection_free(connection);
    } else if (!result) {
        session_end(&connection->session);
        call_fail(call, "unauthenticated", "%s", connection->munge_error.text);
    } else if (connection->state != UNSEALING) {
        connection_send(connection, result);
    } else {
        const char *text = json_text(result); /* MUNGE compresses, so it may be the heavier */
        connection->request_weight = text ? json_weight(text, strlen(text)) : 0;
        call->uid = connection->session.caller;
        call->access = access_of_uid(call->server, call->uid);
        enforce_memory_limit(connection);
        serve(connection, result);
    }
}

static void ask_munge(struct connection *connection, enum state state,
                      void (*work)(struct task *task))
{
    connection->state = state;
    connection->task = (struct task){.work = work, .done = munge_done};
    worker_submit(connection->call.server->munge, &connection->task);
}

/* Takes over the hello. */
static void answer_hello(struct connection *connection, json_object *hello)
{
    struct call *call = &connection->call;

    if (json_has_text(hello, "auth", "sack")) {
        connection->message = hello;
        ask_munge(connection, GREETING, greet);
    } else if (call->server->refuses_munge) {
        json_object_put(hello);
        call_fail(call, "unauthenticated",
                  "the caller uses MUNGE, but sharp_am started under AuthType=auth/slurm");
    } else {
        /* MUNGE has no part in it, so it needs no thread. */
        connection->message = hello;
        connection->state = GREETING;
        greet(&connection->task);
        munge_done(&connection->task);
    }
}

/* Takes over the envelope. */
static void open_envelope(struct connection *connection, json_object *envelope)
{
    if (connection->session.challenge[0]) {
        connection->message = envelope;
        ask_munge(connection, UNSEALING, unseal);
        return;
    }
    json_object_put(envelope);
    call_fail(&connection->call, "unauthenticated",
              "the request follows no hello: slurm-sharp on the calling host is older than "
              "sharp_am, so upgrade it");
}

/* Takes over the message, a request or MUNGE's envelope of one. NULL is refused, with why_not. */
static void call_begin(struct connection *connection, json_object *message,
                       const struct error *why_not)
{
    struct call *call = &connection->call;

    call->uid = connection->peer_uid;
    call->access = connection->is_unix ? access_of_uid(call->server, call->uid) : ACCESS_ANYONE;
    if (!message)
        call_fail(call, "malformed", "%s", why_not->text);
    else if (!connection->is_unix && json_has_text(message, "op", "hello"))
        answer_hello(connection, message);
    else if (!connection->is_unix && session_is_envelope(message))
        open_envelope(connection, message);
    else
        serve(connection, message);
}

/* Takes over the reply. The thread gets its text, since the core may share parts of it. */
static void send_sealed(struct connection *connection, json_object *reply)
{
    const char *text = json_text(reply);

    connection->reply_text = text ? strdup(text) : NULL;
    json_object_put(reply);
    if (!connection->reply_text) {
        session_end(&connection->session);
        connection_send(connection, NULL);
        return;
    }
    connection->request_weight = strlen(connection->reply_text);
    count_memory(connection);
    ask_munge(connection, SEALING, seal);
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
    if (connection->session.subject[0])
        send_sealed(connection, reply);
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

void call_defer_reply(struct call *call, json_object *reply, int64_t ms)
{
    connection_of(call)->deferred = reply;
    call_expire_after(call, ms);
}

void call_expire(struct call *call)
{
    json_object *reply = connection_of(call)->deferred;

    connection_of(call)->deferred = NULL;
    call->cancel(call);
    call_reply(call, reply ? reply : json_object_new_object());
}

static void take_line(struct connection *connection, struct evbuffer *input, size_t length)
{
    struct error error = {"out of memory"};
    const char *line = length ? (const char *)evbuffer_pullup(input, (ev_ssize_t)length) : "";
    json_object *message = line ? json_parse_request(line, length, &error) : NULL;

    connection->request_weight = message ? json_weight(line, length) : 0;
    evbuffer_drain(input, length + 1);
    connection->searched = 0;
    connection->expires_at = INT64_MAX;
    enforce_memory_limit(connection);
    set_timer(connection, PROTOCOL_HEARTBEAT_MS);
    call_begin(connection, message, &error);
}

static void read_request(struct connection *connection)
{
    struct evbuffer *input = bufferevent_get_input(connection->stream);
    size_t buffered = evbuffer_get_length(input);
    struct evbuffer_ptr from;

    evbuffer_ptr_set(input, &from, connection->searched, EVBUFFER_PTR_SET);
    ev_ssize_t end = evbuffer_search(input, "\n", 1, &from).pos;
    if (end >= 0 && end < PROTOCOL_MAX_REQUEST) {
        take_line(connection, input, (size_t)end);
    } else if (buffered >= PROTOCOL_MAX_REQUEST) {
        /* The rest is read and dropped, or the client could lose the reply to a reset. */
        connection->discarding = true;
        evbuffer_drain(input, buffered);
        connection->searched = 0;
        call_fail(&connection->call, "too_large", "a request may be at most %d bytes long",
                  PROTOCOL_MAX_REQUEST);
    } else if (connection->at_end && buffered) {
        take_line(connection, input, buffered);
    } else if (connection->at_end) {
        connection_close(connection);
    } else {
        connection->searched = buffered;
        enforce_memory_limit(connection);
    }
}

static void readable(struct bufferevent *stream, void *argument)
{
    struct connection *connection = argument;
    struct evbuffer *input = bufferevent_get_input(stream);

    if (connection->discarding)
        evbuffer_drain(input, evbuffer_get_length(input));
    if (connection->state == READING)
        read_request(connection);
    else
        enforce_memory_limit(connection);
}

static void written(struct bufferevent *stream, void *argument)
{
    struct connection *connection = argument;

    if (connection->state != WRITING)
        return;
    if (connection->discarding)
        shutdown(bufferevent_getfd(stream), SHUT_WR);
    connection->state = READING;
    read_request(connection);
}

static void ended(struct bufferevent *stream, short events, void *argument)
{
    struct connection *connection = argument;
    bool waiting = connection->state == SERVING && connection->call.needs_listener;

    (void)stream;
    connection->at_end = true;
    if (connection->state == UNSEALING)
        return; /* a release counts even if its sender has not waited */
    if (!(events & BEV_EVENT_EOF) || waiting)
        connection_close(connection);
    else if (connection->state == READING)
        read_request(connection);
}

static void timer_fired(evutil_socket_t fd, short events, void *argument)
{
    static const char heartbeat[] = "{\"v\":1,\"working\":true}\n";
    struct connection *connection = argument;
    struct call *call = &connection->call;

    (void)fd;
    (void)events;
    if (connection->state == READING || connection->state == WRITING) {
        connection_close(connection);
    } else if (connection->state == SERVING && connection->expires_at <= clock_steady_ms()) {
        call_expire(call);
    } else {
        if (!evbuffer_get_length(bufferevent_get_output(connection->stream)))
            bufferevent_write(connection->stream, heartbeat, sizeof heartbeat - 1);
        set_timer(connection, PROTOCOL_HEARTBEAT_MS);
    }
}

static bool identify_peer(struct connection *connection, int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    int on = 1;

    connection->peer_uid = (uid_t)-1;
    if (!connection->is_unix)
        return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    connection->peer_uid = peer.uid;
    connection->call.access = access_of_uid(connection->call.server, peer.uid);
    return true;
}

void connection_accept(struct server *server, int fd, bool is_unix)
{
    if (server->connection_count >= server->max_connections)
        evict_one(server, NULL, false);
    struct connection *connection = calloc(1, sizeof *connection);

    if (!connection) {
        close(fd);
        return;
    }
    connection->call.server = server;
    connection->is_unix = is_unix;
    connection->stream = bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE);
    connection->timer = evtimer_new(server->base, timer_fired, connection);
    DL_APPEND(server->connections, connection);
    server->connection_count++;
    if (!connection->stream)
        close(fd);
    if (!connection->stream || !connection->timer || !identify_peer(connection, fd)) {
        connection_close(connection);
        return;
    }
    if (connection->call.access != ACCESS_TRUSTED)
        bufferevent_priority_set(connection->stream, PRIORITY_UNPROVEN);
    bufferevent_setcb(connection->stream, readable, written, ended, connection);
    set_timer(connection, bufferevent_enable(connection->stream, EV_READ) < 0 ? 0 : IDLE_MS);
}

void connections_free(struct server *server)
{
    struct connection *connection, *next;

    DL_FOREACH_SAFE(server->connections, connection, next) {
        if (!connection->closed)
            close_socket(connection);
        connection_free(connection);
    }
}
