#include "model/alloc/search.h"

#include <stdlib.h>

#include "model/alloc/grow.h"
#include "model/alloc/static_trees.h"

int search_init(struct search *search, struct graph *graph, const struct settings *settings)
{
    uint64_t **sets[] = {&search->allowed, &search->allowed_with_id, &search->roots,
                         &search->in_tree, &search->orphans,         &search->parents};

    *search = (struct search){
        .graph = graph,
        .slack = (unsigned)settings->tree_height_slack,
        .nearest_root_first = settings->dynamic_tree_algorithm == 1,
        .rings = calloc((GRAPH_MAX_HEIGHT + 1 + COUNT_OF(sets)) * graph->words, sizeof(uint64_t)),
        .tally = calloc(graph->fabric->switch_count + 1, sizeof(uint32_t)),
        .rim = calloc(graph->fabric->switch_count + 1, sizeof(uint64_t *)),
    };
    if (!search->rings || !search->tally || !search->rim)
        return -1;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        *sets[i] = search->rings + (GRAPH_MAX_HEIGHT + 1 + i) * graph->words;
    return 0;
}

void search_free(struct search *search)
{
    free(search->rings);
    free(search->tally);
    free(search->rim);
}

unsigned search_height_limit(const struct search *search, const struct demand *demand)
{
    unsigned limit = demand->lowest + search->slack;

    return limit < GRAPH_MAX_HEIGHT ? limit : GRAPH_MAX_HEIGHT;
}

/* Sets search->roots to the switches that every terminal reaches within the height on an idle
 * fabric. */
static bool find_idle_roots(struct search *search, const struct demand *demand, unsigned height)
{
    const struct graph *graph = search->graph;

    bitset_copy(search->roots, graph->capable[search->type], graph->words);
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        if (!bitset_intersect(search->roots,
                              graph_ball(graph, search->type, demand->terminals[i], height),
                              graph->words))
            return false;
    return true;
}

void demand_free(struct demand *demand)
{
    free(demand->route.hops);
    free(demand->lowest_roots);
}

int search_measure(struct search *search, struct demand *demand)
{
    struct graph *graph = search->graph;
    const uint64_t *capable = graph->capable[search->type];
    unsigned farthest = 0, height = 0;

    demand->lowest = NO_HEIGHT;
    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        uint32_t terminal = demand->terminals[i];
        if (terminal == FABRIC_NONE || !bitset_has(capable, terminal))
            return 0;
        if (graph_prepare_balls(graph, search->type, terminal) < 0)
            return -1;
        unsigned count = graph_balls(graph, search->type, terminal)->count;
        farthest = count > farthest ? count : farthest;
    }
    while (height < farthest && !find_idle_roots(search, demand, height))
        height++;
    if (height == farthest)
        return 0;
    size_t most = (size_t)demand->terminal_count * (height + search->slack) + 1;
    most = most < graph->fabric->switch_count ? most : graph->fabric->switch_count;
    demand_free(demand);
    demand->route.hops = reallocarray(NULL, most, sizeof(struct hop));
    demand->lowest_roots = reallocarray(NULL, graph->words, sizeof(uint64_t));
    if (!demand->route.hops || !demand->lowest_roots)
        return -1;
    bitset_copy(demand->lowest_roots, search->roots, graph->words);
    demand->lowest = height;
    return 0;
}

/* Sets search->roots to the switches that every terminal reaches now, within the height. */
static bool find_roots(struct search *search, const struct demand *demand, const uint64_t *allowed,
                       unsigned height)
{
    size_t words = search->graph->words;

    bitset_set_common(search->roots, allowed,
                      height == demand->lowest ? demand->lowest_roots : allowed, words);
    /* With nothing in the way, the idle fabric's roots are the answer. */
    if (height == demand->lowest &&
        (!search->needs_free_cables || search->capacity->owned_cables == 0) &&
        !memcmp(allowed, search->graph->capable[search->type], words * sizeof *allowed) &&
        search->ban_count == 0)
        return true;
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        if (!grow_narrow_roots(search, allowed, demand->terminals[i], height))
            return false;
    return true;
}

/* Counts for each root the terminals that are nearer than the height: each saves a cable. */
static void tally_near_terminals(struct search *search, const struct demand *demand,
                                 unsigned height)
{
    const struct graph *graph = search->graph;

    for (uint32_t i = 0; i < demand->terminal_count && height > 0; i++) {
        const uint64_t *ball = graph_ball(graph, search->type, demand->terminals[i], height - 1);
        for (size_t word = 0; word < graph->words; word++)
            for (uint64_t near = ball[word] & search->roots[word]; near; near &= near - 1)
                search->tally[word * 64 + (size_t)__builtin_ctzll(near)]++;
    }
}

/* The cheapest; of those, in algorithm 1 the nearest; of those, the one with fewest free cables. */
static uint32_t best_root(struct search *search, const struct demand *demand, unsigned height)
{
    uint64_t best_rank = UINT64_MAX;
    uint32_t best = 0;

    if (search->nearest_root_first)
        tally_near_terminals(search, demand, height);
    for (size_t word = 0; word < search->graph->words; word++) {
        for (uint64_t roots = search->roots[word]; roots; roots &= roots - 1) {
            uint32_t root = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(roots);
            uint64_t rank = grow_cost(search, root) << 40 | (uint64_t)~search->tally[root] << 8 |
                            search->capacity->loads[root].free_cables;
            search->tally[root] = 0;
            if (rank < best_rank) {
                best_rank = rank;
                best = root;
            }
        }
    }
    return best;
}

static bool find_tree(struct search *search, struct demand *demand, const uint64_t *allowed,
                      unsigned height)
{
    if (!find_roots(search, demand, allowed, height))
        return false;
    grow_tree(search, demand, allowed, best_root(search, demand, height), height);
    return true;
}

/* Narrows `ids` to those that the demand may use on the switch. */
static bool narrow_ids(const struct search *search, const struct demand *demand, uint32_t index,
                       uint64_t *ids)
{
    for (size_t i = 0; i < search->ban_count; i++) {
        const struct ban *ban = &search->bans[i];
        if (ban->demand == demand && ban->kind == BAN_ID && ban->index == index)
            bitset_remove(ids, ban->detail);
    }
    return bitset_intersect(ids, search->capacity->free_ids[index], ID_WORDS);
}

bool search_pick_id(const struct search *search, struct demand *demand)
{
    uint64_t ids[ID_WORDS];

    memset(ids, 0xff, sizeof ids);
    for (uint32_t i = 0; i < demand->route.count; i++)
        if (!narrow_ids(search, demand, demand->route.hops[i].index, ids))
            return false;
    bool keeps = demand->preferred_id != NO_ID && bitset_has(ids, demand->preferred_id);
    demand->route.id = keeps ? demand->preferred_id : bitset_next(ids, ID_WORDS, 0);
    return true;
}

static void allow_only_id(struct search *search, const struct demand *demand, uint32_t id)
{
    bitset_copy(search->allowed_with_id, search->allowed, search->graph->words);
    for (uint32_t i = 0; i < search->graph->fabric->switch_count; i++)
        if (!bitset_has(search->capacity->free_ids[i], id))
            bitset_remove(search->allowed_with_id, i);
    for (size_t i = 0; i < search->ban_count; i++) {
        const struct ban *ban = &search->bans[i];
        if (ban->demand == demand && ban->kind == BAN_ID && ban->detail == id)
            bitset_remove(search->allowed_with_id, ban->index);
    }
}

/* The best tree may have no id free on all its switches while another tree has. */
static bool find_tree_id_by_id(struct search *search, struct demand *demand, unsigned height)
{
    uint64_t ids[ID_WORDS];

    memset(ids, 0xff, sizeof ids);
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        if (!narrow_ids(search, demand, demand->terminals[i], ids))
            return false;
    for (uint32_t id = 0; (id = bitset_next(ids, ID_WORDS, id)) != BITSET_END; id++) {
        allow_only_id(search, demand, id);
        if (find_tree(search, demand, search->allowed_with_id, height))
            return search_pick_id(search, demand);
    }
    return false;
}

static bool find_lowest_tree(struct search *search, struct demand *demand)
{
    for (unsigned height = demand->lowest; height <= search_height_limit(search, demand); height++)
        if (find_tree(search, demand, search->allowed, height) &&
            (search_pick_id(search, demand) || find_tree_id_by_id(search, demand, height)))
            return true;
    return false;
}

/* Closes the demand's banned bundles in the capacity's matrix, or puts them right again. */
static void hide_bundles(struct search *search, const struct demand *demand, bool hidden)
{
    struct capacity *capacity = search->capacity;

    for (size_t i = 0; i < search->ban_count; i++) {
        const struct ban *ban = &search->bans[i];
        if (ban->demand != demand || ban->kind != BAN_BUNDLE)
            continue;
        bool open = !hidden && capacity_free_cables(capacity, ban->index, ban->detail) > 0;
        bitset_put(capacity->open + ban->index * search->graph->words, ban->detail, open);
        bitset_put(capacity->open + ban->detail * search->graph->words, ban->index, open);
    }
}

bool search_route(struct search *search, struct demand *demand)
{
    if (search_is_interrupted(search))
        return false;
    bitset_copy(search->allowed, search->capacity->roomy[search->type], search->graph->words);
    for (size_t i = 0; i < search->ban_count; i++)
        if (search->bans[i].demand == demand && search->bans[i].kind == BAN_SWITCH)
            bitset_remove(search->allowed, search->bans[i].index);
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        if (!bitset_has(search->allowed, demand->terminals[i]))
            return false;
    if (search->static_trees)
        return static_trees_route(search, demand);
    hide_bundles(search, demand, true);
    bool found = find_lowest_tree(search, demand);
    hide_bundles(search, demand, false);
    return found;
}

void search_survey(struct search *search, const struct demand *demand, uint64_t *roots,
                   uint64_t *parents)
{
    const uint64_t *allowed = search->capacity->roomy[search->type];
    unsigned height = search_height_limit(search, demand);
    size_t words = search->graph->words;

    find_roots(search, demand, allowed, height);
    bitset_copy(roots, search->roots, words);
    bitset_copy(search->rings, roots, words);
    bitset_copy(parents, grow_rings(search, allowed, height ? height - 1 : 0), words);
}
