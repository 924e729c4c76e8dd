/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/nodes.h"

#include <stdlib.h>
#include <string.h>

/* The four arrays that are indexed by host share one allocation. */
int node_map_init(struct node_map *map, const struct fabric *fabric)
{
    size_t hosts = fabric->host_count + 1;

    *map = (struct node_map){.fabric = fabric};
    map->node_of_host = calloc(4 * hosts, sizeof(uint32_t));
    if (!map->node_of_host)
        return -1;
    map->candidates = map->node_of_host + hosts;
    map->picked = map->candidates + hosts;
    map->offered = map->picked + hosts;
    return 0;
}

void node_map_free(struct node_map *map)
{
    free(map->nodes);
    free(map->node_of_host);
}

void node_map_forget(struct node_map *map)
{
    free(map->nodes);
    map->nodes = NULL;
    map->node_count = 0;
}

static bool make_room_for(struct node_map *map, uint32_t node)
{
    uint32_t count = 2 * node + 1;
    struct mapped_node *grown = reallocarray(map->nodes, count, sizeof *grown);

    if (!grown)
        return false;
    memset(grown + map->node_count, 0, (count - map->node_count) * sizeof *grown);
    map->nodes = grown;
    map->node_count = count;
    return true;
}

/* The fabric may know a node by its NodeName or by its NodeHostname. */
static void map_node(struct node_map *map, uint32_t node, const struct node_state *state)
{
    uint32_t host = fabric_find_host(map->fabric, state->name);

    if (host == FABRIC_NONE && state->host_name)
        host = fabric_find_host(map->fabric, state->host_name);
    map->nodes[node] = (struct mapped_node){.name = state->name, .host = host};
    if (host != FABRIC_NONE)
        map->node_of_host[host] = node;
}

uint32_t node_map_host(struct node_map *map, uint32_t node)
{
    struct node_state state = map->node_state(node);

    if (!state.name)
        return FABRIC_NONE;
    if (node >= map->node_count && !make_room_for(map, node))
        return FABRIC_NONE;
    if (map->nodes[node].name != state.name)
        map_node(map, node, &state);
    uint32_t host = map->nodes[node].host;
    /* Of several nodes on one host only one counts, so that no list has a host twice. */
    if (host == FABRIC_NONE || map->node_of_host[host] != node)
        return FABRIC_NONE;
    return host;
}

uint32_t node_map_hosts(struct node_map *map, struct node_list nodes, uint32_t *hosts)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < nodes.count && count < map->fabric->host_count; i++) {
        uint32_t host = node_map_host(map, nodes.nodes[i]);
        if (host != FABRIC_NONE)
            hosts[count++] = host;
    }
    return count;
}
