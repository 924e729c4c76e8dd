/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a job would get trees, now or later. */
#include <stdlib.h>
#include <string.h>

#include "steer/private.h"

enum {
    /* How often one search may ask Slurm's own plugin to choose. */
    MAX_SELECTS_IF_IDLE = 8,
    MAX_SELECTS = 4,
    MAX_SELECTS_AT_LATER_TIMES = 2,
    /* How many start times one plan may try. */
    MAX_PLANNED_TIMES = 3,
};

/* A search for nodes that Slurm accepts and that have trees. It must not be moved. */
struct search {
    struct question question;
    struct selection selection;
    struct selector *selector;
    unsigned selects_left;
    struct node_list chosen; /* the selector's last choice, which the selector owns */
    time_t start;            /* when Slurm could start the job there */
};

/* The chooser calls this with each offer of hosts, and Slurm's own plugin chooses among them. */
static uint32_t pick(struct selection *selection, const uint32_t *offer, uint32_t count,
                     uint32_t *picked)
{
    struct search *search = CONTAINER_OF(selection, struct search, selection);
    struct node_list nodes = {.nodes = steering.map.offered, .count = count};

    if (!search->selects_left)
        return 0;
    search->selects_left--;
    for (uint32_t i = 0; i < count; i++)
        nodes.nodes[i] = steering.map.node_of_host[offer[i]];
    if (!search->selector->select(search->selector, nodes, &search->chosen, &search->start))
        return 0;
    return nodes_find_hosts(search->chosen, picked);
}

/* Returns false if the job is not steered. Otherwise the ledger is as the job would find it now. */
static bool search_begin(struct search *search, const struct job_view *job, time_t now)
{
    *search = (struct search){0};
    question_init(&search->question, job);
    if (!search->question.is_steered)
        return false;
    ledger_refresh(now);
    ledger_set_time(job, now);
    return true;
}

/* Returns false when out of memory. */
static bool set_candidates(struct search *search, struct node_list candidates,
                           struct selector *selector)
{
    const struct job_view *job = search->question.job;

    if (!nodes_prepare(candidates))
        return false;
    uint32_t count = nodes_find_hosts(candidates, steering.map.candidates);
    search->selector = selector;
    search->selects_left = MAX_SELECTS;
    search->selection = (struct selection){.candidates = steering.map.candidates,
                                           .candidate_count = count,
                                           .wanted = job->wanted,
                                           .fewest = job->fewest,
                                           .widest_first = true,
                                           .pick = pick};
    if (search->selection.wanted > count)
        search->selection.wanted = count;
    return true;
}

/* Returns the trees of search->chosen, which the caller frees, or NULL if no choice has any. */
static struct holding *find_trees(struct search *search)
{
    return chooser_steer(steering.model->chooser, &steering.model->policy,
                         &search->question.request, &search->selection);
}

static bool has_trees(struct search *search)
{
    struct holding *trees = find_trees(search);
    bool is_found = trees != NULL;

    holding_free(trees);
    return is_found;
}

static enum treatment treatment_of(const struct question *question)
{
    const struct words *words = &question->ask.words;

    if (!question->is_steered)
        return TREAT_AS_STOCK;
    if (words->need != NEED_WAIT || question->shares_gpus)
        return TREAT_STEERED;
    if (words->wait_seconds && question_seconds_left(question) <= 0)
        return TREAT_STEERED;
    return TREAT_WAITING;
}

enum treatment steering_treatment(const struct job_view *job)
{
    struct question question;

    pthread_mutex_lock(&steering.lock);
    question_init(&question, job);
    enum treatment treatment = treatment_of(&question);
    pthread_mutex_unlock(&steering.lock);
    return treatment;
}

bool steering_place(const struct job_view *job, struct node_list candidates, bool are_idle,
                    struct selector *selector)
{
    struct search search;
    bool is_placed = false;

    pthread_mutex_lock(&steering.lock);
    if (search_begin(&search, job, time(NULL)) && set_candidates(&search, candidates, selector)) {
        /* Slurm accepts most offers of idle nodes, so it pays to begin with the narrow ones. */
        if (are_idle) {
            search.selection.widest_first = false;
            search.selects_left = MAX_SELECTS_IF_IDLE;
        }
        is_placed = has_trees(&search);
    }
    pthread_mutex_unlock(&steering.lock);
    return is_placed;
}

/* Takes these jobs' trees out of the ledger, until its time is set again. */
static void lift_trees_of(struct node_list jobs)
{
    struct model *model = steering.model;

    for (size_t i = 0; i < model->held_count; i++)
        for (uint32_t j = 0; j < jobs.count; j++)
            if (model->held[i].job == jobs.nodes[j])
                model_count(model, &model->held[i], false);
}

/* Whether the job would get no trees on the chosen nodes, and waiting could mend that. */
static bool is_worth_waiting(struct search *search, struct node_list chosen,
                             struct node_list usable, struct selector *selector,
                             struct refusal *refusal)
{
    struct holding *trees = question_try(&search->question, chosen, refusal);

    if (trees) {
        holding_free(trees);
        return false;
    }
    if (refusal->contended)
        return true;
    /* These nodes can never have trees. See whether others could, once all jobs have ended. */
    enum reason reason = refusal->reason;
    if (!reason)
        reason = REASON_UNKNOWN_HOST;
    refusal_set(refusal, reason, "the nodes that are free can have no trees; others can");
    ledger_set_time(search->question.job, NEVER);
    return set_candidates(search, usable, selector) && has_trees(search);
}

bool steering_holds_back(const struct job_view *job, struct node_list chosen,
                         struct node_list preempted_jobs, struct node_list usable,
                         struct selector *selector, char *why, size_t size)
{
    struct refusal refusal = {0};
    struct search search;
    bool holds_back = false;

    pthread_mutex_lock(&steering.lock);
    if (search_begin(&search, job, time(NULL))) {
        lift_trees_of(preempted_jobs);
        holds_back = is_worth_waiting(&search, chosen, usable, selector, &refusal);
    }
    if (holds_back)
        waiting_set_refusal(waiting_note(&search.question), &refusal, why, size);
    else
        refusal_free(&refusal);
    pthread_mutex_unlock(&steering.lock);
    return holds_back;
}

/* Now, and each later time at which trees come free, in rising order. */
struct times {
    time_t *items;
    size_t count;
};

static int by_time(const void *left, const void *right)
{
    time_t a = *(const time_t *)left, b = *(const time_t *)right;

    return (a > b) - (a < b);
}

static void add_if_later(struct times *times, time_t when)
{
    if (when > times->items[0] && when != NEVER)
        times->items[times->count++] = when;
}

/* The caller frees the items. Returns false when out of memory. */
static bool list_times(time_t now, struct times *times)
{
    const struct model *model = steering.model;
    size_t distinct = 1;

    times->items = calloc(model->held_count + steering.waiting_count + 1, sizeof *times->items);
    if (!times->items)
        return false;
    times->items[0] = now;
    times->count = 1;
    for (size_t i = 0; i < model->held_count; i++)
        add_if_later(times, model->held[i].ends);
    for (size_t i = 0; i < steering.waiting_count; i++)
        if (steering.waiting[i].promise)
            add_if_later(times, steering.waiting[i].ends);
    qsort(times->items, times->count, sizeof *times->items, by_time);
    for (size_t i = 1; i < times->count; i++)
        if (times->items[i] != times->items[distinct - 1])
            times->items[distinct++] = times->items[i];
    times->count = distinct;
    return true;
}

/* Whether any of the candidates would have trees then, be they free or not. Slurm is not asked. */
static bool has_room_at(struct search *search, time_t when)
{
    struct selection asking_slurm = search->selection;

    ledger_set_time(search->question.job, when);
    search->selection.pick = NULL;
    search->selection.widest_first = false;
    bool has_room = has_trees(search);
    search->selection = asking_slurm;
    return has_room;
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

/* The earliest start that has been found. */
struct plan {
    struct holding *trees; /* NULL until one is found */
    struct node_list *nodes;
    time_t start;
};

/* Searches with the trees that are free at that time, and keeps the result if it starts sooner. */
static void try_time(struct search *search, time_t when, struct plan *plan)
{
    ledger_set_time(search->question.job, when);
    struct holding *trees = find_trees(search);
    if (!trees)
        return;
    time_t start = search->start;
    if (start < when)
        start = when;
    if (plan->trees && start >= plan->start) {
        holding_free(trees);
        return;
    }
    holding_free(plan->trees);
    plan->trees = trees;
    plan->start = start;
    plan->nodes->count = search->chosen.count;
    memcpy(plan->nodes->nodes, search->chosen.nodes, search->chosen.count * sizeof(uint32_t));
}

/*
 * The nodes that have trees first may stay busy for long, while others that get trees later are
 * free sooner. So this also tries times between the first with room and the start that it found.
 */
static void find_earliest_start(struct search *search, const struct times *times, size_t first,
                                struct plan *plan)
{
    size_t at = first, end = times->count;

    for (unsigned tries = 1; tries <= MAX_PLANNED_TIMES && at < end; tries++) {
        search->selects_left = tries == 1 ? MAX_SELECTS : MAX_SELECTS_AT_LATER_TIMES;
        try_time(search, times->items[at], plan);
        /* Later times cannot give an earlier start than the one found, so skip them. */
        while (plan->trees && end > at + 1 && times->items[end - 1] >= plan->start)
            end--;
        bool next_is_last = tries + 1 == MAX_PLANNED_TIMES;
        /* With nothing found yet, spend the last try on the time that has the most room. */
        if (!plan->trees && next_is_last && at + 1 < end)
            at = end - 1;
        else
            at = (at + end + 1) / 2;
    }
}

/* Notes why the planned nodes have no trees now. There may be no reason, if they are only busy. */
static void explain_wait(const struct question *question, struct waiting *waiting,
                         struct node_list planned, char *why, size_t size)
{
    struct refusal refusal = {0};

    ledger_set_time(question->job, time(NULL));
    struct holding *trees = question_try(question, planned, &refusal);
    if (trees) {
        refusal_free(&refusal);
        refusal = (struct refusal){0};
    }
    holding_free(trees);
    waiting_set_refusal(waiting, &refusal, why, size);
}

/* Keeps the plan's trees from the jobs behind this one, and takes them out of the plan. */
static void promise(const struct question *question, struct plan *plan, bool has_room_now,
                    char *why, size_t size)
{
    struct waiting *waiting = waiting_note(question);

    if (!waiting)
        return;
    waiting_set_promise(waiting, plan->trees);
    plan->trees = NULL;
    /* An explanation is costly, so it is made again only when the situation has changed. */
    bool had_room = !waiting->refusal.reason;
    if (waiting->starts != plan->start || had_room != has_room_now)
        explain_wait(question, waiting, *plan->nodes, why, size);
    waiting->starts = plan->start;
    waiting->ends = plan->start + question->job->length;
}

enum plan_result steering_plan(const struct job_view *job, struct node_list candidates,
                               bool promises, struct selector *selector, struct node_list *planned,
                               time_t *start, char *why, size_t size)
{
    enum plan_result result = PLAN_NEVER;
    struct plan plan = {.nodes = planned};
    struct times times = {0};
    struct search search;
    time_t now = time(NULL);

    pthread_mutex_lock(&steering.lock);
    if (!search_begin(&search, job, now) || !set_candidates(&search, candidates, selector))
        goto done;
    if (!list_times(now, &times))
        goto done;
    size_t first = first_time_with_room(&search, &times);
    find_earliest_start(&search, &times, first, &plan);
    if (plan.trees) {
        result = PLAN_FOUND;
        *start = plan.start;
        if (promises && plan.start > now)
            promise(&search.question, &plan, first == 0, why, size);
    } else if (has_room_at(&search, NEVER)) {
        result = PLAN_NOT_NOW;
    }
done:
    holding_free(plan.trees);
    free(times.items);
    pthread_mutex_unlock(&steering.lock);
    return result;
}
