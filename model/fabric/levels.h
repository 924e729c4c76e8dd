/* Which switches are leaves, and how far above them the others are. */
#ifndef MODEL_FABRIC_LEVELS_H
#define MODEL_FABRIC_LEVELS_H

#include "model/fabric/fabric.h"

/* Sets each switch's level. Returns -1 when out of memory. */
int levels_assign(struct fabric *fabric);

#endif
