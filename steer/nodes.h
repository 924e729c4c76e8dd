/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of Slurm's nodes is which host of the fabric. Call these with steering.lock held. */
#ifndef STEER_NODES_H
#define STEER_NODES_H

#include "steer/steering.h"

/* Filled in as nodes are met, since only Slurm's threads may read its table of nodes. */
struct node_map {
    struct mapped_node {
        const char *name; /* Slurm's pointer, to notice another node in this place */
        uint32_t host;
    } * nodes;
    uint32_t node_count;
    uint32_t *node_of_host;
    /* Working space, each with room for all hosts. */
    uint32_t *candidates, *picked, *offered;
};

/* Empties the map. Call it when the fabric or Slurm's table of nodes has changed. */
void nodes_forget(void);
/* Makes room in the map for these nodes. Returns false when out of memory. */
bool nodes_prepare(struct node_list nodes);
/* Writes the hosts of the nodes that are in the fabric, and returns how many those are. */
uint32_t nodes_find_hosts(struct node_list nodes, uint32_t *hosts);

#endif
