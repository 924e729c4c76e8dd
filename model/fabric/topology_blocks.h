/* The NVLink domains as the blocks of Slurm's topology/block. */
#ifndef MODEL_FABRIC_TOPOLOGY_BLOCKS_H
#define MODEL_FABRIC_TOPOLOGY_BLOCKS_H

#include "model/fabric/topology_nodes.h"

/* Returns the reply that topology.h describes, which the caller owns. NULL on failure. */
json_object *topology_blocks(const struct topology_nodes *nodes, struct error *error);

#endif
