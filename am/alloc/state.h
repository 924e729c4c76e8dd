/* The allocator's inside, for its own files. */
#ifndef AM_ALLOC_STATE_H
#define AM_ALLOC_STATE_H

#include "am/alloc/allocator.h"
#include "am/alloc/host_index.h"
#include "am/alloc/ledger.h"
#include "am/alloc/static_trees.h"

struct allocator {
    const struct fabric *fabric;
    const struct settings *settings;
    struct graph graph;
    struct host_index hosts;
    struct ledger ledger;
    struct capacity idle; /* as if no job held anything */
    struct static_trees static_trees;
    struct search search;
    bool *seen;        /* by host, adapter or switch; all false between uses */
    uint64_t refusals; /* counts them, to number each */
};

#endif
