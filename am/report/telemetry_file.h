/* Writes the telemetry file at intervals, on a thread. */
#ifndef AM_REPORT_TELEMETRY_FILE_H
#define AM_REPORT_TELEMETRY_FILE_H

#include <event2/event.h>

#include "am/report/views.h"

struct telemetry;

/* Borrows its arguments. The first write comes once the loop runs. NULL on failure. */
struct telemetry *telemetry_start(struct event_base *base, const struct reporter *reporter,
                                  struct error *error);
void telemetry_add_status(const struct telemetry *telemetry, json_object *status);
/* Waits for a write that is under way. NULL is allowed. */
void telemetry_stop(struct telemetry *telemetry);

#endif
