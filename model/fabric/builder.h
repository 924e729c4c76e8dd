/*
 * Nodes and links in, in any order; a fabric out. Every source of fabrics goes through here, so
 * all are held to the same checks. Each cable must be told from both of its ends: that is how a
 * file which was cut short gives itself away.
 */
#ifndef MODEL_FABRIC_BUILDER_H
#define MODEL_FABRIC_BUILDER_H

#include "common/textfile.h"
#include "model/fabric/fabric.h"

enum {
    BUILDER_MAX_NODES = 1 << 18,
    BUILDER_MAX_LINKS = 1 << 21,
    BUILDER_MAX_PORT = 254,
    BUILDER_MAX_DESCRIPTION = 255,
    DEVICE_AGGREGATION_NODE = 0xcf09,
};

#define AGGREGATION_NODE_DESCRIPTION "Mellanox Technologies Aggregation Node"

enum node_kind {
    NODE_SWITCH,
    NODE_ADAPTER,
    NODE_ROUTER, /* checked, then left out of the fabric */
};

struct node {
    uint64_t guid;
    enum node_kind kind;
    uint16_t device_id; /* 0 if unknown */
    uint8_t port_count; /* 0 if unknown */
    unsigned line;      /* for messages; 0 if the source has no lines */
    char *description;
    uint32_t first_link, link_count;    /* set by builder_check */
    uint64_t system_guid;               /* shared by the chips of one box; 0 if unknown */
    uint8_t planes, aggregating_planes; /* of a switch that planes_fold made; else 0 */
};

struct link_end {
    uint64_t node_guid;
    uint64_t port_guid; /* of an adapter; the far end may leave it 0 */
    enum node_kind kind;
    uint8_t port;
    bool runs_subnet_manager;
};

/* A cable as its near end tells it. */
struct link {
    struct link_end near, far;
    unsigned line;
    uint32_t far_node;   /* set by builder_check */
    bool is_inactive;    /* see builder_drop_inactive */
    uint8_t lost_planes; /* set by planes_fold */
    uint8_t rate;        /* see rate.h */
};

/* Zero, with a source, is an empty builder. */
struct builder {
    const char *source; /* borrowed; a name for messages */
    struct node *nodes;
    size_t node_count, node_capacity;
    struct link *links;
    size_t link_count, link_capacity;
    bool is_checked; /* and nothing was added since */
};

/* These copy what they are given. A node may be added again if it is the same. */
int builder_add_node(struct builder *builder, const struct node *node, struct error *error);
int builder_add_link(struct builder *builder, const struct link *link, struct error *error);
/* Adds the link from both of its ends, for sources that cannot be cut short. */
int builder_add_cable(struct builder *builder, const struct link *link, struct error *error);

/* Sorts nodes by GUID and links by near end. Fails, naming the line, if they do not agree. */
int builder_check(struct builder *builder, struct error *error);
/* Checks, then drops each cable that is inactive at either end, and the nodes that had no other. */
int builder_drop_inactive(struct builder *builder, struct error *error);
/* Checks, then applies the settings (NULL: the defaults). The caller frees the builder too. */
struct fabric *builder_finish(struct builder *builder, const struct settings *settings,
                              struct error *error);
/* Checks, then writes ibnetdiscover's plain form. The caller frees it; NULL on failure. */
char *builder_write(struct builder *builder, struct error *error);
/* After builder_check. NULL if there is none. */
struct node *builder_find_node(const struct builder *builder, uint64_t guid);
struct link *builder_find_link(const struct builder *builder, uint64_t node_guid, uint8_t port);
bool node_is_aggregation_node(const struct node *node);
/* After builder_check: the port of a switch's aggregation node, or 0. */
uint8_t builder_aggregation_port(const struct builder *builder, const struct node *node);
/* Adds a file in any of the known formats, and closes it. */
int builder_read(struct builder *builder, struct textfile *file, struct error *error);
void builder_free(struct builder *builder);

/* Sets "SOURCE:LINE: message", and has the value -1. */
#define builder_fail(builder, line, error, ...)                                                    \
    (error_format(error, __VA_ARGS__), builder_locate(builder, line, error), -1)
void builder_locate(const struct builder *builder, unsigned line, struct error *error);

#endif
