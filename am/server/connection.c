/* One client's stream: lines in, one call at a time, lines out. */
#include "am/server/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "am/server/host.h"
#include "common/clock.h"

enum {
    /* For a whole request to arrive, or a reply to leave: a trickle does not extend it. */
    IDLE_MS = 10000,
};

static void set_timer(struct connection *connection, int64_t ms)
{
    struct timeval timeout = timeval_of_ms(ms);

    evtimer_add(connection->timer, &timeout);
}

void connection_free(struct connection *connection)
{
    DL_DELETE(connection->call.server->connections, connection);
    json_object_put(connection->call.request);
    json_object_put(connection->message);
    json_object_put(connection->munge_result);
    free(connection);
}

static void close_socket(struct connection *connection)
{
    crowd_leave(connection);
    if (connection->stream)
        bufferevent_free(connection->stream);
    if (connection->timer)
        event_free(connection->timer);
    connection->closed = true;
}

void connection_close(struct connection *connection)
{
    if (connection->state == SERVING && connection->call.cancel)
        connection->call.cancel(&connection->call);
    close_socket(connection);
    if ((connection->state != UNSEALING && connection->state != SEALING) ||
        worker_withdraw(connection->call.server->munge, &connection->task))
        connection_free(connection);
}

void connection_send(struct connection *connection, json_object *message)
{
    const char *text = json_text(message);
    struct evbuffer *output = bufferevent_get_output(connection->stream);

    connection->state = WRITING;
    /* A stream that was made when memory was short does not start writing by itself. */
    if (text && evbuffer_add_printf(output, "%s\n", text) >= 0 &&
        bufferevent_enable(connection->stream, EV_WRITE) == 0)
        set_timer(connection, IDLE_MS);
    else
        set_timer(connection, 0); /* closes it, outside the caller's stack */
    json_object_put(message);
    connection->request_weight = 0;
    crowd_weigh(connection);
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
    crowd_make_room(connection);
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
        crowd_make_room(connection);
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
        crowd_make_room(connection);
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
        call->cancel(call);
        call_reply(call, json_object_new_object());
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
    crowd_admit(server);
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
