/*
 * What real runs have shown of the fabric: the last trial, and the faults that trials and jobs'
 * logs have met. A fault raises an alert. Nothing here has a part in any verdict.
 */
#ifndef AM_CORE_TRIALS_H
#define AM_CORE_TRIALS_H

#include "am/core/core.h"

enum {
    FAULT_LASTS_SECONDS = 24 * 3600,
    MAX_FAULTS = 256,
    MAX_FAULTS_OF_USER = 32,
};

/* NVIDIA's manager did not answer, or did not know an adapter. */
struct fault_report {
    const char *place;   /* HOST/ADAPTER, or PLACE_ALL for the manager */
    struct job_name job; /* the id may be an alias, and the cluster NULL for any */
    uid_t uid;
    bool is_trusted; /* it may name any user's job */
    bool is_trial;   /* an administrator has just seen it, so it needs no grant */
};

/* Fails, and says why, unless the job is the caller's and lately had a grant on that place. */
int core_report_fault(struct core *core, const struct fault_report *report, struct error *error);
/* An administrator's trial has just used SHARP there: its fault ends, and older logs do not count.
 */
void core_clear_fault(struct core *core, const char *place);
/*
 * Forgets the faults that are drained or too old. Call it after a drain, so that neither a resume
 * nor an earlier job's log brings them back.
 */
void core_prune_faults(struct core *core);
/* The faults that stand, as an array that the caller owns. docs/protocol.md has their form. */
json_object *core_faults(const struct core *core);

/* Takes over the object, adds its "time", and keeps it as the last trial. */
int core_set_trial(struct core *core, json_object *trial, struct error *error);
/* Borrowed; NULL if there has been none. */
json_object *core_last_trial(const struct core *core);

#endif
