#include "model/alloc/graph.h"

#include <stdio.h>
#include <stdlib.h>

static void describe_switch(struct graph *graph, const struct device_table *table, uint32_t index)
{
    const struct fabric_switch *node = &graph->fabric->switches[index];

    for (uint32_t i = 0; i < node->end_count; i++)
        bitset_add(graph->adjacent + index * graph->words, node->ends[i].peer);
    if (!node->has_aggregation_node)
        return;
    graph->devices[index] = device_table_find(table, node->device_id);
    bitset_add(graph->capable[TREE_LLT], index);
    bitset_put(graph->capable[TREE_SAT], index, graph->devices[index].streams > 0);
}

static uint32_t island_of(uint32_t *islands, uint32_t index)
{
    while (islands[index] != index)
        index = islands[index] = islands[islands[index]];
    return index;
}

static void find_islands(const struct fabric *fabric, uint32_t lowest_level, uint32_t *islands)
{
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        islands[i] = i;
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        for (uint32_t j = 0; j < fabric->switches[i].end_count; j++) {
            uint32_t peer = fabric->switches[i].ends[j].peer, other = island_of(islands, peer);
            if (fabric->switches[i].level >= lowest_level &&
                fabric->switches[peer].level >= lowest_level)
                islands[other] = island_of(islands, i);
        }
    }
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        islands[i] = island_of(islands, i);
}

int graph_init(struct graph *graph, const struct fabric *fabric, const struct settings *settings,
               struct error *error)
{
    size_t slots = fabric->switch_count + 1, words = bitset_words(fabric->switch_count);
    struct device_table table;

    *graph = (struct graph){.fabric = fabric, .words = words};
    if (device_table_init(&table, settings->switch_capacities, error) < 0)
        return -1;
    graph->share[TREE_SAT] = (unsigned)settings->per_prio_default_sat_quota;
    graph->share[TREE_LLT] = (unsigned)settings->per_prio_default_quota;
    if (!(graph->devices = calloc(slots, sizeof *graph->devices)) ||
        !(graph->adjacent = calloc(slots * words, sizeof(uint64_t))) ||
        !(graph->islands = calloc(slots, sizeof *graph->islands)) ||
        !(graph->planes = calloc(slots, sizeof *graph->planes)) ||
        !(graph->labels = calloc(fabric->adapter_count + 1, sizeof *graph->labels)))
        return fail_memory(error);
    graph->drained_cables = calloc(bitset_words(fabric->cable_count), sizeof(uint64_t));
    graph->drained_adapters = calloc(bitset_words(fabric->adapter_count), sizeof(uint64_t));
    if (!graph->drained_cables || !graph->drained_adapters)
        return fail_memory(error);
    for (int type = TREE_SAT; type <= TREE_LLT; type++)
        if (!(graph->capable[type] = calloc(words, sizeof(uint64_t))) ||
            !(graph->balls[type] = calloc(slots, sizeof(struct balls))))
            return fail_memory(error);
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        describe_switch(graph, &table, i);
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        snprintf(graph->labels[i], sizeof graph->labels[i], "%.31s:%u",
                 fabric->adapters[i].name ? fabric->adapters[i].name : "",
                 fabric->adapters[i].port);
    graph->all_stream =
        !memcmp(graph->capable[TREE_SAT], graph->capable[TREE_LLT], words * sizeof(uint64_t));
    find_islands(fabric, 0, graph->islands);
    find_islands(fabric, 1, graph->planes);
    return 0;
}

int graph_share(struct graph *graph, const struct graph *original)
{
    *graph = *original;
    graph->is_shared = true;
    for (int type = TREE_SAT; type <= TREE_LLT; type++)
        graph->balls[type] = calloc(graph->fabric->switch_count + 1, sizeof(struct balls));
    return graph->balls[TREE_SAT] && graph->balls[TREE_LLT] ? 0 : -1;
}

void graph_free(struct graph *graph)
{
    for (int type = TREE_SAT; type <= TREE_LLT; type++) {
        for (uint32_t i = 0; graph->balls[type] && i < graph->fabric->switch_count; i++)
            free(graph->balls[type][i].sets);
        free(graph->balls[type]);
    }
    if (graph->is_shared)
        return;
    free(graph->capable[TREE_SAT]);
    free(graph->capable[TREE_LLT]);
    free(graph->devices);
    free(graph->adjacent);
    free(graph->islands);
    free(graph->planes);
    free(graph->labels);
    free(graph->drained_cables);
    free(graph->drained_adapters);
}

void graph_drain_switch(struct graph *graph, uint32_t index)
{
    bitset_remove(graph->capable[TREE_SAT], index);
    bitset_remove(graph->capable[TREE_LLT], index);
    for (uint32_t i = 0; i < graph->fabric->adapter_count; i++)
        if (graph->fabric->adapters[i].switch_index == index)
            graph_drain_adapter(graph, i);
}

void graph_drain_cable(struct graph *graph, uint32_t from, const struct fabric_end *end)
{
    struct bundle bundle = graph_bundle(graph, from, end->peer);

    bitset_add(graph->drained_cables, end->cable);
    for (const struct fabric_end *twin = bundle.first; twin != bundle.end; twin++)
        if (!bitset_has(graph->drained_cables, twin->cable))
            return;
    bitset_remove(graph->adjacent + from * graph->words, end->peer);
    bitset_remove(graph->adjacent + end->peer * graph->words, from);
}

void graph_drain_adapter(struct graph *graph, uint32_t index)
{
    bitset_add(graph->drained_adapters, index);
}

void graph_widen(const struct graph *graph, const uint64_t *matrix, const uint64_t *allowed,
                 const uint64_t *core, const uint64_t *inner, uint64_t *wider)
{
    size_t words = graph->words;

    bitset_copy(wider, inner, words);
    for (size_t i = 0; i < words; i++)
        for (uint64_t rim = inner[i] & ~(core ? core[i] : 0); rim; rim &= rim - 1)
            bitset_unite(wider, matrix + (i * 64 + (size_t)__builtin_ctzll(rim)) * words, words);
    bitset_intersect(wider, allowed, words);
}

int graph_prepare_balls(struct graph *graph, enum tree_type type, uint32_t center)
{
    size_t words = graph->words, size = words * sizeof(uint64_t);
    unsigned count = 1;

    if (graph_balls(graph, type, center)->sets)
        return 0;
    uint64_t *sets = calloc(1, size);
    if (!sets)
        return -1;
    bitset_add(sets, center);
    for (; count <= GRAPH_MAX_HEIGHT; count++) {
        uint64_t *grown = reallocarray(sets, count + 1, size);
        if (!grown) {
            free(sets);
            return -1;
        }
        sets = grown;
        uint64_t *last = sets + (count - 1) * words;
        graph_widen(graph, graph->adjacent, graph->capable[type], count > 1 ? last - words : NULL,
                    last, last + words);
        if (!memcmp(last, last + words, size))
            break;
    }
    *graph_balls(graph, type, center) = (struct balls){sets, count};
    return 0;
}

struct bundle graph_bundle(const struct graph *graph, uint32_t from, uint32_t to)
{
    const struct fabric_switch *node = &graph->fabric->switches[from];
    uint32_t first = 0, end;

    if (node->end_count == 0)
        return (struct bundle){0};
    for (uint32_t count = node->end_count; count > 1; count -= count / 2)
        first += node->ends[first + count / 2 - 1].peer < to ? count / 2 : 0;
    for (end = first; end < node->end_count && node->ends[end].peer == to;)
        end++;
    return (struct bundle){node->ends + first, node->ends + end};
}
