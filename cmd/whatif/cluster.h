/* The state of one replay, shared by its clock (simulate.c) and its scheduler (backfill.c). */
#ifndef CMD_WHATIF_CLUSTER_H
#define CMD_WHATIF_CLUSTER_H

#include "cmd/whatif/calendar.h"
#include "cmd/whatif/offline.h"
#include "cmd/whatif/pool.h"
#include "cmd/whatif/simulate.h"
#include "model/policy/chooser.h"

struct replay_job {
    const struct trace_job *traced;
    struct fate fate;
    int64_t limit; /* the seconds for which the scheduler expects it to run */
    /* Positions in the pool. For a pending job they are its plan, or NULL if it has none. */
    uint32_t *hosts;
    int64_t from, until; /* when the scheduler expects it to have those hosts */
    int64_t nodes_from;  /* when its plan would begin if it needed no trees */
    int64_t stalled_at;
    /* Granted or, for a pending job, promised. The job owns them unless they are in the ledger. */
    struct holding *trees;
    bool is_in_ledger;
    int64_t trees_needed; /* 0 unless the job pends until it can have trees */
    bool is_at_limit;     /* of its tenant, and therefore out of the queue */
};

struct job_list {
    struct replay_job **items;
    size_t count;
};

struct cluster {
    const struct scenario *scenario;
    struct replay_job *jobs; /* by arrival */
    size_t job_count;
    struct job_list pending; /* oldest first */
    struct job_list stalled; /* have their nodes and wait for trees; oldest first */
    struct job_list running; /* the next to end comes last */
    struct offline offline;
    struct offline idle; /* never holds anything */
    struct pool pool;
    struct calendar calendar;
    bool is_calendar_stale; /* a job has kept its nodes for more or less time than expected */
    struct chooser *chooser;
    struct selection selection;
    uint32_t *candidates, *chosen;
    int64_t now;
    struct error *error;
};

struct alloc_request cluster_request(const struct cluster *cluster, const struct replay_job *job);
/*
 * Starts a job that has its hosts and is in no list, or stalls it if it must wait there for trees.
 * Returns -1 with cluster->error set.
 */
int cluster_launch(struct cluster *cluster, struct replay_job *job);

/* Appends the job to the queue. */
void backfill_submit(struct cluster *cluster, struct replay_job *job);
/* Checks which pending jobs are at their tenant's limit. Call it when trees have been released. */
void backfill_check_limits(struct cluster *cluster);
/* Adds the time from now until `next` to the wait of each pending job that only trees hold back. */
void backfill_count_tree_waits(struct cluster *cluster, int64_t next);
/* Launches every pending job that can start now. Returns -1 with cluster->error set. */
int backfill_run(struct cluster *cluster);

#endif
