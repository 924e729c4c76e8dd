/*
 * The queue of jobs that need a search for trees, or that wait for other jobs to make room.
 *
 * Jobs are in the order of their priority and then of their arrival, and none may take what a
 * waiting job ahead of it needs. A waiting job is searched for again only after a change that can
 * help it.
 *
 * Each search has a lane, with a snapshot of the ledger. Jobs take short turns, one at a time. A
 * search that outlasts its turn goes on as a long one, and the next job starts beside it. What the
 * long one finds is then refitted to what was booked meanwhile. Each user has few long turns.
 * Dry runs take their turns in the same way, apart from the jobs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/tenant.h"

enum {
    /* The number of waiting jobs whose switches and cables are kept from the jobs behind them. */
    MAX_CLAIMED = 8,
    /* After this many searches a refusal stands, even if other jobs freed trees during each one. */
    MAX_SEARCHES = 3,
    MAX_DRY_RUNS_OF_USER = 16,
    SHORT_TURN_MS = 10,
    MAX_LONG_TURNS_OF_USER = 2,
    MAX_LONG_JOBS = 20,
    MAX_LONG_DRY_RUNS = 6,
    /* No job starts during this refit of a search, so that a stream of jobs cannot outrun it. */
    LAST_REFIT = 3,
    /* After this many losses to jobs that passed it, a job is passed by none on its leaves. */
    MAX_TIMES_ROBBED = 2,
    /* These lanes keep their snapshots between searches. The others are seldom used. */
    KEPT_LANES = 3,
};

struct search_task {
    struct core *core;
    /* The job or dry run that the search is for. Both are NULL once it has been abandoned. */
    struct job *job;
    struct dry_run *dry_run;
    struct job_request request;
    struct decision decision;
    struct strlist made_room; /* jobs that freed trees since the snapshot, as CLUSTER/ID */
    struct lane *lane;
    uint64_t number;
    int64_t started_ms;
    uid_t uid;
    bool is_dry, is_long;
    unsigned refits;
    bool refit_failed;
    /* By switch: the leaves of its hosts, and of the jobs that it holds back. NULL until needed. */
    bool *leaves;
};

/* Returns the search under way after `previous`, the first after NULL, and NULL at the end. */
static struct search_task *next_search(const struct core *core, const struct search_task *previous)
{
    const struct lane *lane = core->lanes;

    if (previous)
        lane = previous->lane + 1;
    for (; lane < core->lanes + MAX_SEARCHES_AT_ONCE; lane++)
        if (lane->search)
            return lane->search;
    return NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is declared */
#define EACH_SEARCH(core, at) for (struct search_task *at = NULL; (at = next_search(core, at));)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_waiting(const struct job *job)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the queue */
    return job->run->claim.trees > 0;
}

static bool is_being_searched(const struct job *job)
{
    return job->run->search != NULL;
}

static bool goes_before(const struct job *job, const struct job *other)
{
    const struct run *run = job->run;
    const struct run *others = other->run;
    bool regroups = run->regroup_hosts != NULL;
    bool other_regroups = others->regroup_hosts != NULL;

    /* A running job that replaces a lost node goes first, so that it gets its trees back. */
    if (regroups != other_regroups)
        return regroups;
    if (run->facts.priority != others->facts.priority)
        return run->facts.priority > others->facts.priority;
    return job->arrival < other->arrival;
}

void queue_join(struct job *job)
{
    struct core *core = job->core;

    job->run->state = RUN_QUEUED;
    job->run->search_need = SEARCH_NOT_NEEDED;
    job->run->searches = 0;
    job->run->times_robbed = 0;
    job->run->holders_suffice = false;
    if (!job->arrival)
        job->arrival = ++core->arrivals;
    job_join_list(job, &core->queue);

    /* The job is now last. Move it ahead of every job that it outranks. */
    struct job *follower = job;
    while (follower != core->queue && goes_before(job, follower->prev))
        follower = follower->prev;
    if (follower != job) {
        DL_DELETE(core->queue, job);
        DL_PREPEND_ELEM(core->queue, follower, job);
    }
}

/* Interrupts the search and discards its result. Its job or dry run is searched for again. */
static void abandon_search(struct search_task *search)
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

static void drop_claim(struct run *run)
{
    holding_free(run->claimed_trees);
    run->claimed_trees = NULL;
    run->claim = (struct queue_claim){0};
}

void queue_make_room(struct core *core, struct job_name name)
{
    char holder[sizeof core->queue->name];

    snprintf(holder, sizeof holder, "%s/%s", name.cluster, name.id);
    EACH_SEARCH(core, search)
    {
        if (strlist_add(&search->made_room, holder) < 0)
            abandon_search(search);
    }
    for (struct job *job = core->queue; job; job = job->next) {
        struct run *run = job->run;
        if (is_being_searched(job))
            continue;
        if (!is_waiting(job) || strlist_contains(&run->refusal.holders, holder))
            run->search_need = SEARCH_AND_EXPLAIN;
        else if (!run->holders_suffice && !run->search_need)
            run->search_need = SEARCH_FOR_TREES;
    }
    core_wake(core);
}

void queue_left(struct job *job)
{
    struct core *core = job->core;
    const char *limit = job->run->claim.limit;

    if (is_being_searched(job))
        abandon_search(job->run->search);
    if (!is_waiting(job))
        return;
    /* Jobs that wait for a limit may have been held back by this job's claim. */
    for (struct job *other = core->queue; other; other = other->next) {
        const char *others = other->run->claim.limit;
        if (*others && (!*limit || !strcmp(limit, others)))
            other->run->search_need = SEARCH_AND_EXPLAIN;
    }
    if (job->run->claimed_trees)
        queue_make_room(core, (struct job_name){.cluster = job->cluster, .id = job->id});
    drop_claim(job->run);
    core_wake(core);
}

void core_reconsider(struct core *core)
{
    core->rules_revision++;
    EACH_SEARCH(core, search)
    {
        abandon_search(search);
    }
    for (struct job *job = core->queue; job; job = job->next) {
        job->run->search_need = SEARCH_AND_EXPLAIN;
        drop_claim(job->run);
        /* A job that is no longer enforced must not go on waiting. */
        struct holder holder = job_holder(job);
        if (job->run->wait_until && !job->run->regroup_hosts &&
            !policy_enforces(&core->policy, &holder)) {
            job->run->observed = true;
            job->run->wait_until = 0;
        }
    }
    core_wake(core);
}

/* Whether the job must respect the claims of the jobs ahead of it. A dry run (NULL) always must. */
static bool yields_to_waiting(const struct job *job)
{
    if (!job)
        return true;

    /* A job that is already running does not give way to jobs that have yet to start. */
    const struct run *run = job->run;
    if (run->facts.is_relearned || run->regroup_hosts)
        return false;
    if (run->has_waited)
        return false;
    if (!words_insist(&run->facts.words))
        return true;
    /* A job that requires trees and cannot wait would fail, so it may take whatever is free. */
    return run->wait_until || run->provisional;
}

/*
 * Links the claims that a search for the job must respect: those of the jobs that wait ahead of it,
 * and those that the scheduler has planned. For a dry run (NULL), every waiting job is ahead. The
 * list is valid until the next call.
 */
static const struct queue_claim *claims_ahead(struct core *core, const struct job *job)
{
    const struct queue_claim *claims = NULL;

    if (yields_to_waiting(job)) {
        for (struct job *other = core->queue; other != job; other = other->next) {
            if (!is_waiting(other))
                continue;
            other->run->claim.next = claims;
            claims = &other->run->claim;
        }
    }
    if (!job)
        return claims;

    for (size_t i = 0; i < job->run->kept.count; i++) {
        const struct holding_copy *kept = &job->run->kept.items[i];
        if (!kept->is_whole)
            continue;
        job->run->kept_claims[i] = (struct queue_claim){
            .holder = kept->holder, .trees = kept->placement.tree_count, .next = claims};
        claims = &job->run->kept_claims[i];
    }
    return claims;
}

/* Marks trees that the scheduler has planned for another job as taken in the snapshot. */
static int claim_planned_trees(struct core *core, struct allocator *snapshot,
                               const struct holding_copy *planned)
{
    struct placement placement;
    struct holding *trees = NULL;
    int result = -1;

    if (placement_copy(&placement, &planned->placement) < 0)
        goto out;
    trees = allocator_outline(core->policy.allocator, &planned->holder, &placement);
    if (!trees)
        goto out;
    result = snapshot_add_claim(snapshot, trees);
out:
    placement_free(&placement);
    holding_free(trees);
    return result;
}

/* Marks the trees that the first few jobs ahead of this one wait for as taken in the snapshot. */
static int claim_awaited_trees(struct core *core, struct allocator *snapshot, const struct job *job)
{
    unsigned claimed = 0;

    for (struct job *other = core->queue; other != job && claimed < MAX_CLAIMED;
         other = other->next) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the job is in the queue */
        const struct holding *trees = other->run->claimed_trees;
        if (!trees)
            continue;
        if (snapshot_add_claim(snapshot, trees) < 0)
            return -1;
        claimed++;
    }
    return 0;
}

/* Brings the snapshot up to date for the job, or for a dry run (NULL). -1 when out of memory. */
static int prepare_snapshot(struct core *core, struct lane *lane, const struct job *job)
{
    if (!lane->snapshot)
        lane->snapshot = allocator_snapshot(core->policy.allocator);
    if (!lane->snapshot)
        return -1;
    if (snapshot_refresh(lane->snapshot) < 0)
        return -1;
    if (yields_to_waiting(job) && claim_awaited_trees(core, lane->snapshot, job) < 0)
        return -1;
    if (!job)
        return 0;
    for (size_t i = 0; i < job->run->kept.count; i++)
        if (claim_planned_trees(core, lane->snapshot, &job->run->kept.items[i]) < 0)
            return -1;
    return 0;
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

/* Records what a refused job waits for, so that the jobs behind it do not take it. */
static void keep_waiting(struct job *job, struct search_task *search)
{
    struct proposal *proposal = &search->decision.proposal;
    struct run *run = job->run;
    int64_t now = core_now(job->core);

    drop_claim(run);
    run->holders_suffice = proposal->holders_suffice;
    if (search->made_room.count && !run->holders_suffice)
        run->search_need = SEARCH_FOR_TREES;
    if (run->wait_until <= now)
        return;
    run->claim = (struct queue_claim){.holder = job_holder(job), .trees = proposal->trees_needed};
    memcpy(run->claim.limit, search->decision.limit, sizeof run->claim.limit);
    run->claimed_trees = proposal->claim;
    proposal->claim = NULL;
    if (!*run->claim.limit)
        return;

    /* Later jobs that wait for the same limit cannot pass this one, so skip their searches. */
    for (struct job *other = job->next; other; other = other->next)
        if (!strcmp(other->run->claim.limit, run->claim.limit) && other->run->wait_until > now)
            other->run->search_need = SEARCH_NOT_NEEDED;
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
        is_stale = !decision_finish(decision, claims_ahead(core, job), &holding);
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
        keep_waiting(job, search);
    job_tidy(job);
}

static void dry_run_remove(struct dry_run *dry_run)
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

static void search_task_free(struct search_task *search)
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
    } else if (dry_run && decision_finish(&search->decision, claims_ahead(core, NULL), NULL)) {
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
                   claims_ahead(core, search->job));
    bool is_allowed = present.allowance.now >= holding_placement(proposal->holding)->tree_count;
    decision_free(&present);
    return is_allowed && prepare_snapshot(core, search->lane, search->job) == 0;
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

static struct lane *free_lane(struct core *core)
{
    for (struct lane *lane = core->lanes; lane < core->lanes + MAX_SEARCHES_AT_ONCE; lane++)
        if (!lane->search)
            return lane;
    return NULL;
}

/*
 * Allocates a search for the job, or for a dry run (NULL), and prepares a free lane's snapshot for
 * it. On failure it returns NULL, and sets the reason and the message for a refusal.
 */
static struct search_task *search_task_new(struct core *core, struct job *job, struct job_name name,
                                           const struct job_facts *facts, enum reason *reason,
                                           struct error *error)
{
    struct search_task *search = calloc(1, sizeof *search);

    *reason = REASON_DRIVER_ERROR;
    *error = (struct error){.text = "out of memory"};
    if (!search)
        return NULL;
    search->lane = free_lane(core);
    if (prepare_snapshot(core, search->lane, job) < 0)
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

/* Hands the search to the searcher. A core without one runs the search to its end here. */
static void launch_search(struct search_task *search)
{
    struct core *core = search->core;

    search->started_ms = core_now(core);
    search->number = ++core->last_search;
    decision_begin(&search->decision, &core->policy, &search->request.asked,
                   claims_ahead(core, search->job));
    search->lane->search = search;
    if (core->searcher) {
        core->searcher->start(core->searcher, search_work, search_done, search);
    } else {
        search_work(search);
        finish_search(search);
    }
}

/* Fills in search->leaves, unless that is done. Returns false when out of memory. */
static bool find_leaves(struct search_task *search)
{
    const struct fabric *fabric = search->core->fabric;
    const struct strlist *hosts = &search->request.hosts;

    if (search->leaves)
        return true;
    search->leaves = calloc(fabric->switch_count + 1, sizeof *search->leaves);
    if (!search->leaves)
        return false;
    for (size_t i = 0; i < hosts->count; i++) {
        uint32_t index = fabric_find_host(fabric, hosts->items[i]);
        if (index == FABRIC_NONE)
            continue;
        const struct fabric_host *host = &fabric->hosts[index];
        for (uint32_t rail = 0; rail < host->rail_count; rail++) {
            uint32_t leaf = fabric->adapters[host->rails[rail]].switch_index;
            if (leaf != FABRIC_NONE)
                search->leaves[leaf] = true;
        }
    }
    return true;
}

/* Whether the jobs share a leaf, or a tenant that has a limit. Yes when out of memory. */
static bool may_compete(struct search_task *ahead, struct search_task *behind)
{
    bool has_limit = ahead->decision.allowance.now < INT32_MAX;

    if (has_limit && tenant_equal(ahead->job->run->tenant, behind->job->run->tenant))
        return true;
    if (!find_leaves(ahead) || !find_leaves(behind))
        return true;
    for (uint32_t i = 0; i < ahead->core->fabric->switch_count; i++)
        if (ahead->leaves[i] && behind->leaves[i])
            return true;
    return false;
}

/* Whether the job must let this search end first, if the two compete. */
static bool keeps_its_place_behind(const struct job *job, const struct search_task *ahead)
{
    if (!ahead->job || !goes_before(ahead->job, job))
        return false;
    if (ahead->job->run->times_robbed >= MAX_TIMES_ROBBED)
        return true;
    /* A job that cannot wait would run out of time, and so be refused for another's search. */
    return yields_to_waiting(job) && job->run->wait_until > core_now(job->core);
}

/* Holds the new search's job back, if it would compete with a long search ahead of it. */
static bool hold_back(struct search_task *search)
{
    struct core *core = search->core;

    EACH_SEARCH(core, ahead)
    {
        if (!keeps_its_place_behind(search->job, ahead) || !may_compete(ahead, search))
            continue;
        search->job->run->held_by = ahead->number;
        /* The jobs that compete with this one must not pass it either. */
        if (find_leaves(ahead) && find_leaves(search))
            for (uint32_t i = 0; i < core->fabric->switch_count; i++)
                ahead->leaves[i] |= search->leaves[i];
        return true;
    }
    return false;
}

static bool is_held_back(const struct job *job)
{
    if (!job->run->held_by)
        return false;
    EACH_SEARCH(job->core, ahead)
    {
        if (ahead->number == job->run->held_by)
            return keeps_its_place_behind(job, ahead);
    }
    return false;
}

static void search_for_job(struct core *core, struct job *job)
{
    struct run *run = job->run;
    struct job_name name = {.cluster = job->cluster, .id = job->id};
    struct job_facts facts = run->facts;
    struct error error;
    enum reason reason;

    if (run->regroup_hosts) {
        facts.hosts = run->regroup_hosts;
        facts.spares_used = 0;
        facts.words.shape.spare = run->regroup_spare;
    }
    struct search_task *search = search_task_new(core, job, name, &facts, &reason, &error);
    if (!search) {
        refusal_set(&run->refusal, reason, error.text);
        run_decided(job, NULL);
        return;
    }
    if (hold_back(search)) {
        search_task_free(search);
        return;
    }
    search->request.asked.unexplained = run->search_need == SEARCH_FOR_TREES;
    search->request.asked.wants_claim = run->wait_until > core_now(core);
    search->is_long = run->needs_long_turn;
    run->needs_long_turn = false;
    run->held_by = 0;
    run->search_need = SEARCH_NOT_NEEDED;
    run->search = search;
    launch_search(search);
}

static void search_for_dry_run(struct core *core, struct dry_run *dry_run)
{
    struct job_name no_name = {.cluster = "", .id = ""};
    struct job_facts facts = dry_run->facts;
    struct error error;
    enum reason reason;

    struct search_task *search = search_task_new(core, NULL, no_name, &facts, &reason, &error);
    if (!search) {
        struct decision decision = {0};
        refusal_set(&decision.proposal.refusal, reason, error.text);
        dry_run_remove(dry_run);
        dry_run->done(dry_run, &decision);
        return;
    }
    search->dry_run = dry_run;
    search->is_long = dry_run->needs_long_turn;
    dry_run->search = search;
    launch_search(search);
}

/* Whether the user may have a long turn now, for a dry run or else for a job. */
static bool has_long_turn(const struct core *core, uid_t uid, bool is_dry)
{
    unsigned count = 0;
    unsigned own = 0;

    EACH_SEARCH(core, search)
    {
        if (!search->is_long || search->is_dry != is_dry)
            continue;
        if (search->uid == uid)
            own++;
        count++;
    }
    if (own >= MAX_LONG_TURNS_OF_USER)
        return false;
    if (is_dry)
        return count < MAX_LONG_DRY_RUNS;
    return count < MAX_LONG_JOBS;
}

/* Lets the search go on beside later ones, or else stops it until it can have a long turn. */
static void end_short_turn(struct search_task *search)
{
    if (has_long_turn(search->core, search->uid, search->is_dry)) {
        search->is_long = true;
        return;
    }
    if (search->job)
        search->job->run->needs_long_turn = true;
    if (search->dry_run)
        search->dry_run->needs_long_turn = true;
    abandon_search(search);
    /* Jobs do not wait for it to stop. Dry runs do, so that they cannot fill the lanes. */
    search->is_long = !search->is_dry;
}

/* Whether a search may start now, for a dry run or else for a job. */
static bool is_next_turn_free(struct core *core, bool is_dry)
{
    EACH_SEARCH(core, search)
    {
        if (search->is_dry != is_dry)
            continue;
        if (!search->is_long)
            return false;
        if (search->job && search->refits >= LAST_REFIT)
            return false;
    }
    return free_lane(core) != NULL;
}

static struct job *next_job(struct core *core)
{
    if (!is_next_turn_free(core, false))
        return NULL;
    for (struct job *job = core->queue; job; job = job->next) {
        const struct run *run = job->run;
        if (!run->search_need || is_being_searched(job) || is_held_back(job))
            continue;
        if (!run->needs_long_turn || has_long_turn(core, run->facts.uid, false))
            return job;
    }
    return NULL;
}

static struct dry_run *next_dry_run(struct core *core)
{
    if (!is_next_turn_free(core, true))
        return NULL;
    for (struct dry_run *dry_run = core->dry_runs; dry_run; dry_run = dry_run->next) {
        if (dry_run->search)
            continue;
        if (!dry_run->needs_long_turn || has_long_turn(core, dry_run->facts.uid, true))
            return dry_run;
    }
    return NULL;
}

void queue_advance(struct core *core)
{
    EACH_SEARCH(core, search)
    {
        if (!search->is_long && search->started_ms + SHORT_TURN_MS <= core_now(core))
            end_short_turn(search);
    }
    for (struct job *job; (job = next_job(core));)
        search_for_job(core, job);
    for (struct dry_run *dry_run; (dry_run = next_dry_run(core));)
        search_for_dry_run(core, dry_run);
}

int64_t queue_poll(struct core *core)
{
    int64_t now = core_now(core);
    int64_t next_due = INT64_MAX;

    for (struct job *job = core->queue; job; job = job->next) {
        if (job->run->wait_until > now)
            next_due = earlier(next_due, job->run->wait_until);
        else if (!is_being_searched(job) && !run_awaits_removals(job))
            job->run->search_need = SEARCH_AND_EXPLAIN;
    }
    queue_advance(core);
    EACH_SEARCH(core, search)
    {
        int64_t turn_ends = search->started_ms + SHORT_TURN_MS;
        if (!search->is_long && turn_ends > now)
            next_due = earlier(next_due, turn_ends);
    }
    return next_due;
}

int core_dry_run(struct core *core, const struct job_facts *facts, struct dry_run *dry_run,
                 struct error *error)
{
    int count = 0;

    for (const struct dry_run *other = core->dry_runs; other; other = other->next)
        if (other->facts.uid == facts->uid)
            count++;
    if (count >= MAX_DRY_RUNS_OF_USER)
        return fail(error, "%d of your questions are waiting; try again shortly", count);
    if (facts_copy(&dry_run->facts, facts, &dry_run->texts) < 0)
        return fail_memory(error);
    words_settle_type(&dry_run->facts.words, core->settings);
    dry_run->core = core;
    DL_APPEND(core->dry_runs, dry_run);
    queue_advance(core);
    core_wake(core);
    return 0;
}

void core_cancel_dry_run(struct dry_run *dry_run)
{
    struct core *core = dry_run->core;

    if (!core)
        return;
    if (dry_run->search)
        abandon_search(dry_run->search);
    dry_run_remove(dry_run);
}

const struct job *core_next_waiting(const struct core *core, const struct job *previous)
{
    const struct job *job = core->queue;

    if (previous)
        job = previous->next;
    while (job && !job->run->refusal.reason)
        job = job->next;
    return job;
}

/* A refusal names its own user's jobs, which PrivateData may hide from a colleague. */
static bool may_share_refusal(const struct job *job, const struct job *other)
{
    const struct privacy *privacy = job->core->policy.privacy;

    if (!tenant_equal(other->run->tenant, job->run->tenant))
        return false;
    if (!privacy || other->run->facts.uid == job->run->facts.uid)
        return true;
    return !((privacy_of_any(privacy) | privacy_of(privacy, other->cluster)) & PRIVATE_JOBS);
}

const struct refusal *job_why_waiting(const struct job *job)
{
    const struct run *run = job->run;

    if (!*run->claim.limit)
        return &run->refusal;

    /* Only the first job that waits for a limit is searched for, so only its refusal is current. */
    for (const struct job *other = job->core->queue; other != job; other = other->next)
        if (!strcmp(other->run->claim.limit, run->claim.limit) &&
            other->run->claim.trees == run->claim.trees && may_share_refusal(job, other))
            return &other->run->refusal;
    return &run->refusal;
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
    if (next_search(core, NULL))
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
