/*
 * OpenSM's own list of the subnet. The master writes it in place at the end of each heavy sweep,
 * which it makes when something has changed. So an old list may be true; but a standby writes none,
 * and keeps the one from when it last was the master.
 */
#ifndef AM_LIVE_OPENSM_H
#define AM_LIVE_OPENSM_H

#include <limits.h>
#include <stdbool.h>

#include "common/error.h"

#define OPENSM_LIST "opensm-subnet.lst"

/* Whether the master subnet manager runs on a port of this host, as sysfs shows to any user. */
bool opensm_is_master_here(void);
/* Finds the list that OpenSM keeps on this host. Fails, saying why, if none is kept here. */
int opensm_find_list(char path[PATH_MAX], struct error *error);

#endif
