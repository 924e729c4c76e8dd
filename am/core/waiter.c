/* Callers that wait for a job's verdict or release. */
#include "am/core/private.h"

enum {
    /* How often a lookup checks that someone is still there to reserve for its job. */
    DELEGATE_INTERVAL_MS = 250
};

void waiter_park(struct waiter *waiter, struct job *job)
{
    waiter->job = job;
    waiter->deadline = core_now(job->core) + waiter->timeout_ms;
    DL_APPEND(job->waiters, waiter);
    DL_APPEND2(job->core->waiters, waiter, prev_in_core, next_in_core);
    core_wake(job->core);
}

static void unpark(struct waiter *waiter)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE(waiter->job->waiters, waiter);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list */
    DL_DELETE2(waiter->job->core->waiters, waiter, prev_in_core, next_in_core);
    waiter->job = NULL;
}

void waiter_answer(struct waiter *waiter, enum outcome outcome)
{
    struct job *job = waiter->job;

    unpark(waiter);
    waiter->done(waiter, outcome, job);
}

void job_answer_all(struct job *job, unsigned purpose, enum outcome outcome)
{
    struct waiter *waiter, *next;

    DL_FOREACH_SAFE(job->waiters, waiter, next) {
        if (waiter->purpose == purpose)
            waiter_answer(waiter, outcome);
    }
}

static bool is_deciding(const struct job *job)
{
    const struct run *run = job->run;

    return run && (run->state == RUN_QUEUED || run->state == RUN_GRANTING || run->unsettled);
}

bool job_has_verdict(const struct job *job)
{
    return job->run && !is_deciding(job);
}

void job_answer_lookups(struct job *job)
{
    struct waiter *waiter, *next;

    DL_FOREACH_SAFE(job->waiters, waiter, next) {
        if (waiter->purpose != WAITS_FOR_LOOKUP)
            continue;
        if (waiter->restart > job->run->facts.restart && *job->run->unready_nodes)
            continue;
        if (!waiter->is_early && !presence_lets_tell(job))
            return;
        waiter_answer(waiter, OUTCOME_VERDICT);
    }
}

void job_announce_verdict(struct job *job)
{
    job->run->unsettled = false;
    job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_VERDICT);
    job_answer_lookups(job);
}

void job_announce_wait(struct job *job)
{
    const struct run *run = job->run;
    struct waiter *waiter, *next;

    if (!run || run->state != RUN_QUEUED || !run->refusal.contended ||
        run->wait_until <= core_now(job->core))
        return;
    DL_FOREACH_SAFE(job->waiters, waiter, next) {
        if (waiter->returns_if_waiting)
            waiter_answer(waiter, OUTCOME_WAITING);
    }
}

/*
 * Asks the lookup's delegate to have a reserve sent for the job. If nobody can send one, it answers
 * the lookup with OUTCOME_UNKNOWN and returns false.
 */
static bool delegate(struct waiter *waiter)
{
    waiter->delegate_at = core_now(waiter->job->core) + DELEGATE_INTERVAL_MS;
    if (waiter->delegate && waiter->delegate(waiter))
        return true;
    waiter_answer(waiter, OUTCOME_UNKNOWN);
    return false;
}

void core_lookup(struct core *core, struct job_name name, unsigned restart, struct waiter *waiter)
{
    struct job *job = job_find_or_add(core, name);

    waiter->purpose = WAITS_FOR_LOOKUP;
    waiter->restart = restart;
    if (!job) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, NULL);
        queue_advance(core);
        return;
    }
    /* A lookup means that a step is starting, so the job has outlived any hosts that left it. */
    shrink_confirm(job);
    if (job_has_verdict(job) && job->run->facts.restart >= restart) {
        if (waiter->is_early || presence_lets_tell(job))
            waiter->done(waiter, OUTCOME_VERDICT, job);
        else
            waiter_park(waiter, job);
    } else {
        waiter_park(waiter, job);
        waiter->delegate_at = 0;
        if (is_deciding(job))
            job_announce_wait(job);
        else
            delegate(waiter);
        job_tidy(job);
    }
    queue_advance(core);
}

/* Whether a run can be undone, now that the caller of one reserve has gone. */
static bool run_is_unwanted(const struct job *job)
{
    for (const struct waiter *other = job->waiters; other; other = other->next)
        if (other->purpose == WAITS_FOR_RESERVE)
            return false;
    /* A verdict that is being saved stands, and a job that regroups is already running. */
    return !job->run->unsettled && !job->run->regroup_hosts;
}

void core_cancel(struct waiter *waiter)
{
    struct job *job = waiter->job;

    if (!job)
        return;
    unpark(waiter);
    if (waiter->purpose == WAITS_FOR_RESERVE && run_is_unwanted(job))
        job_drop_run(job, NULL);
    job_tidy(job);
}

static bool awaits_nodes(const struct job *job)
{
    return job_has_verdict(job) && job->run->is_untold && *job->run->unready_nodes;
}

static void time_out(struct waiter *waiter)
{
    if (waiter->purpose == WAITS_FOR_RESERVE)
        run_time_out(waiter->job);
    else if (waiter->purpose == WAITS_FOR_LOOKUP && awaits_nodes(waiter->job))
        waiter_answer(waiter, OUTCOME_NOT_UP);
    else if (waiter->purpose == WAITS_FOR_LOOKUP)
        waiter_answer(waiter, OUTCOME_UNKNOWN);
    else
        waiter_answer(waiter, OUTCOME_UNSAVED);
}

static int64_t due_at(const struct waiter *waiter)
{
    if (awaits_nodes(waiter->job) && waiter->job->run->facts.restart >= waiter->restart)
        return waiter->deadline;
    if (waiter->purpose == WAITS_FOR_LOOKUP && !is_deciding(waiter->job))
        return earlier(waiter->deadline, waiter->delegate_at);
    return waiter->deadline;
}

int64_t waiters_poll(struct core *core)
{
    int64_t now = core_now(core);
    int64_t next = INT64_MAX;
    struct waiter *waiter = core->waiters;

    while (waiter) {
        struct job *job = waiter->job;
        if (due_at(waiter) > now) {
            next = earlier(next, due_at(waiter));
            waiter = waiter->next_in_core;
            continue;
        }
        if (waiter->deadline <= now)
            time_out(waiter);
        else if (delegate(waiter))
            continue;
        job_tidy(job);
        /* Other waiters may have been answered and unlinked too, so start again from the head. */
        waiter = core->waiters;
    }
    return next;
}
