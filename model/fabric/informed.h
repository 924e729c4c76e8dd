/* The fabric as its source gives it, corrected by what the nodes report. docs/nodes.md has the
 * rules. */
#ifndef MODEL_FABRIC_INFORMED_H
#define MODEL_FABRIC_INFORMED_H

#include "model/fabric/fabric.h"
#include "model/fabric/node_facts.h"

enum {
    CONTRADICTION_EXAMPLES = 32
};

/* One node's word. */
struct testimony {
    const char *node;
    int64_t came_us; /* of two that claim one port, the later is believed */
    struct node_facts facts;
    /* By port: it has been a rail. informed_create sets these, and never clears one. */
    bool *was_rail;
    /* The rest is set by informed_create. */
    bool has_host;  /* it describes a host of the fabric */
    bool is_outbid; /* a later one claims one of its ports */
    /* A bit for each port that is active beside a GPU, and that the source lacks. */
    uint64_t lacking[NODE_MAX_PORTS / 64];
};

struct contradiction {
    uint32_t count;
    struct strlist examples; /* as "n1 mlx5_0:1" */
};

struct informed {
    /* Switches and adapters have the same indexes as in the source. Not for fabric_free. */
    struct fabric fabric;
    struct contradiction down; /* ports that the source has, and that are down on their nodes */
};

/*
 * Borrows parts of the source, which must outlive the result, but nothing of the testimonies, whose
 * array it reorders. rail_adapters is the setting, or NULL. Returns NULL on failure.
 */
struct informed *informed_create(const struct fabric *source, struct testimony **testimonies,
                                 uint32_t count, const char *rail_adapters, struct error *error);
/* Adds the ports that the last informed_create found lacking. -1 when out of memory. */
int testimony_add_lacking(const struct testimony *testimony, struct contradiction *contradiction);
/* NULL is allowed. */
void informed_free(struct informed *informed);

#endif
