/* The hosts that a replay gives to jobs, in place of Slurm. */
#ifndef CMD_WHATIF_POOL_H
#define CMD_WHATIF_POOL_H

#include "common/strlist.h"
#include "model/fabric/fabric.h"

struct pool {
    struct pool_host {
        uint32_t host; /* in the fabric */
        uint32_t leaf; /* in `leaves` */
        bool busy;
    } * hosts; /* by leaf */
    uint32_t count, free;
    struct pool_leaf {
        uint32_t first, free;
    } * leaves;
    uint32_t leaf_count;
    uint32_t *position_of_host;
    uint64_t random;
};

/*
 * The named hosts or, with no names, those with at least the usual number of rails, which leaves
 * out management hosts. Call pool_free even after failure.
 */
int pool_init(struct pool *pool, const struct fabric *fabric, const struct strlist *names,
              uint64_t seed, struct error *error);
void pool_free(struct pool *pool);

/* Each writes `count` positions in pool->hosts, in order. That many must be free. */
void pool_take_packed(struct pool *pool, uint32_t count, uint32_t *taken);
void pool_take_scattered(struct pool *pool, uint32_t count, uint32_t *taken);
/* Takes these hosts of the fabric, and turns each into its position. */
void pool_take_hosts(struct pool *pool, uint32_t count, uint32_t *hosts);
/* Makes the hosts busy whose positions are set in the bitmap, and all others free. NULL frees all.
 */
void pool_set_busy(struct pool *pool, const uint64_t *busy);

#endif
