#ifndef AM_TELEMETRY_USAGE_VIEW_H
#define AM_TELEMETRY_USAGE_VIEW_H

#include "am/core/core.h"

/*
 * An array with a row for each tenant, and another for its observed jobs, by name. The caller owns
 * it; without memory it is NULL or spoilt.
 */
json_object *usage_json(const struct core *core);

#endif
