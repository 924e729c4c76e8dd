/* Job ids as people type them, or paste them from squeue and sacct. */
#ifndef CMD_DAEMON_JOB_ID_H
#define CMD_DAEMON_JOB_ID_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the id is as 48, 29_1 or 12+1, and within Slurm's range. */
bool job_id_is_slurms(const char *id);

/*
 * Copies the id of --job. A step such as 29_1.batch stands for its job, and a range such as
 * 29_[1-8%2] for its array. False, after saying why, if it is empty.
 */
bool job_id_read(const char *given, char *id, size_t size);

#endif
