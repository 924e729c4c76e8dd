/* Which switches are leaves, and how far above them the others are. */
#ifndef AM_FABRIC_LEVELS_H
#define AM_FABRIC_LEVELS_H

#include "am/fabric/fabric.h"

/* Sets each switch's level. Returns -1 when out of memory. */
int levels_assign(struct fabric *fabric);

#endif
