/*
 * Schedules a replay's jobs as Slurm's backfill does. In the order of the queue, each job is
 * planned on particular hosts, at the first time that delays no job ahead of it. A steered job that
 * waits for trees is planned for a time at which it has those too, and they are promised to it.
 *
 * Slurm plans afresh in every cycle. That would be too slow here, so a plan is made only when a job
 * behind it might start, and it stands until something happens that it did not foresee.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cmd/whatif/cluster.h"

enum {
    MAX_TESTED = 500 /* Slurm's default bf_max_job_test */
};

static int by_index(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

/* An offer lists its leaves in the order in which they are to be filled. */
static uint32_t pick(struct selection *selection, const uint32_t *offer, uint32_t count,
                     uint32_t *picked)
{
    struct cluster *cluster = CONTAINER_OF(selection, struct cluster, selection);
    size_t size = selection->wanted * sizeof *picked;

    if (count < selection->wanted)
        return 0;
    memcpy(picked, offer, size);
    qsort(picked, selection->wanted, sizeof *picked, by_index);
    memcpy(cluster->chosen, picked, size);
    return selection->wanted;
}

/* Chooses among the pool's free hosts. Returns the trees of cluster->chosen, unbooked, or NULL. */
static struct holding *steer(struct cluster *cluster, const struct policy *policy,
                             const struct replay_job *job)
{
    const struct pool *pool = &cluster->pool;
    struct alloc_request request = cluster_request(cluster, job);
    uint32_t count = 0;

    for (uint32_t i = 0; i < pool->count; i++)
        if (!pool->hosts[i].busy)
            cluster->candidates[count++] = pool->hosts[i].host;
    cluster->selection = (struct selection){.candidates = cluster->candidates,
                                            .candidate_count = count,
                                            .wanted = job->traced->nodes,
                                            .fewest = job->traced->nodes,
                                            .pick = pick};
    return chooser_steer(cluster->chooser, policy, &request, &cluster->selection);
}

static bool is_steered(const struct cluster *cluster, const struct replay_job *job)
{
    return cluster->scenario->nodes == NODES_STEERED && job->fate.asked;
}

/* Whether the job goes to hosts with trees if there are any, but does not pend for them. */
static bool prefers_trees(const struct cluster *cluster, const struct replay_job *job)
{
    return is_steered(cluster, job) && cluster->scenario->words.need != NEED_WAIT;
}

static void count_trees(struct cluster *cluster, struct replay_job *job, bool counts)
{
    struct allocator *allocator = cluster->offline.policy.allocator;

    if (!job->trees || job->is_in_ledger == counts)
        return;
    if (counts)
        allocator_enter(allocator, job->trees, false);
    else
        allocator_lift(allocator, job->trees);
    job->is_in_ledger = counts;
}

/* Leaves in the ledger the trees that are held or promised at any time in the interval. */
static void foresee_ledger(struct cluster *cluster, int64_t from, int64_t until)
{
    for (size_t i = 0; i < cluster->running.count; i++) {
        struct replay_job *job = cluster->running.items[i];

        count_trees(cluster, job, job->until > from);
    }
    for (size_t i = 0; i < cluster->pending.count; i++) {
        struct replay_job *job = cluster->pending.items[i];

        count_trees(cluster, job, job->until > from && job->from < until);
    }
}

/* Leaves in the ledger the trees of all running jobs, and no promises. */
static void restore_ledger(struct cluster *cluster)
{
    foresee_ledger(cluster, INT64_MIN, INT64_MIN);
}

static int book(struct cluster *cluster, const struct replay_job *job)
{
    int64_t from = MAX(job->from, cluster->now);

    if (calendar_book(&cluster->calendar, job->hosts, job->traced->nodes, from, job->until) < 0)
        return fail_memory(cluster->error);
    return 0;
}

static int book_all(struct cluster *cluster, const struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->hosts && book(cluster, list->items[i]) < 0)
            return -1;
    return 0;
}

/* Drops the plans of the job at this position in the queue and of all jobs behind it. */
static int drop_plans(struct cluster *cluster, size_t position)
{
    for (size_t i = position; i < cluster->pending.count; i++) {
        struct replay_job *job = cluster->pending.items[i];

        holding_free(job->trees);
        job->trees = NULL;
        free(job->hosts);
        job->hosts = NULL;
    }
    cluster->is_calendar_stale = false;
    calendar_clear(&cluster->calendar, cluster->now);
    if (book_all(cluster, &cluster->running) < 0 || book_all(cluster, &cluster->stalled) < 0)
        return -1;
    return book_all(cluster, &cluster->pending);
}

static bool has_room(struct cluster *cluster, const struct replay_job *job, size_t period)
{
    return calendar_has_room(&cluster->calendar, period, job->limit, job->traced->nodes);
}

/* Gives the job hosts from the beginning of the period. Returns false if it cannot start then. */
static bool place(struct cluster *cluster, struct replay_job *job, size_t period)
{
    struct pool *pool = &cluster->pool;
    uint32_t nodes = job->traced->nodes;
    struct holding *trees = NULL;

    if (!has_room(cluster, job, period))
        return false;
    job->from = cluster->calendar.begins[period];
    job->until = job->from + job->limit;
    job->nodes_from = MIN(job->nodes_from, job->from);
    pool_set_busy(pool, cluster->calendar.taken);

    if (job->trees_needed) {
        foresee_ledger(cluster, job->from, job->until);
        trees = steer(cluster, &cluster->offline.policy, job);
        /* The last period is an idle cluster, so there is nothing more to wait for. */
        if (!trees && period + 1 < cluster->calendar.count)
            return false;
    } else if (prefers_trees(cluster, job) && job->from == cluster->now) {
        trees = steer(cluster, &cluster->offline.policy, job);
    }

    if (trees) {
        memcpy(job->hosts, cluster->chosen, nodes * sizeof *job->hosts);
        pool_take_hosts(pool, nodes, job->hosts);
    } else if (cluster->scenario->nodes == NODES_SCATTERED) {
        pool_take_scattered(pool, nodes, job->hosts);
    } else {
        pool_take_packed(pool, nodes, job->hosts);
    }
    if (job->trees_needed)
        job->trees = trees;
    else
        holding_free(trees);
    return true;
}

static int plan(struct cluster *cluster, struct replay_job *job)
{
    size_t period = 0;

    job->hosts = calloc(job->traced->nodes, sizeof *job->hosts);
    if (!job->hosts)
        return fail_memory(cluster->error);
    job->nodes_from = INT64_MAX;
    while (!place(cluster, job, period))
        period++;
    if (job->trees_needed)
        restore_ledger(cluster);
    return book(cluster, job);
}

/* Plans the queue up to the job at this position, for as long as that job might start now. */
static int plan_up_to(struct cluster *cluster, size_t position)
{
    const struct replay_job *last = cluster->pending.items[position];

    if (last->hosts || !has_room(cluster, last, 0))
        return 0;
    for (size_t i = 0; i <= position; i++) {
        struct replay_job *job = cluster->pending.items[i];

        if (job->hosts || job->is_at_limit)
            continue;
        if (!has_room(cluster, last, 0))
            break;
        if (plan(cluster, job) < 0)
            return -1;
    }
    return 0;
}

static bool is_at_limit(const struct cluster *cluster, const struct replay_job *job)
{
    static const struct strlist no_hosts;
    struct decision decision;

    if (!job->trees_needed)
        return false;

    struct alloc_request request = cluster_request(cluster, job);
    request.hosts = &no_hosts;
    decision_begin(&decision, &cluster->offline.policy, &request, NULL);
    bool is_short = decision.allowance.now < job->trees_needed;
    decision_free(&decision);
    return is_short;
}

void backfill_check_limits(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->pending.count; i++) {
        struct replay_job *job = cluster->pending.items[i];
        bool was_at_limit = job->is_at_limit;

        job->is_at_limit = is_at_limit(cluster, job);
        if (job->is_at_limit != was_at_limit)
            cluster->is_calendar_stale = true;
    }
}

void backfill_submit(struct cluster *cluster, struct replay_job *job)
{
    cluster->pending.items[cluster->pending.count++] = job;
    if (!is_steered(cluster, job) || prefers_trees(cluster, job))
        return;

    /* A job that even an idle fabric cannot serve does not pend for trees. */
    pool_set_busy(&cluster->pool, NULL);
    struct holding *trees = steer(cluster, &cluster->idle.policy, job);
    if (trees)
        job->trees_needed = holding_placement(trees)->tree_count;
    holding_free(trees);
    job->is_at_limit = is_at_limit(cluster, job);
}

void backfill_count_tree_waits(struct cluster *cluster, int64_t next)
{
    if (cluster->scenario->nodes != NODES_STEERED || cluster->scenario->words.need != NEED_WAIT)
        return;
    for (size_t i = 0; i < cluster->pending.count; i++) {
        struct replay_job *job = cluster->pending.items[i];

        /* A job is left without a plan only if there are no nodes for it now. */
        if (job->is_at_limit)
            job->fate.tree_wait += next - cluster->now;
        else if (job->trees_needed && job->hosts && job->nodes_from < next)
            job->fate.tree_wait += next - MAX(job->nodes_from, cluster->now);
    }
}

static bool is_due(const struct cluster *cluster, const struct replay_job *job)
{
    return job->hosts && job->from == cluster->now;
}

/* Returns 1 if the job at this position has left the queue, 0 if it stays, and -1 on failure. */
static int try_job(struct cluster *cluster, size_t position)
{
    struct job_list *pending = &cluster->pending;
    struct replay_job *job = pending->items[position];

    /* Such a job was planned without regard to trees, and may now take hosts from those behind. */
    if (is_due(cluster, job) && prefers_trees(cluster, job) && drop_plans(cluster, position) < 0)
        return -1;
    if (plan_up_to(cluster, position) < 0)
        return -1;
    if (!is_due(cluster, job))
        return 0;

    pending->count--;
    memmove(pending->items + position, pending->items + position + 1,
            (pending->count - position) * sizeof(struct replay_job *));
    if (cluster_launch(cluster, job) < 0)
        return -1;
    if (job->trees_needed)
        backfill_check_limits(cluster);
    return 1;
}

/* Goes through the queue once, but stops if the calendar becomes stale. */
static int run_cycle(struct cluster *cluster)
{
    size_t position = 0, tested = 0;

    while (position < cluster->pending.count && tested < MAX_TESTED) {
        if (cluster->pending.items[position]->is_at_limit) {
            position++;
            continue;
        }

        int result = try_job(cluster, position);
        if (result < 0)
            return -1;
        if (cluster->is_calendar_stale)
            break;
        if (result == 0) {
            position++;
            tested++;
        }
    }
    return 0;
}

int backfill_run(struct cluster *cluster)
{
    /* Nobody knows when a stalled job will get its trees, so an overdue one gets another term. */
    for (size_t i = 0; i < cluster->stalled.count; i++) {
        struct replay_job *job = cluster->stalled.items[i];

        if (job->until > cluster->now)
            continue;
        job->until = cluster->now + job->limit;
        cluster->is_calendar_stale = true;
    }
    calendar_advance(&cluster->calendar, cluster->now);
    do {
        if (cluster->is_calendar_stale && drop_plans(cluster, 0) < 0)
            return -1;
        if (run_cycle(cluster) < 0)
            return -1;
    } while (cluster->is_calendar_stale);
    return 0;
}
