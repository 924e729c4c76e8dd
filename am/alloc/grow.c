#include "am/alloc/grow.h"

static uint64_t *ring(const struct search *search, unsigned radius)
{
    return search->rings + radius * search->graph->words;
}

const uint64_t *grow_rings(struct search *search, const uint64_t *allowed, unsigned radius)
{
    for (unsigned i = 0; i < radius; i++)
        graph_widen(search->graph, search_cables(search), allowed, i ? ring(search, i - 1) : NULL,
                    ring(search, i), ring(search, i + 1));
    return ring(search, radius);
}

const uint64_t *grow_rings_around(struct search *search, const uint64_t *allowed, uint32_t center,
                                  unsigned radius)
{
    bitset_clear(search->rings, search->graph->words);
    bitset_add(search->rings, center);
    return grow_rings(search, allowed, radius);
}

static const uint64_t *neighbours(const struct search *search, uint32_t index)
{
    return graph_row(search->graph, search_cables(search), index);
}

/* Of search->parents, the one that can adopt the most orphans; then the cheapest. */
static uint32_t best_new_parent(const struct search *search)
{
    size_t words = search->graph->words;
    uint32_t best = bitset_next(search->parents, words, 0);
    uint64_t best_rank = UINT64_MAX;

    if (bitset_next(search->parents, words, best + 1) == BITSET_END)
        return best;
    for (uint32_t i = best; (i = bitset_next(search->parents, words, i)) != BITSET_END; i++) {
        unsigned adopted = bitset_count_common(neighbours(search, i), search->orphans, words);
        uint64_t rank = (uint64_t)~adopted << 32 | grow_cost(search, i);
        if (rank < best_rank) {
            best_rank = rank;
            best = i;
        }
    }
    return best;
}

static const struct fabric_end *pick_cable(const struct search *search, uint32_t from, uint32_t to)
{
    const struct fabric_end *end = graph_bundle(search->graph, from, to).first;

    while (search->needs_free_cables && search->capacity->cable_streams[end->cable])
        end++;
    return end;
}

/* Joins the tree's switches at this depth to the ring inside them. */
static void attach_ring(struct search *search, struct route *route, unsigned depth)
{
    const uint64_t *inside = ring(search, depth - 1);
    size_t words = search->graph->words;

    for (size_t i = 0; i < words; i++) {
        search->orphans[i] = search->in_tree[i] & ~inside[i];
        search->in_tree[i] &= inside[i];
    }
    for (uint32_t child = 0; (child = bitset_next(search->orphans, words, child)) != BITSET_END;) {
        uint32_t parent = bitset_first_common(neighbours(search, child), search->in_tree, words);
        if (parent == BITSET_END) {
            bitset_copy(search->parents, neighbours(search, child), words);
            bitset_intersect(search->parents, inside, words);
            parent = best_new_parent(search);
            bitset_add(search->in_tree, parent);
        }
        route->hops[route->count++] = (struct hop){child, pick_cable(search, child, parent)};
        bitset_remove(search->orphans, child);
    }
}

uint32_t grow_tree(struct search *search, struct demand *demand, const uint64_t *allowed,
                   uint32_t root, unsigned height)
{
    size_t words = search->graph->words;
    /* The outermost ring is the dearest, and only the terminals in it matter. */
    const uint64_t *inside = grow_rings_around(search, allowed, root, height ? height - 1 : 0);

    bitset_clear(search->in_tree, words);
    for (uint32_t i = 0; i < demand->terminal_count; i++) {
        uint32_t terminal = demand->terminals[i];
        if (!bitset_has(inside, terminal) &&
            bitset_first_common(neighbours(search, terminal), inside, words) == BITSET_END)
            return terminal;
        bitset_add(search->in_tree, terminal);
    }
    demand->route.hops[0] = (struct hop){root, NULL};
    demand->route.count = 1;
    for (unsigned depth = height; depth > 0; depth--)
        attach_ring(search, &demand->route, depth);
    return FABRIC_NONE;
}
