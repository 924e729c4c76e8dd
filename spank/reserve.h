/* Reserving for a job on Slurm's word: from the prolog, from a node, or from the watcher. */
#ifndef SPANK_RESERVE_H
#define SPANK_RESERVE_H

#include "spank/controller.h"
#include "spank/verdict.h"

/*
 * A refusal that other jobs cause is checked against slurmctld, since they may have ended. Without
 * `waits_here`, a job that has to wait gets VERDICT_NONE, and its first step asks again.
 */
void job_reserve(const struct site *site, const struct slurm_job *job, const struct words *words,
                 int64_t stamp, bool waits_here, struct verdict *verdict);
/*
 * Tells a sharp_am that has a new state about the grants that running jobs have on record, and then
 * about the accounts, which is how it knows that it has heard all.
 */
int jobs_relearn(const struct site *site, const char *cluster, struct error *error);
/* Takes over the accounts, as controller_accounts gives them. */
int accounts_send(const struct site *site, const char *cluster, json_object *accounts,
                  struct error *error);
/* Lets the jobs go on that were held in an outage. Returns how many, or -1. */
int jobs_release_held(struct error *error);

/*
 * Puts the verdict into the job's AdminComment, if the site wants that. Returns whether the caller
 * is to requeue the job, which is then already counted there, and held if sharp_am is down.
 */
bool job_conclude(const struct site *site, const struct slurm_job *job, const struct words *words,
                  const struct verdict *verdict);
/* For a batch job that has started and must not run: requeues it, if job_conclude says so. */
void job_requeue_if_due(const struct site *site, uint32_t id, const struct words *words,
                        const struct verdict *verdict);

/*
 * For a job that no prolog reserved for: asks slurmctld about it, reserves, and records the
 * outcome. With an `owner` of 0 or more, the job must be that user's. Gives the cluster's name.
 */
int job_look_up_and_reserve(const struct site *site, uint32_t id, int64_t owner,
                            const struct words *words, char *cluster, size_t size,
                            struct error *error);

/* Reads the current run's grant from the job's AdminComment. False if there is none. */
bool job_read_grant(uint32_t id, struct verdict *grant);

/* For a heterogeneous job, from what the prologs have left in its components' AdminComments. */
bool job_components_have_verdicts(uint32_t leader);
bool job_other_component_stops(uint32_t leader, char *why, size_t size);

#endif
