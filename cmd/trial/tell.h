/*
 * Tells sharp_am what a trial or a job's log has shown. That is a courtesy: each function notes in
 * the report what came of it, and none fails.
 */
#ifndef CMD_TRIAL_TELL_H
#define CMD_TRIAL_TELL_H

#include "cmd/cli.h"
#include "common/strlist.h"

struct told_job {
    const char *id;
    const char *cluster; /* may be NULL */
    bool is_trial;
};

/*
 * Reports a manager that is absent, or ports that it refused, from the "manager" and "refused" of
 * a report of `used` or `trial`. Adds "alerts" and "alert_declined". Without a fault it calls
 * nobody.
 */
void tell_faults(const struct cli *cli, struct told_job job, json_object *report);
/* Prints what tell_faults has added. */
void print_told(json_object *report);
/*
 * Has an administrator's trial kept, and adds "recorded". The report's "adapters" lose their
 * alerts, and so do the places in `sound`.
 */
void tell_trial(const struct cli *cli, json_object *report, const struct strlist *sound);

#endif
