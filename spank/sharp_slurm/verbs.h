/* sharp_slurm's verbs. Each returns the exit status. */
#ifndef SPANK_SHARP_SLURM_VERBS_H
#define SPANK_SHARP_SLURM_VERBS_H

#include "common/strlist.h"
#include "spank/site.h"

/* The prolog's exit status when Slurm is to requeue or end the job. sharp_hook ignores others. */
enum {
    PROLOG_STOPS_JOB = 75
};

/* When sharp_hook started, in microseconds. */
#define HOOK_STAMP_VARIABLE "SHARP_HOOK_STARTED"

int run_prolog(const struct site *site, int64_t stamp);
int run_epilog(const struct site *site, int64_t stamp);
int run_watch(const struct site *site, bool once);
int run_env(const struct site *site, const char *host, bool as_json);
/* Prints Slurm's side of `sharp_cmd doctor`, as JSON. `complaints` are the settings' faults. */
int run_doctor(const struct site *site, const struct strlist *complaints);

#endif
