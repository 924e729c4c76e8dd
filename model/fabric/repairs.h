/* What seems to be missing from a fabric, judged by the pattern of what is there. */
#ifndef MODEL_FABRIC_REPAIRS_H
#define MODEL_FABRIC_REPAIRS_H

#include "model/fabric/shape.h"

/*
 * The worst first: [{"kind":WORD,"message":TEXT,"missing":N,"ports":[PORT,...]},...]. A PORT has a
 * "switch" and its "guid", and where they are known a "port", and a "peer", "peer_guid" and
 * "peer_port" or a "host" and an "adapter". Without memory it is NULL or spoilt.
 */
json_object *repairs_list(const struct fabric *fabric, const struct shape_summary *shape);

#endif
