/* How much of each switch and cable is in use, whoever uses it. */
#ifndef MODEL_ALLOC_CAPACITY_H
#define MODEL_ALLOC_CAPACITY_H

#include "model/alloc/graph.h"

enum {
    ID_WORDS = PLACEMENT_MAX_IDS / 64,
    WHOLE_SHARE = 100,
};

/* One switch of a tree, and its end of the cable to its parent: NULL at the root. */
struct hop {
    uint32_t index;
    const struct fabric_end *up;
};

/* A tree in the fabric's indices. The root comes first. */
struct route {
    struct hop *hops;
    uint32_t count;
    unsigned id;
};

struct load {
    uint32_t share, trees, streams;
    uint32_t free_cables;       /* that no streaming tree owns */
    uint32_t plane_free_cables; /* in the switch that stands for a plane: the sum over the plane */
};

struct capacity {
    const struct graph *graph;
    struct load *loads;             /* by switch */
    uint64_t (*free_ids)[ID_WORDS]; /* by switch */
    uint32_t *cable_streams; /* by cable; a drain counts too, and restored grants may overlap */
    uint32_t owned_cables;
    uint64_t *open;              /* matrix: a free cable joins them */
    uint64_t *roomy[TREE_TYPES]; /* the switches with room for one more tree */
};

/* Starts with all free. -1 when out of memory; call capacity_free even then. */
int capacity_init(struct capacity *capacity, const struct graph *graph);
void capacity_free(struct capacity *capacity);

/* These check nothing: whatever is taken can be given back. */
void capacity_take_hop(struct capacity *capacity, enum tree_type type, unsigned id, struct hop hop);
void capacity_give_hop(struct capacity *capacity, enum tree_type type, unsigned id, struct hop hop);
void capacity_take(struct capacity *capacity, enum tree_type type, const struct route *route);
void capacity_give(struct capacity *capacity, enum tree_type type, const struct route *route);
/* The cable alone, as a streaming tree would own it. */
void capacity_take_cable(struct capacity *capacity, struct hop hop);
void capacity_give_cable(struct capacity *capacity, struct hop hop);
/* Call it when the graph has changed its mind on whether the switch is capable. */
void capacity_update_room(struct capacity *capacity, uint32_t index);

/* How many more trees of the type the switch can carry. */
unsigned capacity_room(const struct capacity *capacity, enum tree_type type, uint32_t index);
unsigned capacity_free_cables(const struct capacity *capacity, uint32_t from, uint32_t to);
bool capacity_equal(const struct capacity *a, const struct capacity *b);

#endif
