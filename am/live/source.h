/* Where the daemon's fabric comes from. */
#ifndef AM_LIVE_SOURCE_H
#define AM_LIVE_SOURCE_H

#include "am/fabric/fabric.h"

/* The fabric to start with. It may block. The caller frees it; NULL on failure. */
struct fabric *live_first_fabric(const struct settings *settings, struct error *error);

#endif
