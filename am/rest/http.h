/* The HTTP server: its socket, its connections and their limits, and the sending of replies. */
#ifndef AM_REST_HTTP_H
#define AM_REST_HTTP_H

#include <openssl/ssl.h>
#include <sys/socket.h>

#include "am/rest/guesses.h"
#include "am/rest/route.h"

enum {
    HTTP_MAX_HEADER_BYTES = 65536 /* with the URL, which may hold a host list */
};

struct http_server {
    struct event_base *base;
    const struct reporter *reporter;
    const struct am_settings *settings;
    /* The owner's, who may replace them at any time. */
    struct tokens tokens;
    SSL_CTX *tls; /* NULL: plain HTTP */
    /* The rest is the server's own. */
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *sweeper;
    struct http_client *clients; /* the longest idle first */
    int64_t client_count;
    struct guesses guesses;
};

/* Call http_close even after failure. */
int http_open(struct http_server *server, const struct sockaddr *address, socklen_t size,
              struct error *error);
void http_close(struct http_server *server);

#endif
