/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The ledger as one job would find it at one time: the grants that last until then, and the trees
 * that are promised to jobs ahead of it and to Slurm's reservations. Call these under Slurm's locks
 * and with steering.lock held, unless it says otherwise.
 */
#ifndef STEER_LEDGER_H
#define STEER_LEDGER_H

#include "steer/waiting.h"

/* Later than any job's end. */
#define NEVER ((time_t)INT64_MAX)

/* Drops what has run out, and asks Slurm about the holders and the reservations. */
void ledger_refresh(void);
/* The trees of the job's other components count at all times, since they run together. */
void ledger_set_time(const struct job_view *job, time_t when);
/* Takes these jobs' trees out of the ledger, until its time is set again. */
void ledger_leave_out(struct job_list jobs);

/* Now, and each later time at which trees come free, in rising order. */
struct times {
    time_t *items;
    size_t count;
};

/* The caller frees the items. Returns false when out of memory. */
bool ledger_list_times(const struct job_view *job, time_t now, struct times *times);
/* The promises that are in the ledger, as a reserve carries them. The caller owns it. */
json_object *ledger_promises_json(void);
/* Frees all promises, since they point into a model that is being replaced. Any thread may. */
void ledger_forget_promises(void);
/* Frees the trees, and leaves the promise empty. */
void promise_free(struct promise *promise);

#endif
