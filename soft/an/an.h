/*
 * sharp_an: the aggregation nodes of many switches, in one process.
 *
 * A node holds its part of each tree that passes through its switch. A group of ranks on a tree has
 * a link to each child that has some of the ranks below it, and one to the parent.
 */
#ifndef SOFT_AN_AN_H
#define SOFT_AN_AN_H

#include <event2/event.h>
#include <uthash.h>
#include <utlist.h>

#include "common/use.h"
#include "common/wire/protocol.h"
#include "soft/an/settings.h"
#include "soft/protocol/datagram.h"
#include "soft/protocol/endpoint.h"
#include "soft/protocol/frame.h"

enum {
    AN_MAX_PORTS = 256,
    AN_MAX_SOURCES = 64,
    AN_USES_PER_REPLY = 32,
    AN_MAX_USES = 4096,
};

struct node {
    uint64_t guid;
    struct part *parts;
    UT_hash_handle hh;
};

/* What is at the other end of one of a switch's cables. Port 0 stands for one not known. */
struct neighbour {
    uint64_t guid;
    uint8_t port;
    bool is_switch;
};

struct part_config {
    char tree[FRAME_TREE_NAME_SIZE];
    char key[2 * PROTOCOL_KEY_BYTES + 1];
    uint64_t node;
    unsigned id, share;
    unsigned node_ids, node_streams; /* what this kind of switch can carry */
    bool streams, has_parent;
    struct neighbour parent;
    struct endpoint parent_endpoint; /* of no length if the parent is in this process */
    unsigned child_count;
    struct neighbour *children;
};

/* One node's part of one tree. */
struct part {
    struct part_config config;
    struct node *node;
    uint64_t session; /* the last in which sharp_am has set it */
    struct group *groups;
    unsigned group_count;
    unsigned reported_uses; /* a bit for each enum use_outcome */
    struct part *prev, *next;
};

struct group {
    struct an *an;
    struct part *part;
    uint8_t id[FRAME_ID_BYTES];
    uint32_t ranks, lost_rails;
    bool ready;
    struct link *parent, *children; /* once ready, the children are in the order of their ranks */
    unsigned child_count;
    struct group *prev, *next;
};

/* Wrong keys that sharp_am has not been told of. The last entry stands for all further sources. */
struct traps {
    struct trap {
        char source[ENDPOINT_TEXT_SIZE];
        int64_t am_key, job_key;
    } entries[AN_MAX_SOURCES];
    unsigned count;
    int64_t total, quiet_until;
};

struct control {
    uint64_t session, offered_session;
    int64_t sequence;
    json_object *last_reply; /* repeated if its request is */
    struct datagram buffer;
};

struct join_port {
    struct an *an;
    struct ud *ud; /* NULL if there is none */
    struct event *readable;
};

struct an {
    const struct an_settings *settings;
    uint64_t host_key; /* stands in for an am_key that is unset, and for a key that is 0 */
    struct event_base *base;
    struct event *accepting, *datagrams, *tick;
    struct join_port join_ports[2]; /* with the privileged QKey, and with the user's */
    struct node *nodes;
    struct link *links, *busy_links, *ended_links;
    struct control control;
    struct traps traps;
    json_object *uses; /* that sharp_am has not been told of */
    int64_t part_count, group_count, connection_count, stranger_count, fragment_count;
};

/* server.c. Borrows the settings and the loop. Call an_close even after failure. */
int an_open(struct an *an, const struct an_settings *settings, struct event_base *base,
            struct error *error);
/* Until the loop is broken. */
void an_run(struct an *an);
void an_close(struct an *an);

/* control.c. Whether there is a reply to send, which is then in control.buffer. */
bool control_handle(struct an *an, const unsigned char *bytes, size_t count, const char *source);

/* parts.c. Setting is safe to repeat, and a failure changes nothing. */
int part_set(struct an *an, json_object *operation, struct error *error);
struct part *part_find(const struct an *an, uint64_t node, const char *tree);
const struct neighbour *part_find_child(const struct part_config *config, uint64_t guid);
void part_drop(struct an *an, struct part *part);
/* Drops the parts that were not set in this session, or all. */
void parts_sweep(struct an *an, bool all);

/* Has sharp_am told, once, what became of the part's tree. */
void part_note_use(struct an *an, struct part *part, enum use_outcome outcome);

/* rdma_join.c */
int rdma_join_open(struct an *an, struct error *error);
void rdma_join_close(struct an *an);

/* traps.c */
void traps_raise(struct traps *traps, const char *source, bool is_am_key);
/* The caller owns the list. */
json_object *traps_take(struct traps *traps);

#endif
