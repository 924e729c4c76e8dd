/* The clock of a replay: jobs arrive, get their trees and end. backfill.c decides when they start.
 */
#include "cmd/whatif/simulate.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cmd/whatif/cluster.h"
#include "common/hostlist.h"

enum {
    /* Of the jobs that wait for trees on their nodes, so many are tried after each end. */
    MAX_TRIED = 100,
    /* Bounds the time and memory for a trace in which one job dwarfs all others. */
    MAX_WARM_UP_JOBS = 200000,
};

/* Under --load the trace is played several times in a row, and only the last round is reported. */
struct rounds {
    size_t count;
    int64_t seconds; /* of each; 0 if the trace keeps its own times */
};

struct alloc_request cluster_request(const struct cluster *cluster, const struct replay_job *job)
{
    const struct scenario *scenario = cluster->scenario;

    return (struct alloc_request){
        .holder = {.job = job->traced->name, .tenant = job->traced->tenant},
        .shape = shape_of_words(&scenario->words, scenario->settings, scenario->fabric)};
}

static int list_hosts(const struct cluster *cluster, const struct replay_job *job,
                      struct strlist *hosts)
{
    const struct fabric *fabric = cluster->scenario->fabric;

    if (cluster->scenario->nodes == NODES_RECORDED)
        return hostlist_expand(job->traced->hosts, hosts, cluster->error);
    for (uint32_t i = 0; i < job->traced->nodes; i++)
        if (strlist_add(hosts, fabric->hosts[cluster->pool.hosts[job->hosts[i]].host].name) < 0)
            return fail_memory(cluster->error);
    return 0;
}

/* Books the job's trees, if it can have any. The caller frees the refusal. */
static int ask(struct cluster *cluster, struct replay_job *job, struct refusal *refusal)
{
    const struct policy *policy = &cluster->offline.policy;
    struct alloc_request request = cluster_request(cluster, job);
    struct strlist hosts = {0};

    if (list_hosts(cluster, job, &hosts) < 0) {
        strlist_free(&hosts);
        return -1;
    }
    request.hosts = &hosts;
    if (job->trees) {
        /* A promise does not say why it has no streaming trees, so ask for the reason. */
        if (holding_placement(job->trees)->type != TREE_SAT)
            holding_free(policy_try(policy, &request, refusal));
        allocator_enter(policy->allocator, job->trees, false);
    } else {
        /* Explanations are costly, and a stalled job's first refusal has given one. */
        request.unexplained = job->fate.reason != REASON_NONE && request.shape.type != TREE_ANY;
        job->trees = policy_reserve(policy, &request, refusal);
    }
    job->is_in_ledger = job->trees != NULL;
    strlist_free(&hosts);
    if (refusal->reason == REASON_DRIVER_ERROR)
        return fail_memory(cluster->error);
    return 0;
}

/* Returns 1 if the job can run, with or without trees, 0 if it is to wait, and -1 on failure. */
static int reserve(struct cluster *cluster, struct replay_job *job)
{
    struct fate *fate = &job->fate;
    struct refusal refusal = {0};
    int result = ask(cluster, job, &refusal);
    enum reason reason = refusal.reason;
    bool is_contended = refusal.contended;

    refusal_free(&refusal);
    if (result < 0)
        return -1;
    if (job->trees) {
        const struct placement *placement = holding_placement(job->trees);

        fate->reason = REASON_NONE;
        fate->type = placement->type;
        fate->trees = placement->tree_count;
        fate->is_on_all_rails = placement->rails == placement->host_rails;
        fate->fallback = reason;
        return 1;
    }
    if (fate->reason != REASON_NONE)
        return 0; /* it was stalled already */
    fate->reason = reason;
    return cluster->scenario->words.need != NEED_WAIT || !is_contended;
}

static int64_t end_of(const struct replay_job *job)
{
    return job->fate.start + job->traced->duration;
}

static void start(struct cluster *cluster, struct replay_job *job)
{
    struct job_list *running = &cluster->running;
    size_t at = running->count++;

    job->fate.start = cluster->now;
    job->until = cluster->now + job->limit;
    for (; at > 0 && end_of(running->items[at - 1]) < end_of(job); at--)
        running->items[at] = running->items[at - 1];
    running->items[at] = job;
}

int cluster_launch(struct cluster *cluster, struct replay_job *job)
{
    int result = 1;

    if (job->fate.asked)
        result = reserve(cluster, job);
    if (result < 0)
        return -1;
    if (result > 0) {
        start(cluster, job);
        return 0;
    }
    job->stalled_at = cluster->now;
    cluster->stalled.items[cluster->stalled.count++] = job;
    return 0;
}

static int retry_stalled(struct cluster *cluster)
{
    struct job_list *stalled = &cluster->stalled;
    size_t kept = 0;

    for (size_t i = 0; i < stalled->count; i++) {
        struct replay_job *job = stalled->items[i];
        int result = 0;

        if (kept < MAX_TRIED)
            result = reserve(cluster, job);
        if (result < 0)
            return -1;
        if (result == 0) {
            stalled->items[kept++] = job;
            continue;
        }
        job->fate.tree_wait += cluster->now - job->stalled_at;
        start(cluster, job);
        cluster->is_calendar_stale = true;
    }
    stalled->count = kept;
    return 0;
}

/* Returns INT64_MAX if no job runs. */
static int64_t next_end(const struct cluster *cluster)
{
    if (cluster->running.count == 0)
        return INT64_MAX;
    return end_of(cluster->running.items[cluster->running.count - 1]);
}

static int end_jobs(struct cluster *cluster)
{
    bool frees_trees = false;

    while (cluster->running.count > 0 && next_end(cluster) <= cluster->now) {
        struct replay_job *job = cluster->running.items[--cluster->running.count];

        if (job->until != cluster->now)
            cluster->is_calendar_stale = true;
        if (job->trees)
            frees_trees = true;
        allocator_release(cluster->offline.policy.allocator, job->trees);
        job->trees = NULL;
        free(job->hosts);
        job->hosts = NULL;
    }
    if (!frees_trees)
        return 0;
    backfill_check_limits(cluster);
    return retry_stalled(cluster);
}

static int arrive(struct cluster *cluster, struct replay_job *job)
{
    if (cluster->scenario->nodes == NODES_RECORDED)
        return cluster_launch(cluster, job);
    if (!job->fate.too_large)
        backfill_submit(cluster, job);
    return 0;
}

static int run_jobs(struct cluster *cluster, const struct rounds *rounds)
{
    const struct scenario *scenario = cluster->scenario;
    size_t arrived = 0;

    while (arrived < cluster->job_count || cluster->running.count > 0) {
        int64_t next_arrival = INT64_MAX;

        if (arrived < cluster->job_count)
            next_arrival = cluster->jobs[arrived].fate.arrival;
        int64_t next = MIN(next_arrival, next_end(cluster));
        backfill_count_tree_waits(cluster, next);
        cluster->now = next;
        if (end_jobs(cluster) < 0)
            return -1;
        if (next_arrival == cluster->now) {
            if (arrive(cluster, &cluster->jobs[arrived++]) < 0)
                return -1;
            if (scenario->progress && arrived % rounds->count == 0)
                scenario->progress(scenario->context);
        }
        if (scenario->nodes != NODES_RECORDED && backfill_run(cluster) < 0)
            return -1;
    }
    return 0;
}

static bool is_too_large(const struct cluster *cluster, const struct trace_job *job)
{
    return cluster->scenario->nodes != NODES_RECORDED && job->nodes > cluster->pool.count;
}

/*
 * A trace that is squeezed to a load may be over sooner than its longest job, and then never fills
 * the cluster. So earlier rounds run for as long as that job does, and leave the last a busy
 * cluster.
 */
static struct rounds count_rounds(const struct cluster *cluster, const struct trace *trace)
{
    double node_seconds = 0;
    int64_t longest = 0;

    if (!cluster->scenario->load_percent)
        return (struct rounds){.count = 1};
    for (const struct trace_job *job = trace->jobs; job < trace->jobs + trace->count; job++) {
        if (is_too_large(cluster, job))
            continue;
        node_seconds += (double)job->duration * job->nodes;
        longest = MAX(longest, job->duration);
    }

    double exact = 100 * node_seconds / cluster->scenario->load_percent / cluster->pool.count;
    int64_t seconds = MAX((int64_t)(exact + 0.5), 1);
    size_t warm_up = (size_t)((longest + seconds - 1) / seconds);
    size_t most = MAX_WARM_UP_JOBS / (trace->count + 1) + 1;
    return (struct rounds){.count = MIN(warm_up, most) + 1, .seconds = seconds};
}

/* Which jobs ask depends on the seed alone, so that runs can be compared. */
static bool asks(const struct scenario *scenario, size_t index)
{
    uint64_t mixed = (index + 1 + (scenario->seed << 32)) * UINT64_C(0x9e3779b97f4a7c15);

    mixed = (mixed ^ mixed >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    return (mixed >> 33) % 100 < scenario->asking_percent;
}

static int64_t arrival_of(const struct trace *trace, const struct rounds *rounds, size_t round,
                          size_t index)
{
    int64_t first = trace->jobs[0].start;
    int64_t span = trace->jobs[trace->count - 1].start - first;
    int64_t offset = trace->jobs[index].start - first;

    if (rounds->seconds && span > 0)
        offset = (int64_t)((double)offset / (double)span * (double)rounds->seconds);
    return first + (int64_t)round * rounds->seconds + offset;
}

static int create_jobs(struct cluster *cluster, const struct trace *trace,
                       const struct rounds *rounds)
{
    size_t count = trace->count * rounds->count;

    cluster->jobs = calloc(count + 1, sizeof *cluster->jobs);
    cluster->pending.items = calloc(count + 1, sizeof(struct replay_job *));
    cluster->stalled.items = calloc(count + 1, sizeof(struct replay_job *));
    cluster->running.items = calloc(count + 1, sizeof(struct replay_job *));
    if (!cluster->jobs || !cluster->pending.items || !cluster->stalled.items ||
        !cluster->running.items)
        return fail_memory(cluster->error);
    cluster->job_count = count;
    for (size_t i = 0; i < count; i++) {
        size_t index = i % trace->count;
        const struct trace_job *traced = &trace->jobs[index];
        struct replay_job *job = &cluster->jobs[i];

        job->traced = traced;
        job->limit = MAX(traced->limit, traced->duration);
        if (job->limit == 0)
            job->limit = 1; /* the calendar cannot book an empty interval */
        job->fate.asked = asks(cluster->scenario, index);
        job->fate.too_large = is_too_large(cluster, traced);
        job->fate.arrival = arrival_of(trace, rounds, i / trace->count, index);
    }
    return 0;
}

/* The share of the hosts' time that was used in the last round or, with no rounds, in the whole
 * run. */
static double measure_load(const struct cluster *cluster, const struct rounds *rounds)
{
    const struct replay_job *end = cluster->jobs + cluster->job_count;
    int64_t from = INT64_MAX, until = INT64_MIN;
    double used = 0;

    if (rounds->seconds) {
        until = cluster->jobs[0].fate.arrival + (int64_t)rounds->count * rounds->seconds;
        from = until - rounds->seconds;
    } else {
        for (const struct replay_job *job = cluster->jobs; job < end; job++) {
            if (job->fate.too_large)
                continue;
            from = MIN(from, job->fate.arrival);
            until = MAX(until, end_of(job));
        }
    }
    if (from >= until || cluster->pool.count == 0)
        return 0;
    for (const struct replay_job *job = cluster->jobs; job < end; job++) {
        int64_t seconds = MIN(end_of(job), until) - MAX(job->fate.start, from);

        if (!job->fate.too_large && seconds > 0)
            used += (double)seconds * job->traced->nodes;
    }
    return used / cluster->pool.count / (double)(until - from);
}

static int cluster_open(struct cluster *cluster, const struct trace *trace)
{
    const struct scenario *scenario = cluster->scenario;
    const struct fabric *fabric = scenario->fabric;
    struct error *error = cluster->error;
    bool is_recorded = scenario->nodes == NODES_RECORDED;

    if (is_recorded && !trace->has_hosts)
        return fail(error, "%s records no node lists", trace->file.name);
    if (is_recorded && scenario->load_percent)
        return fail(
            error,
            "recorded nodes are free only at their recorded times, so the load cannot be changed");
    if (pool_init(&cluster->pool, fabric, scenario->hosts, scenario->seed, error) < 0 &&
        !is_recorded)
        return -1;
    if (offline_open(&cluster->offline, fabric, scenario->settings, error) < 0)
        return -1;
    if (calendar_init(&cluster->calendar, cluster->pool.count) < 0)
        return fail_memory(error);
    if (scenario->nodes != NODES_STEERED)
        return 0;
    cluster->chooser = chooser_create(fabric);
    cluster->candidates = calloc(fabric->host_count + 1, sizeof(uint32_t));
    cluster->chosen = calloc(fabric->host_count + 1, sizeof(uint32_t));
    if (!cluster->chooser || !cluster->candidates || !cluster->chosen)
        return fail_memory(error);
    return offline_open(&cluster->idle, fabric, scenario->settings, error);
}

static void cluster_close(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->job_count; i++) {
        free(cluster->jobs[i].hosts);
        if (!cluster->jobs[i].is_in_ledger)
            holding_free(cluster->jobs[i].trees);
    }
    free(cluster->jobs);
    free(cluster->pending.items);
    free(cluster->stalled.items);
    free(cluster->running.items);
    free(cluster->candidates);
    free(cluster->chosen);
    chooser_free(cluster->chooser);
    calendar_free(&cluster->calendar);
    pool_free(&cluster->pool);
    offline_close(&cluster->offline);
    offline_close(&cluster->idle);
}

struct fate *simulate(const struct trace *trace, const struct scenario *scenario,
                      struct host_usage *usage, struct error *error)
{
    struct cluster cluster = {.scenario = scenario, .error = error};
    struct fate *fates = NULL;
    struct rounds rounds;

    if (cluster_open(&cluster, trace) < 0)
        goto done;
    rounds = count_rounds(&cluster, trace);
    if (create_jobs(&cluster, trace, &rounds) < 0 || run_jobs(&cluster, &rounds) < 0)
        goto done;
    fates = calloc(trace->count + 1, sizeof *fates);
    if (!fates) {
        (void)fail_memory(error);
        goto done;
    }
    for (size_t i = 0; i < trace->count; i++)
        fates[i] = cluster.jobs[cluster.job_count - trace->count + i].fate;
    usage->hosts = cluster.pool.count;
    usage->load = measure_load(&cluster, &rounds);
done:
    cluster_close(&cluster);
    return fates;
}
