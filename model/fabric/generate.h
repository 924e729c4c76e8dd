/*
 * Fabrics made to order. Hosts are n1, n2, ... with adapters mlx5_0, mlx5_1, ...; switches are
 * leaf1, spine1, core1, ...; the same blueprint always gives the same GUIDs and ports.
 *
 * Consecutive hosts share leaves, and each rail has leaves of its own.
 */
#ifndef MODEL_FABRIC_GENERATE_H
#define MODEL_FABRIC_GENERATE_H

#include "model/fabric/fabric.h"

enum {
    GENERATE_MAX_ADAPTERS = 1 << 17,
    GENERATE_MAX_SWITCHES = 1 << 16,
    GENERATE_MAX_RAILS = 64,
};

enum fabric_shape {
    SHAPE_FAT_TREE,
    SHAPE_SUPERPOD,       /* NVIDIA's reference design; its size decides all but the rails */
    SHAPE_QUASI_FAT_TREE, /* three levels; each leaf is also under the spines of a second pod */
    SHAPE_DRAGONFLY_PLUS, /* pods of two levels, whose spines are cabled to each other */
    SHAPE_HYPERCUBE,
};

/* A member left 0 takes its default. One that means nothing for the shape must be 0. */
struct blueprint {
    enum fabric_shape shape;
    uint16_t device_id;      /* DEVICE_QUANTUM2 */
    bool rails_share_leaves; /* all of a host's adapters are on one leaf */
    uint32_t hosts;          /* as many as fill `leaves` or `dimensions`; else 32 */
    uint32_t leaves;         /* of each rail, in place of `hosts` */
    uint32_t rails;          /* 1; 8 in a SuperPOD */
    uint32_t hosts_per_leaf; /* 4; 32 above 65,536 adapters */
    uint32_t levels;         /* of a fat tree: 2, or 3 if a spine would have too many ports */
    uint32_t spines;         /* of each pod: enough for an uplink per adapter */
    uint32_t parallel;       /* cables between two switches that are joined: 1 */
    uint32_t leaves_per_pod; /* counting every rail's: hosts_per_leaf, rounded up to whole rails */
    uint32_t cores;          /* above each spine, and shared by the pods: leaves_per_pod */
    uint32_t dimensions;     /* of a hypercube: the fewest that hold the hosts */
    uint32_t planes; /* 1; or FABRIC_PLANES for XDR, which makes the device DEVICE_QUANTUM3 */
    /* Damage, placed by the seed. */
    uint32_t missing_cables; /* between switches */
    uint32_t missing_aggregation_nodes;
    uint32_t missing_planes; /* one each of that many cables, those of hosts included */
    uint64_t seed;
};

/* Settings may be NULL. The caller owns the result; NULL on failure. */
struct fabric *fabric_generate(const struct blueprint *blueprint, const struct settings *settings,
                               struct error *error);
/* The same fabric in ibnetdiscover's plain form. The caller frees it; NULL on failure. */
char *fabric_generate_text(const struct blueprint *blueprint, struct error *error);

/* "fat-tree", "superpod", "quasi-fat-tree", "dragonfly+" or "hypercube". */
const char *fabric_shape_word(enum fabric_shape shape);
bool fabric_shape_parse(const char *word, enum fabric_shape *shape);

#endif
