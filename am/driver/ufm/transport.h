/* libcurl's multi interface, driven by libevent. */
#ifndef AM_DRIVER_UFM_TRANSPORT_H
#define AM_DRIVER_UFM_TRANSPORT_H

#include <curl/curl.h>
#include <event2/event.h>

#include "common/error.h"

/* Zero is a closed transport. Add easy handles to `multi`, and remove them before closing. */
struct transport {
    CURLM *multi;
    struct event_base *base;
    struct event *timer;
    struct watched_socket *sockets;
    void (*finished)(CURL *easy, CURLcode result);
};

/* Call transport_close even after failure. */
int transport_open(struct transport *transport, struct event_base *base,
                   void (*finished)(CURL *easy, CURLcode result), struct error *error);
void transport_close(struct transport *transport);
/* Has the timer fire after that long, or at once if that is not positive. */
int timer_set_ms(struct event *timer, int64_t ms);

#endif
