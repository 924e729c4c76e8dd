/*
 * libevent 2.1 does not count connections, does not say when one opens, and times only silence. So
 * each one is followed by its stream, which evhttp asks for. evhttp shows the connection itself
 * only with its first request. Until then it is closed through its socket, and its end is polled
 * for.
 */
#include "am/rest/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <utlist.h>

#include "am/loop/timer.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    BACKLOG = 128,
    ACCEPT_PAUSE_MS = 100,
    ALL_METHODS = 0xffff, /* the router answers for those that it lacks */
};

static const struct timeval sweep_interval = {.tv_usec = 100000};

struct http_client {
    struct http_server *server;
    struct bufferevent *stream;           /* one reference is ours, and one evhttp's */
    struct evhttp_connection *connection; /* NULL until its first request */
    struct event *timer;
    bool is_adopted;
    bool has_shown_token;
    /* A reply that waits for the disk, or for a search. */
    struct evhttp_request *request;
    enum status status;
    json_object *reply;
    struct completion waiter;
    struct why why;
    struct http_client *prev, *next;
};

static json_object *error_json(const char *text)
{
    json_object *reply = json_object_new_object();

    json_put_text(reply, "error", text);
    return reply;
}

static void send_output(struct evhttp_request *request, enum status status)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_send_reply(request, (int)status, NULL, NULL);
}

static void send_text(struct evhttp_request *request, const char *type, const struct buffer *text)
{
    bool ready =
        !text->failed &&
        evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type) == 0 &&
        evbuffer_add(evhttp_request_get_output_buffer(request), buffer_text(text), text->length) ==
            0;

    send_output(request, ready ? STATUS_OK : STATUS_UNAVAILABLE);
}

/* Takes over the reply. */
static void send_reply(struct evhttp_request *request, enum status status, json_object *reply)
{
    const char *text = json_text(reply);

    if (status != STATUS_NO_CONTENT && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
        (!text || evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text) < 0))
        status = STATUS_UNAVAILABLE;
    send_output(request, status);
    json_object_put(reply);
}

static void restart_clock(struct http_client *client)
{
    struct timeval limit = {.tv_sec = (time_t)client->server->settings->rest_timeout};

    evtimer_add(client->timer, &limit);
    DL_DELETE(client->server->clients, client);
    DL_APPEND(client->server->clients, client);
}

static void saved(struct completion *waiter, const struct error *failure)
{
    struct http_client *client = CONTAINER_OF(waiter, struct http_client, waiter);
    struct evhttp_request *request = client->request;
    json_object *reply = client->reply;
    struct error error;

    client->request = NULL;
    client->reply = NULL;
    restart_clock(client);
    if (failure) {
        error_format(&error, "the change is in force, but not yet saved: %s", failure->text);
        json_object_put(reply);
        reply = error_json(error.text);
    }
    send_reply(request, failure ? STATUS_UNAVAILABLE : client->status, reply);
}

static void send_when_saved(struct http_client *client, struct exchange *exchange,
                            enum status status)
{
    client->request = exchange->request;
    client->status = status;
    client->reply = exchange->reply;
    client->waiter = (struct completion){.done = saved};
    core_await_saved(exchange->core, &client->waiter);
}

static void why_answered(struct why *why, json_object *reply, const struct error *error)
{
    struct http_client *client = CONTAINER_OF(why, struct http_client, why);
    struct evhttp_request *request = client->request;

    client->request = NULL;
    restart_clock(client);
    send_reply(request, reply ? STATUS_OK : client->status,
               reply ? reply : error_json(error->text));
}

static void send_when_searched(struct http_client *client, struct exchange *exchange)
{
    client->request = exchange->request;
    client->status = STATUS_BAD_REQUEST;
    client->why =
        (struct why){.done = why_answered, .viewer = {.core = exchange->core, .sees_all = true}};
    why_start(&client->why, exchange->why);
    json_object_put(exchange->why);
}

static void report_stranger(struct evhttp_connection *connection)
{
    char *address;
    ev_uint16_t port;

    evhttp_connection_get_peer(connection, &address, &port);
    log_warning("a REST client at %s shows an unknown token", address);
}

/*
 * Once an address has spent its guesses, a right short secret must look like a wrong one. Long ones
 * go on working, so that a guesser cannot lock out the callers who share its address.
 */
static const struct token *identify(struct http_server *server, struct exchange *exchange)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(exchange->request);
    const struct sockaddr *peer = evhttp_connection_get_addr(connection);
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(exchange->request), "Authorization");
    const struct token *token = tokens_find(&server->tokens, header);
    const char *path = server->settings->rest_tokens_file;
    int64_t now = clock_steady_ms();

    /* The list follows its file within seconds, but what the file takes away is gone at once. */
    if (token && tokens_present_role(&server->tokens, path, header) < token->role)
        token = NULL;
    if (!header || (token && token->is_long))
        return token;
    if ((exchange->has_guessed_enough = guesses_are_spent(&server->guesses, peer, now)))
        return NULL;
    if (!token && guesses_add(&server->guesses, peer, now))
        report_stranger(connection);
    return token;
}

static void connection_closed(struct evhttp_connection *connection, void *argument);

static void serve(struct evhttp_request *request, void *argument)
{
    struct http_server *server = argument;
    struct exchange exchange = {
        .reporter = server->reporter, .core = server->reporter->core, .request = request};
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
    struct http_client *client;

    DL_SEARCH_SCALAR(server->clients, client, stream, stream);
    /* Either we have closed it, or new_stream failed and evhttp made a stream without TLS. */
    if (!client) {
        evhttp_send_error(request, STATUS_UNAVAILABLE, NULL);
        return;
    }
    client->connection = connection;
    evhttp_connection_set_closecb(connection, connection_closed, client);
    const struct token *token = identify(server, &exchange);
    enum status status = route_request(&exchange, token);
    client->has_shown_token = token != NULL;
    restart_clock(client);
    if (exchange.changes_state) {
        send_when_saved(client, &exchange, status);
    } else if (exchange.why) {
        send_when_searched(client, &exchange);
    } else if (status >= STATUS_BAD_REQUEST) {
        json_object_put(exchange.reply);
        send_reply(request, status, error_json(exchange.error.text));
    } else if (exchange.text_type) {
        send_text(request, exchange.text_type, &exchange.text);
    } else {
        send_reply(request, status, exchange.reply);
    }
    buffer_free(&exchange.text);
}

/* evhttp does not bound all that it buffers: not the line that gives a chunk's size, for one. */
static void input_grew(struct evbuffer *input, const struct evbuffer_cb_info *change,
                       void *argument)
{
    struct http_client *client = argument;
    size_t most = (size_t)client->server->settings->rest_max_body;

    if (change->n_added && evbuffer_get_length(input) > most + 4 * (size_t)HTTP_MAX_HEADER_BYTES)
        event_active(client->timer, EV_TIMEOUT, 0);
}

static void client_free(struct http_server *server, struct http_client *client)
{
    /* A request that evhttp has cut loose from its connection is ours to free. */
    if (client->request && !evhttp_request_get_connection(client->request))
        evhttp_request_free(client->request);
    completion_cancel(&client->waiter);
    why_cancel(&client->why);
    json_object_put(client->reply);
    if (client->stream) {
        evbuffer_remove_cb(bufferevent_get_input(client->stream), input_grew, client);
        bufferevent_decref(client->stream);
    }
    event_free(client->timer);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the client is in the list */
    DL_DELETE(server->clients, client);
    server->client_count--;
    free(client);
}

static void connection_closed(struct evhttp_connection *connection, void *argument)
{
    struct http_client *client = argument;

    (void)connection;
    client_free(client->server, client);
}

static void client_close(struct http_client *client)
{
    if (client->connection) {
        evhttp_connection_free(client->connection);
        return;
    }
    /* evhttp then reads the end of the input, and frees the connection. */
    shutdown(bufferevent_getfd(client->stream), SHUT_RDWR);
    client_free(client->server, client);
}

/* Frees the clients that evhttp has dropped before their first request. */
static void sweep(struct http_server *server)
{
    struct http_client *client, *next;

    DL_FOREACH_SAFE(server->clients, client, next) {
        if (!client->is_adopted || client->connection)
            continue;
        bool was_last_reference = bufferevent_decref(client->stream);
        if (was_last_reference) {
            client->stream = NULL;
            client_free(server, client);
        } else {
            bufferevent_incref(client->stream);
            evtimer_add(server->sweeper, &sweep_interval);
        }
    }
}

static void sweep_due(evutil_socket_t fd, short events, void *server)
{
    (void)fd;
    (void)events;
    sweep(server);
}

/* Closes the longest idle of those without a token, else of all; the newcomer only as a last
 * resort. */
static void make_room(struct http_client *newcomer)
{
    struct http_client *victim = newcomer, *client;

    DL_FOREACH(newcomer->server->clients, client) {
        if (client == newcomer || !client->is_adopted || client->request)
            continue;
        if (victim == newcomer || (victim->has_shown_token && !client->has_shown_token))
            victim = client;
    }
    client_close(victim);
}

/* Runs from the loop after new_stream, when evhttp has given the stream its socket. */
static void adopt(struct http_client *client)
{
    struct http_server *server = client->server;
    int on = 1;

    evconnlistener_enable(server->listener);
    restart_clock(client);
    sweep(server); /* Connections that have ended must not count against the limit. */
    client->is_adopted = true;
    evtimer_add(server->sweeper, &sweep_interval);
    setsockopt(bufferevent_getfd(client->stream), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (!evbuffer_add_cb(bufferevent_get_input(client->stream), input_grew, client))
        client_close(client);
    else if (server->client_count > server->settings->rest_max_connections)
        make_room(client);
}

static void timer_fired(evutil_socket_t fd, short events, void *argument)
{
    struct http_client *client = argument;

    (void)fd;
    (void)events;
    if (!client->is_adopted) {
        adopt(client);
    } else if (client->why.dry_run.core) {
        why_cancel(&client->why);
        client->status = STATUS_UNAVAILABLE;
        why_answered(&client->why, NULL, &(struct error){"the search did not end in time"});
    } else if (client->request) {
        completion_cancel(&client->waiter);
        saved(&client->waiter, &(struct error){"the disk is slow"});
    } else {
        client_close(client);
    }
}

static struct bufferevent *open_stream(struct event_base *base, SSL_CTX *tls)
{
    if (!tls)
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *session = SSL_new(tls);
    return session ? bufferevent_openssl_socket_new(base, -1, session, BUFFEREVENT_SSL_ACCEPTING,
                                                    BEV_OPT_CLOSE_ON_FREE)
                   : NULL;
}

static struct bufferevent *new_stream(struct event_base *base, void *argument)
{
    struct http_server *server = argument;
    struct http_client *client = calloc(1, sizeof *client);

    if (!client || !(client->timer = evtimer_new(base, timer_fired, client)) ||
        !(client->stream = open_stream(base, server->tls))) {
        if (client && client->timer)
            event_free(client->timer);
        free(client);
        return NULL;
    }
    client->server = server;
    bufferevent_incref(client->stream);
    DL_APPEND(server->clients, client);
    server->client_count++;
    evconnlistener_disable(server->listener); /* one at a time, so that the count holds */
    event_active(client->timer, EV_TIMEOUT, 0);
    return client->stream;
}

static void resume_accepting(evutil_socket_t fd, short events, void *listener)
{
    (void)fd;
    (void)events;
    evconnlistener_enable(listener);
}

/* evhttp keeps the listener's one argument for itself, and a daemon has one such server. */
static struct event *resume_timer;

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void accept_failed(struct evconnlistener *listener, void *evhttp)
{
    struct timeval pause = timeval_of_ms(ACCEPT_PAUSE_MS);

    (void)evhttp;
    log_debug("cannot accept a REST connection: %s", strerror(errno));
    evconnlistener_disable(listener);
    evtimer_add(resume_timer, &pause);
}

static void configure(struct evhttp *http, struct http_server *server)
{
    const struct am_settings *settings = server->settings;

    evhttp_set_allowed_methods(http, ALL_METHODS);
    evhttp_set_default_content_type(http, "application/json");
    evhttp_set_max_headers_size(http, HTTP_MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http, (ev_ssize_t)settings->rest_max_body);
    /* Reads a body that is too large to its end, or its sender would never see the 413. */
    evhttp_set_flags(http, EVHTTP_SERVER_LINGERING_CLOSE);
    /* Behind our own clock: for the connections that new_stream could not follow. */
    evhttp_set_timeout(http, 2 * (int)settings->rest_timeout + 1);
    evhttp_set_bevcb(http, new_stream, server);
    evhttp_set_gencb(http, serve, server);
}

int http_open(struct http_server *server, const struct sockaddr *address, socklen_t size,
              struct error *error)
{
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    const struct am_settings *settings = server->settings;
    struct event_base *base = server->base;

    if (!(server->http = evhttp_new(base)))
        return fail_memory(error);
    if (!(server->sweeper = evtimer_new(base, sweep_due, server)))
        return fail_memory(error);
    configure(server->http, server);
    server->listener =
        evconnlistener_new_bind(base, NULL, NULL, flags, BACKLOG, address, (int)size);
    if (!server->listener)
        return fail(error, "the REST API cannot listen on %s port %d: %s", settings->rest_address,
                    (int)settings->rest_port, strerror(errno));
    if (!evhttp_bind_listener(server->http, server->listener)) {
        evconnlistener_free(server->listener);
        return fail_memory(error);
    }
    if (!(resume_timer = evtimer_new(base, resume_accepting, server->listener)))
        return fail_memory(error);
    evconnlistener_set_error_cb(server->listener, accept_failed);
    return 0;
}

void http_close(struct http_server *server)
{
    struct http_client *client, *next;

    if (server->http)
        evhttp_free(server->http);
    DL_FOREACH_SAFE(server->clients, client, next) { /* those that have sent no request */
        client_free(server, client);
    }
    if (resume_timer)
        event_free(resume_timer);
    if (server->sweeper)
        event_free(server->sweeper);
    server->http = NULL;
    server->sweeper = NULL;
    resume_timer = NULL;
}
