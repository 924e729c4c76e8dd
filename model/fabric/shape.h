/* What a fabric's cabling amounts to. */
#ifndef MODEL_FABRIC_SHAPE_H
#define MODEL_FABRIC_SHAPE_H

#include "model/fabric/fabric.h"

struct shape_summary {
    const char *word; /* single-switch, fat-tree, dragonfly+, hypercube or irregular */
    bool is_tree;     /* of two levels or more */
    bool has_layers;  /* a tree, or dragonfly+ */
    uint32_t levels;
    uint32_t usual_rails; /* of the hosts that hold most rails between them */
    bool is_rail_optimised;
};

/* Whether it is in use, and not on a host with half the usual rails or fewer, as login nodes have.
 */
bool shape_is_compute_adapter(const struct fabric *fabric, const struct shape_summary *summary,
                              const struct fabric_adapter *adapter);

/* These return -1 when out of memory. */
int shape_summarise(const struct fabric *fabric, struct shape_summary *summary);
/* 1 for a whole hypercube of three dimensions or more, else 0. It does not look at levels. */
int shape_is_hypercube(const struct fabric *fabric);
/*
 * Sets missed[i], for each switch of the top level, to how many leaves it cannot reach by going
 * down. Leaves that serve only hosts with few rails, such as login nodes, do not count.
 */
int shape_count_missed_leaves(const struct fabric *fabric, const struct shape_summary *summary,
                              uint32_t *missed);

#endif
