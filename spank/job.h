/* A job as slurmctld knows it, and the reserve that is made from that. */
#ifndef SPANK_JOB_H
#define SPANK_JOB_H

#include <sys/types.h>

#include "spank/site.h"

/* The strings are borrowed. libslurm gives all but `user`; others may leave any of them NULL. */
struct slurm_job {
    uint32_t id;
    uid_t uid;
    int64_t restart, node_count, priority;
    int64_t submitted, ends; /* in seconds; `ends` is 0 for a job with no time limit */
    int64_t ended;           /* 0 unless it has ended */
    int64_t resized;         /* when it last shrank, or 0 */
    bool holds_nodes;        /* running, starting or suspended */
    bool is_pending, is_suspended, was_preempted;
    bool is_completing;      /* it has ended, and its nodes' epilogs have not */
    bool is_later_component; /* of a heterogeneous job, and not its leader */
    char alias[32];          /* as 29_1 or 12+1; else empty */
    const char *cluster, *user, *account, *partition, *qos, *nodes, *network;
    const char *batch_host; /* where its script runs; NULL if it has none */
    const char *comment;    /* its AdminComment */
    char *const *gres;      /* for each node */
    size_t gres_count;
};

/*
 * The one place that builds a reserve, for the watcher and for the scheduler plugin. The
 * words must have their defaults. It does no I/O. The caller owns the request.
 */
json_object *job_reserve_request(const struct site *site, const struct slurm_job *job,
                                 const struct words *words, int64_t stamp);
/* Adds the user's name to a reserve that lacks it. This may block on the site's directory. */
void job_name_user(json_object *request);

#endif
