/* SPDX-License-Identifier: GPL-2.0-or-later */
/* slurmctld's records, read and changed for the plugin. Only this folder sees Slurm's internals. */
#ifndef STEER_SLURM_CONTROLLER_H
#define STEER_SLURM_CONTROLLER_H

#include "src/common/xstring.h"
#include "src/slurmctld/slurmctld.h"

#include "steer/steering.h"

#define SLURM_IS_AT_LEAST(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

#if !SLURM_IS_AT_LEAST(23, 2)
typedef struct xlist list_t;
#endif

/* Starts the steering if this is slurmctld. Before 23.02, Slurm's commands load the plugin too. */
void controller_start(void);
/* Whether it is a job in Slurm's queue. Slurm also tests made-up ones, to place a reservation. */
bool controller_has_job(const job_record_t *job);
/* The view borrows from the record. */
struct job_view controller_view(const job_record_t *job, uint32_t fewest, uint32_t wanted);
/* Sets the bits of all nodes that the job could ever be given, and clears the others. */
void controller_find_usable(job_record_t *job, bitstr_t *nodes);
/* Whether preempting the job ends it, as opposed to suspending it. */
bool controller_preemption_ends(job_record_t *job);
bool controller_may_suspend(void);
void controller_show_waiting(uint32_t id, const char *why);
/* Fills and returns the list, which must have room for the nodes. */
struct node_list list_nodes(bitstr_t *nodes, struct node_list *list);

#endif
