#include "model/alloc/grow.h"

static uint64_t *ring(const struct search *search, unsigned radius)
{
    return search->rings + radius * search->graph->words;
}

static const uint64_t *neighbours(const struct search *search, uint32_t index)
{
    return graph_row(search->graph, search_cables(search), index);
}

static const uint64_t *widen(struct search *search, const uint64_t *allowed, unsigned from,
                             unsigned to)
{
    for (unsigned i = from; i < to; i++)
        graph_widen(search->graph, search_cables(search), allowed, i ? ring(search, i - 1) : NULL,
                    ring(search, i), ring(search, i + 1));
    return ring(search, to);
}

const uint64_t *grow_rings(struct search *search, const uint64_t *allowed, unsigned radius)
{
    return widen(search, allowed, 0, radius);
}

static const uint64_t *grow_rings_around(struct search *search, const uint64_t *allowed,
                                         uint32_t center, unsigned radius)
{
    bitset_clear(ring(search, 0), search->graph->words);
    bitset_add(ring(search, 0), center);
    bitset_set_common(ring(search, 1), neighbours(search, center), allowed, search->graph->words);
    bitset_add(ring(search, 1), center);
    return widen(search, allowed, 1, radius);
}

/* Most of the time goes here, so the last ring is worked out only where roots are left. */
bool grow_narrow_roots(struct search *search, const uint64_t *allowed, uint32_t terminal,
                       unsigned height)
{
    const uint64_t *inner = grow_rings_around(search, allowed, terminal, height ? height - 1 : 0);
    const uint64_t *core = height > 1 ? ring(search, height - 2) : NULL;
    const uint64_t *matrix = search_cables(search), **rim = search->rim;
    size_t words = search->graph->words, count = 0;
    word_pair left = {0, 0};

    for (size_t i = 0; i < words && height > 0; i++)
        for (uint64_t bits = inner[i] & ~(core ? core[i] : 0); bits; bits &= bits - 1)
            rim[count++] = matrix + (i * 64 + (size_t)__builtin_ctzll(bits)) * words;
    rim[count] = inner; /* makes up the last pair */
    for (size_t i = 0; i < words; i += 2) {
        if (!(search->roots[i] | search->roots[i + 1]))
            continue;
        word_pair reached = *(const word_pair *)(inner + i);
        for (size_t j = 0; j < count; j += 2)
            reached |= *(const word_pair *)(rim[j] + i) | *(const word_pair *)(rim[j + 1] + i);
        left |= *(word_pair *)(search->roots + i) &= reached;
    }
    return (left[0] | left[1]) != 0;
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
        uint64_t rank = (uint64_t)~adopted << 32 | grow_cost(search, i) << 8 |
                        search->capacity->loads[i].free_cables;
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

    while (bitset_has(search->graph->drained_cables, end->cable) ||
           (search->needs_free_cables && search->capacity->cable_streams[end->cable]))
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
            bitset_set_common(search->parents, neighbours(search, child), inside, words);
            parent = best_new_parent(search);
            bitset_add(search->in_tree, parent);
        }
        route->hops[route->count++] = (struct hop){child, pick_cable(search, child, parent)};
        bitset_remove(search->orphans, child);
    }
}

void grow_tree(struct search *search, struct demand *demand, const uint64_t *allowed, uint32_t root,
               unsigned height)
{
    /* The outermost ring is the dearest, and not needed: it has whatever the others lack. */
    grow_rings_around(search, allowed, root, height ? height - 1 : 0);
    bitset_clear(search->in_tree, search->graph->words);
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        bitset_add(search->in_tree, demand->terminals[i]);
    demand->route.hops[0] = (struct hop){root, NULL};
    demand->route.count = 1;
    for (unsigned depth = height; depth > 0; depth--)
        attach_ring(search, &demand->route, depth);
}
