/* Rebuilding the trees that have lost a part, to a change of the fabric or to another job. */
#include <stdlib.h>
#include <utlist.h>

#include "model/alloc/order.h"

/* One for each tree of the holding. To the search, each broken tree is a rail by itself. */
struct rebuild {
    bool broken;
    uint32_t *adapters; /* the members, and as much room again for the terminals */
    struct demand demand;
    struct rail rail;
};

static bool find_members(const struct allocator *allocator, const struct tree *tree,
                         uint32_t *adapters)
{
    for (uint32_t i = 0; i < tree->member_count; i++) {
        adapters[i] = fabric_find_adapter(allocator->fabric, tree->members[i].guid);
        if (adapters[i] == FABRIC_NONE || allocator->fabric->adapters[adapters[i]].ignored)
            return false;
        if (bitset_has(allocator->graph.drained_adapters, adapters[i]))
            return false;
    }
    return true;
}

/* Adds the candidate to the choice, if the idle fabric has a tree for it. */
static int consider(struct allocator *allocator, const struct tree *tree, struct rebuild *candidate,
                    struct choice *choice)
{
    if (!(candidate->adapters = calloc(tree->member_count, 2 * sizeof(uint32_t))))
        return -1;
    if (!find_members(allocator, tree, candidate->adapters))
        return 0;
    candidate->demand = (struct demand){.members = candidate->adapters,
                                        .member_count = tree->member_count,
                                        .terminals = candidate->adapters + tree->member_count,
                                        .preferred_id = tree->id};
    candidate->rail.demands = &candidate->demand;
    demand_find_terminals(&candidate->demand, allocator);
    if (search_measure(&allocator->search, &candidate->demand) < 0)
        return -1;
    if (candidate->demand.lowest != NO_HEIGHT)
        choice->rails[choice->count++] = &candidate->rail;
    return 0;
}

/* Chooses as many as fit: all if it can, and at least what a greedy pass finds. */
static int choose_most(struct allocator *allocator, const struct choice *choice)
{
    struct search *search = &allocator->search;
    unsigned budget = allocator->rules.budget;
    unsigned greedy = choose_greedily(search, choice, choice->count);
    enum search_result outcome = SEARCH_NONE;

    for (unsigned wanted = choice->count; wanted > greedy; wanted--, budget /= 2)
        if ((outcome = choose_rails(search, choice, wanted, budget)) == SEARCH_FOUND ||
            outcome == SEARCH_NO_MEMORY)
            return outcome == SEARCH_FOUND ? 0 : -1;
    if (greedy < choice->count)
        choose_greedily(search, choice, choice->count);
    return 0;
}

/* Changes the tree and its empty booking together, or neither. */
static int rewrite(const struct fabric *fabric, struct holding *holding, uint32_t position,
                   const struct demand *demand)
{
    struct tree *tree = &holding->placement.trees[position];
    struct tree size = {.member_count = tree->member_count, .link_count = demand->route.count - 1};
    struct booking *booking = booking_create(holding, &size);

    if (!booking || tree_follow_route(tree, fabric, &demand->route) < 0) {
        free(booking);
        return -1;
    }
    for (uint32_t i = 0; i < tree->member_count; i++)
        tree->members[i].switch_guid =
            fabric->switches[fabric->adapters[demand->members[i]].switch_index].guid;
    free(holding->bookings[position]);
    holding->bookings[position] = booking;
    return 0;
}

/* Unbooks the broken trees and looks for new ones. */
static int find_new_routes(struct allocator *allocator, struct holding *holding,
                           struct rebuild *candidates)
{
    const struct placement *placement = &holding->placement;
    struct choice choice = {calloc(placement->tree_count + 1, sizeof(struct rail *)), 0, 1};
    int result = choice.rails ? 0 : -1;

    allocator->search.type = placement->type;
    allocator->search.capacity = &allocator->ledger.capacity;
    allocator->search.needs_free_cables = placement->type == TREE_SAT;
    for (uint32_t i = 0; i < placement->tree_count && result == 0; i++) {
        if (!(candidates[i].broken = holding->bookings[i]->missing > 0))
            continue;
        ledger_unbook(&allocator->ledger, holding->bookings[i]);
        result = consider(allocator, &placement->trees[i], &candidates[i], &choice);
    }
    if (result == 0)
        result = choose_most(allocator, &choice);
    free(choice.rails);
    return result;
}

int allocator_repair(struct allocator *allocator, struct holding *holding, struct repair *repair)
{
    struct placement *placement = &holding->placement;
    struct rebuild *candidates = calloc(placement->tree_count + 1, sizeof *candidates);

    *repair = (struct repair){0};
    if (!candidates)
        return -1;
    allocator_read_rules(allocator);
    int result = find_new_routes(allocator, holding, candidates);
    for (uint32_t i = placement->tree_count; i-- > 0;) {
        struct rebuild *candidate = &candidates[i];
        if (result == 0 && candidate->rail.chosen) {
            result = rewrite(allocator->fabric, holding, i, &candidate->demand);
            repair->rebuilt += result == 0;
        }
        if (candidate->broken && result == 0 && !candidate->rail.chosen) {
            repair->lost++;
        } else if (candidate->broken) {
            booking_follow_tree(holding->bookings[i], &allocator->graph, &placement->trees[i]);
            ledger_book(&allocator->ledger, holding->bookings[i]);
        }
        free(candidate->adapters);
        demand_free(&candidate->demand);
    }
    free(candidates);
    holding_remove_unbooked(holding);
    ledger_touch(&allocator->ledger, holding);
    allocator->ledger.takings++;
    return result;
}

static bool members_are_free(struct allocator *allocator, const struct booking *booking)
{
    const struct order order = {.allocator = allocator};
    const struct use *members = booking->uses + booking->switch_count;
    bool streams = booking->holding->placement.type == TREE_SAT;

    for (uint32_t i = 0; i < booking->adapter_count; i++) {
        uint32_t adapter = members[i].hop.index;
        if (order_adapter_is_full(&order, adapter))
            return false;
        if (streams && allocator->ledger.adapters[adapter].streams)
            return false;
    }
    return true;
}

static bool route_is_free(const struct capacity *capacity, const struct booking *booking)
{
    enum tree_type type = booking->holding->placement.type;

    for (uint32_t i = 0; i < booking->switch_count; i++) {
        struct hop hop = booking->uses[i].hop;
        if (!bitset_has(capacity->roomy[type], hop.index))
            return false;
        if (!bitset_has(capacity->free_ids[hop.index], booking->id))
            return false;
        if (type == TREE_SAT && hop.up && capacity->cable_streams[hop.up->cable])
            return false;
    }
    return true;
}

bool allocator_refit(struct allocator *allocator, struct proposal *proposal)
{
    struct ledger *ledger = &allocator->ledger;
    struct holding *holding = proposal->holding;
    uint64_t takings = ledger->takings;
    struct repair repair;

    allocator_read_rules(allocator);
    for (uint32_t i = 0; i < holding->placement.tree_count; i++)
        if (!members_are_free(allocator, holding->bookings[i]))
            return false;

    /* Book the trees that still fit, and have the others repaired around them. */
    for (uint32_t i = 0; i < holding->placement.tree_count; i++) {
        struct booking *booking = holding->bookings[i];
        if (route_is_free(&ledger->capacity, booking))
            ledger_book(ledger, booking);
        else
            *booking = (struct booking){.holding = holding, .missing = 1};
    }
    DL_APPEND(ledger->holdings, holding);
    int result = allocator_repair(allocator, holding, &repair);
    ledger_lift(ledger, holding);
    ledger->takings = takings;
    proposal->basis = takings;
    return result == 0 && repair.lost == 0;
}
