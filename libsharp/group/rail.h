/* A host's connection to the node of one of its leaf switches. Nothing here blocks. */
#ifndef LIBSHARP_GROUP_RAIL_H
#define LIBSHARP_GROUP_RAIL_H

#include "soft/protocol/endpoint.h"
#include "soft/protocol/frame.h"

enum rail_state {
    RAIL_UNUSED, /* no tree, or not chosen */
    RAIL_CLOSED,
    RAIL_CALLING,    /* waits for the node's challenge */
    RAIL_CHALLENGED, /* has it in `control` */
    RAIL_GREETED,
    RAIL_WELCOMED,
    RAIL_READY,
};

struct rail {
    enum rail_state state;
    int fd;
    struct endpoint endpoint;
    char hca[48];
    enum close_cause cause;
    char why_closed[FRAME_CONTROL_PAYLOAD + 1];
    unsigned silent_seconds;

    /* For joining. */
    struct hello hello;
    bool was_ready;
    int64_t called_ms, pause_ms, resend_ms, welcomed_ms;
    struct census census; /* the last that was sent */
    struct ud *ud;
    struct ud_address queue_pair;
    unsigned datagrams; /* sent to it in this try */

    uint32_t announced; /* the lost rails in the last reset that was sent */
    uint64_t expected;  /* the fragment whose result comes next */

    bool sending;
    struct frame out;
    const void *out_payload;
    size_t sent;

    bool receiving;
    struct frame in;
    unsigned char *in_payload; /* NULL to discard it */
    size_t received, stash_at, stashed;
    unsigned char control[FRAME_CONTROL_PAYLOAD], stash[4096];
};

/* Starts to connect. The rail may be closed again at once. */
void rail_open(struct rail *rail);
/* Keeps the first reason. */
void rail_close(struct rail *rail, enum close_cause cause, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline bool rail_is_open(const struct rail *rail)
{
    return rail->state > RAIL_CLOSED;
}

/* Sends what it can of a frame that is under way. True if the rail can take another. */
bool rail_flush(struct rail *rail);
/* Only after that. The payload must stay as it is until the rail is flushed again. */
void rail_send(struct rail *rail, struct frame frame, const void *payload);

enum rail_event {
    RAIL_NOTHING,
    RAIL_HEADER, /* `in` has come: set in_payload, with room for in.length */
    RAIL_FRAME,  /* all of it has come */
};

/* Set *may_read for the first call; it is cleared once the socket has run dry. */
enum rail_event rail_receive(struct rail *rail, bool *may_read);

#endif
