/* What a node says of itself: its RDMA ports, its GPUs and its NVLink domain. */
#ifndef MODEL_FABRIC_NODE_FACTS_H
#define MODEL_FABRIC_NODE_FACTS_H

#include "common/json.h"

enum {
    NODE_MAX_PORTS = 1024,
    NODE_MAX_GPUS = 256,
    NODE_MAX_NAME = 63, /* of a device, a bus id or a release */
    NODE_MAX_DOMAIN = 127,
};

struct node_port {
    char name[NODE_MAX_NAME + 1];
    uint64_t guid; /* 0 if it has none */
    uint32_t rate; /* in Gb/s */
    uint8_t port;
    bool is_infiniband, is_active;
};

struct node_gpu {
    char bus_id[NODE_MAX_NAME + 1];
    uint16_t *ports; /* the nearest, as indexes in node_facts.ports; NCCL's own choice is first */
    uint32_t port_count;
};

struct node_facts {
    char plugin[NODE_MAX_NAME + 1];          /* the release of its SPANK plugin */
    int64_t started;                         /* when its slurmd did, in microseconds */
    char nvlink_domain[NODE_MAX_DOMAIN + 1]; /* "" for none */
    struct node_port *ports;
    uint32_t port_count;
    struct node_gpu *gpus; /* in the order of Slurm's GRES indexes */
    uint32_t gpu_count;
};

/* Checks all that it reads. The caller frees the facts, unless it fails. */
int node_facts_read(json_object *json, struct node_facts *facts, struct error *error);
/* The caller owns it; without memory it is NULL or spoilt. */
json_object *node_facts_json(const struct node_facts *facts);
void node_facts_free(struct node_facts *facts);

/* Whether they make the same fabric. A port's rate has no part in that. */
bool node_facts_have_same_parts(const struct node_facts *a, const struct node_facts *b);
bool node_facts_equal(const struct node_facts *a, const struct node_facts *b);

#endif
