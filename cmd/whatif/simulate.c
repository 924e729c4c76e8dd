#include "cmd/whatif/simulate.h"

#include <stdlib.h>

#include "cmd/whatif/offline.h"
#include "cmd/whatif/pool.h"
#include "common/hostlist.h"

struct running {
    int64_t end;
    struct holding *holding;
    uint32_t *taken; /* from the pool */
    uint32_t taken_count;
};

struct simulation {
    const struct scenario *scenario;
    struct offline offline;
    struct pool pool;
    struct running *running; /* the next to end comes last */
    size_t running_count;
    int64_t now;
};

static void end_next_job(struct simulation *simulation)
{
    struct running *job = &simulation->running[--simulation->running_count];

    simulation->now = job->end > simulation->now ? job->end : simulation->now;
    allocator_release(simulation->offline.policy.allocator, job->holding);
    pool_give(&simulation->pool, job->taken_count, job->taken);
    free(job->taken);
}

/* Jobs start in the trace's order: none overtakes one that waits for nodes. */
static void wait_to_start(struct simulation *simulation, int64_t start, uint32_t nodes)
{
    simulation->now = start > simulation->now ? start : simulation->now;
    while (simulation->running_count > 0 &&
           (simulation->running[simulation->running_count - 1].end <= simulation->now ||
            simulation->pool.free < nodes))
        end_next_job(simulation);
}

static struct running *add_running(struct simulation *simulation, int64_t end)
{
    size_t at = simulation->running_count++;

    for (; at > 0 && simulation->running[at - 1].end < end; at--)
        simulation->running[at] = simulation->running[at - 1];
    simulation->running[at] = (struct running){.end = end};
    return &simulation->running[at];
}

static int choose_hosts(struct simulation *simulation, const struct trace_job *job,
                        struct running *running, struct strlist *hosts, struct error *error)
{
    const struct scenario *scenario = simulation->scenario;
    struct pool *pool = &simulation->pool;

    if (scenario->nodes == NODES_RECORDED)
        return hostlist_expand(job->hosts, hosts, error);
    if (!(running->taken = calloc(job->nodes, sizeof *running->taken)))
        return fail_memory(error);
    running->taken_count = job->nodes;
    if (scenario->nodes == NODES_PACKED)
        pool_take_packed(pool, job->nodes, running->taken);
    else
        pool_take_scattered(pool, job->nodes, running->taken);
    for (uint32_t i = 0; i < job->nodes; i++)
        if (strlist_add(hosts, scenario->fabric->hosts[pool->hosts[running->taken[i]].host].name) <
            0)
            return fail_memory(error);
    return 0;
}

static int reserve(struct simulation *simulation, const struct alloc_request *request,
                   struct running *running, struct fate *fate, struct error *error)
{
    struct refusal refusal = {0};

    running->holding = policy_reserve(&simulation->offline.policy, request, &refusal);
    refusal_free(&refusal);
    if (running->holding) {
        fate->type = holding_placement(running->holding)->type;
        fate->trees = holding_placement(running->holding)->tree_count;
        return 0;
    }
    fate->reason = refusal.reason;
    return fate->reason == REASON_DRIVER_ERROR ? fail_memory(error) : 0;
}

static int run_job(struct simulation *simulation, const struct trace_job *job, struct fate *fate,
                   struct error *error)
{
    uint32_t from_pool = simulation->scenario->nodes == NODES_RECORDED ? 0 : job->nodes;
    struct strlist hosts = {0};
    struct alloc_request request = {.holder = {.job = job->name, .tenant = job->tenant},
                                    .shape = simulation->scenario->shape,
                                    .hosts = &hosts};

    if ((fate->too_large = from_pool > simulation->pool.count))
        return 0;
    wait_to_start(simulation, job->start, from_pool);
    fate->start = simulation->now;
    struct running *running = add_running(simulation, simulation->now + job->duration);
    int result = choose_hosts(simulation, job, running, &hosts, error);
    if (result == 0)
        result = reserve(simulation, &request, running, fate, error);
    strlist_free(&hosts);
    return result;
}

static int run_trace(struct simulation *simulation, const struct trace *trace, struct fate *fates,
                     struct error *error)
{
    const struct scenario *scenario = simulation->scenario;

    if (scenario->nodes == NODES_RECORDED && !trace->has_hosts)
        return fail(error, "%s records no node lists", trace->file.name);
    if (scenario->nodes != NODES_RECORDED &&
        pool_init(&simulation->pool, scenario->fabric, scenario->hosts, scenario->seed, error) < 0)
        return -1;
    if (offline_open(&simulation->offline, scenario->fabric, scenario->settings, error) < 0)
        return -1;
    for (size_t i = 0; i < trace->count; i++) {
        if (run_job(simulation, &trace->jobs[i], &fates[i], error) < 0)
            return -1;
        if (scenario->progress)
            scenario->progress(scenario->context);
    }
    return 0;
}

struct fate *simulate(const struct trace *trace, const struct scenario *scenario,
                      struct error *error)
{
    struct simulation simulation = {.scenario = scenario,
                                    .running = calloc(trace->count + 1, sizeof(struct running)),
                                    .now = INT64_MIN};
    struct fate *fates = calloc(trace->count + 1, sizeof *fates);
    int result = fates && simulation.running ? run_trace(&simulation, trace, fates, error)
                                             : fail_memory(error);

    while (simulation.running_count > 0)
        end_next_job(&simulation);
    free(simulation.running);
    pool_free(&simulation.pool);
    offline_close(&simulation.offline);
    if (result == 0)
        return fates;
    free(fates);
    return NULL;
}
