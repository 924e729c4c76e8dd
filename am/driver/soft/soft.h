/* The driver that configures trees in sharp_an processes. */
#ifndef AM_DRIVER_SOFT_SOFT_H
#define AM_DRIVER_SOFT_SOFT_H

#include "am/core/seams.h"

/* Where the switch's node listens; NULL under any other driver. Lives as long as the driver. */
const char *soft_node_address(struct driver *driver, uint64_t switch_guid);
/* A job key can be guessed at sharp_am as well as at a node. Does nothing under other drivers. */
void soft_count_wrong_key(struct driver *driver, int socket);

#endif
