/* Reports on the drained places. */
#ifndef AM_REPORT_DRAINS_H
#define AM_REPORT_DRAINS_H

#include "am/core/drains.h"

/*
 * An array of the drains that `place` names, or with NULL of all, each with the jobs whose trees
 * are still on it. The caller owns it; without memory it is NULL or spoilt.
 */
json_object *drains_json(const struct core *core, const char *place);
/* Adds "drains", without their jobs, to a report, unless there are none. */
void drains_put_summary(json_object *report, const struct core *core);

#endif
