/*
 * XDR's planes. A Quantum-3 switch is four chips, and a cable is four lanes, one on each chip at
 * the same port number. Files and discovery show each chip and lane. Trees know only the whole.
 */
#ifndef MODEL_FABRIC_PLANES_H
#define MODEL_FABRIC_PLANES_H

#include "model/fabric/builder.h"

enum {
    PLANES_MAX_CABLE_PORT = 144, /* the ports above are inside the switch, or for management */
};

struct folding {
    struct builder builder;       /* checked; empty if the fabric has no planes */
    struct fabric_alias *aliases; /* by GUID */
    size_t alias_count, alias_capacity;
};

/*
 * Makes one switch, cable or adapter of each set of planes in a checked builder. Fails, naming the
 * line, if the planes fit no known layout. Call folding_free even after failure.
 */
int planes_fold(const struct builder *from, struct folding *folding, struct error *error);
void folding_free(struct folding *folding);

#endif
