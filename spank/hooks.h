/*
 * PrologSlurmctld and EpilogSlurmctld. They only make a reserve and a release come earlier, so they
 * wait for no answer and cannot fail. They need no libslurm.
 */
#ifndef SPANK_HOOKS_H
#define SPANK_HOOKS_H

#include "spank/site.h"

/* Has the watcher reserve for the job in the environment, if that job asks. */
void hook_prolog(const struct site *site);
/* Releases the job in the environment. */
void hook_epilog(const struct site *site);

#endif
