/* A switch's neighbours, each once however many cables lead to it; and what they add up to. */
#ifndef MODEL_FABRIC_PEERS_H
#define MODEL_FABRIC_PEERS_H

#include "model/fabric/fabric.h"

struct peer {
    const struct fabric_switch *of;
    uint32_t next_end;
    uint32_t index; /* of the neighbour, after peers_next has returned true */
};

static inline struct peer peers_of(const struct fabric_switch *sw)
{
    return (struct peer){sw, 0, FABRIC_NONE};
}

static inline bool peers_next(struct peer *peer)
{
    while (peer->next_end < peer->of->end_count) {
        uint32_t index = peer->of->ends[peer->next_end++].peer;
        if (index != peer->index) {
            peer->index = index;
            return true;
        }
    }
    return false;
}

/*
 * Numbers the islands, from 0, that the cables between different levels up to top_level make; with
 * FABRIC_NONE, that all cables make. island_of has room for every switch. Returns their count, or
 * -1 when out of memory.
 */
int peers_find_islands(const struct fabric *fabric, uint32_t top_level, uint32_t *island_of);

#endif
