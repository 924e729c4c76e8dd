/* Static mode: spanning trees built at start. A job uses the part of one that joins its members. */
#ifndef MODEL_ALLOC_STATIC_TREES_H
#define MODEL_ALLOC_STATIC_TREES_H

#include "model/alloc/search.h"

struct static_node {
    const struct fabric_end *up; /* NULL at the root */
    uint32_t depth;              /* NO_HEIGHT outside the tree */
};

struct static_trees {
    struct static_node *nodes; /* by tree, then by switch */
    uint32_t count;
};

/* Builds `wanted` trees, or one for each root if that is 0. -1 when out of memory; free it either
 * way. */
int static_trees_build(struct static_trees *trees, const struct graph *graph, uint32_t wanted);
void static_trees_free(struct static_trees *trees);

/* search_route's work in static mode, given search->allowed. */
bool static_trees_route(struct search *search, struct demand *demand);

#endif
