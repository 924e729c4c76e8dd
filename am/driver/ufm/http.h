/* Calls to UFM's REST API: libcurl on the daemon's loop, with deadlines and bounded retries. */
#ifndef AM_DRIVER_UFM_HTTP_H
#define AM_DRIVER_UFM_HTTP_H

#include <event2/event.h>

#include "am/driver/ufm/access.h"
#include "common/json.h"

enum {
    UFM_MAX_REPLY = 16 << 20,
    UFM_EXCERPT_SIZE = 200,
};

struct ufm_request {
    const char *method;
    const char *path;  /* after /ufmRest or /ufmRestV3 */
    json_object *body; /* may be NULL */
    const char *what;  /* for messages, which name no job; it must outlive the call */
};

/* Lives only for the callback. */
struct ufm_reply {
    long status; /* 0 if UFM gave none */
    bool sent;   /* whether UFM may have seen the request */
    const char *body;
    size_t length;
    struct error problem;           /* what to say if this is not the reply that was wanted */
    char excerpt[UFM_EXCERPT_SIZE]; /* of the body, without the login; it may name anyone's jobs */
};

typedef void (*ufm_reply_fn)(void *context, const struct ufm_reply *reply);

struct ufm_http;

/* Checks the settings, which it borrows, and contacts nobody. NULL on failure. */
struct ufm_http *ufm_http_create(const struct am_settings *settings, struct event_base *base,
                                 struct error *error);
/* Drops the calls in flight without calling back. */
void ufm_http_free(struct ufm_http *http);
/* Replaces UFM_MAX_REPLY. */
void ufm_http_set_max_reply(struct ufm_http *http, size_t bytes);
const char *ufm_http_url(const struct ufm_http *http);
/*
 * Calls back once, later, within ufm_timeout; or fails, when out of memory. A POST that may have
 * arrived is never sent again.
 */
int ufm_http_call(struct ufm_http *http, const struct ufm_request *request, ufm_reply_fn done,
                  void *context, struct error *error);

#endif
