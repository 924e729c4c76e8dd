/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's state, shared by Slurm's threads and our two. */
#ifndef STEER_PRIVATE_H
#define STEER_PRIVATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "spank/site.h"
#include "steer/model.h"
#include "steer/steering.h"
#include "steer/waiting.h"

enum {
    /* Backfill needs several passes to bring the components of a job together. */
    RESTART_SECONDS = 150,
    RESTART_PASS_SECONDS = 5,
    MAX_RECENT_ENDS = 256
};

struct recent_end {
    uint32_t job;
    int64_t at_ms;
};

/* `lock` guards all but the members that say otherwise. It is never held across I/O. */
struct steering {
    pthread_mutex_t lock;
    /* These never change after the start. */
    struct slurm_calls slurm;
    char cluster[JOB_MAX_NAME + 1], slurm_version[32];
    bool ranks_follow_topology;

    struct site site;
    struct model *model;
    /* An earlier model whose fabric had more parts, to tell what a repair would bring. Or NULL. */
    struct model *before_damage;
    _Atomic bool fabric_is_discovered; /* so it lacks the nodes that are powered down */
    int64_t started_ms;
    int64_t heard_ms;        /* when the model was last known to be the daemon's; 0 if it is not */
    struct waiting *waiting; /* a table by job id */
    struct waiting *promised[MAX_PROMISES];
    size_t promised_count, listed_count;
    /* From when to when passes are asked for, for a component that Slurm took back. */
    time_t restart_pass, restart_ends;
    time_t next_pass; /* when deferred jobs are to be looked at again; 0 if there are none */
    struct recent_end recent_ends[MAX_RECENT_ENDS]; /* by job id, modulo their number */
    json_object *user_names; /* by uid; looked up by the sending thread, since that may block */

    json_object *outbox; /* requests for the daemon, oldest first */
    size_t dropped_mail;
    pthread_cond_t has_mail;
    /* These are not guarded. */
    _Atomic int64_t calls[CALL_KINDS], call_ns[CALL_KINDS], most_added_ns;
};

extern struct steering steering;

/* Queues a request for the daemon, and takes it over. Call it with the lock held. */
void steering_post(json_object *request);
/* Has the sending thread cancel a job. Call it with the lock held. */
void steering_post_cancel(const char *job);
/* Whether the daemon is so far behind that requests must be kept small. Needs the lock. */
bool steering_mail_is_piling_up(void);

#endif
