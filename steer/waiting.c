/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/waiting.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "steer/private.h"

enum {
    /* How long a job's start or end may take to show in a snapshot. */
    IN_FLIGHT_MS = 10000,
    /* Longer than Slurm takes between two looks at a pending job, by default. */
    FORGET_AFTER_MS = 120000,
};

struct waiting *waiting_find(uint32_t id)
{
    for (size_t i = 0; i < steering.waiting_count; i++)
        if (steering.waiting[i].id == id)
            return &steering.waiting[i];
    return NULL;
}

struct waiting *waiting_note(const struct question *question)
{
    const struct job_view *job = question->job;
    struct waiting *waiting = waiting_find(job->id);

    if (!waiting) {
        if (steering.waiting_count == MAX_WAITING)
            return NULL;
        waiting = &steering.waiting[steering.waiting_count++];
        *waiting = (struct waiting){.id = job->id, .uid = job->uid, .since = time(NULL)};
    }
    memcpy(waiting->alias, job->alias, sizeof waiting->alias);
    snprintf(waiting->user, sizeof waiting->user, "%s", question->request.holder.user);
    policy_name_tenant(&steering.model->policy, &question->request.holder, waiting->tenant);
    waiting->seen_ms = clock_steady_ms();
    return waiting;
}

static void count_promise(struct waiting *waiting, bool counts)
{
    struct allocator *allocator = steering.model->policy.allocator;

    if (counts && !waiting->is_entered)
        allocator_enter(allocator, waiting->promise, true);
    else if (!counts && waiting->is_entered)
        allocator_lift(allocator, waiting->promise);
    waiting->is_entered = counts;
}

void waiting_set_promise(struct waiting *waiting, struct holding *promise)
{
    if (waiting->is_entered)
        count_promise(waiting, false);
    holding_free(waiting->promise);
    waiting->promise = promise;
}

void waiting_remove(struct waiting *waiting)
{
    size_t later = steering.waiting_count - (size_t)(waiting - steering.waiting) - 1;

    waiting_set_promise(waiting, NULL);
    refusal_free(&waiting->refusal);
    memmove(waiting, waiting + 1, later * sizeof *waiting);
    steering.waiting_count--;
}

void waiting_set_refusal(struct waiting *waiting, struct refusal *refusal, char *why, size_t size)
{
    if (refusal->reason)
        snprintf(why, size, "%s: %s", reason_word(refusal->reason), refusal->tenant_message);
    if (!waiting) {
        refusal_free(refusal);
        return;
    }
    if (refusal->reason && !waiting->refused_since)
        waiting->refused_since = time(NULL);
    refusal_free(&waiting->refusal);
    waiting->refusal = *refusal;
}

void waiting_forget_promises(void)
{
    for (size_t i = 0; i < steering.waiting_count; i++)
        waiting_set_promise(&steering.waiting[i], NULL);
}

static bool is_forgotten(const struct waiting *waiting)
{
    return clock_steady_ms() > waiting->seen_ms + FORGET_AFTER_MS;
}

static json_object *entry_json(const struct waiting *waiting)
{
    json_object *entry = json_object_new_object();
    char id[16];

    snprintf(id, sizeof id, "%" PRIu32, waiting->id);
    json_put_text(entry, "job", id);
    if (*waiting->alias)
        json_put_text(entry, "alias", waiting->alias);
    json_put_int(entry, "uid", waiting->uid);
    json_put_text(entry, "user", waiting->user);
    json_put_text(entry, "tenant", waiting->tenant);
    json_put_text(entry, "reason", reason_word(waiting->refusal.reason));
    json_put_text(entry, "message", waiting->refusal.message);
    json_put_text(entry, "tenant_message", waiting->refusal.tenant_message);
    json_put_int(entry, "since", waiting->since);
    json_put_int(entry, "starts", waiting->starts);
    return entry;
}

json_object *waiting_json(void)
{
    json_object *list = NULL;

    for (size_t i = 0; i < steering.waiting_count; i++) {
        const struct waiting *waiting = &steering.waiting[i];
        if (!waiting->refusal.reason || is_forgotten(waiting))
            continue;
        if (!list)
            list = json_object_new_array();
        json_push(list, entry_json(waiting));
    }
    return list;
}

/* Slurm knows sooner than the daemon that a job has ended. */
static bool has_just_ended(uint32_t job)
{
    const struct recent_end *end = &steering.recent_ends[job % MAX_RECENT_ENDS];

    return end->job == job && clock_steady_ms() < end->at_ms + IN_FLIGHT_MS;
}

/* Returns 0 if the holder has ended, and NEVER if Slurm cannot say when it will. */
static time_t expected_end(const struct held *held, time_t now)
{
    if (!held->job)
        return NEVER;
    if (has_just_ended(held->job))
        return 0;
    time_t ends = steering.slurm.job_state(held->job).ends;
    if (!ends)
        return NEVER;
    /* A job that is past its time limit still holds its trees. */
    if (ends <= now)
        return now + 1;
    return ends;
}

/*
 * A claim stands in for a grant until a snapshot shows it. While the daemon is away no snapshot
 * can, so its age counts only up to the last time that the daemon was heard.
 */
static bool is_lapsed_claim(const struct held *held)
{
    if (held->serial)
        return false;
    return !held->ends || steering.heard_ms > held->claimed_ms + IN_FLIGHT_MS;
}

void ledger_refresh(time_t now)
{
    struct model *model = steering.model;

    for (size_t i = steering.waiting_count; i-- > 0;) {
        struct waiting *waiting = &steering.waiting[i];
        if (is_forgotten(waiting) || !steering.slurm.job_state(waiting->id).is_pending)
            waiting_remove(waiting);
    }
    for (size_t i = model->held_count; i-- > 0;) {
        struct held *held = &model->held[i];
        held->ends = expected_end(held, now);
        if (is_lapsed_claim(held))
            model_drop(model, held);
    }
}

static bool is_ahead(const struct waiting *other, const struct job_view *job)
{
    if (other->id == job->id)
        return false;
    uint32_t priority = steering.slurm.job_state(other->id).priority;
    if (priority != job->priority)
        return priority > job->priority;
    /* Priorities are often equal: from Slurm 23.11, every job has 1 by default. */
    return other->id < job->id;
}

static bool promise_is_in_the_way(const struct waiting *other, const struct job_view *job,
                                  time_t when)
{
    bool overlaps = other->ends > when && other->starts - job->length < when;

    return other->promise && overlaps && is_ahead(other, job);
}

void ledger_set_time(const struct job_view *job, time_t when)
{
    struct model *model = steering.model;

    for (size_t i = 0; i < model->held_count; i++)
        model_count(model, &model->held[i], model->held[i].ends > when);
    for (size_t i = 0; i < steering.waiting_count; i++) {
        struct waiting *other = &steering.waiting[i];
        count_promise(other, promise_is_in_the_way(other, job, when));
    }
}
