#include "model/fabric/peers.h"

#include "model/fabric/array.h"

static bool cable_counts(const struct fabric_switch *a, const struct fabric_switch *b,
                         uint32_t top_level)
{
    return top_level == FABRIC_NONE ||
           (a->level != b->level && a->level <= top_level && b->level <= top_level);
}

static void flood(const struct fabric *fabric, uint32_t start, uint32_t top_level,
                  uint32_t *island_of, uint32_t *stack)
{
    uint32_t depth = 0;

    stack[depth++] = start;
    while (depth) {
        const struct fabric_switch *sw = &fabric->switches[stack[--depth]];
        for (struct peer peer = peers_of(sw); peers_next(&peer);) {
            if (island_of[peer.index] == FABRIC_NONE &&
                cable_counts(sw, &fabric->switches[peer.index], top_level)) {
                island_of[peer.index] = island_of[start];
                stack[depth++] = peer.index;
            }
        }
    }
}

int peers_find_islands(const struct fabric *fabric, uint32_t top_level, uint32_t *island_of)
{
    uint32_t *stack = array_new(fabric->switch_count, sizeof *stack), count = 0;

    if (!stack)
        return -1;
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        island_of[i] = FABRIC_NONE;
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        if (island_of[i] == FABRIC_NONE) {
            island_of[i] = count++;
            flood(fabric, i, top_level, island_of, stack);
        }
    }
    free(stack);
    return (int)count;
}
