/*
 * The one writer of jobs' records. It remembers the jobs whose records are verdicts, since a
 * requeue makes those untrue. Any of the watcher's threads may call it; failures are only logged.
 */
#ifndef SPANK_SHARP_SLURM_RECORDER_H
#define SPANK_SHARP_SLURM_RECORDER_H

#include "spank/controller.h"
#include "spank/verdict.h"

/* Writes a verdict that sharp_am has just given, as "held" lists it. The job may have ended. */
void recorder_write(json_object *held);
/*
 * Brings a job's record up to date. `held` is the job's run as it was listed at `listed_ms`, or
 * NULL. `job` is zero if Slurm knows none with this id.
 */
void recorder_check(uint32_t id, const struct slurm_job *job, json_object *held, int64_t listed_ms);
/* The jobs that it remembers, as an object whose keys are their ids. The caller owns it. */
json_object *recorder_list_jobs(void);

/* Under admin_comment no, these two do the same with records that only this process has. */
void recorder_note(json_object *held);
void recorder_check_note(uint32_t id, const struct slurm_job *job, json_object *held);
/* Reads the grant of the job's current run from either kind of record, if it has one. */
bool recorder_read_grant(const struct slurm_job *job, struct verdict *grant);
/* Takes this grant out of either kind of record, for a job that runs on without it. */
void recorder_withdraw(uint32_t id, const char *grant_id);

#endif
