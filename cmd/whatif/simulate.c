/*
 * Jobs start in the trace's order, and none overtakes one that waits for nodes. A job that waits
 * for trees lets later ones pass. It keeps its nodes meanwhile unless it is steered, as in Slurm.
 */
#include "cmd/whatif/simulate.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/whatif/offline.h"
#include "cmd/whatif/pool.h"
#include "common/hostlist.h"
#include "model/policy/chooser.h"

enum {
    /* Of the jobs that wait for trees, so many are looked at after each end, as backfill would. */
    MAX_TRIED = 100
};

/* A job that runs, or waits for trees. */
struct active {
    size_t index; /* in the trace */
    int64_t end;
    struct holding *holding;
    uint32_t *taken; /* from the pool; NULL while it has no nodes */
};

struct simulation {
    const struct scenario *scenario;
    const struct trace *trace;
    struct fate *fates;
    struct offline offline, idle; /* the second never holds anything */
    struct pool pool;
    struct chooser *chooser;
    struct selection selection;
    uint32_t *candidates, *chosen;
    struct active *running; /* the next to end comes last */
    struct active *waiting; /* oldest first */
    size_t running_count, waiting_count;
    int64_t now;
    struct error *error;
};

static uint32_t nodes_from_pool(const struct simulation *simulation, size_t index)
{
    return simulation->scenario->nodes == NODES_RECORDED ? 0 : simulation->trace->jobs[index].nodes;
}

static struct alloc_request request_of(const struct simulation *simulation, size_t index)
{
    const struct trace_job *job = &simulation->trace->jobs[index];
    const struct scenario *scenario = simulation->scenario;

    return (struct alloc_request){
        .holder = {.job = job->name, .tenant = job->tenant},
        .shape = shape_of_words(&scenario->words, scenario->settings, scenario->fabric)};
}

static int by_index(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* An offer lists its leaves in the order in which they are to be filled. */
static uint32_t pick(struct selection *selection, const uint32_t *offer, uint32_t count,
                     uint32_t *picked)
{
    struct simulation *simulation = CONTAINER_OF(selection, struct simulation, selection);
    size_t size = selection->wanted * sizeof *picked;

    if (count < selection->wanted)
        return 0;
    qsort(memcpy(picked, offer, size), selection->wanted, sizeof *picked, by_index);
    memcpy(simulation->chosen, picked, size);
    return selection->wanted;
}

/* Whether simulation->chosen would get trees: of the free hosts now, or of all when idle. */
static bool steer(struct simulation *simulation, size_t index, bool when_idle)
{
    const struct pool *pool = &simulation->pool;
    struct alloc_request request = request_of(simulation, index);
    uint32_t count = 0, nodes = nodes_from_pool(simulation, index);

    for (uint32_t i = 0; i < pool->count; i++)
        if (when_idle || !pool->hosts[i].busy)
            simulation->candidates[count++] = pool->hosts[i].host;
    simulation->selection =
        (struct selection){simulation->candidates, count, nodes, nodes, false, pick};
    struct holding *trees = chooser_steer(
        simulation->chooser, when_idle ? &simulation->idle.policy : &simulation->offline.policy,
        &request, &simulation->selection);
    bool has_trees = trees != NULL;
    holding_free(trees);
    return has_trees;
}

/* Returns 0, with no nodes taken, for a steered job that is to wait for others. */
static int take_nodes(struct simulation *simulation, struct active *job)
{
    const struct scenario *scenario = simulation->scenario;
    uint32_t nodes = nodes_from_pool(simulation, job->index);
    bool is_steered = scenario->nodes == NODES_STEERED && simulation->fates[job->index].asked;

    if (simulation->pool.free < nodes)
        return 0;
    bool has_trees = is_steered && steer(simulation, job->index, false);
    if (is_steered && !has_trees && scenario->words.need == NEED_WAIT &&
        steer(simulation, job->index, true))
        return 0;
    if (!(job->taken = calloc(nodes + 1, sizeof *job->taken)))
        return fail_memory(simulation->error);
    if (has_trees)
        pool_take_hosts(&simulation->pool, nodes,
                        memcpy(job->taken, simulation->chosen, nodes * sizeof *job->taken));
    else if (scenario->nodes == NODES_SCATTERED)
        pool_take_scattered(&simulation->pool, nodes, job->taken);
    else if (nodes)
        pool_take_packed(&simulation->pool, nodes, job->taken);
    return 1;
}

static int list_hosts(const struct simulation *simulation, const struct active *job,
                      struct strlist *hosts)
{
    const struct fabric *fabric = simulation->scenario->fabric;

    if (simulation->scenario->nodes == NODES_RECORDED)
        return hostlist_expand(simulation->trace->jobs[job->index].hosts, hosts, simulation->error);
    for (uint32_t i = 0; i < nodes_from_pool(simulation, job->index); i++)
        if (strlist_add(hosts, fabric->hosts[simulation->pool.hosts[job->taken[i]].host].name) < 0)
            return fail_memory(simulation->error);
    return 0;
}

/* Returns 0 if the job is to wait. */
static int reserve(struct simulation *simulation, struct active *job)
{
    struct alloc_request request = request_of(simulation, job->index);
    struct fate *fate = &simulation->fates[job->index];
    struct refusal refusal = {0};
    struct strlist hosts = {0};
    int result = list_hosts(simulation, job, &hosts);

    request.hosts = &hosts;
    job->holding =
        result < 0 ? NULL : policy_reserve(&simulation->offline.policy, &request, &refusal);
    strlist_free(&hosts);
    refusal_free(&refusal);
    fate->reason = job->holding ? REASON_NONE : refusal.reason;
    if (job->holding) {
        const struct placement *placement = holding_placement(job->holding);
        fate->type = placement->type;
        fate->trees = placement->tree_count;
        fate->is_on_all_rails = placement->rails == placement->host_rails;
        fate->fallback = refusal.reason;
    }
    if (result < 0 || fate->reason == REASON_DRIVER_ERROR)
        return result < 0 ? -1 : fail_memory(simulation->error);
    return job->holding || simulation->scenario->words.need != NEED_WAIT || !refusal.contended;
}

/* Returns 1 if the job runs now, and 0 if it is to wait. */
static int try_to_start(struct simulation *simulation, struct active *job)
{
    int result = job->taken ? 1 : take_nodes(simulation, job);

    if (result > 0 && simulation->fates[job->index].asked)
        result = reserve(simulation, job);
    if (result <= 0)
        return result;
    size_t at = simulation->running_count++;
    simulation->fates[job->index].start = simulation->now;
    job->end = simulation->now + simulation->trace->jobs[job->index].duration;
    for (; at > 0 && simulation->running[at - 1].end < job->end; at--)
        simulation->running[at] = simulation->running[at - 1];
    simulation->running[at] = *job;
    return 1;
}

static int end_next_job(struct simulation *simulation)
{
    struct active *job = &simulation->running[--simulation->running_count];
    size_t kept = 0, tried = 0;
    int result = 0;

    simulation->now = job->end > simulation->now ? job->end : simulation->now;
    allocator_release(simulation->offline.policy.allocator, job->holding);
    pool_give(&simulation->pool, nodes_from_pool(simulation, job->index), job->taken);
    free(job->taken);
    for (size_t i = 0; i < simulation->waiting_count; i++) {
        int outcome = result < 0 || tried >= MAX_TRIED
                          ? 0
                          : try_to_start(simulation, &simulation->waiting[i]);
        result = outcome < 0 ? -1 : result;
        tried += outcome <= 0;
        if (outcome <= 0)
            simulation->waiting[kept++] = simulation->waiting[i];
    }
    simulation->waiting_count = kept;
    return result;
}

static int run_job(struct simulation *simulation, size_t index)
{
    struct fate *fate = &simulation->fates[index];
    uint32_t nodes = nodes_from_pool(simulation, index);

    if (fate->too_large)
        return 0;
    while (simulation->running_count > 0) {
        int64_t end = simulation->running[simulation->running_count - 1].end;
        if (end > fate->arrival && end > simulation->now && simulation->pool.free >= nodes)
            break;
        if (end_next_job(simulation) < 0)
            return -1;
    }
    simulation->now = fate->arrival > simulation->now ? fate->arrival : simulation->now;
    struct active *job = &simulation->waiting[simulation->waiting_count];
    *job = (struct active){.index = index};
    int result = try_to_start(simulation, job);
    simulation->waiting_count += result <= 0;
    return result < 0 ? -1 : 0;
}

/* Which jobs ask depends on the seed alone, so that runs can be compared. */
static void set_arrivals(struct simulation *simulation)
{
    const struct scenario *scenario = simulation->scenario;
    const struct trace *trace = simulation->trace;
    double node_seconds = 0, stretch = 1;

    for (size_t i = 0; i < trace->count; i++) {
        uint64_t mixed = (i + 1 + (scenario->seed << 32)) * UINT64_C(0x9e3779b97f4a7c15);
        mixed = (mixed ^ mixed >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
        simulation->fates[i].asked = (mixed >> 33) % 100 < scenario->asking_percent;
        simulation->fates[i].too_large = nodes_from_pool(simulation, i) > simulation->pool.count;
        if (!simulation->fates[i].too_large)
            node_seconds += (double)trace->jobs[i].duration * trace->jobs[i].nodes;
    }
    int64_t first = trace->count ? trace->jobs[0].start : 0,
            span = trace->count ? trace->jobs[trace->count - 1].start - first : 0;
    if (scenario->load_percent && span > 0)
        stretch =
            100 * node_seconds / scenario->load_percent / simulation->pool.count / (double)span;
    for (size_t i = 0; i < trace->count; i++)
        simulation->fates[i].arrival =
            first + (int64_t)(stretch * (double)(trace->jobs[i].start - first));
}

static int prepare(struct simulation *simulation, struct error *error)
{
    const struct scenario *scenario = simulation->scenario;
    const struct fabric *fabric = scenario->fabric;
    bool is_recorded = scenario->nodes == NODES_RECORDED;

    if (is_recorded && !simulation->trace->has_hosts)
        return fail(error, "%s records no node lists", simulation->trace->file.name);
    if (is_recorded && scenario->load_percent)
        return fail(
            error,
            "recorded nodes are free only at their recorded times, so the load cannot be changed");
    if ((pool_init(&simulation->pool, fabric, scenario->hosts, scenario->seed, error) < 0 &&
         !is_recorded) ||
        offline_open(&simulation->offline, fabric, scenario->settings, error) < 0)
        return -1;
    if (scenario->nodes != NODES_STEERED)
        return 0;
    simulation->chooser = chooser_create(fabric);
    simulation->candidates = calloc(fabric->host_count + 1, sizeof(uint32_t));
    simulation->chosen = calloc(fabric->host_count + 1, sizeof(uint32_t));
    if (!simulation->chooser || !simulation->candidates || !simulation->chosen)
        return fail_memory(error);
    return offline_open(&simulation->idle, fabric, scenario->settings, error);
}

static int run_trace(struct simulation *simulation)
{
    const struct scenario *scenario = simulation->scenario;
    int result = prepare(simulation, simulation->error);

    if (result == 0)
        set_arrivals(simulation);
    for (size_t i = 0; result == 0 && i < simulation->trace->count; i++) {
        result = run_job(simulation, i);
        if (scenario->progress)
            scenario->progress(scenario->context);
    }
    while (result == 0 && simulation->running_count > 0)
        result = end_next_job(simulation);
    return result;
}

struct fate *simulate(const struct trace *trace, const struct scenario *scenario,
                      uint32_t *host_count, struct error *error)
{
    struct simulation simulation = {.scenario = scenario,
                                    .trace = trace,
                                    .fates = calloc(trace->count + 1, sizeof(struct fate)),
                                    .running = calloc(trace->count + 1, sizeof(struct active)),
                                    .waiting = calloc(trace->count + 1, sizeof(struct active)),
                                    .now = INT64_MIN,
                                    .error = error};
    int result = simulation.fates && simulation.running && simulation.waiting
                     ? run_trace(&simulation)
                     : fail_memory(error);

    *host_count = simulation.pool.count;
    for (size_t i = 0; i < simulation.running_count; i++)
        free(simulation.running[i].taken);
    for (size_t i = 0; i < simulation.waiting_count; i++)
        free(simulation.waiting[i].taken);
    free(simulation.running);
    free(simulation.waiting);
    free(simulation.candidates);
    free(simulation.chosen);
    chooser_free(simulation.chooser);
    pool_free(&simulation.pool);
    offline_close(&simulation.offline);
    offline_close(&simulation.idle);
    if (result == 0)
        return simulation.fates;
    free(simulation.fates);
    return NULL;
}
