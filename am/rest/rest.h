/* The REST API as a part of the daemon: its settings, and the files that it follows. */
#ifndef AM_REST_REST_H
#define AM_REST_REST_H

#include <event2/event.h>

#include "am/report/views.h"

struct rest;

/* Checks the settings and the files that they name, and opens no socket. */
int rest_check(const struct am_settings *settings, struct error *error);
/*
 * Listens, if rest_port is set; else *rest stays NULL. Nothing is served until the loop runs.
 * Borrows all. With a reporter that has no core, it serves a standby's metrics.
 * Call rest_close even after failure.
 */
int rest_open(struct rest **rest, struct event_base *base, const struct am_settings *settings,
              const struct reporter *reporter, struct error *error);
void rest_add_status(const struct rest *rest, json_object *status);
/* Call it while the core is there. NULL is allowed. */
void rest_close(struct rest *rest);

#endif
