#include "model/alloc/capacity.h"

#include <stdlib.h>

static void add_free_cables(struct capacity *capacity, uint32_t index, int count)
{
    capacity->loads[index].free_cables += (uint32_t)count;
    capacity->loads[capacity->graph->planes[index]].plane_free_cables += (uint32_t)count;
}

int capacity_init(struct capacity *capacity, const struct graph *graph)
{
    const struct fabric *fabric = graph->fabric;
    size_t slots = fabric->switch_count + 1;

    *capacity = (struct capacity){.graph = graph};
    if (!(capacity->loads = calloc(slots, sizeof *capacity->loads)) ||
        !(capacity->free_ids = calloc(slots, sizeof *capacity->free_ids)) ||
        !(capacity->cable_streams = calloc(fabric->cable_count + 1, sizeof(uint32_t))) ||
        !(capacity->open = calloc(slots * graph->words, sizeof(uint64_t))))
        return -1;
    for (int type = TREE_SAT; type <= TREE_LLT; type++) {
        if (!(capacity->roomy[type] = calloc(graph->words, sizeof(uint64_t))))
            return -1;
        bitset_copy(capacity->roomy[type], graph->capable[type], graph->words);
    }
    bitset_copy(capacity->open, graph->adjacent, slots * graph->words);
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        add_free_cables(capacity, i, (int)fabric->switches[i].end_count);
        for (uint32_t id = 0; id < graph->devices[i].ids; id++)
            bitset_add(capacity->free_ids[i], id);
    }
    return 0;
}

void capacity_free(struct capacity *capacity)
{
    free(capacity->loads);
    free(capacity->free_ids);
    free(capacity->cable_streams);
    free(capacity->open);
    free(capacity->roomy[TREE_SAT]);
    free(capacity->roomy[TREE_LLT]);
}

static unsigned left_of(unsigned limit, unsigned used)
{
    return used < limit ? limit - used : 0;
}

unsigned capacity_room(const struct capacity *capacity, enum tree_type type, uint32_t index)
{
    const struct device *device = &capacity->graph->devices[index];
    const struct load *load = &capacity->loads[index];
    unsigned room = left_of(WHOLE_SHARE, load->share) / capacity->graph->share[type];
    unsigned ids = left_of(device->ids, load->trees);
    unsigned streams = left_of(device->streams, load->streams);

    if (!bitset_has(capacity->graph->capable[TREE_LLT], index))
        return 0;
    room = ids < room ? ids : room;
    return type == TREE_SAT && streams < room ? streams : room;
}

/* The same as capacity_room() > 0, without its division. */
void capacity_update_room(struct capacity *capacity, uint32_t index)
{
    const struct graph *graph = capacity->graph;
    const struct load *load = &capacity->loads[index];
    bool has_id =
        load->trees < graph->devices[index].ids && bitset_has(graph->capable[TREE_LLT], index);

    bitset_put(capacity->roomy[TREE_LLT], index,
               has_id && load->share + graph->share[TREE_LLT] <= WHOLE_SHARE);
    bitset_put(capacity->roomy[TREE_SAT], index,
               has_id && load->share + graph->share[TREE_SAT] <= WHOLE_SHARE &&
                   load->streams < graph->devices[index].streams);
}

unsigned capacity_free_cables(const struct capacity *capacity, uint32_t from, uint32_t to)
{
    struct bundle bundle = graph_bundle(capacity->graph, from, to);
    unsigned count = 0;

    for (const struct fabric_end *end = bundle.first; end != bundle.end; end++)
        count += capacity->cable_streams[end->cable] == 0;
    return count;
}

static bool has_free_twin(const struct capacity *capacity, struct hop hop)
{
    const struct fabric_switch *node = &capacity->graph->fabric->switches[hop.index];
    const struct fabric_end *end = hop.up;

    while (end > node->ends && end[-1].peer == hop.up->peer)
        end--;
    for (; end < node->ends + node->end_count && end->peer == hop.up->peer; end++)
        if (capacity->cable_streams[end->cable] == 0)
            return true;
    return false;
}

static void set_open(struct capacity *capacity, struct hop hop, bool open)
{
    size_t words = capacity->graph->words;

    bitset_put(capacity->open + hop.index * words, hop.up->peer, open);
    bitset_put(capacity->open + hop.up->peer * words, hop.index, open);
}

void capacity_take_hop(struct capacity *capacity, enum tree_type type, unsigned id, struct hop hop)
{
    struct load *load = &capacity->loads[hop.index];

    load->share += capacity->graph->share[type];
    load->trees++;
    load->streams += type == TREE_SAT;
    bitset_remove(capacity->free_ids[hop.index], id);
    capacity_update_room(capacity, hop.index);
    if (type == TREE_SAT && hop.up)
        capacity_take_cable(capacity, hop);
}

void capacity_take_cable(struct capacity *capacity, struct hop hop)
{
    if (capacity->cable_streams[hop.up->cable]++ > 0)
        return;
    capacity->owned_cables++;
    add_free_cables(capacity, hop.index, -1);
    add_free_cables(capacity, hop.up->peer, -1);
    set_open(capacity, hop, has_free_twin(capacity, hop));
}

void capacity_give_hop(struct capacity *capacity, enum tree_type type, unsigned id, struct hop hop)
{
    struct load *load = &capacity->loads[hop.index];

    load->share -= capacity->graph->share[type];
    load->trees--;
    load->streams -= type == TREE_SAT;
    bitset_put(capacity->free_ids[hop.index], id, id < capacity->graph->devices[hop.index].ids);
    capacity_update_room(capacity, hop.index);
    if (type == TREE_SAT && hop.up)
        capacity_give_cable(capacity, hop);
}

void capacity_give_cable(struct capacity *capacity, struct hop hop)
{
    if (--capacity->cable_streams[hop.up->cable] > 0)
        return;
    capacity->owned_cables--;
    add_free_cables(capacity, hop.index, 1);
    add_free_cables(capacity, hop.up->peer, 1);
    set_open(capacity, hop, true);
}

void capacity_take(struct capacity *capacity, enum tree_type type, const struct route *route)
{
    for (uint32_t i = 0; i < route->count; i++)
        capacity_take_hop(capacity, type, route->id, route->hops[i]);
}

void capacity_give(struct capacity *capacity, enum tree_type type, const struct route *route)
{
    for (uint32_t i = 0; i < route->count; i++)
        capacity_give_hop(capacity, type, route->id, route->hops[i]);
}

bool capacity_equal(const struct capacity *a, const struct capacity *b)
{
    const struct fabric *fabric = a->graph->fabric;
    size_t count = fabric->switch_count, set_size = a->graph->words * sizeof(uint64_t);

    return a->owned_cables == b->owned_cables &&
           !memcmp(a->loads, b->loads, count * sizeof *a->loads) &&
           !memcmp(a->free_ids, b->free_ids, count * sizeof *a->free_ids) &&
           !memcmp(a->cable_streams, b->cable_streams, fabric->cable_count * sizeof(uint32_t)) &&
           !memcmp(a->open, b->open, count * set_size) &&
           !memcmp(a->roomy[TREE_SAT], b->roomy[TREE_SAT], set_size) &&
           !memcmp(a->roomy[TREE_LLT], b->roomy[TREE_LLT], set_size);
}
