/* Walks the fabric with libibnetdisc. It only reads: every MAD is a Get. */
#ifndef AM_LIVE_DISCOVER_WALK_H
#define AM_LIVE_DISCOVER_WALK_H

#include "common/rdma/ib_port.h"
#include "model/fabric/survey.h"

/* Fills the empty survey. libibnetdisc leaks and prints, so this is for a short-lived process. */
int walk_fabric(const struct ib_port *from, bool with_pkeys, struct survey *survey,
                struct error *error);

#endif
