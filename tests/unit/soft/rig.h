/*
 * Real nodes and real ranks, each in a thread, on loopback. There are four hosts and three rails,
 * with trees of different shapes that cross between two sharp_an loops.
 */
#ifndef TESTS_UNIT_SOFT_RIG_H
#define TESTS_UNIT_SOFT_RIG_H

#include "libsharp/group/group.h"
#include "soft/an/an.h"

enum {
    RIG_HOSTS = 4,
    RIG_RAILS = 3,
    RIG_MAX_RANKS = 12,
};

struct rank {
    unsigned index, count, host;
    const char *grant, *key; /* the rig holds grants "a" and "b", with keys "key-a" and "key-b" */
    struct sharp_group_options options;
    unsigned reach_ms;
    bool (*work)(struct rank *rank); /* once it has joined */

    struct sharp_group *group;
    enum sharp_status status;
    struct sharp_error error;
    bool passed;
    uint64_t digest;
};

/* Grant "a" has streaming trees, and "b" low-latency ones. */
int rig_start(void **state);
/* Stops the loops, whose state may then be read until rig_free. */
void rig_stop(void);
int rig_free(void **state);
extern struct an rig_nodes[2];

/* Ranks of grant "a", dealt round the hosts. */
void ranks_init(struct rank *ranks, unsigned count, bool (*work)(struct rank *rank));
/* Each joins, works, and leaves. */
void ranks_run(struct rank *ranks, unsigned count);
void assert_all_passed(const struct rank *ranks, unsigned count);

#endif
