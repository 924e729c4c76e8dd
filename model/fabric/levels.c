/*
 * Hosts hang on spines and cores too, and a leaf may be empty, so "has hosts" is only the first
 * guess at a leaf. The cabling then corrects it, in both directions.
 */
#include "model/fabric/levels.h"

#include "model/fabric/array.h"
#include "model/fabric/peers.h"
#include "model/fabric/shape.h"

struct place {
    uint32_t peers;         /* distinct neighbours */
    uint32_t peer_adapters; /* on all of them */
    uint32_t distance;      /* from the nearest leaf with hosts; FABRIC_NONE if none is in reach */
    uint32_t population;    /* of the switches whose distance is this place's index */
    uint32_t tally;         /* scratch, 0 between uses */
};

struct levelling {
    struct fabric_switch *switches;
    uint32_t count;
    struct place *places;
    uint32_t *queue;
};

static void count_peers(struct levelling *levelling)
{
    for (uint32_t i = 0; i < levelling->count; i++) {
        for (struct peer peer = peers_of(&levelling->switches[i]); peers_next(&peer);) {
            levelling->places[i].peers++;
            levelling->places[i].peer_adapters += levelling->switches[peer.index].adapter_count;
        }
    }
}

/* How many adapters are next door for each of its own: few for a leaf, many for a spine. */
static double outnumbering(const struct levelling *levelling, uint32_t index)
{
    return (double)levelling->places[index].peer_adapters /
           levelling->switches[index].adapter_count;
}

static bool is_spine_with_hosts(const struct levelling *levelling, uint32_t index)
{
    uint32_t leaves = 0;

    for (struct peer peer = peers_of(&levelling->switches[index]); peers_next(&peer);) {
        leaves += levelling->switches[peer.index].adapter_count &&
                  2 * outnumbering(levelling, peer.index) <= outnumbering(levelling, index);
    }
    return leaves >= 2;
}

/*
 * Lists in `found` the switches that are two cables away, and sets each one's tally to the number
 * of neighbours that it shares. The caller clears the tallies.
 */
static uint32_t tally_shared_peers(struct levelling *levelling, uint32_t index, uint32_t *found)
{
    uint32_t count = 0;

    for (struct peer peer = peers_of(&levelling->switches[index]); peers_next(&peer);) {
        for (struct peer other = peers_of(&levelling->switches[peer.index]); peers_next(&other);) {
            if (other.index != index && !levelling->places[other.index].tally++)
                found[count++] = other.index;
        }
    }
    return count;
}

/* Leaves of a pod share their spines. A core shares only a spine or two with any leaf. */
static bool is_core_with_hosts(struct levelling *levelling, uint32_t index, uint32_t *scratch)
{
    uint32_t peers = levelling->places[index].peers, own = levelling->switches[index].adapter_count;
    uint32_t siblings = 0, fuller_strangers = 0;
    uint32_t count = peers < 2 ? 0 : tally_shared_peers(levelling, index, scratch);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t shared = levelling->places[scratch[i]].tally;
        uint32_t adapters = levelling->switches[scratch[i]].adapter_count;
        if (shared >= 2 && 2 * shared >= peers)
            siblings += adapters > 0;
        else
            fuller_strangers += adapters >= 2 * own && levelling->places[scratch[i]].peers > shared;
        levelling->places[scratch[i]].tally = 0;
    }
    return fuller_strangers > 2 * siblings + 1;
}

/* Leaves the queue holding every switch that is in reach, nearest first, and returns how many. */
static uint32_t measure_distances(struct levelling *levelling, uint32_t *scratch)
{
    struct place *places = levelling->places;
    uint32_t queued = 0;

    for (uint32_t i = 0; i < levelling->count; i++) {
        bool is_leaf = levelling->switches[i].adapter_count && !is_spine_with_hosts(levelling, i) &&
                       !is_core_with_hosts(levelling, i, scratch);
        places[i].distance = is_leaf ? 0 : FABRIC_NONE;
        if (is_leaf)
            levelling->queue[queued++] = i;
    }
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t index = levelling->queue[next];
        places[places[index].distance].population++;
        for (struct peer peer = peers_of(&levelling->switches[index]); peers_next(&peer);) {
            if (places[peer.index].distance == FABRIC_NONE) {
                places[peer.index].distance = places[index].distance + 1;
                levelling->queue[queued++] = peer.index;
            }
        }
    }
    return queued;
}

/*
 * An empty leaf is as far from the hosts as a core is, but it joins nothing that some full leaf
 * does not join too. The cores of a very small tree do not either, but they are many.
 */
static bool hangs_below(struct levelling *levelling, uint32_t index, uint32_t *scratch)
{
    struct place *places = levelling->places;
    uint32_t distance = places[index].distance, nearer_peers = 0;
    bool is_few = places[distance].population < places[distance - 2].population, hangs = false;
    uint32_t count = tally_shared_peers(levelling, index, scratch);

    for (struct peer peer = peers_of(&levelling->switches[index]); peers_next(&peer);) {
        nearer_peers += places[peer.index].distance < distance;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct place *other = &places[scratch[i]];
        hangs |= other->distance == distance - 2 && other->tally == nearer_peers &&
                 (is_few || other->peers == nearer_peers);
        other->tally = 0;
    }
    return hangs;
}

static uint32_t level_of(struct levelling *levelling, uint32_t index, uint32_t *scratch)
{
    uint32_t distance = levelling->places[index].distance, highest = 0;

    if (distance < 2)
        return distance;
    for (struct peer peer = peers_of(&levelling->switches[index]); peers_next(&peer);) {
        if (levelling->places[peer.index].distance < distance &&
            levelling->switches[peer.index].level > highest)
            highest = levelling->switches[peer.index].level;
    }
    /* What lies beyond a switch that hangs below hangs lower still. */
    if (highest < distance - 1)
        return highest ? highest - 1 : 0;
    return hangs_below(levelling, index, scratch) ? distance - 2 : distance;
}

int levels_assign(struct fabric *fabric)
{
    uint32_t count = fabric->switch_count;
    struct levelling levelling = {fabric->switches, count, array_new(count, sizeof(struct place)),
                                  array_new(2 * (size_t)count, sizeof(uint32_t))};
    int is_hypercube = levelling.places && levelling.queue ? shape_is_hypercube(fabric) : -1;

    if (is_hypercube == 0) {
        uint32_t *scratch = levelling.queue + count;
        count_peers(&levelling);
        uint32_t reached = measure_distances(&levelling, scratch);
        for (uint32_t i = 0; i < reached; i++)
            fabric->switches[levelling.queue[i]].level =
                level_of(&levelling, levelling.queue[i], scratch);
    }
    free(levelling.places);
    free(levelling.queue);
    return is_hypercube < 0 ? -1 : 0;
}
