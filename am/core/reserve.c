/*
 * Takes a reserve request to its verdict. The request may be new, a repeat, late, or for a requeued
 * job. A new run joins the queue, which reports the result of each search to run_decided.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"

/* Gives the run a verdict without a grant. Its callers are answered after the next commit. */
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
    refusal_set(&run->refusal, reason, message);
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

/*
 * The run waits for removals that began before its first refusal, and for those of the jobs that
 * its refusal names. It does not wait for one that the driver has failed at.
 */
bool run_awaits_removals(const struct job *job)
{
    for (const struct grant *grant = job->core->ending; grant; grant = grant->next) {
        if (grant->state == GRANT_STUCK)
            continue;
        if (grant->attempt <= job->run->awaited_attempt)
            return true;
        if (refusal_blames(&job->run->refusal, grant->cluster, grant->job_id))
            return true;
    }
    return false;
}

/*
 * Makes the run's refusal final. If the refusal names a job that has ended, it blames the driver
 * instead, which has not removed that job's trees yet.
 */
static void refuse(struct job *job)
{
    const struct refusal *refusal = &job->run->refusal;

    for (const struct grant *grant = job->core->ending; grant; grant = grant->next) {
        if (refusal->contended && refusal_blames(refusal, grant->cluster, grant->job_id)) {
            run_deny(job, REASON_DRIVER_ERROR, "an ended job's trees are not removed yet: %s",
                     grant->removal_error ? grant->removal_error : "the driver is slow");
            return;
        }
    }
    record_refusal(job);
}

/* Reports the refusal without recording it, so that the caller can check with Slurm and retry. */
static void refuse_provisionally(struct job *job)
{
    job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_PROVISIONAL);
    job_drop_run(job, NULL);
}

/* Whether both are components of one heterogeneous job, whose aliases are LEADER+OFFSET. */
static bool are_components(const struct job *job, const struct job *other)
{
    const char *alias = job->run->facts.alias;
    size_t leader_length = strcspn(alias, "+");

    return alias[leader_length] == '+' && !strcmp(job->cluster, other->cluster) &&
           !strncmp(alias, other->run->facts.alias, leader_length + 1);
}

/*
 * Whether the job needs what one of its other components holds. Components end together, so the job
 * would wait for ever.
 */
static bool is_blocked_by_own_components(const struct job *job)
{
    const struct strlist *holders = &job->run->refusal.holders;
    size_t own = 0;

    for (size_t i = 0; i < holders->count; i++) {
        struct job *holder;
        HASH_FIND_STR(job->core->jobs, holders->items[i], holder);
        if (!holder || !holder->run || !holder->run->grant || !are_components(job, holder))
            continue;
        if (i < job->run->refusal.needed_holders)
            return true;
        own++;
    }
    return own > 0 && own == holders->count;
}

/* Other jobs hold what the run needs. Leaves it in the queue if it can wait, or else refuses it. */
static void wait_or_refuse(struct job *job)
{
    struct core *core = job->core;
    struct run *run = job->run;

    if (run->holder_is_suspended)
        refusal_append(&run->refusal,
                       "; a job in the way is suspended, and a suspended job keeps its trees");
    /* A failed removal may be all that is in the way, so have the driver try each one again. */
    if (!run->was_refused) {
        grants_retry_stuck(core);
        run->awaited_attempt = core->attempts;
        run->was_refused = true;
    }
    job_announce_wait(job);
    if (run_awaits_removals(job) || run->wait_until > core_now(core))
        return;
    if (run->provisional)
        refuse_provisionally(job);
    else
        refuse(job);
}

void run_decided(struct job *job, struct holding *holding)
{
    struct run *run = job->run;

    if (holding) {
        run->state = RUN_GRANTING;
        holding_copies_free(&run->kept);
        job_join_list(job, NULL);
        grant_begin(job, holding);
        return;
    }
    if (run->provisional && run->knows_host_names && run->refusal.reason == REASON_UNKNOWN_HOST) {
        refuse_provisionally(job);
        return;
    }
    if (run->refusal.contended && is_blocked_by_own_components(job)) {
        run->refusal.contended = false;
        refusal_append(&run->refusal, "; the job's own components are in the way" REFUSAL_FINAL);
    }
    if (run->refusal.contended)
        wait_or_refuse(job);
    else
        record_refusal(job);
}

void run_try_again(struct job *job, const char *failure)
{
    struct run *run = job->run;

    grant_end(run->grant, NULL);
    refusal_set(&run->refusal, REASON_DRIVER_ERROR, failure);
    run->awaited_attempt = job->core->attempts;
    run->was_refused = true;
    queue_join(job);
    journal_mark(&job->core->journal, &job->record);
}

/* Names what an unconfirmed grant is waiting for. */
static const char *awaited_party(const struct grant *grant)
{
    if (grant->state == GRANT_PENDING || grant->state == GRANT_CONFIRMING)
        return "disk";
    return "driver";
}

void run_time_out(struct job *job)
{
    struct run *run = job->run;

    if (run->state == RUN_QUEUED && !run->refusal.reason)
        run_deny(job, REASON_DRIVER_ERROR, "the search for trees did not end in time");
    else if (run->state == RUN_QUEUED)
        refuse(job);
    else if (run->state == RUN_GRANTING)
        run_deny(job, REASON_DRIVER_ERROR, "the %s did not confirm the grant in time",
                 awaited_party(run->grant));
    job_announce_verdict(job);
}

/* Moves the scheduler's plan into the run. When out of memory, the run goes without the plan. */
static void take_planned_trees(struct run *run, struct holding_copies *planned)
{
    run->kept_claims = calloc(planned->count + 1, sizeof *run->kept_claims);
    if (!run->kept_claims)
        return;
    run->kept = *planned;
    *planned = (struct holding_copies){0};
}

static void start_run(struct job *job, const struct job_facts *facts,
                      struct reserve_options options, struct waiter *waiter)
{
    struct core *core = job->core;
    struct run *run = job_start_run(job, facts, "");

    if (!run) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, job);
        return;
    }
    struct holder holder = job_holder(job);
    run->observed = !policy_enforces(&core->policy, &holder);
    if (core->settings->mode != MODE_OFF)
        policy_name_tenant(&core->policy, &holder, run->tenant);
    run->provisional = options.provisional;
    run->has_waited = options.has_waited;
    run->knows_host_names = options.knows_host_names;
    run->holder_is_suspended = options.holder_is_suspended;
    if (facts->is_relearned && options.former_grant)
        run->former_grant = strdup(options.former_grant);
    if (options.kept)
        take_planned_trees(run, options.kept);
    run->arrived_ms = core_now(core);
    if (!run->observed && !options.provisional && options.wait_ms)
        run->wait_until = run->arrived_ms + options.wait_ms;
    waiter_park(waiter, job);
    if (core->settings->mode == MODE_OFF) {
        settle(job, RUN_SKIPPED);
    } else if (options.needs_no_trees) {
        run_deny(job, REASON_NOT_NEEDED, "the job's record says that NVLink joins its hosts");
    } else if (presence_admits(job)) {
        queue_join(job);
        run->search_need = SEARCH_AND_EXPLAIN;
    }
}

/* Returns 1 if the facts ask for what the run asked for, 0 if not, and -1 when out of memory. */
static int asks_for_the_same(const struct job *job, const struct job_facts *facts)
{
    const struct job_facts *known = &job->run->facts;
    const struct fabric *fabric = job->core->fabric;
    struct job_name name = {.cluster = job->cluster, .id = job->id};
    struct job_request first, second;
    struct error error;

    if (!words_repeat(&known->words, &facts->words))
        return 0;
    if (!strcmp(known->hosts, facts->hosts))
        return 1;
    /* Two host lists may spell the same hosts differently, so compare what they resolve to. */
    enum reason reason = job_request_init(&first, fabric, name, known, &error);
    enum reason other = job_request_init(&second, fabric, name, facts, &error);
    second.asked.shape = first.asked.shape;
    int same = 0;
    if (reason == REASON_DRIVER_ERROR || other == REASON_DRIVER_ERROR)
        same = -1;
    else if (reason == REASON_NONE && other == REASON_NONE)
        same = requests_are_equal(fabric, &first.asked, &second.asked);
    job_request_free(&first);
    job_request_free(&second);
    return same;
}

/* Handles a further reserve for the current run, which shares the verdict of the first. */
static void repeat_reserve(struct job *job, const struct job_facts *facts, struct waiter *waiter)
{
    struct job_facts *known = &job->run->facts;
    int same = asks_for_the_same(job, facts);

    if (same < 0) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, job);
    } else if (same == 0) {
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
    else
        job_announce_wait(job);
}

/*
 * Whether Slurm has used the id again, as it does after losing its state. A requeue also changes
 * the time of submission, but raises the restart count with it.
 */
static bool is_another_job(const struct job_facts *fresh, const struct job_facts *known)
{
    if (fresh->uid != known->uid)
        return true;
    if (!fresh->submitted || !known->submitted || fresh->submitted == known->submitted)
        return false;
    if (fresh->restart == 0)
        return true;
    return fresh->submitted > known->submitted && fresh->restart <= known->restart;
}

/* Whether the reserve was sent after the current run's, even if the clock was put back between. */
static bool was_sent_after_run(const struct job *job, const struct job_facts *fresh)
{
    if (core_is_from_the_future(job->core, fresh->stamp) &&
        !core_is_from_the_future(job->core, job->run->facts.stamp))
        return false;
    return job_ran_before(job, fresh->stamp - 1);
}

/* Whether the reserve supersedes the current run, because Slurm requeued the job or reused its id.
 */
static bool replaces(const struct job *job, const struct job_facts *fresh)
{
    const struct job_facts *known = &job->run->facts;
    bool is_later = was_sent_after_run(job, fresh);

    if (is_another_job(fresh, known))
        return is_later;
    /* A requeue raises the restart count. */
    if (fresh->restart <= known->restart)
        return false;
    return is_later || !fresh->submitted || fresh->submitted >= known->submitted;
}

/*
 * Whether the reserve is for a run that was already released. The stamps decide that, unless the
 * clock was put back between the two requests: then the restart counts do.
 */
static bool is_late(const struct job *job, const struct job_facts *facts)
{
    if (job->run && facts->submitted && facts->submitted == job->run->facts.submitted &&
        facts->restart == job->run->facts.restart)
        return false; /* the reserve is for the current run */
    if (job->released_restart >= 0 && facts->restart > job->released_restart)
        return false;
    bool is_ahead = core_is_from_the_future(job->core, facts->stamp);
    if (core_is_from_the_future(job->core, job->released_stamp) != is_ahead)
        return is_ahead && facts->restart < job->released_restart;
    return facts->stamp <= job->released_stamp;
}

/* A running job's record may still show a grant that was taken from it. */
static bool relearns_released_grant(const struct job *job, struct reserve_options options)
{
    if (!options.former_grant || !*job->released_grant)
        return false;
    return !strcmp(options.former_grant, job->released_grant);
}

/* Ends the current run as if it had been released just before the reserve that replaces it. */
static void end_replaced_run(struct job *job, const struct job_facts *fresh)
{
    int64_t replaced = earlier(job->run->facts.stamp, fresh->stamp - 1);

    if (replaced > job->released_stamp) {
        job->released_stamp = replaced;
        job->released_restart = -1;
    }
    job->arrival = 0;
    /* Slurm gives a job that it requeues a new time of submission. */
    if (fresh->submitted > job->run->facts.submitted)
        core_note_end(job->core, (struct job_name){.cluster = job->cluster, .id = job->id},
                      job->run->facts.stamp, -1, fresh->submitted);
    job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_LATE);
    job_drop_run(job, "the job was started again");
}

static bool is_same_run(const struct job_facts *fresh, const struct job_facts *known)
{
    return fresh->restart == known->restart && !is_another_job(fresh, known);
}

void core_reserve(struct core *core, struct job_name name, const struct job_facts *facts,
                  struct reserve_options options, struct waiter *waiter)
{
    struct job *job = job_find_or_add(core, name);

    waiter->purpose = WAITS_FOR_RESERVE;
    if (!job) {
        waiter->done(waiter, OUTCOME_NO_MEMORY, NULL);
        return;
    }
    if (options.can_relearn && !core_may_grant(core, name.cluster)) {
        waiter->done(waiter, OUTCOME_RELEARN, job);
        job_tidy(job);
        return;
    }
    bool late = is_late(job, facts) || relearns_released_grant(job, options);
    if (!late && job->run && replaces(job, facts))
        end_replaced_run(job, facts);

    if (!late && !job->run)
        start_run(job, facts, options, waiter);
    else if (!late && is_same_run(facts, &job->run->facts))
        repeat_reserve(job, facts, waiter);
    else
        waiter->done(waiter, OUTCOME_LATE, job);
    job_tidy(job);
    queue_advance(core);
}
