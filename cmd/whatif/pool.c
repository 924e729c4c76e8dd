#include "cmd/whatif/pool.h"

#include <stdlib.h>

#include "model/fabric/shape.h"

static int mark_hosts(const struct fabric *fabric, const struct strlist *names, bool *marks,
                      struct error *error)
{
    struct shape_summary shape;

    if (shape_summarise(fabric, &shape) < 0)
        return fail_memory(error);
    for (uint32_t i = 0; i < fabric->host_count && names->count == 0; i++)
        marks[i] = fabric->hosts[i].rail_count >= (shape.usual_rails ? shape.usual_rails : 1);
    for (size_t i = 0; i < names->count; i++) {
        uint32_t host = fabric_find_host(fabric, names->items[i]);
        if (host == FABRIC_NONE)
            return fail(error, "%s is not in the fabric", names->items[i]);
        marks[host] = true;
    }
    return 0;
}

static uint32_t leaf_switch(const struct fabric *fabric, uint32_t index)
{
    const struct fabric_host *host = &fabric->hosts[index];

    return host->rail_count ? fabric->adapters[host->rails[0]].switch_index : FABRIC_NONE;
}

/* Leaves come in the order of their first hosts' names, which tends to keep a pod's together. */
static void group_by_leaf(struct pool *pool, const struct fabric *fabric, bool *marks)
{
    for (uint32_t first = 0; first < fabric->host_count; first++) {
        if (!marks[first])
            continue;
        struct pool_leaf *leaf = &pool->leaves[pool->leaf_count];
        leaf->first = pool->count;
        for (uint32_t host = first; host < fabric->host_count; host++) {
            if (!marks[host] || leaf_switch(fabric, host) != leaf_switch(fabric, first))
                continue;
            marks[host] = false;
            pool->position_of_host[host] = pool->count;
            pool->hosts[pool->count++] = (struct pool_host){host, pool->leaf_count, false};
            leaf->free++;
        }
        pool->leaf_count++;
    }
    pool->free = pool->count;
}

int pool_init(struct pool *pool, const struct fabric *fabric, const struct strlist *names,
              uint64_t seed, struct error *error)
{
    bool *marks = calloc(fabric->host_count + 1, sizeof *marks);

    *pool = (struct pool){.hosts = calloc(fabric->host_count + 1, sizeof *pool->hosts),
                          .leaves = calloc(fabric->host_count + 1, sizeof *pool->leaves),
                          .position_of_host = calloc(fabric->host_count + 1, sizeof(uint32_t)),
                          .random = seed};
    int result = marks && pool->hosts && pool->leaves && pool->position_of_host
                     ? mark_hosts(fabric, names, marks, error)
                     : fail_memory(error);
    if (result == 0)
        group_by_leaf(pool, fabric, marks);
    free(marks);
    if (result == 0 && pool->count < 2)
        return fail(error, "there are fewer than two hosts to run jobs on; host_map_file names "
                           "adapters that the fabric does not");
    return result;
}

void pool_free(struct pool *pool)
{
    free(pool->hosts);
    free(pool->leaves);
    free(pool->position_of_host);
}

static uint32_t take(struct pool *pool, uint32_t position)
{
    pool->hosts[position].busy = true;
    pool->leaves[pool->hosts[position].leaf].free--;
    pool->free--;
    return position;
}

/* The fullest leaf that holds them all; failing that, the emptiest. */
static const struct pool_leaf *best_leaf(const struct pool *pool, uint32_t count)
{
    const struct pool_leaf *best = pool->leaves;

    for (const struct pool_leaf *leaf = best; leaf < pool->leaves + pool->leaf_count; leaf++)
        if (best->free < count ? leaf->free > best->free
                               : leaf->free >= count && leaf->free < best->free)
            best = leaf;
    return best;
}

static int by_position(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

void pool_take_packed(struct pool *pool, uint32_t count, uint32_t *taken)
{
    for (uint32_t have = 0; have < count;) {
        const struct pool_leaf *leaf = best_leaf(pool, count - have);
        for (uint32_t i = leaf->first; leaf->free > 0 && have < count; i++)
            if (!pool->hosts[i].busy)
                taken[have++] = take(pool, i);
    }
    qsort(taken, count, sizeof *taken, by_position);
}

/* Knuth's linear congruential generator: the same on every machine, which rand is not. */
static uint32_t next_random(struct pool *pool)
{
    pool->random = pool->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(pool->random >> 32);
}

void pool_take_scattered(struct pool *pool, uint32_t count, uint32_t *taken)
{
    for (uint32_t i = 0, left = pool->free, have = 0; have < count && left > 0; i++)
        if (!pool->hosts[i].busy && next_random(pool) % left-- < count - have)
            taken[have++] = take(pool, i);
}

void pool_take_hosts(struct pool *pool, uint32_t count, uint32_t *hosts)
{
    for (uint32_t i = 0; i < count; i++)
        hosts[i] = take(pool, pool->position_of_host[hosts[i]]);
}

void pool_set_busy(struct pool *pool, const uint64_t *busy)
{
    pool->free = 0;
    for (uint32_t i = 0; i < pool->leaf_count; i++)
        pool->leaves[i].free = 0;
    for (uint32_t i = 0; i < pool->count; i++) {
        struct pool_host *host = &pool->hosts[i];

        host->busy = busy && (busy[i / 64] >> i % 64 & 1);
        if (host->busy)
            continue;
        pool->leaves[host->leaf].free++;
        pool->free++;
    }
}
