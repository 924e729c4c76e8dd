#include "am/alloc/bounds.h"

#include <stdlib.h>

/* The sets that are kept for each demand. */
enum {
    TERMINALS,
    ROOTS,
    PARENTS,
    SETS
};

struct bounds {
    struct search *search;
    struct demand *const *demands;
    size_t count, words;
    uint64_t *sets; /* SETS for each demand, and SETS more for unions */
};

static uint64_t *set_of(const struct bounds *bounds, size_t demand, int which)
{
    return bounds->sets + (demand * SETS + (size_t)which) * bounds->words;
}

static bool enough_roots(const struct bounds *bounds)
{
    const uint64_t *roots = set_of(bounds, bounds->count, ROOTS);
    size_t room = 0;

    for (uint32_t i = 0; (i = bitset_next(roots, bounds->words, i)) != BITSET_END; i++)
        room += capacity_room(bounds->search->capacity, bounds->search->type, i);
    return room >= bounds->count;
}

static unsigned count_exits(const struct bounds *bounds, uint32_t terminal, uint64_t *peers)
{
    const struct search *search = bounds->search;
    unsigned exits = 0;

    bitset_intersect(peers, graph_row(search->graph, search_cables(search), terminal),
                     bounds->words);
    for (uint32_t i = 0; (i = bitset_next(peers, bounds->words, i)) != BITSET_END; i++) {
        unsigned room = capacity_room(search->capacity, search->type, i);
        unsigned cables =
            search->needs_free_cables ? capacity_free_cables(search->capacity, terminal, i) : room;
        exits += cables < room ? cables : room;
    }
    return exits;
}

/* Each tree needs room on its terminal, and a way out of it that leads towards a root. */
static bool terminal_suffices(const struct bounds *bounds, uint32_t terminal)
{
    const struct search *search = bounds->search;
    uint64_t *peers = set_of(bounds, bounds->count, PARENTS);
    unsigned trees = 0, leaving = 0;

    bitset_clear(peers, bounds->words);
    for (size_t i = 0; i < bounds->count; i++) {
        if (!bitset_has(set_of(bounds, i, TERMINALS), terminal))
            continue;
        trees++;
        if (bounds->demands[i]->terminal_count == 1)
            continue;
        leaving++;
        bool may_be_root = bitset_has(set_of(bounds, i, ROOTS), terminal);
        bitset_unite(
            peers, may_be_root ? search->capacity->roomy[search->type] : set_of(bounds, i, PARENTS),
            bounds->words);
    }
    return trees <= capacity_room(search->capacity, search->type, terminal) &&
           leaving <= count_exits(bounds, terminal, peers);
}

int bounds_allow(struct search *search, struct demand *const *demands, size_t count)
{
    size_t words = search->graph->words;
    struct bounds bounds = {search, demands, count, words,
                            calloc((count + 1) * SETS * words, sizeof(uint64_t))};

    if (!bounds.sets)
        return -1;
    uint64_t *terminals = set_of(&bounds, count, TERMINALS);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < demands[i]->terminal_count; j++)
            bitset_add(set_of(&bounds, i, TERMINALS), demands[i]->terminals[j]);
        search_survey(search, demands[i], set_of(&bounds, i, ROOTS), set_of(&bounds, i, PARENTS));
        bitset_unite(terminals, set_of(&bounds, i, TERMINALS), words);
        bitset_unite(set_of(&bounds, count, ROOTS), set_of(&bounds, i, ROOTS), words);
    }
    bool possible = enough_roots(&bounds);
    for (uint32_t i = 0; possible && (i = bitset_next(terminals, words, i)) != BITSET_END; i++)
        possible = terminal_suffices(&bounds, i);
    free(bounds.sets);
    return possible;
}
