/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plugin's state, shared by Slurm's threads and our two. */
#ifndef STEER_PRIVATE_H
#define STEER_PRIVATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "spank/site.h"
#include "steer/model.h"
#include "steer/steering.h"

enum {
    MAX_WAITING = 256,
    MAX_RECENT_ENDS = 256,
    /* How long a job's start or end may take to show in a snapshot. */
    IN_FLIGHT_MS = 10000,
    /* Longer than Slurm takes between two looks at a pending job, by default. */
    WAITING_MS = 120000,
};

/* A job that is pending for want of trees, or for which backfill has planned some. */
struct waiting {
    uint32_t id, uid;
    char alias[32], user[PROTOCOL_MAX_NAME + 1], tenant[PROTOCOL_MAX_NAME + 1];
    struct refusal refusal; /* empty if it lacks only nodes */
    time_t since, starts, ends;
    time_t refused_since; /* when it first lacked trees; 0 if it has lacked only nodes */
    int64_t seen_ms;
    struct holding *promise; /* in the ledger only while `is_entered` */
    bool is_entered;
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
    int64_t heard_ms; /* when the model was last known to be the daemon's; 0 if it is not */
    bool knows_cluster;
    struct waiting waiting[MAX_WAITING];
    size_t waiting_count;
    struct {
        uint32_t job;
        int64_t at_ms;
    } recent_ends[MAX_RECENT_ENDS]; /* by job id, modulo their number */
    json_object *user_names;        /* by uid; looked up by the sender, since that may block */
    struct node_map {
        struct mapped_node {
            const char *name; /* Slurm's pointer, to notice another node in this place */
            uint32_t host;
        } * nodes;
        uint32_t node_count;
        uint32_t *node_of_host;
        uint32_t *hosts, *picked, *offered; /* working space, by host */
    } map;

    json_object *outbox; /* requests for the daemon, oldest first */
    pthread_cond_t has_mail;
    _Atomic int64_t calls[CALL_KINDS], call_ns[CALL_KINDS]; /* not guarded */
};

extern struct steering steering;

/* decide.c. Under the lock. */
/* Frees all that points into the model, and forgets which node is which host. */
void steering_forget_model(void);
void steering_forget_nodes(void);
/* The caller owns the array; NULL if no job waits. */
json_object *steering_pending_json(void);

/* link.c. Under the lock. Takes over the request. */
void steering_post(json_object *request);

#endif
