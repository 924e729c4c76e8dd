/* Reports for monitoring and for the status page. docs/monitoring.md describes their members. */
#ifndef AM_TELEMETRY_TELEMETRY_H
#define AM_TELEMETRY_TELEMETRY_H

#include "am/server/service.h"

/* All of the telemetry, as of now. The caller owns it; without memory it is NULL or spoilt. */
json_object *telemetry_snapshot(const struct daemon *daemon);
/* When the counters started from 0, in seconds since 1970. */
int64_t telemetry_start_time(const struct daemon *daemon);

/* Tree-hours by tenant, running jobs included. */
view_fn view_usage;
/* Every switch, with its place in the fabric and how much of it is taken. */
view_fn view_switches;
/* The trees of the request's "job", as drawing_json gives them. */
view_fn view_drawing;

#endif
