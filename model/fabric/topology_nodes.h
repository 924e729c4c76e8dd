/* The Slurm nodes that a "topology" request asks about, and the switches that each is on. */
#ifndef MODEL_FABRIC_TOPOLOGY_NODES_H
#define MODEL_FABRIC_TOPOLOGY_NODES_H

#include "common/strlist.h"
#include "model/fabric/fabric.h"

struct topology_node {
    const char *name;
    const uint32_t *adapters; /* NULL: just the one below */
    uint32_t adapter, adapter_count;
    uint32_t nvlink_domain; /* 0 for none */
};

struct topology_nodes {
    struct topology_node *items; /* by name; they borrow from `names` and the fabric */
    uint32_t count;
    struct strlist names, missing;
    bool are_guids;
};

/* Fails unless at least one node is found. Call topology_nodes_free even after failure. */
int topology_nodes_choose(struct topology_nodes *nodes, const struct fabric *fabric,
                          json_object *request, struct error *error);
/* The names as topology.conf lists them. The caller frees it; NULL when out of memory. */
char *topology_nodes_join(const struct topology_nodes *nodes, const char *const *names,
                          size_t count);
void topology_nodes_free(struct topology_nodes *nodes);

#endif
