/* Groups things by the places that they touch: hosts by their leaves, racks by their pods. */
#ifndef MODEL_FABRIC_CLUSTER_H
#define MODEL_FABRIC_CLUSTER_H

#include <stdint.h>

struct cluster_item {
    uint32_t *places; /* borrowed; clustering sorts them and drops repeats */
    uint32_t place_count;
    uint32_t group; /* the result */
};

/*
 * Items with the same places are one group. They join a weightier group that has more than half
 * of those places, so a host with a rail down or a cable astray stays with its rack, while one
 * shared storage switch joins nothing. Places are below place_limit.
 *
 * Groups are numbered from 0 in the order of their first items. Returns how many there are, or -1
 * when out of memory.
 */
int cluster_items(struct cluster_item *items, uint32_t count, uint32_t place_limit);

#endif
