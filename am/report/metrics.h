/* Telemetry in Prometheus's text format. */
#ifndef AM_REPORT_METRICS_H
#define AM_REPORT_METRICS_H

#include "common/buffer.h"
#include "common/json.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends the metrics of a report_telemetry. What that lacks is left out. */
void metrics_write(json_object *snapshot, struct buffer *out);

#endif
