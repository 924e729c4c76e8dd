/* Growing a tree from a given root, breadth first, over sets of switches. */
#ifndef MODEL_ALLOC_GROW_H
#define MODEL_ALLOC_GROW_H

#include "model/alloc/search.h"

/* Widens the first set of search->rings, a cable at a time, into the next. Returns the last. */
const uint64_t *grow_rings(struct search *search, const uint64_t *allowed, unsigned radius);
/* Keeps in search->roots what the terminal reaches within the height; false if that is nothing. */
bool grow_narrow_roots(struct search *search, const uint64_t *allowed, uint32_t terminal,
                       unsigned height);

/* Fills in the route's hops. The root must reach every terminal within the height. */
void grow_tree(struct search *search, struct demand *demand, const uint64_t *allowed, uint32_t root,
               unsigned height);

/*
 * What using the switch takes from later jobs, below 1 << 24; lower is better. Streaming trees fill
 * the plane with the fewest free cables, which keeps others whole for wide jobs. Low-latency trees
 * go where most share is left: a switch that they fill is lost to streaming with all its cables.
 */
static inline uint64_t grow_cost(const struct search *search, uint32_t index)
{
    const struct load *loads = search->capacity->loads;

    return search->type == TREE_SAT ? loads[search->graph->planes[index]].plane_free_cables
                                    : loads[index].share;
}

#endif
