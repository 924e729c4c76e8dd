/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When and where a job that insists can start, for backfill and for --test-only. */
#include <stdlib.h>

#include "steer/deadline.h"
#include "steer/decide.h"
#include "steer/ledger.h"
#include "steer/private.h"

/* The earliest start that has been found. */
struct plan {
    struct holding *trees; /* NULL until one is found */
    struct kept_choice kept;
    bool has_room_now;
};

static struct terms terms_for_plan(const struct search *search)
{
    return (struct terms){.mode = SELECT_PLANNED,
                          .candidates = search->selector->candidates,
                          .count = search->own.choice.nodes.count};
}

/* Takes over the trees, and keeps them if the job would start sooner there. */
static void keep_if_sooner(struct plan *plan, struct holding *trees, struct choice choice,
                           time_t trees_are_free)
{
    if (choice.start < trees_are_free)
        choice.start = trees_are_free;
    bool is_sooner = !plan->trees || choice.start < plan->kept.choice.start;
    if (!trees || !is_sooner || !kept_choice_set(&plan->kept, &choice)) {
        holding_free(trees);
        return;
    }
    holding_free(plan->trees);
    plan->trees = trees;
}

/* Returns whether Slurm's own nodes have trees by then. No other nodes are free sooner. */
static bool try_own_choice(struct search *search, time_t when, struct plan *plan)
{
    const struct choice *own = &search->own.choice;

    ledger_set_time(search->question.job, when < own->start ? own->start : when);
    ledger_leave_out(own->victims);
    struct holding *trees = question_try(&search->question, own->nodes, NULL);
    bool has_trees = trees != NULL;
    keep_if_sooner(plan, trees, *own, when);
    return has_trees;
}

/* Returns whether trees, and not nodes, decide the start then. If so, no later time is better. */
static bool try_time(struct search *search, time_t when, struct plan *plan)
{
    struct terms terms = terms_for_plan(search);

    if (try_own_choice(search, when, plan))
        return true;
    ledger_set_time(search->question.job, when);
    /* Among busy nodes, the first choice that has trees may be free much later than idle ones. */
    terms.only_idle = true;
    struct holding *trees = search_trees_in_range(search, &terms);
    terms.only_idle = false;
    if (!trees)
        trees = search_trees_in_range(search, &terms);
    /* Slurm reads the clock after us, so its "now" may be a second later than ours. */
    bool has_nodes_by_then =
        trees && (search->last.start <= when || search->last.start <= time(NULL));
    keep_if_sooner(plan, trees, search->last, when);
    return has_nodes_by_then;
}

/* Whether any of the candidates would have trees then, be they free or not. Slurm is not asked. */
static bool has_room_at(struct search *search, time_t when)
{
    struct terms terms = terms_for_plan(search);

    terms.without_slurm = true;
    ledger_set_time(search->question.job, when);
    return is_found(search_trees_in_range(search, &terms)) ||
           question_fits(&search->question, search->own.choice.nodes);
}

/* Returns an index, or the count if no time has room. Room mostly grows, so this bisects. */
static size_t first_time_with_room(struct search *search, const struct times *times)
{
    size_t low = 1, high = times->count;

    if (has_room_at(search, times->items[0]))
        return 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (has_room_at(search, times->items[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/*
 * The nodes that have trees first may stay busy for long, while others that get trees later are
 * free sooner. So this bisects for the first time at which the job has both.
 */
static void try_times(struct search *search, const struct times *times, struct plan *plan)
{
    size_t low = first_time_with_room(search, times), high = times->count;

    plan->has_room_now = low == 0;
    for (size_t at = low; low < high && !deadline_has_passed(); at = (low + high) / 2) {
        if (try_time(search, times->items[at], plan))
            high = at;
        else
            low = at + 1;
    }
}

static void try_preempting(struct search *search, time_t now, struct plan *plan)
{
    struct refusal refusal = {0};

    holding_free(question_try(&search->question, search->own.choice.nodes, &refusal));
    if (may_preempt(search, &refusal)) {
        struct holding *trees = preempt_for_nodes_and_trees(search, SELECT_PLANNED);
        keep_if_sooner(plan, trees, search->last, now);
    }
    refusal_free(&refusal);
}

static void plan_waiting_job(struct search *search, time_t now, struct plan *plan)
{
    struct times times = {0};

    plan->has_room_now = true;
    if (try_own_choice(search, now, plan))
        return;
    if (search->selector->preemptable.count)
        try_preempting(search, now, plan);
    if (!plan->trees && ledger_list_times(search->question.job, now, &times))
        try_times(search, &times, plan);
    free(times.items);
}

/* The job does not wait for other jobs' trees, so any nodes that can have trees will do. */
static void plan_required_job(struct search *search, time_t now, struct plan *plan)
{
    const struct choice *own = &search->own.choice;
    struct terms terms = terms_for_plan(search);

    if (try_own_choice(search, now, plan))
        return;
    ledger_set_time(search->question.job, NEVER);
    keep_if_sooner(plan, question_try(&search->question, own->nodes, NULL), *own, now);
    if (plan->trees)
        return;
    struct holding *trees = search_trees_in_range(search, &terms);
    keep_if_sooner(plan, trees, search->last, now);
}

/* Shows why the planned nodes have no trees now. There may be no reason, if they are only busy. */
static void explain_wait(const struct question *question, struct node_list planned)
{
    struct refusal refusal = {0};
    const struct refusal none = {0};

    ledger_set_time(question->job, time(NULL));
    if (is_found(question_try(question, planned, &refusal)))
        waiting_show(question, &none);
    else if (!deadline_has_passed())
        waiting_show(question, &refusal);
    refusal_free(&refusal);
}

/* Keeps the plan's trees from the jobs behind this one, and takes them out of the plan. */
static void promise(const struct question *question, struct plan *plan)
{
    struct waiting *waiting = waiting_note(question->job->id);
    time_t start = plan->kept.choice.start;

    if (!waiting)
        return;
    /* An explanation is costly, so it is made again only when the situation has changed. */
    if (waiting->promise.starts != start || plan->has_room_now != waiting->had_room)
        explain_wait(question, plan->kept.choice.nodes);
    waiting->had_room = plan->has_room_now;
    waiting_set_promise(waiting, plan->trees, start, start + question->job->length);
    plan->trees = NULL;
}

/* Backfill keeps no nodes for a job with no plan, so its earlier trees would be kept in vain. */
static void withdraw_promise(const struct search *search)
{
    struct waiting *waiting = waiting_find(search->question.job->id);

    if (waiting && search->selector->is_backfill)
        waiting_set_promise(waiting, NULL, 0, 0);
}

static bool take_own_plan(struct search *search)
{
    const struct choice *own = &search->own.choice;

    search->selector->set_plan(search->selector, own->nodes, own->start);
    return true;
}

/* The candidates are only the nodes that backfill has not promised to others, so look wider. */
static bool plan_without_trees(struct search *search)
{
    struct refusal refusal = {0};
    enum prospect prospect = find_prospect(search);

    /* The job will be refused, or is too large to plan for. Either way it needs its turn. */
    if (prospect == PROSPECT_NONE || prospect == PROSPECT_UNKNOWN)
        return take_own_plan(search);
    if (prospect == PROSPECT_AFTER_REPAIR && search->selector->is_backfill) {
        holding_free(question_try(&search->question, search->own.choice.nodes, &refusal));
        if (!deadline_has_passed())
            wait_for_repair(&search->question, &refusal);
    }
    refusal_free(&refusal);
    return false;
}

bool plan_start(struct search *search)
{
    const struct question *question = &search->question;
    struct plan plan = {0};
    time_t now = time(NULL);
    bool stands = true;

    if (question->waits)
        plan_waiting_job(search, now, &plan);
    else
        plan_required_job(search, now, &plan);
    if (!plan.trees) {
        withdraw_promise(search);
        stands = plan_without_trees(search);
    } else {
        const struct choice *planned = &plan.kept.choice;
        search->selector->set_plan(search->selector, planned->nodes, planned->start);
        /* The later components of a heterogeneous job must plan around this one even now. */
        bool is_needed = planned->start > now || question->job->leader;
        if (holding_placement(plan.trees)->tree_count == 0)
            withdraw_promise(search); /* it is planned within one NVLink domain */
        else if (search->selector->keeps_plan && question->waits && is_needed)
            promise(question, &plan);
    }
    holding_free(plan.trees);
    kept_choice_free(&plan.kept);
    return stands;
}
