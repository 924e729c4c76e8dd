/*
 * The queue of jobs that need a search for trees, or that wait for other jobs to make room.
 *
 * One search runs at a time, on a snapshot of the ledger. Jobs are in the order of their priority
 * and then of their arrival, and none may take what a waiting job ahead of it needs. A waiting job
 * is searched for again only after a change that can help it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/tenant.h"

enum {
    /* So many waiting jobs have their switches and cables kept for them. */
    MAX_CLAIMED = 8,
    /* A refusal is given after so many searches, though room keeps being made during each. */
    MAX_SEARCHES = 3,
    MAX_DRY_RUNS = 64,
};

struct search_task {
    struct core *core;
    /* Whose it is. Neither is set once its result is to be thrown away. */
    struct job *job;
    struct dry_run *dry_run;
    struct job_request request;
    struct decision decision;
    struct strlist made_room; /* the jobs that have since the snapshot, as CLUSTER/ID */
};

static bool is_waiting(const struct job *job)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the queue */
    return job->run->claim.trees > 0;
}

static bool goes_before(const struct job *job, const struct job *other)
{
    const struct run *run = job->run, *others = other->run;

    /* A running job that forms its groups again gets its own trees back first. */
    if (!run->regroup_hosts != !others->regroup_hosts)
        return run->regroup_hosts != NULL;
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
    job->run->holders_suffice = false;
    job->arrival = job->arrival ? job->arrival : ++core->arrivals;
    job_join_list(job, &core->queue);
    struct job *follower = job;
    while (follower != core->queue && goes_before(job, follower->prev))
        follower = follower->prev;
    if (follower != job) {
        DL_DELETE(core->queue, job);
        DL_PREPEND_ELEM(core->queue, follower, job);
    }
}

static void abandon_search(struct core *core)
{
    struct search_task *search = core->search;

    if (!search || (!search->job && !search->dry_run))
        return;
    if (search->job)
        search->job->run->search_need = SEARCH_AND_EXPLAIN;
    search->job = NULL;
    search->dry_run = NULL;
    snapshot_interrupt(core->snapshot);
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
    if (core->search && strlist_add(&core->search->made_room, holder) < 0)
        abandon_search(core);
    for (struct job *job = core->queue; job; job = job->next) {
        struct run *run = job->run;
        if (core->search && core->search->job == job)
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

    if (core->search && core->search->job == job)
        abandon_search(core);
    if (!is_waiting(job))
        return;
    for (struct job *other = core->queue; other; other = other->next) {
        const char *others = other->run->claim.limit;
        if (*others && (!*limit || !strcmp(limit, others)))
            other->run->search_need = SEARCH_AND_EXPLAIN;
    }
    if (job->run->claimed_trees)
        queue_make_room(core, (struct job_name){job->cluster, job->id});
    drop_claim(job->run);
    core_wake(core);
}

void core_reconsider(struct core *core)
{
    core->rules_revision++;
    abandon_search(core);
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

/* A job that would fail for want of trees, and cannot wait, takes whatever is free. */
static bool yields_to_waiting(const struct job *job)
{
    return !job || (!job->run->facts.is_relearned && !job->run->regroup_hosts &&
                    (!words_insist(&job->run->facts.words) || job->run->wait_until ||
                     job->run->provisional));
}

/* The claims of those that wait ahead of the job; or with NULL, of all. */
static const struct queue_claim *claims_ahead(struct core *core, const struct job *job)
{
    const struct queue_claim *claims = NULL;

    for (struct job *other = core->queue; other != job && yields_to_waiting(job);
         other = other->next) {
        if (is_waiting(other)) {
            other->run->claim.next = claims;
            claims = &other->run->claim;
        }
    }
    for (size_t i = 0; job && i < job->run->kept.count; i++) {
        const struct holding_copy *kept = &job->run->kept.items[i];
        if (!kept->is_whole)
            continue;
        job->run->kept_claims[i] = (struct queue_claim){
            .holder = kept->holder, .trees = kept->placement.tree_count, .next = claims};
        claims = &job->run->kept_claims[i];
    }
    return claims;
}

static int claim_what_is_kept(struct core *core, const struct holding_copies *kept)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < kept->count; i++) {
        struct placement placement;
        struct holding *trees =
            placement_copy(&placement, &kept->items[i].placement) < 0
                ? NULL
                : allocator_outline(core->policy.allocator, &kept->items[i].holder, &placement);
        result = trees ? snapshot_add_claim(core->snapshot, trees) : -1;
        placement_free(&placement);
        holding_free(trees);
    }
    return result;
}

static int prepare_snapshot(struct core *core, const struct job *job)
{
    unsigned claimed = 0;

    if ((!core->snapshot && !(core->snapshot = allocator_snapshot(core->policy.allocator))) ||
        snapshot_refresh(core->snapshot) < 0)
        return -1;
    for (struct job *other = core->queue;
         other != job && yields_to_waiting(job) && claimed < MAX_CLAIMED; other = other->next) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the job is in the queue */
        const struct holding *trees = other->run->claimed_trees;
        claimed += trees != NULL;
        if (trees && snapshot_add_claim(core->snapshot, trees) < 0)
            return -1;
    }
    return job ? claim_what_is_kept(core, &job->run->kept) : 0;
}

static bool was_outrun(const struct search_task *search)
{
    const struct refusal *refusal = &search->decision.proposal.refusal;
    const struct run *run = search->job->run;

    for (size_t i = 0; i < search->made_room.count; i++)
        if (strlist_contains(&refusal->holders, search->made_room.items[i]))
            return true;
    return search->made_room.count > 0 && run->searches < MAX_SEARCHES &&
           !search->decision.proposal.holders_suffice;
}

/* The jobs behind it that wait for the same limit cannot have their turn before it. */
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
    for (struct job *other = job->next; other && *run->claim.limit; other = other->next)
        if (!strcmp(other->run->claim.limit, run->claim.limit) && other->run->wait_until > now)
            other->run->search_need = SEARCH_NOT_NEEDED;
}

static void take_result(struct search_task *search)
{
    struct job *job = search->job;
    struct core *core = job->core;
    struct run *run = job->run;
    struct decision *decision = &search->decision;
    struct refusal *refusal = &decision->proposal.refusal;
    struct holding *holding = NULL;

    run->searches++;
    if (!decision_finish(decision, claims_ahead(core, job), &holding) ||
        (!holding && refusal->contended &&
         (was_outrun(search) ||
          shrinks_hasten(core, refusal, decision->proposal.holders_suffice)))) {
        core->counters.stale_searches++;
        run->search_need = SEARCH_AND_EXPLAIN;
        return;
    }
    if (decision->request.unexplained) {
        /* A fall-back to low-latency trees needs its reason after all. */
        if (holding && holding_placement(holding)->type != TREE_SAT &&
            decision->request.shape.type == TREE_ANY) {
            allocator_release(core->policy.allocator, holding);
            holding = NULL;
            run->search_need = SEARCH_AND_EXPLAIN;
        } else if (!holding && search->made_room.count) {
            run->search_need = SEARCH_AND_EXPLAIN;
        }
        if (!holding)
            return;
    }
    memcpy(run->tenant, decision->tenant, sizeof run->tenant);
    refusal_free(&run->refusal);
    run->refusal = *refusal;
    *refusal = (struct refusal){0};
    run_decided(job, holding);
    if (job->list == &core->queue)
        keep_waiting(job, search);
    job_tidy(job);
}

static void leave_line(struct dry_run *dry_run)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE(dry_run->core->dry_runs, dry_run);
    free(dry_run->texts);
    dry_run->core = NULL;
}

static void search_task_free(struct search_task *search)
{
    decision_free(&search->decision);
    job_request_free(&search->request);
    strlist_free(&search->made_room);
    free(search);
}

static void finish_search(struct search_task *search)
{
    struct core *core = search->core;
    struct dry_run *dry_run = search->dry_run;

    core->search = NULL;
    if (search->job) {
        take_result(search);
    } else if (dry_run && decision_finish(&search->decision, claims_ahead(core, NULL), NULL)) {
        leave_line(dry_run);
        dry_run->done(dry_run, &search->decision);
    }
    search_task_free(search);
}

static void search_work(void *context)
{
    struct search_task *search = context;

    decision_search(&search->decision, search->core->snapshot);
}

static void search_done(void *context)
{
    struct core *core = ((struct search_task *)context)->core;

    finish_search(context);
    queue_advance(core);
    core_wake(core);
}

static void fail_without_search(struct job *job, struct dry_run *dry_run, enum reason reason,
                                const char *message)
{
    struct decision decision = {0};

    if (job) {
        refusal_set(&job->run->refusal, reason, message);
        run_decided(job, NULL);
        return;
    }
    refusal_set(&decision.proposal.refusal, reason, message);
    leave_line(dry_run);
    dry_run->done(dry_run, &decision);
}

/* For the job, or if that is NULL for the first dry run. */
static void start_search(struct core *core, struct job *job)
{
    struct dry_run *dry_run = job ? NULL : core->dry_runs;
    struct job_facts facts = job ? job->run->facts : dry_run->facts;
    struct job_name name = {job ? job->cluster : "", job ? job->id : ""};
    struct search_task *search = calloc(1, sizeof *search);
    struct error error = {"out of memory"};
    enum reason reason = REASON_DRIVER_ERROR;

    if (job && job->run->regroup_hosts) {
        facts.hosts = job->run->regroup_hosts;
        facts.words.shape.spare = job->run->regroup_spare;
    }
    if (!search || prepare_snapshot(core, job) < 0 ||
        (reason = job_request_init(&search->request, core->fabric, name, &facts, &error))) {
        if (search)
            search_task_free(search);
        fail_without_search(job, dry_run, reason, error.text);
        return;
    }
    search->core = core;
    search->job = job;
    search->dry_run = dry_run;
    if (job) {
        search->request.asked.unexplained = job->run->search_need == SEARCH_FOR_TREES;
        search->request.asked.wants_claim = job->run->wait_until > core_now(core);
        job->run->search_need = SEARCH_NOT_NEEDED;
    }
    decision_begin(&search->decision, &core->policy, &search->request.asked,
                   claims_ahead(core, job));
    core->search = search;
    if (core->searcher) {
        core->searcher->start(core->searcher, search_work, search_done, search);
    } else {
        search_work(search);
        finish_search(search);
    }
}

static struct job *next_to_search(const struct core *core)
{
    struct job *job = core->queue;

    while (job && !job->run->search_need)
        job = job->next;
    return job;
}

void queue_advance(struct core *core)
{
    for (struct job *job; !core->search && ((job = next_to_search(core)) || core->dry_runs);)
        start_search(core, job);
    /* A dry run yields to a job, and begins again afterwards. */
    if (core->search && core->search->dry_run && next_to_search(core))
        abandon_search(core);
}

int64_t queue_poll(struct core *core)
{
    int64_t now = core_now(core), next_due = INT64_MAX;

    for (struct job *job = core->queue; job; job = job->next) {
        if (job->run->wait_until > now)
            next_due = earlier(next_due, job->run->wait_until);
        else if (!(core->search && core->search->job == job) && !run_awaits_removals(job))
            job->run->search_need = SEARCH_AND_EXPLAIN;
    }
    queue_advance(core);
    return next_due;
}

int core_dry_run(struct core *core, const struct job_facts *facts, struct dry_run *dry_run,
                 struct error *error)
{
    struct dry_run *other;
    int count;

    DL_COUNT(core->dry_runs, other, count);
    if (count >= MAX_DRY_RUNS)
        return fail(error, "%d such questions are waiting; try again shortly", count);
    if (facts_copy(&dry_run->facts, facts, &dry_run->texts) < 0)
        return fail_memory(error);
    words_settle_type(&dry_run->facts.words, core->settings);
    dry_run->core = core;
    DL_APPEND(core->dry_runs, dry_run);
    queue_advance(core);
    return 0;
}

void core_cancel_dry_run(struct dry_run *dry_run)
{
    struct core *core = dry_run->core;

    if (!core)
        return;
    if (core->search && core->search->dry_run == dry_run)
        abandon_search(core);
    leave_line(dry_run);
}

const struct job *core_next_waiting(const struct core *core, const struct job *previous)
{
    const struct job *job = previous ? previous->next : core->queue;

    while (job && !job->run->refusal.reason)
        job = job->next;
    return job;
}

/* Of those that wait for one limit, only the first has its refusal kept up to date. */
const struct refusal *job_why_waiting(const struct job *job)
{
    const struct run *run = job->run;

    for (const struct job *other = job->core->queue; other != job && *run->claim.limit;
         other = other->next)
        if (!strcmp(other->run->claim.limit, run->claim.limit) &&
            other->run->claim.trees == run->claim.trees &&
            tenant_equal(other->run->tenant, run->tenant))
            return &other->run->refusal;
    return &run->refusal;
}

void queue_forget_allocator(struct core *core)
{
    core_reconsider(core);
    if (core->search) {
        core->searcher->wait(core->searcher);
        decision_free(&core->search->decision);
    }
    allocator_free(core->snapshot);
    core->snapshot = NULL;
}

void queue_free(struct core *core)
{
    if (core->search)
        search_task_free(core->search);
    while (core->dry_runs)
        leave_line(core->dry_runs);
    allocator_free(core->snapshot);
}
