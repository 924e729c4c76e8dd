/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the plugin remembers of pending jobs. Call these with steering.lock held. */
#ifndef STEER_WAITING_H
#define STEER_WAITING_H

#include <uthash.h>

#include "steer/question.h"

enum {
    /* Jobs past these numbers wait all the same, without a promise or a line in the list. */
    MAX_PROMISES = 256,
    MAX_LISTED = 256,
};

/* Trees that are kept for a time. They are in the ledger only while `is_entered`. */
struct promise {
    struct holding *trees;
    time_t starts, ends;
    bool is_entered;
};

/* A job that is pending for want of trees, or for which backfill has planned some. */
struct waiting {
    uint32_t id;
    time_t since;
    time_t refused_since;  /* when it first lacked trees; 0 if it has lacked only nodes */
    bool had_room;         /* anywhere among its candidates, when it was last planned for */
    int64_t seen_ms;       /* when it was last looked at */
    unsigned timeouts;     /* searches in a row that the deadline has ended */
    bool takes_own_choice; /* at the next call, since the last one ran out of time for that */
    struct promise promise;
    struct deferral {
        time_t until;      /* 0 if the job is not deferred */
        time_t own_begin;  /* the begin time to give back to it */
        bool is_for_limit; /* and lasts while the job is allowed no more trees than this: */
        int64_t allowance;
    } deferral;
    json_object *listing; /* for `sharp_cmd jobs`; may be NULL */
    UT_hash_handle hh;
};

/* NULL if the job has no entry. */
struct waiting *waiting_find(uint32_t id);
/* Finds or adds the job's entry. NULL when out of memory. */
struct waiting *waiting_note(uint32_t id);
void waiting_remove(struct waiting *waiting);
/* Removes the entries of jobs that are no longer pending, or that Slurm has stopped asking about.
 */
void waiting_remove_stale(void);
/* Takes over the trees, which are in no ledger. With NULL it only ends the job's promise. */
void waiting_set_promise(struct waiting *waiting, struct holding *trees, time_t starts,
                         time_t ends);
/* Shows why the job waits, in Slurm and in the daemon's list. An empty refusal shows nothing. */
void waiting_show(const struct question *question, const struct refusal *refusal);
/* When the next deferral ends, or 0. */
time_t waiting_next_deferral(void);
/* The jobs as the daemon lists them. The caller owns the array; NULL if no job waits. */
json_object *waiting_json(void);

#endif
