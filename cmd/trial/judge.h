/* Judges the runs of a trial: whether SHARP works, where it pays, and whether NCCL chooses it. */
#ifndef CMD_TRIAL_JUDGE_H
#define CMD_TRIAL_JUDGE_H

#include "cmd/trial/runs.h"

#define FORCED_ALGORITHMS "CollNetDirect,CollNetChain,NVLS"

enum {
    PLACE_TEXT_SIZE = 2 * EVIDENCE_MAX_NAME + 2
};

struct trial {
    struct trial_run runs[RUN_ROLES];
    bool was_read;        /* from logs, so how each run was started is not known */
    struct strlist sound; /* HOST/ADAPTER that was refused only for another host's fault */
};

/* The report that `sharp_cmd trial --json` prints; the caller frees it. */
json_object *trial_judge(const struct trial *trial);
/* Why the run's times cannot be compared with any other's, or NULL. */
const char *trial_run_flaw(const struct trial_run *run);
/* Whether the manager's cause for a refusal lies in the port, and not in the job. */
bool cause_is_of_port(const char *cause);

#endif
