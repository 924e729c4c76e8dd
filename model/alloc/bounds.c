#include "model/alloc/bounds.h"

#include <stdlib.h>

/* What the trees ask of one of their terminals. */
struct terminal_need {
    uint32_t terminal;
    unsigned trees, leaving;
    uint64_t *peers; /* through which they could leave it */
};

struct bounds {
    struct search *search;
    size_t words;
    struct terminal_need *needs;
    uint32_t need_count;
    uint64_t *all_roots, *roots, *parents; /* the last two are of one tree */
    uint64_t *peers;                       /* room for each need's */
};

static bool enough_roots(const struct bounds *bounds, size_t trees)
{
    size_t room = 0;

    for (uint32_t i = 0; (i = bitset_next(bounds->all_roots, bounds->words, i)) != BITSET_END; i++)
        room += capacity_room(bounds->search->capacity, bounds->search->type, i);
    return room >= trees;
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
static bool terminal_suffices(const struct bounds *bounds, const struct terminal_need *need)
{
    const struct search *search = bounds->search;

    return need->trees <= capacity_room(search->capacity, search->type, need->terminal) &&
           need->leaving <= count_exits(bounds, need->terminal, need->peers);
}

/* The search's tally has each terminal's place among the needs, counted from one. */
static struct terminal_need *need_at(struct bounds *bounds, uint32_t terminal)
{
    uint32_t *place = &bounds->search->tally[terminal];

    if (*place == 0) {
        bounds->needs[bounds->need_count] = (struct terminal_need){
            .terminal = terminal, .peers = bounds->peers + bounds->need_count * bounds->words};
        *place = ++bounds->need_count;
    }
    return &bounds->needs[*place - 1];
}

static void add_needs(struct bounds *bounds, const struct demand *demand)
{
    struct search *search = bounds->search;

    search_survey(search, demand, bounds->roots, bounds->parents);
    bitset_unite(bounds->all_roots, bounds->roots, bounds->words);
    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        struct terminal_need *need = need_at(bounds, demand->terminals[i]);
        need->trees++;
        if (demand->terminal_count == 1)
            continue;
        need->leaving++;
        bool may_be_root = bitset_has(bounds->roots, need->terminal);
        bitset_unite(need->peers,
                     may_be_root ? search->capacity->roomy[search->type] : bounds->parents,
                     bounds->words);
    }
}

static bool needs_are_met(struct bounds *bounds, struct demand *const *demands, size_t count)
{
    for (size_t i = 0; i < count && !search_is_interrupted(bounds->search); i++)
        add_needs(bounds, demands[i]);
    bool possible = enough_roots(bounds, count);
    for (uint32_t i = 0; i < bounds->need_count; i++) {
        bounds->search->tally[bounds->needs[i].terminal] = 0;
        possible = possible && terminal_suffices(bounds, &bounds->needs[i]);
    }
    return possible;
}

int bounds_allow(struct search *search, struct demand *const *demands, size_t count)
{
    size_t words = search->graph->words, terminals = 0;
    uint32_t switches = search->graph->fabric->switch_count;

    for (size_t i = 0; i < count; i++)
        terminals += demands[i]->terminal_count;
    terminals = terminals < switches ? terminals : switches;
    struct terminal_need *needs = calloc(terminals + 1, sizeof *needs);
    uint64_t *sets = calloc((terminals + 3) * words, sizeof *sets);
    int possible = -1;
    if (needs && sets) {
        struct bounds bounds = {search,           words,           needs, 0, sets, sets + words,
                                sets + 2 * words, sets + 3 * words};
        possible = needs_are_met(&bounds, demands, count);
    }
    free(needs);
    free(sets);
    return possible;
}
