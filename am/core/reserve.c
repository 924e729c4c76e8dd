/* From a reserve to its verdict. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* Whether trees of ended jobs are still on their way back, and may be what this run needs. */
bool run_awaits_removals(const struct job *job)
{
    for (const struct grant *grant = job->core->ending; grant; grant = grant->next)
        if (grant->state != GRANT_STUCK &&
            (grant->attempt <= job->run->awaited_attempt ||
             refusal_blames(&job->run->refusal, grant->cluster, grant->job_id)))
            return true;
    return false;
}

/* A job that has ended is no reason for a refusal; the driver that cannot let go of it is. */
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

/* The caller is to ask Slurm, and come back. */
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

/* Components end together, so one that waited for the others' trees would wait for ever. */
static bool is_blocked_by_own_components(const struct job *job)
{
    const struct strlist *holders = &job->run->refusal.holders;

    for (size_t i = 0; i < holders->count; i++) {
        struct job *holder;
        HASH_FIND_STR(job->core->jobs, holders->items[i], holder);
        if (!holder || !holder->run || !holder->run->grant || !are_components(job, holder))
            return false;
    }
    return holders->count > 0;
}

void run_decided(struct job *job, struct holding *holding)
{
    struct core *core = job->core;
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
    if (!run->refusal.contended) {
        record_refusal(job);
        return;
    }
    if (run->holder_is_suspended)
        refusal_append(&run->refusal,
                       "; a job in the way is suspended, and a suspended job keeps its trees");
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

void run_time_out(struct job *job)
{
    struct run *run = job->run;

    if (run->state == RUN_QUEUED && !run->refusal.reason)
        run_deny(job, REASON_DRIVER_ERROR, "the search for trees did not end in time");
    else if (run->state == RUN_QUEUED)
        refuse(job);
    else if (run->state == RUN_GRANTING)
        run_deny(job, REASON_DRIVER_ERROR, "the %s did not confirm the grant in time",
                 run->grant->state == GRANT_PENDING || run->grant->state == GRANT_CONFIRMING
                     ? "disk"
                     : "driver");
    job_announce_verdict(job);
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
    struct holder holder = job_holder(job);
    run->observed = !policy_enforces(&core->policy, &holder);
    if (core->settings->mode != MODE_OFF)
        policy_name_tenant(&core->policy, &holder, run->tenant);
    run->provisional = options.provisional;
    run->knows_host_names = options.knows_host_names;
    run->holder_is_suspended = options.holder_is_suspended;
    if (options.kept &&
        (run->kept_claims = calloc(options.kept->count + 1, sizeof *run->kept_claims))) {
        run->kept = *options.kept;
        *options.kept = (struct holding_copies){0};
    }
    run->arrived_ms = core_now(core);
    if (!run->observed && !options.provisional && options.wait_ms)
        run->wait_until = run->arrived_ms + options.wait_ms;
    waiter_park(waiter, job);
    if (core->settings->mode == MODE_OFF) {
        settle(job, RUN_SKIPPED);
    } else {
        queue_join(job);
        run->search_need = SEARCH_AND_EXPLAIN;
    }
}

/* As requests_are_equal. */
static int asks_for_the_same(const struct job *job, const struct job_facts *facts)
{
    const struct job_facts *known = &job->run->facts;
    const struct fabric *fabric = job->core->fabric;
    struct job_name name = {job->cluster, job->id};
    struct job_request first, second;
    struct error error;

    if (!words_repeat(&known->words, &facts->words))
        return 0;
    if (!strcmp(known->hosts, facts->hosts))
        return 1;
    enum reason reason = job_request_init(&first, fabric, name, known, &error);
    enum reason other = job_request_init(&second, fabric, name, facts, &error);
    second.asked.shape = first.asked.shape;
    int same = !reason && !other ? requests_are_equal(fabric, &first.asked, &second.asked)
                                 : -(reason == REASON_DRIVER_ERROR || other == REASON_DRIVER_ERROR);
    job_request_free(&first);
    job_request_free(&second);
    return same;
}

static void repeat(struct job *job, const struct job_facts *facts, struct waiter *waiter)
{
    struct job_facts *known = &job->run->facts;
    int same = asks_for_the_same(job, facts);

    if (same <= 0) {
        waiter->done(waiter, same ? OUTCOME_NO_MEMORY : OUTCOME_CONFLICT, job);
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
    return fresh->restart == 0 ||
           (fresh->submitted > known->submitted && fresh->restart <= known->restart);
}

/* A requeue raises the restart count. */
static bool replaces(const struct job *job, const struct job_facts *fresh)
{
    const struct job_facts *known = &job->run->facts;
    bool is_from_before_step = core_is_from_the_future(job->core, fresh->stamp) &&
                               !core_is_from_the_future(job->core, known->stamp);
    bool is_later = !is_from_before_step && job_ran_before(job, fresh->stamp - 1);

    if (is_another_job(fresh, known))
        return is_later;
    return fresh->restart > known->restart &&
           (is_later || !fresh->submitted || fresh->submitted >= known->submitted);
}

/* Whether the run has been released already. Stamps decide, unless the clock was put back. */
static bool is_late(const struct job *job, const struct job_facts *facts)
{
    if (job->run && facts->submitted && facts->submitted == job->run->facts.submitted &&
        facts->restart == job->run->facts.restart)
        return false; /* it is the one that holds the job now */
    if (job->released_restart >= 0 && facts->restart > job->released_restart)
        return false;
    bool is_ahead = core_is_from_the_future(job->core, facts->stamp);
    if (core_is_from_the_future(job->core, job->released_stamp) != is_ahead)
        return is_ahead && facts->restart < job->released_restart;
    return facts->stamp <= job->released_stamp;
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
    bool late = is_late(job, facts);
    if (!late && job->run && replaces(job, facts)) {
        int64_t replaced = earlier(job->run->facts.stamp, facts->stamp - 1);
        if (replaced > job->released_stamp) {
            job->released_stamp = replaced;
            job->released_restart = -1;
        }
        job->arrival = 0;
        job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_LATE);
        job_drop_run(job, "the job was started again");
    }
    if (late || (job->run && (facts->restart != job->run->facts.restart ||
                              is_another_job(facts, &job->run->facts))))
        waiter->done(waiter, OUTCOME_LATE, job);
    else if (job->run)
        repeat(job, facts, waiter);
    else
        start(job, facts, options, waiter);
    job_tidy(job);
    queue_advance(core);
}
