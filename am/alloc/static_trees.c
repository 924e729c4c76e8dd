#include "am/alloc/static_trees.h"

#include <stdlib.h>

struct root {
    uint32_t index;
    uint32_t island;
    uint32_t reach; /* leaves at the bottom of a tree that only descends from it */
    uint32_t turn;  /* its place among the roots of its island */
};

struct builder {
    const struct graph *graph;
    uint32_t *queue;
    uint32_t *cable_trees; /* by cable: how many of the trees so far use it */
};

static bool aggregates(const struct graph *graph, uint32_t index)
{
    return bitset_has(graph->capable[TREE_LLT], index);
}

static bool is_root(const struct graph *graph, uint32_t index)
{
    const struct fabric_switch *switches = graph->fabric->switches, *node = &switches[index];

    for (uint32_t i = 0; i < node->end_count; i++)
        if (aggregates(graph, node->ends[i].peer) &&
            switches[node->ends[i].peer].level > node->level)
            return false;
    return aggregates(graph, index);
}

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
            if (nodes[peer].depth != NO_HEIGHT || !aggregates(builder->graph, peer))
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

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int by_island_then_reach(const void *left, const void *right)
{
    const struct root *a = left, *b = right;

    if (a->island != b->island)
        return compare_numbers(a->island, b->island);
    return a->reach != b->reach ? compare_numbers(b->reach, a->reach)
                                : compare_numbers(a->index, b->index);
}

static int by_turn(const void *left, const void *right)
{
    const struct root *a = left, *b = right;

    return a->turn != b->turn ? compare_numbers(a->turn, b->turn)
                              : compare_numbers(a->index, b->index);
}

/* In the order that serves best if only the first few get a tree: islands take turns. */
static uint32_t list_roots(struct builder *builder, struct root *roots, struct static_node *nodes)
{
    const struct fabric *fabric = builder->graph->fabric;
    uint32_t count = 0;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        if (!is_root(builder->graph, i))
            continue;
        roots[count] = (struct root){.index = i, .island = builder->graph->islands[i]};
        find_depths(builder, i, nodes);
        for (uint32_t j = 0; j < fabric->switch_count; j++)
            roots[count].reach +=
                fabric->switches[j].level == 0 && nodes[j].depth <= fabric->switches[i].level;
        count++;
    }
    qsort(roots, count, sizeof *roots, by_island_then_reach);
    for (uint32_t i = 1; i < count; i++)
        roots[i].turn = roots[i].island == roots[i - 1].island ? roots[i - 1].turn + 1 : 0;
    qsort(roots, count, sizeof *roots, by_turn);
    return count;
}

int static_trees_build(struct static_trees *trees, const struct graph *graph, uint32_t wanted)
{
    size_t switches = graph->fabric->switch_count;
    struct builder builder = {graph, calloc(switches + 1, sizeof(uint32_t)),
                              calloc(graph->fabric->cable_count + 1, sizeof(uint32_t))};
    struct root *roots = calloc(switches + 1, sizeof *roots);
    struct static_node *scratch = calloc(switches + 1, sizeof *scratch);

    *trees = (struct static_trees){0};
    if (builder.queue && builder.cable_trees && roots && scratch) {
        uint32_t root_count = list_roots(&builder, roots, scratch);
        uint32_t count = wanted && root_count ? wanted : root_count;
        trees->nodes = calloc(count * switches + 1, sizeof *trees->nodes);
        for (; trees->nodes && trees->count < count; trees->count++)
            span(&builder, roots[trees->count % root_count].index,
                 trees->nodes + trees->count * switches);
    }
    free(builder.queue);
    free(builder.cable_trees);
    free(roots);
    free(scratch);
    return trees->nodes ? 0 : -1;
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
