/* Keeping sharp_am's books in step with slurmctld: reserving, releasing and relearning. */
#ifndef SPANK_SHARP_SLURM_RESERVE_H
#define SPANK_SHARP_SLURM_RESERVE_H

#include "spank/controller.h"

enum {
    /* sharp_am has just started, and is yet to agree with this cluster or another. */
    RESERVE_MUST_RELEARN = 1
};

/*
 * Asks slurmctld about the job, and reserves for it. It does not wait with a job that waits for
 * trees. With an `owner` of 0 or more, the job must be that user's. Returns 0 once sharp_am has the
 * reserve, whatever its verdict; RESERVE_MUST_RELEARN; or -1.
 */
int reserve_job(const struct site *site, uint32_t id, int64_t owner, const struct words *words,
                struct error *error);
/* Releases the runs that have ended, and reserves the recorded grants that sharp_am lacks. */
int reserve_running_jobs(const struct site *site, const char *cluster, struct error *error);

/*
 * The runs that sharp_am holds for the cluster, as its "held" lists them: those with these ids, or
 * with NULL all. Takes over the ids. The caller owns the array; NULL on failure.
 */
json_object *held_list(const struct site *site, const char *cluster, json_object *ids,
                       struct error *error);
/* The Slurm job id of such a run, or 0 if it has none. */
uint32_t held_id(json_object *held);
/* Whether that run is the job's latest. After losing its state, Slurm uses ids again. */
bool held_is_current(json_object *held, const struct slurm_job *job);
/*
 * Releases the run if Slurm has ended it, or takes back the nodes that it has lost. `job` is zero
 * if Slurm knows none, and must have been loaded after the run was listed. Returns 1 if it changed
 * the run, 0 if there was no need, and -1 on failure.
 */
int held_reconcile(const struct site *site, json_object *held, const struct slurm_job *job,
                   struct error *error);

#endif
