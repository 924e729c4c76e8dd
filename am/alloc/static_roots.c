/*
 * Levels count from the nearest host, which puts an empty leaf above its spines. So a switch
 * matters only if it has more leaves below it than any one switch beneath it has, and a root is one
 * that matters and has none that matters above it.
 */
#include "am/alloc/static_roots.h"

#include <stdlib.h>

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

struct static_root *static_roots_list(const struct graph *graph, uint32_t *count)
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
