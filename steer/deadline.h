/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The limit on how long one call may keep Slurm waiting. It counts the calling thread's processor
 * time, so that a busy machine does not change decisions. Each thread has its own.
 */
#ifndef STEER_DEADLINE_H
#define STEER_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

/* Starts a call's allowance. */
void deadline_start(void);
/* Moves the deadline later, or with a negative time sooner. */
void deadline_extend(int64_t microseconds);
bool deadline_has_passed(void);
/* For a step that cannot be interrupted. If it would not end in time, the deadline passes now. */
bool deadline_admits(int64_t expected_microseconds);
int64_t thread_time_us(void);

#endif
