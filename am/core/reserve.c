/* From a reserve to its verdict. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "am/core/admit.h"
#include "am/core/private.h"

static void settle(struct job *job, enum run_state state)
{
    job->run->state = state;
    job->run->unsettled = true;
    job_join_list(job, NULL);
    journal_mark(&job->core->journal, &job->record);
}

static void record_refusal(struct job *job)
{
    settle(job, RUN_DENIED);
    event_denied(job);
}

void run_deny(struct job *job, enum reason reason, const char *format, ...)
{
    struct run *run = job->run;
    char message[sizeof run->refusal.message];
    bool was_granted = run->state == RUN_GRANTED;
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (run->grant)
        grant_end(run->grant, message);
    refusal_replace(&run->refusal, reason, message);
    settle(job, RUN_DENIED);
    if (!was_granted)
        event_denied(job);
}

void run_granted(struct job *job)
{
    job->run->state = RUN_GRANTED;
    event_granted(job);
    job_announce_verdict(job);
}

/* Whether trees of ended jobs are still on their way back, and may be what this run needs. */
static bool awaits_removals(const struct job *job)
{
    for (const struct grant *grant = job->core->ending; grant; grant = grant->next)
        if (grant->state != GRANT_STUCK &&
            (grant->attempt <= job->run->awaited_attempt ||
             strlist_contains(&job->run->refusal.holders, grant->job_id)))
            return true;
    return false;
}

/* A job that has ended is no reason for a refusal; the driver that cannot let go of it is. */
static void refuse(struct job *job)
{
    const struct refusal *refusal = &job->run->refusal;

    for (const struct grant *grant = job->core->ending; grant; grant = grant->next) {
        if (refusal->contended && strlist_contains(&refusal->holders, grant->job_id)) {
            run_deny(job, REASON_DRIVER_ERROR, "an ended job's trees are not removed yet: %s",
                     grant->removal_error ? grant->removal_error : "the driver is slow");
            return;
        }
    }
    record_refusal(job);
}

/* Tries once. Afterwards the job may have no run. */
static void decide(struct job *job)
{
    struct core *core = job->core;
    struct run *run = job->run;
    struct holding *holding = admit_reserve(core, job->id, &run->facts, run->tenant, &run->refusal);

    if (holding) {
        run->state = RUN_GRANTING;
        job_join_list(job, NULL);
        grant_begin(job, holding);
        return;
    }
    if (!run->refusal.contended) {
        record_refusal(job);
        return;
    }
    if (!job->list) {
        grants_retry_stuck(core);
        run->awaited_attempt = core->attempts;
    }
    if (awaits_removals(job) || (!run->provisional && run->wait_until > core_now(core))) {
        job_join_list(job, &core->queue);
    } else if (run->provisional) {
        job_await_lookup(job);
        job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_PROVISIONAL);
        job_drop_run(job, NULL);
    } else {
        refuse(job);
    }
}

int64_t queue_poll(struct core *core)
{
    int64_t now = core_now(core), next_due = INT64_MAX;
    bool room_made = core->room_made;
    struct job *job, *next;

    core->room_made = false;
    DL_FOREACH_SAFE(core->queue, job, next) {
        if (room_made || (job->run->wait_until <= now && !awaits_removals(job)))
            decide(job);
        if (job->list == &core->queue && job->run->wait_until > now)
            next_due = earlier(next_due, job->run->wait_until);
        job_tidy(job);
    }
    return next_due;
}

void run_try_again(struct job *job, const char *failure)
{
    struct run *run = job->run;

    grant_end(run->grant, NULL);
    refusal_replace(&run->refusal, REASON_DRIVER_ERROR, failure);
    run->state = RUN_QUEUED;
    run->awaited_attempt = job->core->attempts;
    job_join_list(job, &job->core->queue);
    journal_mark(&job->core->journal, &job->record);
}

void run_time_out(struct job *job)
{
    struct run *run = job->run;

    if (run->state == RUN_QUEUED)
        refuse(job);
    else if (run->state == RUN_GRANTING)
        run_deny(job, REASON_DRIVER_ERROR, "the %s did not confirm the grant in time",
                 record_is_unsaved(&run->grant->record) ? "disk" : "driver");
    job_announce_verdict(job);
}

static bool is_observed(const struct settings *settings, const struct job_facts *facts)
{
    if (settings->mode != MODE_OBSERVE)
        return settings->mode == MODE_OFF;
    return !comma_list_contains(settings->enforce_partitions, facts->partition) &&
           !comma_list_contains(settings->enforce_accounts, facts->account);
}

static void start(struct job *job, const struct job_facts *facts, struct reserve_options options,
                  struct waiter *waiter)
{
    struct core *core = job->core;
    struct run *run = job_start_run(job, facts, "");

    if (!run) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, job);
        return;
    }
    run->observed = is_observed(core->settings, facts);
    run->provisional = options.provisional;
    run->arrived_ms = core_now(core);
    run->wait_until = run->observed || options.provisional ? 0 : run->arrived_ms + options.wait_ms;
    waiter_park(waiter, job);
    if (core->settings->mode == MODE_OFF)
        settle(job, RUN_SKIPPED);
    else
        decide(job);
}

static void repeat(struct job *job, const struct job_facts *facts, struct waiter *waiter)
{
    struct job_facts *known = &job->run->facts;

    if (strcmp(known->hosts, facts->hosts) ||
        !shape_equal(&known->words.shape, &facts->words.shape)) {
        waiter->done(waiter, OUTCOME_CONFLICT, job);
    } else {
        if (facts->stamp > known->stamp) {
            known->stamp = facts->stamp;
            journal_mark(&job->core->journal, &job->record);
        }
        waiter_park(waiter, job);
    }
    if (job_has_verdict(job))
        job_announce_verdict(job);
}

/* A requeue raises the restart count. Another owner means that Slurm has used the id again. */
static bool replaces(const struct job_facts *fresh, const struct job_facts *known)
{
    if (fresh->uid != known->uid)
        return fresh->stamp > known->stamp;
    return fresh->restart > known->restart;
}

void core_reserve(struct core *core, struct job_name name, const struct job_facts *facts,
                  struct reserve_options options, struct waiter *waiter)
{
    if (core->room_made) /* those who wait come first */
        queue_poll(core);
    struct job *job = job_find_or_add(core, name);

    waiter->purpose = WAITS_FOR_RESERVE;
    if (!job) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, NULL);
        return;
    }
    bool late = facts->stamp <= job->released_stamp;
    if (!late && job->run && replaces(facts, &job->run->facts)) {
        int64_t replaced = earlier(job->run->facts.stamp, facts->stamp - 1);
        if (replaced > job->released_stamp)
            job->released_stamp = replaced;
        job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_LATE);
        job_drop_run(job, "the job was started again");
    }
    if (late || (job->run &&
                 (facts->restart != job->run->facts.restart || facts->uid != job->run->facts.uid)))
        waiter->done(waiter, OUTCOME_LATE, job);
    else if (job->run)
        repeat(job, facts, waiter);
    else
        start(job, facts, options, waiter);
    job_tidy(job);
}
