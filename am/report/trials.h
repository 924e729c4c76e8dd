/* The last trial and the reported faults, as a status and the telemetry show them. */
#ifndef AM_REPORT_TRIALS_H
#define AM_REPORT_TRIALS_H

#include "am/core/core.h"

/* Adds "last_trial" and "reported_faults" where there are any, as json_put does. */
void trials_put_status(json_object *status, const struct core *core, bool for_trusted);
/* Adds "reported_faults", which may be empty. */
void trials_put_telemetry(json_object *snapshot, const struct core *core);

#endif
