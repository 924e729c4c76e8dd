/*
 * The jobs in an order's way are found by experiment: their trees are lifted out of the counters,
 * and the order is searched for again. First comes one set that is enough and has no job to spare,
 * and then, for each job in that set, the jobs whose end would do in place of its own.
 */
#include "model/alloc/holders.h"

#include <stdlib.h>

#include "model/alloc/grow.h"

enum {
    /* Work is counted in switches and adapters that are lifted or put back. */
    MOST_WORK = 2000000,
    MOST_WORK_UNDER_DEADLINE = 200000,
    /* On a large, crowded fabric nearly every job could stand in, and a refusal must be quick. */
    MOST_WORK_FOR_STAND_INS = 100000,
    WORK_PER_TREE = 40,
    WORK_PER_TERMINAL = 8,
    /* One experiment gets this fraction of tree_search_budget. */
    BUDGET_DIVISOR = 8,
};

struct inquiry {
    struct holders *holders;
    struct order *order;
    enum tree_type type;
    uint64_t number; /* marks the holdings that are suspects already */
    size_t capacity;
    int64_t work_left, work_per_search;
    bool was_unsure; /* a search has ended with no answer */
    bool out_of_memory;
};

/* A run of suspects, from `first` up to but not including `end`. */
struct range {
    struct suspect *first, *end;
};

static int64_t end_of(const struct alloc_request *request, const struct holding *holding)
{
    /* What is kept for a waiting job has no end in sight. */
    if (holding->is_claim)
        return HOLDER_NO_END;
    if (request->can_preempt && request->can_preempt(request->preemptor, &holding->holder))
        return 0;
    return holder_end(&holding->holder);
}

static void add_suspect(struct inquiry *inquiry, struct holding *holding)
{
    struct holders *holders = inquiry->holders;

    if (holding->suspected_in == inquiry->number)
        return;
    if (holders->count == inquiry->capacity) {
        size_t capacity = 2 * inquiry->capacity + 16;
        struct suspect *suspects = reallocarray(holders->suspects, capacity, sizeof *suspects);
        if (!suspects) {
            inquiry->out_of_memory = true;
            return;
        }
        holders->suspects = suspects;
        inquiry->capacity = capacity;
    }
    holding->suspected_in = inquiry->number;
    holders->suspects[holders->count++] =
        (struct suspect){.holding = holding, .ends = end_of(inquiry->order->request, holding)};
}

static void add_users(struct inquiry *inquiry, const struct use *uses, bool streams_only)
{
    for (const struct use *use = uses; use; use = use->next)
        if (!streams_only || use->booking->holding->placement.type == TREE_SAT)
            add_suspect(inquiry, use->booking->holding);
}

static void add_adapter_users(struct inquiry *inquiry, uint32_t adapter, bool streams_only)
{
    const struct fabric_host *host = order_whole_host(inquiry->order, adapter);
    const struct adapter_load *loads = inquiry->order->allocator->ledger.adapters;

    add_users(inquiry, loads[adapter].uses, streams_only);
    for (uint32_t i = 0; host && i < host->adapter_count; i++)
        add_users(inquiry, loads[host->rails[i]].uses, false);
}

/* Adds the jobs that have the only place on an adapter or leaf that the order cannot go round. */
static void add_plainly_needed(struct inquiry *inquiry)
{
    const struct order *order = inquiry->order;
    const struct allocator *allocator = order->allocator;
    bool is_exclusive = allocator->rules.jobs_per_hca == 1;

    if (order->wanted < order->rail_count)
        return;
    if (is_exclusive || inquiry->type == TREE_SAT)
        for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++)
            add_adapter_users(inquiry, order->adapters[i], !is_exclusive);
    if (inquiry->type != TREE_SAT)
        return;
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++) {
        const struct demand *demand = &order->demands[i];
        for (uint32_t j = 0; j < demand->terminal_count; j++)
            if (allocator->graph.devices[demand->terminals[j]].streams == 1)
                add_users(inquiry, allocator->ledger.switch_uses[demand->terminals[j]], true);
    }
}

/* A job that has used up a limit by itself must end anyway, whatever else it holds. */
static void add_sole_holder_of_limit(struct inquiry *inquiry)
{
    const struct order *order = inquiry->order;
    const struct allowance *allowance = order->request->allowance;

    if (!allowance->sole_holder ||
        allowance->beside_sole_holder >= (int64_t)order->wanted * order->groups)
        return;
    for (struct holding *holding = order->allocator->ledger.holdings; holding;
         holding = holding->next)
        if (holding->serial == allowance->sole_holder)
            add_suspect(inquiry, holding);
}

/* Adds to the set the switches that lie between a terminal and a root on an idle fabric. */
static void add_reach(struct search *search, const struct demand *demand, uint64_t *reach)
{
    const struct graph *graph = search->graph;
    const uint64_t *capable = graph->capable[search->type];
    unsigned height = search_height_limit(search, demand);
    size_t words = graph->words;

    bitset_copy(search->rings, capable, words);
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        bitset_intersect(search->rings,
                         graph_ball(graph, search->type, demand->terminals[i], height), words);
    grow_rings(search, capable, height);
    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        for (unsigned radius = 0; radius <= height; radius++) {
            const uint64_t *near = graph_ball(graph, search->type, demand->terminals[i], radius);
            const uint64_t *ring = search->rings + (height - radius) * words;
            for (size_t word = 0; word < words; word++)
                reach[word] |= near[word] & ring[word];
        }
    }
}

static void add_reach_of_type(struct inquiry *inquiry, enum tree_type type, uint64_t *reach)
{
    struct order *order = inquiry->order;

    if (inquiry->type != TREE_ANY && inquiry->type != type)
        return;
    if (order_shortlist(order, type, VIEW_ANY_CABLE) < 0) {
        inquiry->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
        if (order->demands[i].lowest != NO_HEIGHT)
            add_reach(&order->allocator->search, &order->demands[i], reach);
}

static bool touches(const struct holding *holding, const uint64_t *switches)
{
    for (uint32_t i = 0; i < holding->placement.tree_count; i++)
        for (uint32_t j = 0; j < holding->bookings[i]->switch_count; j++)
            if (bitset_has(switches, holding->bookings[i]->uses[j].hop.index))
                return true;
    return false;
}

static void add_users_within(struct inquiry *inquiry, const uint64_t *reach)
{
    const struct allocator *allocator = inquiry->order->allocator;
    size_t words = allocator->graph.words;

    /* A wide reach would come across each job many times, so then it is quicker to go by job. */
    if (bitset_count_common(reach, reach, words) > allocator->fabric->switch_count / 4) {
        for (struct holding *holding = allocator->ledger.holdings; holding; holding = holding->next)
            if (touches(holding, reach))
                add_suspect(inquiry, holding);
        return;
    }
    for (uint32_t i = 0; (i = bitset_next(reach, words, i)) != BITSET_END; i++)
        add_users(inquiry, allocator->ledger.switch_uses[i], false);
}

/* Adds every job that has a tree where one of the order's could be. */
static void add_neighbours(struct inquiry *inquiry)
{
    const struct order *order = inquiry->order;
    const struct allocator *allocator = order->allocator;
    size_t words = allocator->graph.words;
    uint64_t *reach = calloc(words, sizeof *reach);

    if (!reach) {
        inquiry->out_of_memory = true;
        return;
    }
    add_reach_of_type(inquiry, TREE_SAT, reach);
    add_reach_of_type(inquiry, TREE_LLT, reach);
    add_users_within(inquiry, reach);
    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++)
        add_adapter_users(inquiry, order->adapters[i], false);
    free(reach);
}

static void set_lifted(struct inquiry *inquiry, struct suspect *suspect, bool is_lifted)
{
    if (suspect->is_lifted == is_lifted)
        return;
    suspect->is_lifted = is_lifted;
    inquiry->work_left -=
        ledger_count_holding(&inquiry->order->allocator->ledger, suspect->holding, !is_lifted);
}

/* Lifts or puts back those that are not yet known to help. Returns how many those are. */
static size_t set_rest_lifted(struct inquiry *inquiry, struct range range, bool is_lifted)
{
    size_t count = 0;

    for (struct suspect *suspect = range.first; suspect < range.end; suspect++) {
        if (suspect->helps)
            continue;
        set_lifted(inquiry, suspect, is_lifted);
        count++;
    }
    return count;
}

static bool fits_as(struct inquiry *inquiry, enum tree_type type)
{
    struct order *order = inquiry->order;
    struct allocator *allocator = order->allocator;
    unsigned budget = allocator->rules.budget / BUDGET_DIVISOR;

    if (inquiry->type != TREE_ANY && inquiry->type != type)
        return false;
    inquiry->work_left -= inquiry->work_per_search;
    enum search_result outcome = SEARCH_NO_MEMORY;
    if (order_shortlist(order, type, VIEW_LIVE) == 0)
        outcome = choose_rails(&allocator->search, &order->choice, order->wanted, budget);
    if (outcome == SEARCH_NO_MEMORY)
        inquiry->out_of_memory = true;
    if (outcome == SEARCH_OVER_BUDGET) {
        inquiry->work_left -= inquiry->work_per_search * budget;
        inquiry->was_unsure = true;
    }
    return outcome == SEARCH_FOUND;
}

static bool fits(struct inquiry *inquiry)
{
    return fits_as(inquiry, TREE_LLT) || fits_as(inquiry, TREE_SAT);
}

static bool must_stop(const struct inquiry *inquiry)
{
    return inquiry->work_left <= 0 || inquiry->out_of_memory ||
           search_is_interrupted(&inquiry->order->allocator->search);
}

static struct range first_half(struct range range)
{
    return (struct range){range.first, range.first + (range.end - range.first) / 2};
}

static struct range second_half(struct range range)
{
    return (struct range){first_half(range).end, range.end};
}

/*
 * The order fits while the range is lifted. Puts back all that it can do without, the last first.
 * Returns whether that is all of them. If it must stop, the rest stay lifted.
 */
static bool put_back_needless(struct inquiry *inquiry, struct range range, bool has_needed)
{
    if (must_stop(inquiry))
        return false;
    if (!has_needed) {
        if (set_rest_lifted(inquiry, range, false) == 0 || fits(inquiry))
            return true;
        set_rest_lifted(inquiry, range, true);
    }
    if (range.end - range.first > 1) {
        bool must_be_in_first = put_back_needless(inquiry, second_half(range), false);
        put_back_needless(inquiry, first_half(range), must_be_in_first);
    }
    return false;
}

/* The order does not fit. Looks in the range for jobs that change that, and says if it has some. */
static bool find_stand_ins(struct inquiry *inquiry, struct range range)
{
    if (must_stop(inquiry))
        return false;
    bool has_some = set_rest_lifted(inquiry, range, true) > 0 && fits(inquiry);
    set_rest_lifted(inquiry, range, false);
    if (!has_some)
        return false;
    if (range.end - range.first == 1) {
        range.first->helps = true;
        return true;
    }
    bool in_first = find_stand_ins(inquiry, first_half(range));
    bool in_second = find_stand_ins(inquiry, second_half(range));
    if (in_first || in_second)
        return true;

    /* It takes jobs from both halves. */
    set_rest_lifted(inquiry, range, true);
    put_back_needless(inquiry, range, true);
    bool is_checked = !must_stop(inquiry);
    for (struct suspect *suspect = range.first; suspect < range.end; suspect++) {
        if (suspect->helps || !suspect->is_lifted)
            continue;
        suspect->helps = is_checked;
        set_lifted(inquiry, suspect, false);
    }
    return is_checked;
}

static int compare_ends(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;

    if (a->ends != b->ends)
        return (a->ends > b->ends) - (a->ends < b->ends);
    return (a->holding->serial > b->holding->serial) - (a->holding->serial < b->holding->serial);
}

/* Lifts the fewest of the range's first jobs that are enough. Returns where those end. */
static struct suspect *lift_first_to_end(struct inquiry *inquiry, struct range range)
{
    struct suspect *too_few = range.first, *enough = range.end;
    ptrdiff_t stride = 1;

    while (enough - too_few > 1 && !must_stop(inquiry)) {
        struct suspect *middle = too_few + (enough - too_few) / 2;
        /* A few jobs are enough as a rule, and lifting many is slow. So start small. */
        if (middle - too_few > stride)
            middle = too_few + stride;
        stride *= 2;
        if (stride > range.end - range.first)
            stride = range.end - range.first;
        set_rest_lifted(inquiry, (struct range){too_few, middle}, true);
        set_rest_lifted(inquiry, (struct range){middle, enough}, false);
        if (fits(inquiry))
            enough = middle;
        else
            too_few = middle;
    }
    set_rest_lifted(inquiry, (struct range){too_few, enough}, true);
    return enough;
}

static void hold_routes(const struct order *order,
                        void (*apply)(struct capacity *, enum tree_type, const struct route *))
{
    struct allocator *allocator = order->allocator;

    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
        if (order->rails[i / order->groups].chosen)
            apply(&allocator->ledger.capacity, allocator->search.type, &order->demands[i].route);
}

/* Whether each of the holding's trees, taken by itself, still has its switches, id and cables. */
static bool has_its_place(const struct capacity *capacity, const struct holding *holding)
{
    enum tree_type type = holding->placement.type;

    for (uint32_t i = 0; i < holding->placement.tree_count; i++) {
        const struct booking *booking = holding->bookings[i];
        for (const struct use *use = booking->uses; use < booking->uses + booking->switch_count;
             use++) {
            if (!bitset_has(capacity->roomy[type], use->hop.index) ||
                !bitset_has(capacity->free_ids[use->hop.index], booking->id))
                return false;
            if (type == TREE_SAT && use->hop.up && capacity->cable_streams[use->hop.up->cable])
                return false;
        }
    }
    return true;
}

/*
 * The order has just been found to fit. Puts back the jobs that seem clear of its routes, which
 * saves a search for each of them, and then makes sure of that.
 */
static void put_back_clear(struct inquiry *inquiry, struct range range)
{
    const struct order *order = inquiry->order;

    hold_routes(order, capacity_take);
    for (struct suspect *suspect = range.end; suspect-- > range.first;)
        if (has_its_place(&order->allocator->ledger.capacity, suspect->holding))
            set_lifted(inquiry, suspect, false);
    hold_routes(order, capacity_give);
    if (!fits(inquiry))
        set_rest_lifted(inquiry, range, true);
}

/* Leaves lifted a set that is enough, has no job to spare, and is the first such to be gone. */
static void lift_least(struct inquiry *inquiry, struct range range)
{
    qsort(range.first, (size_t)(range.end - range.first), sizeof *range.first, compare_ends);
    range.end = lift_first_to_end(inquiry, range);
    /* The last of them is known to be needed with the others. */
    range.end--;
    if (range.first < range.end && !must_stop(inquiry) && fits(inquiry))
        put_back_clear(inquiry, range);
    for (struct suspect *suspect = range.end; suspect-- > range.first && !must_stop(inquiry);) {
        if (!suspect->is_lifted)
            continue;
        set_lifted(inquiry, suspect, false);
        if (!fits(inquiry))
            set_lifted(inquiry, suspect, true);
    }
}

/* With all others lifted, a job that is still in the way by itself is needed. */
static void find_needed(struct inquiry *inquiry, struct range range)
{
    set_rest_lifted(inquiry, range, true);
    for (struct suspect *suspect = range.first; suspect < range.end; suspect++) {
        if (!suspect->helps || must_stop(inquiry))
            continue;
        set_lifted(inquiry, suspect, false);
        suspect->is_needed = !fits(inquiry) && !inquiry->was_unsure;
        set_lifted(inquiry, suspect, true);
        if (suspect->is_needed)
            inquiry->holders->suffice = true;
    }
    set_rest_lifted(inquiry, range, false);
}

/* Each job of the first set has all others lifted and put back at least twice. */
static int64_t least_work_for_stand_ins(struct range range)
{
    int64_t parts = 0, helping = 0;

    for (const struct suspect *suspect = range.first; suspect < range.end; suspect++) {
        const struct holding *holding = suspect->holding;
        for (uint32_t i = 0; i < holding->placement.tree_count; i++)
            parts += holding->bookings[i]->switch_count + holding->bookings[i]->adapter_count;
        helping += suspect->helps;
    }
    return 4 * parts * helping;
}

static void search_neighbours(struct inquiry *inquiry, struct range range)
{
    struct holders *holders = inquiry->holders;

    lift_least(inquiry, range);
    holders->is_unchecked = must_stop(inquiry) || inquiry->was_unsure;
    for (struct suspect *suspect = range.first; suspect < range.end; suspect++)
        suspect->helps = suspect->is_lifted;
    if (inquiry->work_left > MOST_WORK_FOR_STAND_INS)
        inquiry->work_left = MOST_WORK_FOR_STAND_INS;
    holders->is_partial = true;
    if (holders->is_unchecked || least_work_for_stand_ins(range) > inquiry->work_left / 3)
        return;

    find_needed(inquiry, range);
    for (struct suspect *suspect = range.first; suspect < range.end; suspect++) {
        if (!suspect->is_lifted || suspect->is_needed)
            continue;
        set_lifted(inquiry, suspect, false);
        while (find_stand_ins(inquiry, range))
            continue;
        set_lifted(inquiry, suspect, true);
        if (!must_stop(inquiry) && !inquiry->was_unsure)
            holders->suffice = true;
    }
    holders->is_partial = must_stop(inquiry) || inquiry->was_unsure;
}

static int64_t work_of_search(const struct order *order)
{
    int64_t work = (int64_t)order->rail_count * order->width;

    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
        work += WORK_PER_TREE + (int64_t)WORK_PER_TERMINAL * order->demands[i].terminal_count;
    return work;
}

int holders_find(struct holders *holders, struct order *order, enum tree_type type,
                 bool is_at_limit)
{
    struct inquiry inquiry = {.holders = holders,
                              .order = order,
                              .type = type,
                              .number = ++order->allocator->refusals,
                              .work_left = MOST_WORK,
                              .work_per_search = work_of_search(order)};

    if (order->allocator->search.must_stop)
        inquiry.work_left = MOST_WORK_UNDER_DEADLINE;
    if (is_at_limit)
        add_sole_holder_of_limit(&inquiry);
    add_plainly_needed(&inquiry);
    size_t plain = holders->count;
    for (size_t i = 0; i < plain; i++) {
        holders->suspects[i].helps = holders->suspects[i].is_needed = true;
        set_lifted(&inquiry, &holders->suspects[i], true);
    }
    holders->suffice = plain > 0;

    bool may_fit = plain > 0 || is_at_limit;
    if (!may_fit || !fits(&inquiry))
        add_neighbours(&inquiry);
    if (holders->count > plain)
        search_neighbours(&inquiry, (struct range){holders->suspects + plain,
                                                   holders->suspects + holders->count});

    for (size_t i = 0; i < holders->count; i++) {
        struct suspect *suspect = &holders->suspects[i];
        if (suspect->is_lifted && suspect->ends > holders->clears_at)
            holders->clears_at = suspect->ends;
        set_lifted(&inquiry, suspect, false);
    }
    if (inquiry.out_of_memory)
        return -1;
    return 0;
}

void holders_free(struct holders *holders)
{
    free(holders->suspects);
    *holders = (struct holders){0};
}
