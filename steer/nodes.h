/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of Slurm's nodes is which host of a fabric. Call these under Slurm's locks. */
#ifndef STEER_NODES_H
#define STEER_NODES_H

#include "model/fabric/fabric.h"
#include "steer/steering.h"

/* Filled in as nodes are met, since only Slurm's threads may read its table of nodes. */
struct node_map {
    const struct fabric *fabric;
    struct node_state (*node_state)(uint32_t node); /* the owner sets it before the first use */
    struct mapped_node {
        const char *name; /* Slurm's pointer, to notice another node in this place */
        uint32_t host;
    } * nodes;
    uint32_t node_count;
    uint32_t *node_of_host;
    /* Working space, each with room for all hosts. */
    uint32_t *candidates, *picked, *offered;
};

/* Borrows the fabric. Returns -1 when out of memory. Call node_map_free either way. */
int node_map_init(struct node_map *map, const struct fabric *fabric);
void node_map_free(struct node_map *map);
/* Call it when Slurm's table of nodes has changed. */
void node_map_forget(struct node_map *map);
/* FABRIC_NONE if the fabric lacks the node, or memory is short. */
uint32_t node_map_host(struct node_map *map, uint32_t node);
/* Writes the hosts of the nodes that are in the fabric, and returns how many those are. */
uint32_t node_map_hosts(struct node_map *map, struct node_list nodes, uint32_t *hosts);

#endif
