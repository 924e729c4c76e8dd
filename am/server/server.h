/* The wire protocol's server: listeners, connections, and the calls that arrive on them. */
#ifndef AM_SERVER_SERVER_H
#define AM_SERVER_SERVER_H

#include "am/core/core.h"
#include "am/live/live.h"
#include "am/loop/worker.h"
#include "am/report/views.h"
#include "am/server/throttle.h"

enum {
    SERVER_MAX_LISTENERS = 8
};

/* The loop's priorities. libevent gives an event the middle one unless told otherwise. */
enum {
    PRIORITY_UNPROVEN = 2, /* connections that are not known to be Slurm's */
    PRIORITY_COUNT = 3,
};

struct backup {
    /* Completes when `path` names a fresh copy of the state. */
    void (*make)(const struct backup *self, struct completion *completion);
    const char *path;
};

struct archive {
    /* Passes the stored charges to the scan. It blocks, and any thread may call it. */
    int (*scan)(const struct archive *self, const struct charge_scan *scan, struct error *error);
};

struct server {
    struct event_base *base;
    const struct reporter *reporter;
    struct core *core;
    const struct am_settings *settings;
    struct live *live;
    const struct backup *backup;
    const struct archive *archive;
    struct reports *reports;
    const struct error *standby; /* if set, all requests get this answer, and there is no core */
    uid_t slurm_uid;
    int64_t opened_us;
    struct worker *munge;
    const char *munge_socket;
    bool refuses_munge; /* Slurm does not use it, so nobody guards a munged's key */
    struct evconnlistener *listeners[SERVER_MAX_LISTENERS];
    size_t listener_count;
    struct event *resume_accepting;
    unsigned accepted_count;
    int socket_lock;
    struct connection *connections; /* oldest first */
    size_t connection_count, max_connections, large_count;
    struct watcher *watchers;
    struct steering *steerings;       /* by cluster, the scheduler plugins */
    struct expectation *expectations; /* by cluster, whether there should be one */
    struct detached_waiter *detached; /* reserves whose callers do not wait */
    struct throttle throttle;
};

/*
 * The caller sets base and settings; and then either standby, or reporter, core, live, backup and
 * archive. All are borrowed. Call server_close even after failure.
 */
int server_open(struct server *server, struct error *error);
void server_close(struct server *server);

enum access {
    ACCESS_ANYONE,
    ACCESS_USER,    /* proved to be some user */
    ACCESS_TRUSTED, /* root, slurm_user, or the daemon's own user */
};

/* A request being served. It ends with exactly one call_reply or call_fail, unless cancelled. */
struct call {
    struct server *server;
    json_object *request;
    enum access access;
    uid_t uid;
    /* Set by an operation that waits: called if the caller goes before the reply. */
    void (*cancel)(struct call *call);
    bool found_refusal;  /* other jobs had kept its job out before this call came */
    bool needs_listener; /* then even a half-close cancels it */
    struct waiter waiter;
    struct call *prev_deferred, *next_deferred; /* while its reply waits for the job's record */
    struct completion completion;
    struct why why;
    char challenge[2 * PROTOCOL_CHALLENGE_BYTES + 1]; /* lasts until the connection's next attach */
};

/* Takes over the reply's members. Over TCP it is sealed for a caller that proved itself. */
void call_reply(struct call *call, json_object *reply);
void call_fail(struct call *call, const char *word, const char *format, ...) PRINTF_LIKE(3, 4);
/* Borrowed, to ask who is at its other end. */
int call_socket(const struct call *call);
/* Whether the caller has closed its end, so that it will never learn the outcome. */
bool call_is_abandoned(const struct call *call);
/* Replies with an empty object after that long, unless the operation has replied by then. */
void call_expire_after(struct call *call, int64_t ms);
/* The same with this reply, which it takes over. */
void call_defer_reply(struct call *call, json_object *reply, int64_t ms);
/* Does now what either of those would do later. The call's `cancel` runs first. */
void call_expire(struct call *call);

/* connection.c. Takes over the socket. */
void connection_accept(struct server *server, int fd, bool is_unix);
void connections_free(struct server *server);

#endif
