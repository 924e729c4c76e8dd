/* What the search needs to know of the fabric and that no job changes. */
#ifndef MODEL_ALLOC_GRAPH_H
#define MODEL_ALLOC_GRAPH_H

#include "model/alloc/bitset.h"
#include "model/alloc/devices.h"
#include "model/fabric/fabric.h"

enum {
    TREE_TYPES = TREE_LLT + 1,
    GRAPH_MAX_HEIGHT = 255, /* InfiniBand itself stops at 64 hops */
};

/* The switches within 0, 1, 2... cables of one switch, through switches that can carry a type. */
struct balls {
    uint64_t *sets;
    unsigned count; /* larger ones equal the last */
};

/* A set of switches is `words` long. A matrix is one such set for each switch. */
struct graph {
    const struct fabric *fabric;
    bool is_shared;
    size_t words;
    unsigned share[TREE_TYPES];      /* percent of an aggregation node that one tree takes */
    struct device *devices;          /* by switch; all zero without an aggregation node */
    uint64_t *adjacent;              /* matrix: a cable joins them */
    uint64_t *capable[TREE_TYPES];   /* the switches that can carry the type */
    bool all_stream;                 /* the two are the same, and so are the heights */
    struct balls *balls[TREE_TYPES]; /* by switch; filled in when first needed */
    uint32_t *islands;               /* by switch: one of those that cables join it to */
    uint32_t
        *planes; /* the same, without passing a leaf: in a fat tree, what one uplink leads to */
    char (*labels)[PLACEMENT_HCA_SIZE]; /* by adapter: "mlx5_0:1" */
    /* Sets of what is drained. Drained switches are not capable, and their adapters are in the set.
     */
    uint64_t *drained_cables, *drained_adapters;
};

/* Call graph_free even after failure. */
int graph_init(struct graph *graph, const struct fabric *fabric, const struct settings *settings,
               struct error *error);
/* A graph for another thread: it has its own balls, and borrows the rest. -1 when out of memory. */
int graph_share(struct graph *graph, const struct graph *original);
void graph_free(struct graph *graph);

/* These keep new trees off a part. Call them before the graph is searched or shared. */
void graph_drain_switch(struct graph *graph, uint32_t index);
void graph_drain_cable(struct graph *graph, uint32_t from, const struct fabric_end *end);
void graph_drain_adapter(struct graph *graph, uint32_t index);

static inline const uint64_t *graph_row(const struct graph *graph, const uint64_t *matrix,
                                        uint32_t index)
{
    return matrix + index * graph->words;
}

/* Sets `wider` to `inner` and its neighbours within `allowed`. `core` was widened already. */
void graph_widen(const struct graph *graph, const uint64_t *matrix, const uint64_t *allowed,
                 const uint64_t *core, const uint64_t *inner, uint64_t *wider);

/* Makes graph_ball work for a switch that can carry the type. -1 when out of memory. */
int graph_prepare_balls(struct graph *graph, enum tree_type type, uint32_t center);

static inline struct balls *graph_balls(const struct graph *graph, enum tree_type type,
                                        uint32_t center)
{
    return &graph->balls[graph->all_stream ? TREE_SAT : type][center];
}

static inline const uint64_t *graph_ball(const struct graph *graph, enum tree_type type,
                                         uint32_t center, unsigned radius)
{
    const struct balls *balls = graph_balls(graph, type, center);

    return balls->sets + (radius < balls->count ? radius : balls->count - 1) * graph->words;
}

/* The ends of the parallel cables from one switch to another. */
struct bundle {
    const struct fabric_end *first, *end;
};
struct bundle graph_bundle(const struct graph *graph, uint32_t from, uint32_t to);

#endif
