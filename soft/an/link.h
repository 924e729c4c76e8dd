/*
 * A link carries frames between a node and a host or another node: over TCP, or straight to its
 * twin when both nodes are in this process. Sending only queues, so no call here calls back.
 */
#ifndef SOFT_AN_LINK_H
#define SOFT_AN_LINK_H

#include "soft/an/an.h"

enum {
    QUEUE_SIZE = 64,
    STASH_BYTES = 2048,
};

struct packet {
    size_t references;
    struct frame frame;
    unsigned char payload[];
};

struct queue {
    struct packet *items[QUEUE_SIZE];
    unsigned first, count;
};

enum link_state {
    LINK_STRANGER, /* accepted, and yet to show the job key */
    LINK_SHUNNED,  /* showed a wrong one, and hears nothing more */
    LINK_CALLING,  /* to a parent, which is yet to welcome it */
    LINK_OPEN,
    LINK_CLOSING, /* has no group, and sends what it still has */
    LINK_ENDED,
};

struct link {
    struct an *an;
    enum link_state state;
    int fd; /* -1 with a twin */
    struct link *twin;
    struct event *readable, *writable;
    char source[ENDPOINT_TEXT_SIZE];
    uint8_t nonce[FRAME_ID_BYTES];
    unsigned silent_seconds;
    bool to_node, is_busy, overflowed;

    struct queue outbox;
    size_t sent; /* of the outbox's first packet */
    struct packet *arriving;
    size_t arrived, stashed;
    unsigned char stash[STASH_BYTES];

    struct group *group;
    uint64_t sender; /* the child's GUID */
    struct census census;
    struct queue inbox; /* contributions that wait for the other children's */

    struct link *prev, *next, *prev_child, *next_child, *next_busy;
};

/* The payload may be NULL, to be filled in later. NULL when out of memory. */
struct packet *packet_new(struct frame frame, const void *payload);
void packet_release(struct packet *packet);
/* Pushing takes over the caller's reference, and popping hands it on. */
void queue_push(struct queue *queue, struct packet *packet);
struct packet *queue_pop(struct queue *queue);
void queue_clear(struct queue *queue);

/* Takes over the socket, which is -1 for a link that will have a twin. NULL when out of memory. */
struct link *link_new(struct an *an, int fd, enum link_state state);
void link_set_state(struct link *link, enum link_state state);
/* Takes a reference of its own. A link that cannot hold the packet will be lost. */
void link_queue(struct link *link, struct packet *packet);
void link_say(struct link *link, struct frame frame, const void *payload);
/* Leaves its group, and says why after whatever it has queued. */
void link_dismiss(struct link *link, enum close_cause cause, const char *text);

/* Sends all that is queued, and frees the links that have ended. Call it last in each event. */
void links_settle(struct an *an);
/* Once a second. */
void links_tick(struct an *an);
void links_free(struct an *an);

#endif
