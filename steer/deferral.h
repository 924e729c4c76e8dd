/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Takes a job out of Slurm's queue for a few seconds, by moving its begin time.
 *
 * A select plugin can say only that the nodes are busy. Slurm then stops scheduling the partition,
 * and backfill spends a test on the job. That is right for a job that waits for its turn, but one
 * that waits for a limit or a repair must not hold others up. A begin time passes by itself, so no
 * job stays deferred if the plugin goes away.
 *
 * Call these under Slurm's locks, and with steering.lock held.
 */
#ifndef STEER_DEFERRAL_H
#define STEER_DEFERRAL_H

#include "steer/question.h"

enum {
    DEFERRAL_SECONDS = 10
};

void deferral_begin(uint32_t id, time_t seconds);
/* Also defers the tenant's other jobs that are at a limit, so that Slurm need not try each. */
void deferral_begin_at_limit(const struct question *question);
/* Gives the job its own begin time back, if it was deferred. */
void deferral_resume(uint32_t id);
void deferral_resume_all(void);

#endif
