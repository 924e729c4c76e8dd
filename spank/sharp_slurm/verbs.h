/* sharp_slurm's verbs. Each returns the exit status. */
#ifndef SPANK_SHARP_SLURM_VERBS_H
#define SPANK_SHARP_SLURM_VERBS_H

#include "spank/site.h"

int run_watch(const struct site *site, bool once);
int run_env(const struct site *site, const char *host, bool as_json);
/* Prints Slurm's side of `sharp_cmd doctor`, as JSON. */
int run_doctor(const struct site *site);

#endif
