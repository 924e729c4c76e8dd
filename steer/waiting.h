/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The jobs that are pending for trees, and the trees that backfill has planned for them. Such
 * trees are called a promise. Call these with steering.lock held.
 */
#ifndef STEER_WAITING_H
#define STEER_WAITING_H

#include "steer/question.h"

enum {
    MAX_WAITING = 256
};

/* Later than any job's end. */
#define NEVER ((time_t)INT64_MAX)

struct waiting {
    uint32_t id, uid;
    char alias[32], user[PROTOCOL_MAX_NAME + 1], tenant[PROTOCOL_MAX_NAME + 1];
    struct refusal refusal; /* empty if it lacks only nodes */
    time_t since, starts, ends;
    time_t refused_since;    /* when it first lacked trees; 0 if it has lacked only nodes */
    int64_t seen_ms;         /* when Slurm last asked about it */
    struct holding *promise; /* in the ledger only while `is_entered` */
    bool is_entered;
};

/* A pointer to an entry is valid until one is removed. NULL if the job has none. */
struct waiting *waiting_find(uint32_t id);
/* Finds or adds the job's entry. NULL if too many wait; those are planned for, with no promise. */
struct waiting *waiting_note(const struct question *question);
void waiting_remove(struct waiting *waiting);
/* Takes over the promise, which is in no ledger and may be NULL. */
void waiting_set_promise(struct waiting *waiting, struct holding *promise);
/* Takes over the refusal, and writes it as a line into `why`. The entry may be NULL. */
void waiting_set_refusal(struct waiting *waiting, struct refusal *refusal, char *why, size_t size);
/* Frees all promises, since they point into a model that is being replaced. */
void waiting_forget_promises(void);
/* The jobs as the daemon lists them. The caller owns the array; NULL if no job waits. */
json_object *waiting_json(void);

/* Drops the entries and claims that have run out, and asks Slurm when each holder will end. */
void ledger_refresh(time_t now);
/* Makes the ledger hold the grants and promises that would be in the job's way at that time. */
void ledger_set_time(const struct job_view *job, time_t when);

#endif
