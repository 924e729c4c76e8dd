/* sharp_slurm's verbs. */
#ifndef SPANK_SHARP_SLURM_VERBS_H
#define SPANK_SHARP_SLURM_VERBS_H

#include "common/strlist.h"
#include "spank/site.h"

/* When sharp_hook started, in microseconds. */
#define HOOK_STAMP_VARIABLE "SHARP_HOOK_STARTED"

/* The hooks only log what goes wrong: a failure of theirs would be the job's. */
void run_prolog(const struct site *site, int64_t stamp);
void run_epilog(const struct site *site, int64_t stamp);

/* These return the exit status. */
int run_watch(const struct site *site, bool once);
int run_env(const struct site *site, const char *host, bool as_json);
/* Prints Slurm's side of `sharp_cmd doctor`, as JSON. `complaints` are the settings' faults. */
int run_doctor(const struct site *site, const struct strlist *complaints);

#endif
