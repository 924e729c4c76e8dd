/* Brings what sharp_am holds for a cluster in line with what Slurm runs. */
#ifndef SPANK_RECONCILE_H
#define SPANK_RECONCILE_H

#include "spank/site.h"

/*
 * Releases every job that Slurm has ended, and takes the nodes that a job no longer has out of its
 * grant. Returns how many jobs it changed, or -1; nothing is released unless slurmctld has said so.
 * The caller must be root or SlurmUser, from whom no job is hidden.
 */
int reconcile(const struct site *site, const char *cluster, struct error *error);

#endif
