#include "bench/first_fit.h"

#include <stdlib.h>
#include <string.h>

enum {
    TREES_PER_SWITCH = 100 / 3,
    UNSEEN = UINT8_MAX,
};

struct baseline {
    const struct fabric *fabric;
    uint32_t *roots;    /* from the top level down */
    uint8_t *distances; /* between all switches, when idle */
    uint8_t heights[WORDS_MAX_RAILS];
    uint32_t *trees; /* by switch */
    bool *owned;     /* by cable */
    /* The last search. */
    uint8_t *depths;
    uint32_t *queue;
    struct step {
        uint32_t index, cable; /* a switch and a cable, which may be FABRIC_NONE */
    } * ups;
};

struct grant {
    size_t count;
    struct step steps[];
};

static uint32_t leaf_of(const struct fabric *fabric, uint32_t host, uint32_t rail)
{
    return fabric->adapters[fabric->hosts[host].rails[rail]].switch_index;
}

static void search(struct baseline *baseline, uint32_t root, uint8_t height)
{
    uint8_t *depths = baseline->depths;
    uint32_t count = 1;

    memset(depths, UNSEEN, baseline->fabric->switch_count);
    depths[baseline->queue[0] = root] = 0;
    baseline->ups[root] = (struct step){root, FABRIC_NONE};
    for (uint32_t next = 0; next < count && depths[baseline->queue[next]] < height; next++) {
        uint32_t parent = baseline->queue[next];
        const struct fabric_switch *node = &baseline->fabric->switches[parent];
        for (const struct fabric_end *end = node->ends; end < node->ends + node->end_count; end++) {
            if (depths[end->peer] != UNSEEN || baseline->owned[end->cable] ||
                baseline->trees[end->peer] == TREES_PER_SWITCH)
                continue;
            depths[end->peer] = depths[parent] + 1;
            baseline->ups[end->peer] = (struct step){parent, end->cable};
            baseline->queue[count++] = end->peer;
        }
    }
}

static void find_heights(void *self, const struct bench_job *job)
{
    struct baseline *baseline = self;
    const struct fabric *fabric = baseline->fabric;
    uint8_t *farthest = baseline->depths;

    for (uint32_t rail = 0; rail < fabric->hosts[0].rail_count; rail++) {
        memset(farthest, 0, fabric->switch_count);
        for (uint32_t i = 0; i < job->host_count; i++) {
            const uint8_t *row =
                baseline->distances +
                (size_t)leaf_of(fabric, job->hosts[i], rail) * fabric->switch_count;
            for (uint32_t j = 0; j < fabric->switch_count; j++)
                farthest[j] = row[j] > farthest[j] ? row[j] : farthest[j];
        }
        baseline->heights[rail] = UNSEEN - 1;
        for (uint32_t j = 0; j < fabric->switch_count; j++)
            if (farthest[j] < baseline->heights[rail])
                baseline->heights[rail] = farthest[j];
    }
}

static void take(struct baseline *baseline, struct grant *grant, struct step step)
{
    grant->steps[grant->count++] = step;
    baseline->trees[step.index]++;
    if (step.cable != FABRIC_NONE)
        baseline->owned[step.cable] = true;
}

static void release(void *self, void *held)
{
    struct baseline *baseline = self;
    struct grant *grant = held;

    for (const struct step *step = grant->steps; step < grant->steps + grant->count; step++) {
        baseline->trees[step->index]--;
        if (step->cable != FABRIC_NONE)
            baseline->owned[step->cable] = false;
    }
    free(grant);
}

static bool reaches_all(const struct baseline *baseline, const struct bench_job *job, uint32_t rail)
{
    for (uint32_t i = 0; i < job->host_count; i++)
        if (baseline->depths[leaf_of(baseline->fabric, job->hosts[i], rail)] == UNSEEN)
            return false;
    return true;
}

static bool place_rail(struct baseline *baseline, const struct bench_job *job, uint32_t rail,
                       struct grant *grant)
{
    for (uint32_t i = 0; i < baseline->fabric->switch_count; i++) {
        if (baseline->trees[baseline->roots[i]] == TREES_PER_SWITCH)
            continue;
        search(baseline, baseline->roots[i], baseline->heights[rail]);
        if (!reaches_all(baseline, job, rail))
            continue;
        for (uint32_t j = 0; j < job->host_count; j++) {
            for (uint32_t at = leaf_of(baseline->fabric, job->hosts[j], rail);
                 baseline->depths[at] != UNSEEN; at = baseline->ups[at].index) {
                baseline->depths[at] = UNSEEN;
                take(baseline, grant, (struct step){at, baseline->ups[at].cable});
            }
        }
        return true;
    }
    return false;
}

/* Counts in `trees` only those that leave a leaf. */
static bool count_rail(struct baseline *baseline, const struct bench_job *job, uint32_t rail,
                       struct grant *grant)
{
    memset(baseline->depths, UNSEEN, baseline->fabric->switch_count);
    for (uint32_t i = 0; i < job->host_count && baseline->heights[rail] > 0; i++) {
        uint32_t leaf = leaf_of(baseline->fabric, job->hosts[i], rail);
        if (baseline->depths[leaf] != UNSEEN)
            continue;
        if (baseline->trees[leaf] == baseline->fabric->switches[leaf].end_count)
            return false;
        baseline->depths[leaf] = 0;
        take(baseline, grant, (struct step){leaf, FABRIC_NONE});
    }
    return true;
}

static void *reserve(struct baseline *baseline, const struct bench_job *job,
                     bool (*place)(struct baseline *, const struct bench_job *, uint32_t,
                                   struct grant *))
{
    uint32_t rails = baseline->fabric->hosts[0].rail_count;
    struct grant *grant = malloc(sizeof *grant + (size_t)rails * baseline->fabric->switch_count *
                                                     sizeof(struct step));

    if (!grant)
        bench_fail("out of memory");
    grant->count = 0;
    for (uint32_t rail = 0; rail < rails; rail++) {
        if (!place(baseline, job, rail, grant)) {
            release(baseline, grant);
            return NULL;
        }
    }
    return grant;
}

static void *reserve_first_fit(void *self, const struct bench_job *job)
{
    return reserve(self, job, place_rail);
}

static void *reserve_by_counting(void *self, const struct bench_job *job)
{
    return reserve(self, job, count_rail);
}

static void destroy(void *self)
{
    struct baseline *baseline = self;

    free(baseline->roots);
    free(baseline->distances);
    free(baseline->trees);
    free(baseline->owned);
    free(baseline->depths);
    free(baseline->queue);
    free(baseline->ups);
    free(baseline);
}

struct contender contender_first_fit(const struct fabric *fabric)
{
    size_t count = fabric->switch_count;
    struct baseline *baseline = bench_allocate(1, sizeof *baseline);

    *baseline = (struct baseline){.fabric = fabric,
                                  .roots = bench_allocate(count, sizeof(uint32_t)),
                                  .distances = bench_allocate(count * count, 1),
                                  .trees = bench_allocate(count, sizeof(uint32_t)),
                                  .owned = bench_allocate(fabric->cable_count, sizeof(bool)),
                                  .depths = bench_allocate(count, 1),
                                  .queue = bench_allocate(count, sizeof(uint32_t)),
                                  .ups = bench_allocate(count, sizeof(struct step))};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = i;
        for (;
             at > 0 && fabric->switches[baseline->roots[at - 1]].level < fabric->switches[i].level;
             at--)
            baseline->roots[at] = baseline->roots[at - 1];
        baseline->roots[at] = i;
        search(baseline, i, UNSEEN - 1);
        memcpy(baseline->distances + i * count, baseline->depths, count);
    }
    return (struct contender){baseline, find_heights, reserve_first_fit, release, destroy};
}

struct contender contender_uplink_bound(const struct fabric *fabric)
{
    struct contender contender = contender_first_fit(fabric);

    contender.reserve = reserve_by_counting;
    return contender;
}
