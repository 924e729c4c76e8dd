/* Which switches get a static tree. */
#ifndef AM_ALLOC_STATIC_ROOTS_H
#define AM_ALLOC_STATIC_ROOTS_H

#include "am/alloc/graph.h"

struct static_root {
    uint32_t index;
    uint32_t island;
    uint32_t reach; /* the leaves below it */
    uint32_t turn;  /* its place among the roots of its island */
};

/*
 * In the order that serves best if only the first few get a tree: islands take turns, and those
 * above the most leaves come first. The caller frees the list; NULL when out of memory.
 */
struct static_root *static_roots_list(const struct graph *graph, uint32_t *count);

#endif
