#ifndef AM_DAEMON_DAEMON_H
#define AM_DAEMON_DAEMON_H

#include "am/daemon/reload.h"

enum {
    /* From daemon_run: another daemon may be active now, and this one is to start afresh. */
    DAEMON_STEPPED_DOWN = 1
};

/*
 * Gives a descriptor at which SIGTERM, SIGINT and SIGHUP wait, or -1. So one that comes between two
 * runs neither kills the daemon nor is lost. Call it before any thread starts.
 */
int daemon_hold_signals(struct error *error);
/* Serves until SIGTERM or SIGINT. Fails, with nothing changed, if it cannot start. */
int daemon_run(const struct settings_source *source, struct am_settings *settings, int signal_fd,
               struct error *error);
/* Checks what can be checked beside a running daemon, and prints what it found. */
int daemon_check(const struct am_settings *settings, struct error *error);

#endif
