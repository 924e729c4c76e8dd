/* The allocator's inside, for its own files. */
#ifndef MODEL_ALLOC_STATE_H
#define MODEL_ALLOC_STATE_H

#include "model/alloc/allocator.h"
#include "model/alloc/drain.h"
#include "model/alloc/host_index.h"
#include "model/alloc/ledger.h"
#include "model/alloc/static_trees.h"

struct allocator {
    const struct fabric *fabric;
    const struct settings *settings;  /* NULL in a snapshot, whose thread may not read them */
    const struct allocator *original; /* of a snapshot, which borrows its hosts and static trees */
    /* The settings that may change, as they were when the search began. */
    struct rules {
        int64_t jobs_per_hca;
        unsigned budget;
        bool whole_hosts; /* a host serves one job at a time */
    } rules;
    struct graph graph;
    /* With drains, one graph lacks the drained places. It is `graph` while they are heeded. */
    struct graph other_graph;
    struct located_drain *drains; /* those whose parts the fabric has; a snapshot borrows them */
    size_t drain_count;
    bool heeds_drains;
    struct host_index hosts;
    struct ledger ledger;
    struct capacity idle; /* as if no job held anything */
    struct static_trees static_trees;
    struct search search;
    bool *seen;        /* by host, adapter or switch; all false between uses */
    uint64_t refusals; /* counts them, to number each */
};

/* Brings allocator->rules up to date, unless it is a snapshot. */
void allocator_read_rules(struct allocator *allocator);
/* Gives a new snapshot its original's drains. -1 when out of memory. */
int snapshot_share_drains(struct allocator *snapshot);
/* As allocator_propose, but a refusal takes drained parts for missing ones. */
void propose_on_graph(struct allocator *allocator, const struct alloc_request *request,
                      struct proposal *proposal);

#endif
