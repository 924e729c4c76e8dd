/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/deferral.h"

#include <string.h>

#include "steer/deadline.h"
#include "steer/ledger.h"
#include "steer/private.h"

/* When all pending jobs were last gone through. Once a second is enough. */
static time_t swept;

/* Returns the job's entry, or NULL if the job is not ours to defer. */
static struct waiting *defer(uint32_t id, time_t seconds)
{
    time_t now = time(NULL), begins = steering.slurm.job_state(id).begins;
    struct waiting *waiting = waiting_note(id);

    if (!waiting || !begins)
        return NULL;
    if (begins != waiting->deferral.until) {
        /* A begin time in the future that we did not set is the user's, or a requeue's. */
        if (begins > now)
            return NULL;
        waiting->deferral = (struct deferral){.own_begin = begins};
    }
    waiting->deferral.until = now + seconds;
    steering.slurm.set_begin_time(id, waiting->deferral.until);
    waiting_set_promise(waiting, NULL, 0, 0);
    if (!steering.next_pass || waiting->deferral.until < steering.next_pass)
        steering.next_pass = waiting->deferral.until;
    return waiting;
}

/* Returns false if the job is not yet eligible, and so is not waiting for the limit. */
static bool defer_at_limit(uint32_t id, int64_t allowance)
{
    struct waiting *waiting = defer(id, DEFERRAL_SECONDS);

    if (!waiting)
        return false;
    waiting->deferral.is_for_limit = true;
    waiting->deferral.allowance = allowance;
    return true;
}

void deferral_begin(uint32_t id, time_t seconds)
{
    /* The job may have stopped this pass, so the jobs behind it need another. */
    if (defer(id, seconds))
        steering.slurm.ask_for_pass();
}

static void resume(struct waiting *waiting)
{
    struct deferral *deferral = &waiting->deferral;

    if (deferral->until && steering.slurm.job_state(waiting->id).begins == deferral->until)
        steering.slurm.set_begin_time(waiting->id, deferral->own_begin);
    *deferral = (struct deferral){0};
}

void deferral_resume(uint32_t id)
{
    struct waiting *waiting = waiting_find(id);

    if (waiting)
        resume(waiting);
}

void deferral_resume_all(void)
{
    for (struct waiting *waiting = steering.waiting; waiting; waiting = waiting->hh.next)
        resume(waiting);
    swept = 0;
}

/* One walk through the pending jobs. */
struct sweep {
    const struct job_view *cause;
    /* The last job whose limits were worked out. The jobs of a pile are mostly alike. */
    struct job_view known;
    int64_t allowance;
    struct refusal refusal;
    bool is_cut_short;
};

static bool is_same_text(const char *a, const char *b)
{
    return a == b || (a && b && !strcmp(a, b));
}

/* A job further back has at least the same promises in its way, so it is allowed no more. */
static bool is_alike_and_behind(const struct job_view *job, const struct job_view *known)
{
    if (!known->id || job->uid != known->uid || job->priority > known->priority)
        return false;
    return is_same_text(job->account, known->account) &&
           is_same_text(job->partition, known->partition) && is_same_text(job->qos, known->qos);
}

static void work_out_limits(struct sweep *sweep, const struct question *question)
{
    if (is_alike_and_behind(question->job, &sweep->known) && sweep->allowance <= 0)
        return;
    refusal_free(&sweep->refusal);
    sweep->refusal = (struct refusal){0};
    ledger_set_time(question->job, time(NULL));
    sweep->allowance = question_allowance(question, &sweep->refusal);
    sweep->known = *question->job;
}

/* Returns whether the job is one to look at: the cause's tenant's, or one whose deferral is old. */
static bool is_due(const struct sweep *sweep, const struct job_view *job,
                   const struct waiting *waiting)
{
    if (waiting && waiting->deferral.is_for_limit)
        return waiting->deferral.until < time(NULL) + DEFERRAL_SECONDS / 2;
    /* A component's limit may be used up by its own job, which no wait would mend. */
    if (job->leader)
        return false;
    return job->uid == sweep->cause->uid ||
           (job->account && is_same_text(job->account, sweep->cause->account));
}

static bool defer_if_at_limit(const struct job_view *job, void *context)
{
    struct sweep *sweep = context;
    const struct waiting *waiting = waiting_find(job->id);
    struct question question;

    if (!is_due(sweep, job, waiting))
        return true;
    question_init(&question, job);
    if (question.may_need_no_trees)
        question.waits = false;
    if (question.is_steered && question.waits)
        work_out_limits(sweep, &question);
    sweep->is_cut_short = deadline_has_passed();
    if (sweep->is_cut_short)
        return false;
    if (!question.is_steered || !question.waits)
        return true;
    if (waiting && waiting->deferral.is_for_limit) {
        if (sweep->allowance <= waiting->deferral.allowance)
            defer_at_limit(job->id, waiting->deferral.allowance);
    } else if (sweep->refusal.reason && defer_at_limit(job->id, sweep->allowance)) {
        waiting_show(&question, &sweep->refusal);
    }
    return true;
}

void deferral_begin_at_limit(const struct question *question)
{
    struct sweep sweep = {.cause = question->job};
    int64_t allowance = question_allowance(question, NULL);

    /* A limit that depends on the hosts cannot be checked without them, so it is not renewed. */
    if (allowance == INT64_MAX) {
        deferral_begin(question->job->id, DEFERRAL_SECONDS);
        return;
    }
    defer_at_limit(question->job->id, allowance);
    steering.slurm.ask_for_pass();
    if (swept == time(NULL))
        return;
    steering.slurm.visit_pending_jobs(defer_if_at_limit, &sweep);
    refusal_free(&sweep.refusal);
    if (!sweep.is_cut_short)
        swept = time(NULL);
}
