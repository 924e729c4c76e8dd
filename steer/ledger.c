/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "steer/deadline.h"
#include "steer/private.h"

enum {
    /* How long a job's start or end may take to show in a snapshot. */
    IN_FLIGHT_MS = 10000,
    /* The promises that go to the daemon with a job must fit into one request. */
    MAX_KEPT_BYTES = 400000,
    MAX_RESERVATIONS = 64,
};

/* The reservations of Slurm's that keep trees. */
static struct {
    struct reserved {
        uint32_t id;
        uint64_t nodes_hash;
        bool is_seen;
        struct promise promise;
    } items[MAX_RESERVATIONS];
    size_t count;
    uint64_t stamp;
    /* Those in which a pending job insists on trees. */
    uint32_t insisted[MAX_RESERVATIONS];
    size_t insisted_count;
} reservations;

static void count_promise(struct promise *promise, bool counts)
{
    struct allocator *allocator = steering.model->policy.allocator;

    if (!promise->trees)
        return;
    if (counts && !promise->is_entered)
        allocator_enter(allocator, promise->trees, true);
    else if (!counts && promise->is_entered)
        allocator_lift(allocator, promise->trees);
    promise->is_entered = counts;
}

void promise_free(struct promise *promise)
{
    if (promise->is_entered)
        count_promise(promise, false);
    holding_free(promise->trees);
    *promise = (struct promise){0};
}

void ledger_forget_promises(void)
{
    while (steering.promised_count)
        waiting_set_promise(steering.promised[0], NULL, 0, 0);
    while (reservations.count)
        promise_free(&reservations.items[--reservations.count].promise);
    reservations.stamp = 0;
}

static bool overlaps(const struct promise *promise, const struct job_view *job, time_t when)
{
    return promise->ends > when && promise->starts - job->length < when;
}

static bool promise_is_in_the_way(const struct waiting *other, const struct job_view *job,
                                  time_t when)
{
    if (other->id == job->id)
        return false;
    struct job_state state = steering.slurm.job_state(other->id);
    /* Slurm chooses anew for each component as it starts it, and one must leave room for the next.
     */
    if (job->leader && state.leader == job->leader)
        return other->id < job->id || other->promise.starts <= time(NULL);
    if (!overlaps(&other->promise, job, when))
        return false;
    /* Slurm puts the jobs of reservations first. */
    if (state.has_reservation != (job->reservation != 0))
        return state.has_reservation;
    /* Slurm keeps nodes for the higher tier, so trees kept for the lower would block both. */
    if (state.tier != job->tier)
        return state.tier > job->tier;
    if (state.priority != job->priority)
        return state.priority > job->priority;
    /* Priorities are often equal: from Slurm 23.11, every job has 1 by default. */
    if (job->array_id)
        return other->id < job->array_id; /* a task gets a new id as it starts */
    return other->id < job->id;
}

/* Of two reservations that need the same trees, the older one has them. */
static bool reservation_is_in_the_way(const struct reserved *reserved, const struct job_view *job,
                                      time_t when)
{
    if (job->reservation && job->reservation <= reserved->id)
        return false;
    return overlaps(&reserved->promise, job, when);
}

void ledger_set_time(const struct job_view *job, time_t when)
{
    struct model *model = steering.model;

    /* Past the deadline nothing more is searched, so the ledger need not be right. */
    for (size_t i = 0; i < model->held_count && !deadline_has_passed(); i++) {
        struct held *held = &model->held[i];
        bool is_sibling = job->leader && held->leader == job->leader && held->ends;
        model_count(model, held, is_sibling || held->ends > when);
    }
    for (size_t i = 0; i < steering.promised_count && !deadline_has_passed(); i++) {
        struct waiting *other = steering.promised[i];
        count_promise(&other->promise, promise_is_in_the_way(other, job, when));
    }
    for (size_t i = 0; i < reservations.count; i++) {
        struct reserved *reserved = &reservations.items[i];
        count_promise(&reserved->promise, reservation_is_in_the_way(reserved, job, when));
    }
}

static int by_id(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

void ledger_leave_out(struct job_list jobs)
{
    struct model *model = steering.model;

    if (!jobs.count)
        return;
    uint32_t *ids = calloc(jobs.count, sizeof *ids);
    if (!ids)
        return;
    memcpy(ids, jobs.ids, jobs.count * sizeof *ids);
    qsort(ids, jobs.count, sizeof *ids, by_id);
    for (size_t i = 0; i < model->held_count && !deadline_has_passed(); i++) {
        struct held *held = &model->held[i];
        /* Slurm preempts a heterogeneous job whole, and names only its leader. */
        bool is_named = bsearch(&held->job, ids, jobs.count, sizeof *ids, by_id) ||
                        bsearch(&held->leader, ids, jobs.count, sizeof *ids, by_id);
        if (is_named)
            model_count(model, held, false);
    }
    free(ids);
}

/* Slurm knows sooner than the daemon that a job has ended. */
static bool has_just_ended(uint32_t job)
{
    const struct recent_end *end = &steering.recent_ends[job % MAX_RECENT_ENDS];

    return end->job == job && clock_steady_ms() < end->at_ms + IN_FLIGHT_MS;
}

/* The end is 0 if the holder has ended, and NEVER if Slurm cannot say when it will. */
static void ask_about_holder(struct held *held, time_t now)
{
    held->ends = NEVER;
    if (!held->job)
        return;
    struct job_state state = steering.slurm.job_state(held->job);
    if (state.ends) {
        held->uid = state.uid;
        held->has_uid = true;
        held->leader = state.leader;
        /* A job that is past its time limit still holds its trees. */
        held->ends = state.ends > now ? state.ends : now + 1;
    }
    if (has_just_ended(held->job))
        held->ends = 0;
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

/* The trees that a job with the default type would have on all these nodes. NULL if none fit. */
static struct holding *propose_for_nodes(struct node_list nodes)
{
    struct model *model = steering.model;
    struct strlist names = {.items = calloc(nodes.count + 1, sizeof(char *))};
    const struct alloc_request request = {
        .holder = {.cluster = steering.cluster,
                   .job = HOLDER_RESERVATION,
                   .tenant = HOLDER_RESERVATION},
        .shape = shape_of_words(&(struct words){0}, model->policy.settings, model->fabric),
        .hosts = &names,
        .unexplained = true};
    struct proposal proposal;

    if (!names.items)
        return NULL;
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t host = node_map_host(&model->map, nodes.nodes[i]);
        if (host != FABRIC_NONE && model->fabric->hosts[host].rail_count)
            names.items[names.count++] = model->fabric->hosts[host].name;
    }
    allocator_propose(model->policy.allocator, &request, &proposal);
    refusal_free(&proposal.refusal);
    free(names.items);
    return proposal.holding;
}

/* It avoids the trees of jobs that will still be running then, if there is a way around them. */
static void promise_to_reservation(struct reserved *reserved, const struct reservation_view *view)
{
    const struct job_view inside = {
        .reservation = view->id, .priority = UINT32_MAX, .length = view->ends - view->starts};

    promise_free(&reserved->promise);
    ledger_set_time(&inside, view->starts);
    struct holding *trees = propose_for_nodes(view->nodes);
    if (!trees) {
        ledger_set_time(&inside, NEVER);
        trees = propose_for_nodes(view->nodes);
    }
    reserved->promise =
        (struct promise){.trees = trees, .starts = view->starts, .ends = view->ends};
}

static bool is_insisted(uint32_t id)
{
    for (size_t i = 0; i < reservations.insisted_count; i++)
        if (reservations.insisted[i] == id)
            return true;
    return false;
}

static bool note_if_insisting(const struct job_view *job, void *unused)
{
    struct question question;

    (void)unused;
    if (!job->reservation || is_insisted(job->reservation))
        return true;
    question_init(&question, job);
    if (question.is_steered && words_insist(&question.ask.words))
        reservations.insisted[reservations.insisted_count++] = job->reservation;
    return reservations.insisted_count < MAX_RESERVATIONS && !deadline_has_passed();
}

/* NULL if there are too many. */
static struct reserved *find_or_add_reserved(uint32_t id)
{
    for (size_t i = 0; i < reservations.count; i++)
        if (reservations.items[i].id == id)
            return &reservations.items[i];
    if (reservations.count == MAX_RESERVATIONS)
        return NULL;
    reservations.items[reservations.count] = (struct reserved){.id = id};
    return &reservations.items[reservations.count++];
}

static void note_reservation(const struct reservation_view *view)
{
    uint64_t nodes_hash = 0;

    if (!view->has_license && !is_insisted(view->id))
        return;
    struct reserved *reserved = find_or_add_reserved(view->id);
    if (!reserved)
        return;
    reserved->is_seen = true;
    for (uint32_t i = 0; i < view->nodes.count; i++)
        nodes_hash = (nodes_hash ^ view->nodes.nodes[i]) * 0x100000001b3 + 1;
    if (nodes_hash == reserved->nodes_hash && view->starts == reserved->promise.starts &&
        view->ends == reserved->promise.ends)
        return;
    reserved->nodes_hash = nodes_hash;
    promise_to_reservation(reserved, view);
}

static void refresh_reservations(void)
{
    uint64_t stamp = steering.slurm.reservations_stamp();

    if (stamp == reservations.stamp)
        return;
    reservations.stamp = stamp;
    reservations.insisted_count = 0;
    for (size_t i = 0; i < reservations.count; i++)
        reservations.items[i].is_seen = false;
    if (stamp) {
        steering.slurm.visit_pending_jobs(note_if_insisting, NULL);
        steering.slurm.visit_reservations(note_reservation);
    }
    for (size_t i = reservations.count; i-- > 0;) {
        if (reservations.items[i].is_seen)
            continue;
        promise_free(&reservations.items[i].promise);
        reservations.items[i] = reservations.items[--reservations.count];
    }
}

void ledger_refresh(void)
{
    struct model *model = steering.model;
    time_t now = time(NULL);

    waiting_remove_stale();
    for (size_t i = model->held_count; i-- > 0;) {
        struct held *held = &model->held[i];
        ask_about_holder(held, now);
        if (is_lapsed_claim(held))
            model_drop(model, held);
    }
    refresh_reservations();
}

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

bool ledger_list_times(const struct job_view *job, time_t now, struct times *times)
{
    const struct model *model = steering.model;
    size_t most = model->held_count + steering.promised_count + reservations.count + 1;
    size_t distinct = 1;

    times->items = calloc(most, sizeof *times->items);
    if (!times->items)
        return false;
    times->items[0] = now;
    times->count = 1;
    for (size_t i = 0; i < model->held_count; i++)
        add_if_later(times, model->held[i].ends);
    for (size_t i = 0; i < steering.promised_count; i++)
        if (steering.promised[i]->id != job->id)
            add_if_later(times, steering.promised[i]->promise.ends);
    for (size_t i = 0; i < reservations.count; i++)
        add_if_later(times, reservations.items[i].promise.ends);
    qsort(times->items, times->count, sizeof *times->items, by_time);
    for (size_t i = 1; i < times->count; i++)
        if (times->items[i] != times->items[distinct - 1])
            times->items[distinct++] = times->items[i];
    times->count = distinct;
    return true;
}

static void add_if_entered(struct buffer *kept, const struct promise *promise)
{
    size_t length_before = kept->length;

    if (promise->is_entered && !deadline_has_passed())
        snapshot_add_holding(kept, promise->trees, true);
    if (kept->length > MAX_KEPT_BYTES)
        kept->length = length_before;
}

json_object *ledger_promises_json(void)
{
    struct buffer kept = {0};

    for (size_t i = 0; i < reservations.count; i++)
        add_if_entered(&kept, &reservations.items[i].promise);
    for (size_t i = 0; i < steering.promised_count; i++)
        add_if_entered(&kept, &steering.promised[i]->promise);
    return snapshot_write_holdings(&kept);
}
