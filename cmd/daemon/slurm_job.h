/*
 * What Slurm knows of a job. Its own commands are asked, as the user, so PrivateData hides what it
 * would hide from that user.
 */
#ifndef CMD_DAEMON_SLURM_JOB_H
#define CMD_DAEMON_SLURM_JOB_H

#include "common/json.h"

/*
 * Asks slurmctld, and then slurmdbd. The id is as 48, 29_1 or 12+1, and the cluster may be NULL.
 * Each command gets the timeout.
 *
 * The caller owns the result. Its array "jobs" has an object for each job, task or component, with
 * "job", "id", "cluster", "state", "submitted", "has_run" and "from_accounting". If they are known,
 * it also has "reason", "words", "record", and the scheduler plugin's refusal as "kept_pending".
 * Its array "failures" has a sentence for each command that gave no answer.
 */
json_object *slurm_job_look_up(const char *id, const char *cluster, int timeout_ms);

#endif
