/*
 * The queue of jobs that need a search for trees, or that wait for other jobs to make room.
 *
 * Jobs are in the order of their priority and then of their arrival, and none may take what a
 * waiting job ahead of it needs. A waiting job is searched for again only after a change that can
 * help it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/search.h"
#include "common/tenant.h"

enum {
    /* The number of waiting jobs whose switches and cables are kept from the jobs behind them. */
    MAX_CLAIMED = 8,
};

static bool is_waiting(const struct job *job)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the queue */
    return job->run->claim.trees > 0;
}

bool queue_goes_before(const struct job *job, const struct job *other)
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
    while (follower != core->queue && queue_goes_before(job, follower->prev))
        follower = follower->prev;
    if (follower != job) {
        DL_DELETE(core->queue, job);
        DL_PREPEND_ELEM(core->queue, follower, job);
    }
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
            search_abandon(search);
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

    books_end_wait(job);
    if (is_being_searched(job))
        search_abandon(job->run->search);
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
        search_abandon(search);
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

bool queue_yields_to_waiting(const struct job *job)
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

const struct queue_claim *queue_claims_ahead(struct core *core, const struct job *job)
{
    const struct queue_claim *claims = NULL;

    if (queue_yields_to_waiting(job)) {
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

int queue_prepare_snapshot(struct core *core, struct lane *lane, const struct job *job)
{
    if (!lane->snapshot)
        lane->snapshot = allocator_snapshot(core->policy.allocator);
    if (!lane->snapshot)
        return -1;
    if (snapshot_refresh(lane->snapshot) < 0)
        return -1;
    if (queue_yields_to_waiting(job) && claim_awaited_trees(core, lane->snapshot, job) < 0)
        return -1;
    if (!job)
        return 0;
    for (size_t i = 0; i < job->run->kept.count; i++)
        if (claim_planned_trees(core, lane->snapshot, &job->run->kept.items[i]) < 0)
            return -1;
    return 0;
}

void queue_keep_waiting(struct job *job, struct search_task *search)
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
    books_begin_wait(job);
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
