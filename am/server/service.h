/* An optional part of the daemon, which lives on its loop beside the core and the server. */
#ifndef AM_SERVER_SERVICE_H
#define AM_SERVER_SERVICE_H

#include "am/server/host.h"
#include "am/server/operations.h"
#include "am/server/reload.h"

enum {
    DAEMON_MAX_SERVICES = 8
};

struct daemon {
    const struct settings_source *source;
    struct settings *settings;
    struct event_base *base;
    struct fabric *fabric; /* owned; whoever calls core_set_fabric replaces it */
    struct driver *driver;
    struct host host;
    struct server server;
    struct event *signals[3], *watchdog;
    void *service_data[DAEMON_MAX_SERVICES];
};

/* Any member may be NULL. *data starts as NULL, and is the service's own. */
struct service {
    /* Before the state is read: the core exists, and takes readers. */
    int (*open)(struct daemon *daemon, void **data, struct error *error);
    /* Once the core and the server run. */
    int (*start)(struct daemon *daemon, void **data, struct error *error);
    /* For sharp_am --check. */
    int (*check)(const struct settings *settings, struct error *error);
    /* Adds its own members to the reply to a "status". */
    void (*report)(void *data, json_object *status);
    /* Operations of the wire protocol, ending with an empty one. */
    const struct operation *operations;
    /* The loop has stopped, and the core is still there. Called if *data is set. */
    void (*stop)(void *data);
    /* The core is gone, so records that it was writing may be freed. Called if *data is set. */
    void (*close)(void *data);
};

extern const struct service tenancy_service, telemetry_service, rest_service, live_service;

/* What that service's `open` or `start` left in *data. */
void *daemon_service_data(const struct daemon *daemon, const struct service *service);
const struct operation *services_find_operation(const char *name);
/* The reply to a "status". The caller owns it. */
json_object *daemon_status(const struct daemon *daemon);

static inline struct daemon *daemon_of_call(const struct call *call)
{
    return CONTAINER_OF(call->server, struct daemon, server);
}

/* For daemon.c. */
int services_open(struct daemon *daemon, struct error *error);
int services_start(struct daemon *daemon, struct error *error);
int services_check(const struct settings *settings, struct error *error);
void services_stop(struct daemon *daemon);
void services_close(struct daemon *daemon);

#endif
