/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/nodes.h"

#include <stdlib.h>
#include <string.h>

#include "steer/private.h"

void nodes_forget(void)
{
    free(steering.map.nodes);
    free(steering.map.node_of_host);
    steering.map = (struct node_map){0};
}

/* The four arrays that are indexed by host share one allocation. */
static bool allocate_host_arrays(struct node_map *map)
{
    size_t hosts = steering.model->fabric->host_count + 1;

    map->node_of_host = calloc(4 * hosts, sizeof(uint32_t));
    if (!map->node_of_host)
        return false;
    map->candidates = map->node_of_host + hosts;
    map->picked = map->candidates + hosts;
    map->offered = map->picked + hosts;
    return true;
}

bool nodes_prepare(struct node_list nodes)
{
    struct node_map *map = &steering.map;

    if (!map->node_of_host && !allocate_host_arrays(map))
        return false;
    if (nodes.count == 0)
        return true;
    uint32_t needed = nodes.nodes[nodes.count - 1] + 1;
    if (needed <= map->node_count)
        return true;
    struct mapped_node *grown = reallocarray(map->nodes, needed, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + map->node_count, 0, (needed - map->node_count) * sizeof *grown);
    map->nodes = grown;
    map->node_count = needed;
    return true;
}

/* The fabric may know a node by its NodeName or by its NodeHostname. */
static void map_node(uint32_t node, const char *name, const char *host_name)
{
    const struct fabric *fabric = steering.model->fabric;
    uint32_t host = fabric_find_host(fabric, name);

    if (host == FABRIC_NONE && host_name)
        host = fabric_find_host(fabric, host_name);
    steering.map.nodes[node] = (struct mapped_node){.name = name, .host = host};
    if (host != FABRIC_NONE)
        steering.map.node_of_host[host] = node;
}

static uint32_t host_of(uint32_t node)
{
    struct node_map *map = &steering.map;
    const char *host_name = NULL;

    if (node >= map->node_count)
        return FABRIC_NONE;
    const char *name = steering.slurm.node_name(node, &host_name);
    if (!name)
        return FABRIC_NONE;
    if (map->nodes[node].name != name)
        map_node(node, name, host_name);
    uint32_t host = map->nodes[node].host;
    /* Of several nodes on one host only one counts, so that no list has a host twice. */
    if (host == FABRIC_NONE || map->node_of_host[host] != node)
        return FABRIC_NONE;
    return host;
}

uint32_t nodes_find_hosts(struct node_list nodes, uint32_t *hosts)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < nodes.count && count < steering.model->fabric->host_count; i++) {
        uint32_t host = host_of(nodes.nodes[i]);
        if (host != FABRIC_NONE)
            hosts[count++] = host;
    }
    return count;
}
