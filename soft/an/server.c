/* sharp_an's sockets and its loop. */
#include <errno.h>
#include <unistd.h>

#include "common/log.h"
#include "soft/an/group.h"
#include "soft/protocol/spin.h"

enum {
    MAX_STRANGERS = 4096,
    MESSAGES_PER_EVENT = 32,
};

static void accept_links(evutil_socket_t listener, short events, void *argument)
{
    struct an *an = argument;

    (void)events;
    for (int i = 0; i < MESSAGES_PER_EVENT; i++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        int fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            log_warning("cannot accept a connection: %s", strerror(errno));
            event_del(an->accepting); /* until the next tick */
        }
        if (fd < 0)
            break;
        stream_tune(fd);
        struct link *link = link_new(an, fd, LINK_STRANGER);
        if (!link)
            break;
        endpoint_host((struct sockaddr *)&peer, length, link->source);
        group_challenge(link);
    }
    if (an->stranger_count >= MAX_STRANGERS)
        event_del(an->accepting);
    links_settle(an);
}

static void read_datagrams(evutil_socket_t fd, short events, void *argument)
{
    struct an *an = argument;
    struct datagram *buffer = &an->control.buffer;

    (void)events;
    for (int i = 0; i < MESSAGES_PER_EVENT; i++) {
        struct sockaddr_storage storage;
        struct sockaddr *peer = (struct sockaddr *)&storage;
        socklen_t length = sizeof storage;
        char source[ENDPOINT_TEXT_SIZE];
        ssize_t got = recvfrom(fd, buffer->bytes, sizeof buffer->bytes, 0, peer, &length);
        if (got < 0)
            break;
        endpoint_host(peer, length, source);
        if (control_handle(an, buffer->bytes, (size_t)got, source))
            sendto(fd, buffer->bytes, buffer->length, 0, peer, length);
    }
    links_settle(an);
}

static void tick(evutil_socket_t fd, short events, void *argument)
{
    struct an *an = argument;

    (void)fd;
    (void)events;
    links_tick(an);
    if (an->stranger_count < MAX_STRANGERS)
        event_add(an->accepting, NULL);
}

static int listen_on(struct an *an, const struct endpoint *endpoint, int type,
                     event_callback_fn callback, struct event **event, struct error *error)
{
    int fd = socket(endpoint->address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), yes = 1;
    bool is_stream = type == SOCK_STREAM;

    if (fd < 0 || (is_stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0) ||
        bind(fd, (const struct sockaddr *)&endpoint->address, endpoint->length) < 0 ||
        (is_stream && listen(fd, SOMAXCONN) < 0) ||
        !(*event = event_new(an->base, fd, EV_READ | EV_PERSIST, callback, an))) {
        error_format(error, "cannot listen on %s: %s", endpoint->text, strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    return event_add(*event, NULL) < 0 ? fail_memory(error) : 0;
}

int an_open(struct an *an, const struct an_settings *settings, struct event_base *base,
            struct error *error)
{
    struct endpoint endpoint;

    an->settings = settings;
    an->base = base;
    if (endpoint_parse(settings->address, true, &endpoint, error) < 0 ||
        rdma_join_open(an, error) < 0 ||
        listen_on(an, &endpoint, SOCK_DGRAM, read_datagrams, &an->datagrams, error) < 0 ||
        listen_on(an, &endpoint, SOCK_STREAM, accept_links, &an->accepting, error) < 0)
        return -1;
    an->tick = event_new(base, -1, EV_PERSIST, tick, an);
    if (!an->tick || event_add(an->tick, &(struct timeval){.tv_sec = 1}) < 0)
        return fail_memory(error);
    if (!am_key_value(settings->am_key) && strncmp(endpoint.text, "127.", 4) &&
        strncmp(endpoint.text, "[::1]", 5))
        log_warning("am_key is not set, so only a sharp_am on this host can configure %s",
                    endpoint.text);
    return 0;
}

void an_run(struct an *an)
{
    struct spin spin = {0};

    for (bool spinning = false; !event_base_got_break(an->base);) {
        int64_t before = an->fragment_count;
        event_base_loop(an->base, EVLOOP_ONCE | (spinning ? EVLOOP_NONBLOCK : 0));
        if (an->fragment_count != before)
            spin_restart(&spin);
        spinning =
            (spinning || an->fragment_count != before) && spin_once(&spin, an->settings->spin_us);
    }
}

static void stop_listening(struct event *event)
{
    if (!event)
        return;
    int fd = event_get_fd(event);
    event_free(event);
    close(fd);
}

void an_close(struct an *an)
{
    parts_sweep(an, true);
    links_free(an);
    rdma_join_close(an);
    stop_listening(an->accepting);
    stop_listening(an->datagrams);
    if (an->tick)
        event_free(an->tick);
    json_object_put(an->control.last_reply);
    json_object_put(an->uses);
}
