/* Growing a tree from a given root, breadth first, over sets of switches. */
#ifndef AM_ALLOC_GROW_H
#define AM_ALLOC_GROW_H

#include "am/alloc/search.h"

/* Widens the first set of search->rings, a cable at a time, into the next. Returns the last. */
const uint64_t *grow_rings(struct search *search, const uint64_t *allowed, unsigned radius);
const uint64_t *grow_rings_around(struct search *search, const uint64_t *allowed, uint32_t center,
                                  unsigned radius);

/* Fills in the route's hops and returns FABRIC_NONE, or returns a terminal that is out of reach. */
uint32_t grow_tree(struct search *search, struct demand *demand, const uint64_t *allowed,
                   uint32_t root, unsigned height);

/*
 * What using the switch costs later jobs; lower is better. Streaming trees fill the switch with the
 * fewest free cables, which keeps others whole for wide jobs. Low-latency trees go where the most
 * share is left, since a switch that they fill is lost to streaming trees with all its cables.
 */
static inline uint32_t grow_cost(const struct search *search, uint32_t index)
{
    const struct load *load = &search->capacity->loads[index];

    return search->type == TREE_SAT ? load->free_cables : load->share << 16 | load->free_cables;
}

#endif
