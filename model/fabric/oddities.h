/* What an administrator should know is odd about a fabric. */
#ifndef MODEL_FABRIC_ODDITIES_H
#define MODEL_FABRIC_ODDITIES_H

#include "model/fabric/shape.h"

/* [{"kind":WORD,"count":N,"message":TEXT,"examples":[TEXT,...]},...]. NULL without memory. */
json_object *oddities_list(const struct fabric *fabric, const struct shape_summary *shape);

#endif
