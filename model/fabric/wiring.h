/* Which switches a blueprint has, and which of them are cabled together. */
#ifndef MODEL_FABRIC_WIRING_H
#define MODEL_FABRIC_WIRING_H

#include "model/fabric/generate.h"

struct wire {
    uint32_t lower, upper;
};

/* Switches are numbered from 0: leaves, then spines, then cores. */
struct wiring {
    struct blueprint plan; /* with the defaults filled in */
    uint32_t leaf_count, spine_count, core_count;
    struct wire *wires; /* the caller frees them, even after failure */
    size_t wire_count, wire_capacity;
};

int wiring_lay_out(struct wiring *wiring, const struct blueprint *blueprint, struct error *error);
/* The leaf of a host's adapter; both count from 0. */
uint32_t wiring_leaf_of(const struct wiring *wiring, uint32_t host, uint32_t rail);

#endif
