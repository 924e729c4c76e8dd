/* What an administrator should know is odd about a fabric. */
#ifndef AM_FABRIC_ODDITIES_H
#define AM_FABRIC_ODDITIES_H

#include "am/fabric/shape.h"

/* [{"kind":WORD,"count":N,"message":TEXT,"examples":[TEXT,...]},...]. NULL without memory. */
json_object *oddities_list(const struct fabric *fabric, const struct shape_summary *shape);

#endif
