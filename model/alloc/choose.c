#include "model/alloc/choose.h"

#include <stdlib.h>

enum {
    TERMINALS_PER_STEP = 1024
};

struct subsets {
    struct search *search;
    struct choice choice;
    unsigned wanted, budget;
    struct demand **demands; /* those of the rails chosen so far */
};

static void unplace_rail(struct search *search, struct rail *rail, unsigned groups)
{
    for (unsigned i = 0; i < groups; i++)
        joint_unplace(search, &rail->demands[i]);
}

static void unplace_all(struct search *search, const struct choice *choice)
{
    for (unsigned i = 0; i < choice->count; i++)
        unplace_rail(search, choice->rails[i], choice->groups);
}

static bool place_rail(struct search *search, struct rail *rail, unsigned groups)
{
    for (unsigned i = 0; i < groups; i++) {
        if (!joint_place(search, &rail->demands[i])) {
            unplace_rail(search, rail, groups);
            return false;
        }
    }
    return true;
}

/* Stops trying once `least` is out of reach. */
static unsigned take_in_turn(struct search *search, const struct choice *choice, unsigned least,
                             unsigned most)
{
    unsigned taken = 0;

    for (unsigned i = 0; i < choice->count; i++) {
        struct rail *rail = choice->rails[i];
        rail->chosen = taken < most && taken + choice->count - i >= least &&
                       place_rail(search, rail, choice->groups);
        taken += rail->chosen;
    }
    unplace_all(search, choice);
    return taken;
}

unsigned choose_greedily(struct search *search, const struct choice *choice, unsigned most)
{
    return take_in_turn(search, choice, 0, most);
}

struct demand *choose_find_blocked(struct search *search, const struct rail *rail, unsigned groups)
{
    for (unsigned i = 0; i < groups; i++)
        if (!search_route(search, &rail->demands[i]))
            return &rail->demands[i];
    return NULL;
}

/* Moves the rails that fit by themselves to the front, and counts them while enough may. */
static unsigned sift_rails(struct search *search, const struct choice *choice, unsigned wanted)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < choice->count; i++) {
        struct rail *rail = choice->rails[i];
        bool fits = kept + choice->count - i >= wanted &&
                    (rail->chosen || !choose_find_blocked(search, rail, choice->groups));
        rail->chosen = false;
        if (fits) {
            choice->rails[i] = choice->rails[kept];
            choice->rails[kept++] = rail;
        }
    }
    return kept;
}

/* Where other rails could stand in, one hard set of them may not spend the whole budget. */
static enum search_result solve_chosen(struct subsets *subsets, unsigned chosen)
{
    bool has_spares = subsets->choice.count > subsets->wanted;

    if (has_spares && subsets->budget == 0)
        return SEARCH_OVER_BUDGET;
    if (!has_spares && chosen < subsets->wanted)
        return SEARCH_FOUND;
    unsigned reserve = has_spares ? --subsets->budget * 3 / 4 : 0;
    subsets->budget -= reserve;
    enum search_result outcome =
        joint_solve(subsets->search, subsets->demands, (size_t)chosen * subsets->choice.groups,
                    &subsets->budget);
    subsets->budget += reserve;
    return outcome;
}

/* Adds rails from `first` on. A set that does not fit rules out all that contain it. */
static enum search_result extend(struct subsets *subsets, unsigned first, unsigned chosen)
{
    const struct choice *choice = &subsets->choice;
    enum search_result result = SEARCH_NONE;

    if (chosen == subsets->wanted)
        return SEARCH_FOUND;
    for (unsigned i = first; i + subsets->wanted - chosen <= choice->count; i++) {
        struct rail *rail = choice->rails[i];
        for (unsigned group = 0; group < choice->groups; group++)
            subsets->demands[(size_t)chosen * choice->groups + group] = &rail->demands[group];
        enum search_result outcome = solve_chosen(subsets, chosen + 1);
        if (outcome == SEARCH_FOUND)
            outcome = extend(subsets, i + 1, chosen + 1);
        rail->chosen = outcome == SEARCH_FOUND;
        if (outcome == SEARCH_FOUND || outcome == SEARCH_NO_MEMORY)
            return outcome;
        if (outcome == SEARCH_OVER_BUDGET)
            result = outcome;
        unplace_rail(subsets->search, rail, choice->groups);
    }
    return result;
}

/* A step takes time in proportion to the job's trees, so a large job gets fewer. */
static unsigned scale_budget(const struct choice *choice, unsigned wanted, unsigned budget)
{
    size_t terminals = 0;

    for (unsigned i = 0; i < wanted; i++)
        for (unsigned group = 0; group < choice->groups; group++)
            terminals += choice->rails[i]->demands[group].terminal_count;
    return (unsigned)(budget / (1 + terminals / TERMINALS_PER_STEP));
}

enum search_result choose_rails(struct search *search, const struct choice *choice, unsigned wanted,
                                unsigned budget)
{
    struct subsets subsets = {search, *choice, wanted, budget, NULL};

    if (take_in_turn(search, choice, wanted, wanted) == wanted)
        return SEARCH_FOUND;
    if (choice->count < wanted || (wanted == 1 && choice->groups == 1))
        return SEARCH_NONE;
    subsets.choice.count = sift_rails(search, choice, wanted);
    if (subsets.choice.count < wanted)
        return SEARCH_NONE;
    subsets.budget = scale_budget(choice, wanted, budget);
    subsets.demands = calloc((size_t)wanted * choice->groups + 1, sizeof *subsets.demands);
    if (!subsets.demands)
        return SEARCH_NO_MEMORY;
    enum search_result outcome = extend(&subsets, 0, 0);
    unplace_all(search, choice);
    free(subsets.demands);
    return outcome;
}
