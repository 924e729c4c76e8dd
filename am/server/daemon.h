#ifndef AM_SERVER_DAEMON_H
#define AM_SERVER_DAEMON_H

#include "common/settings/settings.h"

/* Serves until SIGTERM or SIGINT. Fails, with nothing changed, if it cannot start. */
int daemon_run(struct settings *settings, struct error *error);
/* Checks what can be checked beside a running daemon, and prints what it found. */
int daemon_check(const struct settings *settings, struct error *error);

#endif
