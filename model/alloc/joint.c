/*
 * Conflict-based search. When a tree does not fit beside the job's others, the route it would take
 * alone shows a switch, cable or id that one tree too many wants. In any solution one of those
 * trees does without it, so banning it for each in turn misses none, detours included.
 */
#include "model/alloc/joint.h"

#include "model/alloc/bounds.h"

enum {
    MAX_BANS = 512,
    MAX_RIVALS = WHOLE_SHARE + 1, /* a tree takes at least one percent of a switch */
    SHORTEST_ATTEMPT_STEPS = 32,
};

struct joint {
    struct search *search;
    struct demand **demands;
    size_t count;
    unsigned steps_left;
    uint32_t shuffler;
    struct ban bans[MAX_BANS];
};

struct conflict {
    struct ban over;
    uint32_t rivals[MAX_RIVALS]; /* positions in joint.demands */
    unsigned count;
};

bool joint_place(struct search *search, struct demand *demand)
{
    if (!demand->placed && search_route(search, demand)) {
        capacity_take(search->capacity, search->type, &demand->route);
        demand->placed = true;
    }
    return demand->placed;
}

void joint_unplace(struct search *search, struct demand *demand)
{
    if (demand->placed)
        capacity_give(search->capacity, search->type, &demand->route);
    demand->placed = false;
}

/* Applies capacity_give or capacity_take to all that is placed, to look underneath it. */
static void for_placed(struct joint *joint,
                       void (*apply)(struct capacity *, enum tree_type, const struct route *))
{
    for (size_t i = 0; i < joint->count; i++)
        if (joint->demands[i]->placed)
            apply(joint->search->capacity, joint->search->type, &joint->demands[i]->route);
}

static bool route_alone(struct joint *joint, struct demand *demand)
{
    for_placed(joint, capacity_give);
    bool found = search_route(joint->search, demand);
    for_placed(joint, capacity_take);
    return found;
}

static bool hop_uses(struct hop hop, unsigned id, const struct ban *what)
{
    switch (what->kind) {
    case BAN_SWITCH:
        return hop.index == what->index;
    case BAN_ID:
        return hop.index == what->index && id == what->detail;
    case BAN_BUNDLE:
        return hop.up && ((hop.index == what->index && hop.up->peer == what->detail) ||
                          (hop.index == what->detail && hop.up->peer == what->index));
    default:
        return hop.up && hop.up->cable == what->detail;
    }
}

static bool route_uses(const struct route *route, const struct ban *what)
{
    for (uint32_t i = 0; i < route->count; i++)
        if (hop_uses(route->hops[i], route->id, what))
            return true;
    return false;
}

/* What the placed trees have used up of a route that would fit without them. */
static struct ban find_shortage(const struct search *search, const struct route *route)
{
    const struct capacity *capacity = search->capacity;
    struct ban id = {.kind = BAN_ID, .detail = route->id};

    for (const struct hop *hop = route->hops; hop < route->hops + route->count; hop++) {
        if (!bitset_has(capacity->roomy[search->type], hop->index))
            return (struct ban){.kind = BAN_SWITCH, .index = hop->index};
        if (!bitset_has(capacity->free_ids[hop->index], route->id))
            id.index = hop->index;
        if (!hop->up || !search->needs_free_cables)
            continue;
        if (search->static_trees && capacity->cable_streams[hop->up->cable])
            return (struct ban){.kind = BAN_CABLE, .detail = hop->up->cable};
        if (capacity_free_cables(capacity, hop->index, hop->up->peer) == 0)
            return (struct ban){.kind = BAN_BUNDLE, .index = hop->index, .detail = hop->up->peer};
    }
    return id;
}

static void find_conflict(const struct joint *joint, uint32_t stuck, struct conflict *conflict)
{
    conflict->over = find_shortage(joint->search, &joint->demands[stuck]->route);
    conflict->count = 0;
    for (uint32_t i = 0; i < joint->count && conflict->count < MAX_RIVALS - 1; i++)
        if (joint->demands[i]->placed && route_uses(&joint->demands[i]->route, &conflict->over))
            conflict->rivals[conflict->count++] = i;
    conflict->rivals[conflict->count++] = stuck;
}

/* Returns the position of one that does not fit, or the count. */
static uint32_t place_all(struct joint *joint, uint32_t first)
{
    for (size_t i = 0; i < joint->count; i++) {
        uint32_t position = (uint32_t)((first + i) % joint->count);
        if (!joint_place(joint->search, joint->demands[position]))
            return position;
    }
    return (uint32_t)joint->count;
}

/* A number below the limit. The sequence is fixed, so one question always gets one answer. */
static unsigned shuffle(struct joint *joint, unsigned limit)
{
    joint->shuffler = joint->shuffler * 1664525 + 1013904223;
    return (unsigned)((uint64_t)joint->shuffler * limit >> 32);
}

/* Going back needs no undoing: trees that are placed under more bans are valid under fewer. */
static enum search_result branch(struct joint *joint, uint32_t first)
{
    struct search *search = joint->search;
    enum search_result outcome = SEARCH_NONE;
    struct conflict conflict;
    uint32_t stuck = place_all(joint, first);

    if (stuck == joint->count)
        return SEARCH_FOUND;
    if (!route_alone(joint, joint->demands[stuck]))
        return SEARCH_NONE;
    find_conflict(joint, stuck, &conflict);
    /* Moving another tree first succeeds more often than moving the stuck one, which is last. */
    unsigned turn = shuffle(joint, 4) ? 0 : shuffle(joint, conflict.count);
    for (unsigned i = 0; i < conflict.count && outcome == SEARCH_NONE; i++) {
        struct demand *rival = joint->demands[conflict.rivals[(i + turn) % conflict.count]];
        if (joint->steps_left == 0 || search->ban_count == MAX_BANS)
            return SEARCH_OVER_BUDGET;
        joint->steps_left--;
        conflict.over.demand = rival;
        joint->bans[search->ban_count++] = conflict.over;
        joint_unplace(search, rival);
        if (route_alone(joint, rival))
            outcome = branch(joint, stuck);
        search->ban_count--;
    }
    return outcome;
}

/* Luby's sequence, 1 1 2 1 1 2 4 1 1 2..., which gives each length of attempt the same time. */
static unsigned luby(unsigned position)
{
    unsigned length = 1;

    while (length < position)
        length = 2 * length + 1;
    return length == position ? (length + 1) / 2 : luby(position - length / 2);
}

/* A wrong early ban can cost any number of steps, so keep starting afresh, in another order. */
static enum search_result branch_with_restarts(struct joint *joint, unsigned *budget)
{
    enum search_result outcome = SEARCH_OVER_BUDGET;

    joint->search->bans = joint->bans;
    for (unsigned attempt = 1; outcome == SEARCH_OVER_BUDGET && *budget > 0; attempt++) {
        unsigned steps = SHORTEST_ATTEMPT_STEPS * luby(attempt);
        joint->steps_left = steps = steps < *budget ? steps : *budget;
        outcome = branch(joint, shuffle(joint, (unsigned)joint->count));
        *budget -= steps - joint->steps_left;
    }
    joint->search->bans = NULL;
    return outcome;
}

enum search_result joint_solve(struct search *search, struct demand **demands, size_t count,
                               unsigned *budget)
{
    struct joint joint = {.search = search, .demands = demands, .count = count};

    if (place_all(&joint, 0) == count)
        return SEARCH_FOUND;
    for_placed(&joint, capacity_give);
    int possible = bounds_allow(search, demands, count);
    for_placed(&joint, capacity_take);
    if (possible <= 0)
        return possible < 0 ? SEARCH_NO_MEMORY : SEARCH_NONE;
    return branch_with_restarts(&joint, budget);
}
