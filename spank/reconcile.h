/* Making sharp_am's books, and the records in the jobs, agree with what Slurm runs. */
#ifndef SPANK_RECONCILE_H
#define SPANK_RECONCILE_H

#include "spank/controller.h"
#include "spank/site.h"

struct reconciled {
    int changed;         /* jobs that were released or shrunk */
    bool any_suspended;  /* of the jobs that were looked at */
    bool must_relearn;   /* sharp_am has a new state */
    struct error faults; /* the first job that could not be put right, if any */
};

/*
 * Releases the runs that Slurm has ended, and shrinks those that have lost nodes. `only` lists the
 * jobs to look at, as CLUSTER/ID, and is NULL for all; then it also keeps their records true. Fails
 * if sharp_am or slurmctld cannot be asked. One job that cannot be put right stops nothing.
 */
int reconcile(const struct site *site, const char *cluster, const struct strlist *only,
              struct reconciled *result, struct error *error);

/* Why a run that Slurm has ended gives its trees back, or `otherwise`. */
const char *end_cause(const struct slurm_job *job, const char *otherwise);
/* For a job that is pending again: takes the grant of its last run out of its record. */
void record_requeue(const struct site *site, const struct slurm_job *job);

#endif
