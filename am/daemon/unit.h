/* What slurm-sharp-am.service does before it starts the daemon, for --check to take into account.
 */
#ifndef AM_DAEMON_UNIT_H
#define AM_DAEMON_UNIT_H

#include <stdbool.h>

#include "common/error.h"

#define UNIT_USER "slurm-sharp"

/*
 * Has root become the unit's user for good, if this host has that user. Returns 1 if it did, 0 if
 * the process stays as it is, and -1 on failure.
 */
int unit_become_user(struct error *error);
/* Whether the path is, or is a file in, a directory that systemd has yet to create for the daemon.
 */
bool unit_will_create(const char *path);

#endif
