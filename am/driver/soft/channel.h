/*
 * Requests to one sharp_an. Operations go in order and in batches, one datagram at a time, which is
 * repeated until it is answered or has timed out. An idle channel keeps asking how things stand.
 */
#ifndef AM_DRIVER_SOFT_CHANNEL_H
#define AM_DRIVER_SOFT_CHANNEL_H

#include <event2/event.h>

#include "soft/protocol/datagram.h"
#include "soft/protocol/endpoint.h"

struct operation_item {
    json_object *operation;
    void *owner; /* may be NULL */
    bool awaited;
    struct operation_item *prev, *next;
};

struct channel;

struct channel_handlers {
    /* The process knows nothing of us: what is queued during this call goes first. */
    void (*session_begins)(struct channel *channel);
    /* `refusal` is NULL if the operation was carried out, or if the channel has fallen silent. */
    void (*operation_ends)(struct channel *channel, const struct operation_item *item,
                           const char *refusal);
    /* After a reply, which is channel.report, or after a timeout, which sets channel.silent. */
    void (*exchange_ends)(struct channel *channel);
};

struct channel {
    const struct channel_handlers *handlers;
    void *context;
    struct endpoint endpoint;
    uint64_t key;
    bool follows_host_key; /* no am_key is set, so `key` is taken from sharp_an's file */
    int64_t timeout_ms;

    bool silent;
    int64_t silent_since_ms;
    json_object *report;
    bool set_aside; /* the driver's */

    int fd;
    struct event *readable, *timer;
    struct operation_item *queue;
    uint64_t session, request; /* each 0 for none */
    int64_t sequence, waited_ms, pause_ms;
    unsigned batch; /* the queue's first items, which are in the request */
    struct datagram datagram;
};

/* Set the first group of members, and zero the rest. Call channel_close even after failure. */
int channel_open(struct channel *channel, struct event_base *base, struct error *error);
void channel_start(struct channel *channel);
/* Calls no handler. */
void channel_close(struct channel *channel);

/* Takes a reference of its own. Fails when out of memory; the next session then makes up for it. */
int channel_queue(struct channel *channel, json_object *operation, void *owner, bool awaited);
/* The owner's operations are still sent, but as nobody's. */
void channel_disown(struct channel *channel, const void *owner);
/* Whether the process holds what it should, as far as we know. */
bool channel_is_settled(const struct channel *channel);

#endif
