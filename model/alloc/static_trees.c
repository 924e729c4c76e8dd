#include "model/alloc/static_trees.h"

#include <stdlib.h>

struct static_root {
    uint32_t index;
    uint32_t island;
    uint32_t reach; /* the leaves below it */
    uint32_t turn;  /* its place among the roots of its island */
};

struct survey {
    const struct graph *graph;
    uint64_t *below; /* matrix: the leaves that it reaches downwards through aggregation nodes */
    uint32_t *reach; /* by switch: how many those are */
    bool *matters;
};

static void survey_switch(struct survey *survey, uint32_t index)
{
    const struct fabric_switch *switches = survey->graph->fabric->switches;
    const struct fabric_switch *node = &switches[index];
    size_t words = survey->graph->words;
    uint64_t *below = survey->below + index * words;
    uint32_t widest = 0;

    bitset_put(below, index, node->level == 0);
    for (uint32_t i = 0; i < node->end_count; i++) {
        uint32_t peer = node->ends[i].peer;
        if (switches[peer].level >= node->level)
            continue;
        bitset_unite(below, survey->below + peer * words, words);
        widest = survey->reach[peer] > widest ? survey->reach[peer] : widest;
    }
    survey->reach[index] = bitset_count_common(below, below, words);
    survey->matters[index] = survey->reach[index] > widest;
}

static void survey_upwards(struct survey *survey)
{
    const struct fabric *fabric = survey->graph->fabric;

    for (uint32_t level = 0, found = 1; found > 0; level++) {
        found = 0;
        for (uint32_t i = 0; i < fabric->switch_count; i++) {
            found += fabric->switches[i].level == level;
            if (fabric->switches[i].level == level &&
                bitset_has(survey->graph->capable[TREE_LLT], i))
                survey_switch(survey, i);
        }
    }
}

static bool is_root(const struct survey *survey, uint32_t index)
{
    const struct fabric_switch *switches = survey->graph->fabric->switches;
    const struct fabric_switch *node = &switches[index];

    for (uint32_t i = 0; i < node->end_count; i++)
        if (survey->matters[node->ends[i].peer] && switches[node->ends[i].peer].level > node->level)
            return false;
    return survey->matters[index];
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int by_island_then_reach(const void *left, const void *right)
{
    const struct static_root *a = left, *b = right;

    if (a->island != b->island)
        return compare_numbers(a->island, b->island);
    return a->reach != b->reach ? compare_numbers(b->reach, a->reach)
                                : compare_numbers(a->index, b->index);
}

static int by_turn(const void *left, const void *right)
{
    const struct static_root *a = left, *b = right;

    return a->turn != b->turn ? compare_numbers(a->turn, b->turn)
                              : compare_numbers(a->index, b->index);
}

static uint32_t list_roots(struct survey *survey, struct static_root *roots)
{
    const struct graph *graph = survey->graph;
    uint32_t count = 0;

    survey_upwards(survey);
    for (uint32_t i = 0; i < graph->fabric->switch_count; i++)
        if (is_root(survey, i))
            roots[count++] = (struct static_root){i, graph->islands[i], survey->reach[i], 0};
    qsort(roots, count, sizeof *roots, by_island_then_reach);
    for (uint32_t i = 1; i < count; i++)
        roots[i].turn = roots[i].island == roots[i - 1].island ? roots[i - 1].turn + 1 : 0;
    qsort(roots, count, sizeof *roots, by_turn);
    return count;
}

/*
 * In the order that serves best if only the first few get a tree: islands take turns, and those
 * above the most leaves come first. The caller frees the list; NULL when out of memory.
 */
static struct static_root *static_roots_list(const struct graph *graph, uint32_t *count)
{
    size_t slots = graph->fabric->switch_count + 1;
    struct survey survey = {graph, calloc(slots * graph->words, sizeof(uint64_t)),
                            calloc(slots, sizeof(uint32_t)), calloc(slots, sizeof(bool))};
    struct static_root *roots = NULL;

    if (survey.below && survey.reach && survey.matters && (roots = calloc(slots, sizeof *roots)))
        *count = list_roots(&survey, roots);
    free(survey.below);
    free(survey.reach);
    free(survey.matters);
    return roots;
}

struct builder {
    const struct graph *graph;
    uint32_t *queue;
    uint32_t *cable_trees; /* by cable: how many of the trees so far use it */
};

/* Breadth first. Leaves the switches in builder->queue, and returns how many there are. */
static uint32_t find_depths(struct builder *builder, uint32_t root, struct static_node *nodes)
{
    const struct fabric *fabric = builder->graph->fabric;
    uint32_t count = 1;

    for (uint32_t i = 0; i < fabric->switch_count; i++)
        nodes[i] = (struct static_node){NULL, NO_HEIGHT};
    nodes[root].depth = 0;
    builder->queue[0] = root;
    for (uint32_t next = 0; next < count; next++) {
        const struct fabric_switch *node = &fabric->switches[builder->queue[next]];
        for (uint32_t i = 0; i < node->end_count; i++) {
            uint32_t peer = node->ends[i].peer;
            if (nodes[peer].depth != NO_HEIGHT ||
                !bitset_has(builder->graph->capable[TREE_LLT], peer))
                continue;
            nodes[peer].depth = nodes[builder->queue[next]].depth + 1;
            builder->queue[count++] = peer;
        }
    }
    return count;
}

/* Each switch takes the cable towards the root that the fewest earlier trees took. */
static void span(struct builder *builder, uint32_t root, struct static_node *nodes)
{
    uint32_t count = find_depths(builder, root, nodes), *used = builder->cable_trees;

    for (uint32_t next = 1; next < count; next++) {
        const struct fabric_switch *node = &builder->graph->fabric->switches[builder->queue[next]];
        struct static_node *child = &nodes[builder->queue[next]];
        for (const struct fabric_end *end = node->ends; end < node->ends + node->end_count; end++)
            if (nodes[end->peer].depth == child->depth - 1 &&
                (!child->up || used[end->cable] < used[child->up->cable]))
                child->up = end;
        if (child->up)
            used[child->up->cable]++;
    }
}

int static_trees_build(struct static_trees *trees, const struct graph *graph, uint32_t wanted)
{
    size_t switches = graph->fabric->switch_count;
    struct builder builder = {graph, calloc(switches + 1, sizeof(uint32_t)),
                              calloc(graph->fabric->cable_count + 1, sizeof(uint32_t))};
    uint32_t root_count = 0;
    struct static_root *roots = static_roots_list(graph, &root_count);
    uint32_t count = wanted && root_count ? wanted : root_count;
    struct static_node *nodes = calloc(count * switches + 1, sizeof *nodes);
    bool ready = builder.queue && builder.cable_trees && roots && nodes;

    for (uint32_t i = 0; ready && i < count; i++)
        span(&builder, roots[i % root_count].index, nodes + i * switches);
    *trees = (struct static_trees){nodes, count};
    free(builder.queue);
    free(builder.cable_trees);
    free(roots);
    return ready ? 0 : -1;
}

void static_trees_free(struct static_trees *trees)
{
    free(trees->nodes);
}

/* The lowest switch above all terminals, if none is further below it than `height`. */
static uint32_t find_top(const struct static_node *nodes, const struct demand *demand,
                         unsigned height)
{
    uint32_t top = demand->terminals[0], deepest = 0;

    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        uint32_t other = demand->terminals[i];
        if (nodes[other].depth == NO_HEIGHT)
            return FABRIC_NONE;
        deepest = nodes[other].depth > deepest ? nodes[other].depth : deepest;
        while (other != top) {
            if (nodes[other].depth > nodes[top].depth)
                other = nodes[other].up->peer;
            else
                top = nodes[top].up->peer;
        }
        if (deepest - nodes[top].depth > height)
            return FABRIC_NONE;
    }
    return top;
}

static bool may_use_cable(const struct search *search, const struct demand *demand, uint32_t cable)
{
    if (bitset_has(search->graph->drained_cables, cable))
        return false;
    for (size_t i = 0; i < search->ban_count; i++) {
        const struct ban *ban = &search->bans[i];
        if (ban->demand == demand && ban->kind == BAN_CABLE && ban->detail == cable)
            return false;
    }
    return !search->needs_free_cables || search->capacity->cable_streams[cable] == 0;
}

static bool cut_part(struct search *search, struct demand *demand, const struct static_node *nodes,
                     unsigned height)
{
    struct route *route = &demand->route;
    uint32_t top = find_top(nodes, demand, height);

    if (top == FABRIC_NONE || !bitset_has(search->allowed, top))
        return false;
    bitset_clear(search->in_tree, search->graph->words);
    bitset_add(search->in_tree, top);
    route->hops[0] = (struct hop){top, NULL};
    route->count = 1;
    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        for (uint32_t at = demand->terminals[i]; !bitset_has(search->in_tree, at);
             at = nodes[at].up->peer) {
            if (!bitset_has(search->allowed, at) ||
                !may_use_cable(search, demand, nodes[at].up->cable))
                return false;
            bitset_add(search->in_tree, at);
            route->hops[route->count++] = (struct hop){at, nodes[at].up};
        }
    }
    return search_pick_id(search, demand);
}

bool static_trees_route(struct search *search, struct demand *demand)
{
    const struct static_trees *trees = search->static_trees;
    size_t switches = search->graph->fabric->switch_count;

    for (unsigned height = demand->lowest; height <= search_height_limit(search, demand); height++)
        for (uint32_t i = 0; i < trees->count; i++)
            if (cut_part(search, demand, trees->nodes + i * switches, height))
                return true;
    return false;
}
