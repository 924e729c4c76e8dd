/* Rebuilding the trees of a grant that the fabric has changed under. */
#include <stdlib.h>

#include "am/alloc/order.h"

/* One for each tree of the holding. To the search, each broken tree is a rail by itself. */
struct patient {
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
    }
    return true;
}

/* Adds the patient to the choice, if the idle fabric has a tree for it. */
static int examine(struct allocator *allocator, const struct tree *tree, struct patient *patient,
                   struct choice *choice)
{
    if (!(patient->adapters = calloc(tree->member_count, 2 * sizeof(uint32_t))))
        return -1;
    if (!find_members(allocator, tree, patient->adapters))
        return 0;
    patient->demand = (struct demand){.members = patient->adapters,
                                      .member_count = tree->member_count,
                                      .terminals = patient->adapters + tree->member_count,
                                      .preferred_id = tree->id};
    patient->rail.demands = &patient->demand;
    demand_find_terminals(&patient->demand, allocator);
    if (search_measure(&allocator->search, &patient->demand) < 0)
        return -1;
    if (patient->demand.lowest != NO_HEIGHT)
        choice->rails[choice->count++] = &patient->rail;
    return 0;
}

/* Chooses as many as fit: all if it can, and at least what a greedy pass finds. */
static int choose_most(struct allocator *allocator, const struct choice *choice)
{
    struct search *search = &allocator->search;
    unsigned budget = (unsigned)allocator->settings->tree_search_budget;
    unsigned greedy = choose_greedily(search, choice, choice->count);
    enum outcome outcome = OUTCOME_NONE;

    for (unsigned wanted = choice->count; wanted > greedy; wanted--, budget /= 2)
        if ((outcome = choose_rails(search, choice, wanted, budget)) == OUTCOME_FOUND ||
            outcome == OUTCOME_NO_MEMORY)
            return outcome == OUTCOME_FOUND ? 0 : -1;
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
static int find_cures(struct allocator *allocator, struct holding *holding,
                      struct patient *patients)
{
    const struct placement *placement = &holding->placement;
    struct choice choice = {calloc(placement->tree_count + 1, sizeof(struct rail *)), 0, 1};
    int result = choice.rails ? 0 : -1;

    allocator->search.type = placement->type;
    allocator->search.capacity = &allocator->ledger.capacity;
    allocator->search.needs_free_cables = placement->type == TREE_SAT;
    for (uint32_t i = 0; i < placement->tree_count && result == 0; i++) {
        if (!(patients[i].broken = holding->bookings[i]->missing > 0))
            continue;
        ledger_unbook(&allocator->ledger, holding->bookings[i]);
        result = examine(allocator, &placement->trees[i], &patients[i], &choice);
    }
    if (result == 0)
        result = choose_most(allocator, &choice);
    free(choice.rails);
    return result;
}

int allocator_repair(struct allocator *allocator, struct holding *holding, struct repair *repair)
{
    struct placement *placement = &holding->placement;
    struct patient *patients = calloc(placement->tree_count + 1, sizeof *patients);

    *repair = (struct repair){0};
    if (!patients)
        return -1;
    int result = find_cures(allocator, holding, patients);
    for (uint32_t i = placement->tree_count; i-- > 0;) {
        struct patient *patient = &patients[i];
        if (result == 0 && patient->rail.chosen) {
            result = rewrite(allocator->fabric, holding, i, &patient->demand);
            repair->rebuilt += result == 0;
        }
        if (patient->broken && result == 0 && !patient->rail.chosen) {
            ledger_remove_tree(&allocator->ledger, holding, i);
            repair->lost++;
        } else if (patient->broken) {
            ledger_book_tree(&allocator->ledger, holding->bookings[i], &placement->trees[i]);
        }
        free(patient->adapters);
        demand_free(&patient->demand);
    }
    free(patients);
    return result;
}
