#include "am/alloc/static_trees.h"

#include <stdlib.h>

#include "am/alloc/static_roots.h"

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
