/*
 * One search for trees, from its start to its result. It has a lane, with a snapshot of the ledger.
 * What it finds is refitted to what was booked meanwhile.
 */
#include "am/core/search.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* After this many searches a refusal stands, even if other jobs freed trees during each one. */
    MAX_SEARCHES = 3,
    /* These lanes keep their snapshots between searches. The others are seldom used. */
    KEPT_LANES = 3,
};

struct search_task *search_next(const struct core *core, const struct search_task *previous)
{
    const struct lane *lane = core->lanes;

    if (previous)
        lane = previous->lane + 1;
    for (; lane < core->lanes + MAX_SEARCHES_AT_ONCE; lane++)
        if (lane->search)
            return lane->search;
    return NULL;
}

void search_abandon(struct search_task *search)
{
    if (!search->job && !search->dry_run)
        return;
    if (search->job) {
        search->job->run->search_need = SEARCH_AND_EXPLAIN;
        search->job->run->search = NULL;
    } else {
        search->dry_run->search = NULL;
    }
    search->job = NULL;
    search->dry_run = NULL;
    snapshot_interrupt(search->lane->snapshot);
}

/* Whether other jobs freed trees during the search, so that a new search might succeed. */
static bool was_outrun(const struct search_task *search)
{
    const struct refusal *refusal = &search->decision.proposal.refusal;
    const struct run *run = search->job->run;

    for (size_t i = 0; i < search->made_room.count; i++)
        if (strlist_contains(&refusal->holders, search->made_room.items[i]))
            return true;
    /* None of the jobs that the refusal names has freed anything. */
    if (search->decision.proposal.holders_suffice)
        return false;
    return search->made_room.count > 0 && run->searches < MAX_SEARCHES;
}

/* Whether the refusal is out of date. Applies any delayed shrink that may free what it lacks. */
static bool refusal_is_stale(struct search_task *search)
{
    const struct proposal *proposal = &search->decision.proposal;

    if (!proposal->refusal.contended)
        return false;
    if (was_outrun(search))
        return true;
    return shrinks_hasten(search->core, &proposal->refusal, proposal->holders_suffice);
}

/*
 * A SEARCH_FOR_TREES does not work out why trees are lacking. Returns whether its result can be
 * used without that reason. If not, releases the holding, which may be NULL.
 */
static bool accept_unexplained(struct search_task *search, struct holding *holding)
{
    struct run *run = search->job->run;

    if (!holding) {
        /* The job keeps its earlier refusal, unless trees were freed in the meantime. */
        if (search->made_room.count)
            run->search_need = SEARCH_AND_EXPLAIN;
        return false;
    }
    /* A job that falls back to low-latency trees must be told why, so search again in full. */
    if (holding_placement(holding)->type != TREE_SAT &&
        search->decision.request.shape.type == TREE_ANY) {
        allocator_release(search->core->policy.allocator, holding);
        run->search_need = SEARCH_AND_EXPLAIN;
        return false;
    }
    return true;
}

/* Books the trees that a job's search found, or passes on its refusal. May free the job. */
static void take_result(struct search_task *search)
{
    struct job *job = search->job;
    struct core *core = job->core;
    struct run *run = job->run;
    struct decision *decision = &search->decision;
    struct refusal *refusal = &decision->proposal.refusal;
    struct holding *holding = NULL;

    run->searches++;
    bool is_stale = search->refit_failed;
    if (is_stale)
        run->times_robbed++;
    else
        is_stale = !decision_finish(decision, queue_claims_ahead(core, job), &holding);
    if (!is_stale && !holding)
        is_stale = refusal_is_stale(search);
    if (is_stale) {
        core->counters.stale_searches++;
        run->search_need = SEARCH_AND_EXPLAIN;
        return;
    }
    if (decision->request.unexplained && !accept_unexplained(search, holding))
        return;

    memcpy(run->tenant, decision->tenant, sizeof run->tenant);
    refusal_free(&run->refusal);
    run->refusal = *refusal;
    *refusal = (struct refusal){0};
    run_decided(job, holding);
    if (job->list == &core->queue)
        queue_keep_waiting(job, search);
    job_tidy(job);
}

void dry_run_remove(struct dry_run *dry_run)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE(dry_run->core->dry_runs, dry_run);
    free(dry_run->texts);
    dry_run->core = NULL;
}

/* Moves the later dry runs of the same user behind those of all other users. */
static void send_user_to_the_back(struct core *core, const struct dry_run *answered)
{
    struct dry_run *moved = NULL;
    struct dry_run *next;

    for (struct dry_run *other = answered->next; other; other = next) {
        next = other->next;
        if (other->facts.uid != answered->facts.uid)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
        DL_DELETE(core->dry_runs, other);
        DL_APPEND(moved, other);
    }
    DL_CONCAT(core->dry_runs, moved);
}

void search_task_free(struct search_task *search)
{
    decision_free(&search->decision);
    job_request_free(&search->request);
    strlist_free(&search->made_room);
    free(search->leaves);
    free(search);
}

static void finish_search(struct search_task *search)
{
    struct core *core = search->core;
    struct dry_run *dry_run = search->dry_run;

    search->lane->search = NULL;
    if (search->lane >= core->lanes + KEPT_LANES) {
        allocator_free(search->lane->snapshot);
        search->lane->snapshot = NULL;
    }
    if (dry_run)
        dry_run->search = NULL;
    if (search->job) {
        search->job->run->search = NULL;
        take_result(search);
    } else if (dry_run &&
               decision_finish(&search->decision, queue_claims_ahead(core, NULL), NULL)) {
        dry_run->search_ms = core_now(core) - search->started_ms;
        send_user_to_the_back(core, dry_run);
        dry_run_remove(dry_run);
        dry_run->done(dry_run, &search->decision);
    }
    search_task_free(search);
}

/* Runs on the searcher's thread, so it may touch only the search and the snapshot. */
static void search_work(void *context)
{
    struct search_task *search = context;

    decision_search(&search->decision, search->lane->snapshot);
}

/* Runs on the searcher's thread too. */
static void refit_work(void *context)
{
    struct search_task *search = context;

    search->refit_failed = !allocator_refit(search->lane->snapshot, &search->decision.proposal);
}

/*
 * Whether the search found trees that must be refitted before they can be booked. If so, this
 * brings its snapshot up to date.
 */
static bool prepare_refit(struct search_task *search)
{
    struct core *core = search->core;
    const struct proposal *proposal = &search->decision.proposal;
    struct decision present;

    if (!search->job || search->refit_failed)
        return false;
    if (!proposal_is_stale(proposal, core->policy.allocator))
        return false;

    /* The jobs that were booked meanwhile may count under the same limits. */
    decision_begin(&present, &core->policy, &search->request.asked,
                   queue_claims_ahead(core, search->job));
    bool is_allowed = present.allowance.now >= holding_placement(proposal->holding)->tree_count;
    decision_free(&present);
    return is_allowed && queue_prepare_snapshot(core, search->lane, search->job) == 0;
}

static void search_done(void *context)
{
    struct search_task *search = context;
    struct core *core = search->core;

    if (prepare_refit(search)) {
        search->refits++;
        core->searcher->start(core->searcher, refit_work, search_done, search);
        return;
    }
    finish_search(search);
    queue_advance(core);
    core_wake(core);
}

struct lane *search_free_lane(struct core *core)
{
    for (struct lane *lane = core->lanes; lane < core->lanes + MAX_SEARCHES_AT_ONCE; lane++)
        if (!lane->search)
            return lane;
    return NULL;
}

struct search_task *search_task_new(struct core *core, struct job *job, struct job_name name,
                                    const struct job_facts *facts, enum reason *reason,
                                    struct error *error)
{
    struct search_task *search = calloc(1, sizeof *search);

    *reason = REASON_DRIVER_ERROR;
    *error = (struct error){.text = "out of memory"};
    if (!search)
        return NULL;
    search->lane = search_free_lane(core);
    if (queue_prepare_snapshot(core, search->lane, job) < 0)
        goto failed;
    *reason = job_request_init(&search->request, core->fabric, name, facts, error);
    if (*reason != REASON_NONE)
        goto failed;
    search->core = core;
    search->job = job;
    search->uid = facts->uid;
    search->is_dry = job == NULL;
    return search;

failed:
    search_task_free(search);
    return NULL;
}

void search_launch(struct search_task *search)
{
    struct core *core = search->core;

    search->started_ms = core_now(core);
    search->number = ++core->last_search;
    decision_begin(&search->decision, &core->policy, &search->request.asked,
                   queue_claims_ahead(core, search->job));
    search->lane->search = search;
    if (core->searcher) {
        core->searcher->start(core->searcher, search_work, search_done, search);
    } else {
        search_work(search);
        finish_search(search);
    }
}

static void free_snapshots(struct core *core)
{
    for (size_t i = 0; i < MAX_SEARCHES_AT_ONCE; i++) {
        allocator_free(core->lanes[i].snapshot);
        core->lanes[i].snapshot = NULL;
    }
}

void queue_forget_allocator(struct core *core)
{
    core_reconsider(core);
    if (search_next(core, NULL))
        core->searcher->wait(core->searcher);
    EACH_SEARCH(core, search)
    {
        decision_free(&search->decision);
    }
    free_snapshots(core);
}

void queue_free(struct core *core)
{
    for (size_t i = 0; i < MAX_SEARCHES_AT_ONCE; i++) {
        struct search_task *search = core->lanes[i].search;
        if (!search)
            continue;
        if (search->job)
            search->job->run->search = NULL;
        search->lane->search = NULL;
        search_task_free(search);
    }
    while (core->dry_runs)
        dry_run_remove(core->dry_runs);
    free_snapshots(core);
}
