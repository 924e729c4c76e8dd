#include "am/driver/ufm/transport.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    MAX_CONNECTIONS = 32
};

struct watched_socket {
    struct event *event;
    struct watched_socket *prev, *next;
};

int timer_set_ms(struct event *timer, int64_t ms)
{
    struct timeval delay = {0};

    if (ms > 0)
        delay = (struct timeval){(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};
    return evtimer_add(timer, &delay);
}

static void woken(evutil_socket_t fd, short events, void *argument)
{
    struct transport *transport = argument;
    int ready =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int count;

    curl_multi_socket_action(transport->multi, ready ? fd : CURL_SOCKET_TIMEOUT, ready, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));)
        if (message->msg == CURLMSG_DONE)
            transport->finished(message->easy_handle, message->data.result);
}

static void unwatch(struct transport *transport, struct watched_socket *watched)
{
    DL_DELETE(transport->sockets, watched);
    if (watched->event)
        event_free(watched->event);
    free(watched);
}

/* Without memory the socket goes unwatched, and its call ends at its deadline. */
static int watch(CURL *easy, curl_socket_t fd, int wanted, void *argument, void *old)
{
    struct transport *transport = argument;
    short events = (short)((wanted & CURL_POLL_IN ? EV_READ : 0) |
                           (wanted & CURL_POLL_OUT ? EV_WRITE : 0) | EV_PERSIST);

    (void)easy;
    if (old)
        unwatch(transport, old);
    struct watched_socket *watched = wanted == CURL_POLL_REMOVE ? NULL : calloc(1, sizeof *watched);
    if (watched) {
        DL_APPEND(transport->sockets, watched);
        if ((watched->event = event_new(transport->base, fd, events, woken, transport)))
            event_add(watched->event, NULL);
    }
    curl_multi_assign(transport->multi, fd, watched);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *argument)
{
    struct transport *transport = argument;

    (void)multi;
    if (ms < 0)
        evtimer_del(transport->timer);
    else
        timer_set_ms(transport->timer, ms);
    return 0;
}

int transport_open(struct transport *transport, struct event_base *base,
                   void (*finished)(CURL *easy, CURLcode result), struct error *error)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (code != CURLE_OK)
        return fail(error, "cannot start libcurl: %s", curl_easy_strerror(code));
    *transport = (struct transport){
        .multi = curl_multi_init(),
        .base = base,
        .timer = evtimer_new(base, woken, transport),
        .finished = finished,
    };
    if (!transport->multi || !transport->timer)
        return fail_memory(error);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)MAX_CONNECTIONS);
    return 0;
}

void transport_close(struct transport *transport)
{
    if (!transport->base)
        return;
    if (transport->multi)
        curl_multi_cleanup(transport->multi);
    while (transport->sockets)
        unwatch(transport, transport->sockets);
    if (transport->timer)
        event_free(transport->timer);
    curl_global_cleanup();
}
