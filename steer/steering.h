/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that select_cons_tres.c sees of the rest. Slurm's headers and ours have names in common, so
 * this one includes neither. Nodes are indices in Slurm's table, in rising order.
 *
 * These functions are called under Slurm's locks. They do no I/O, and wait for nothing but the
 * thread that enters a snapshot into the ledger in memory.
 */
#ifndef STEER_STEERING_H
#define STEER_STEERING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct node_list {
    uint32_t *nodes;
    uint32_t count;
};

/* Texts are borrowed, and may be NULL. */
struct job_view {
    uint32_t id, uid, restart, priority;
    uint32_t array_id;    /* 0 unless it is a task of an array */
    char *const *control; /* its job-control variables, as NAME=VALUE */
    uint32_t control_count;
    const char *user, *account, *partition, *qos;
    char alias[32];
    time_t submitted, length; /* the second is its time limit */
    uint32_t fewest, wanted;  /* nodes */
    bool takes_whole_nodes;
    unsigned gpus_per_node;
};

/* What Slurm knows of another job. */
struct job_state {
    bool is_pending;
    uint32_t priority;
    time_t ends; /* 0 unless it holds nodes */
};

struct slurm_calls {
    /* Only under Slurm's locks. A node's host name may be NULL. */
    const char *(*node_name)(uint32_t node, const char **host_name);
    struct job_state (*job_state)(uint32_t id);
    /* From any thread. */
    void (*ask_for_pass)(void);
    void (*log)(const char *line);
};

/* Slurm's own plugin, for one job. */
struct selector {
    /* Chooses among the offer, and says when the job could start there. False if it cannot. */
    bool (*select)(struct selector *self, struct node_list offer, struct node_list *chosen,
                   time_t *start);
};

/* Starts the threads, once. Call it again whenever Slurm's table of nodes has changed. */
void steering_start(const struct slurm_calls *calls, const char *cluster, const char *slurm_version,
                    bool ranks_follow_topology);

enum treatment {
    TREAT_AS_STOCK,
    TREAT_STEERED,
    TREAT_WAITING, /* steered, and kept pending without trees */
};

enum treatment steering_treatment(const struct job_view *job);
/* Whether the selector's last choice has trees now. The candidates may be partly in use. */
bool steering_place(const struct job_view *job, struct node_list candidates, bool are_idle,
                    struct selector *selector);
/*
 * Whether a waiting job must not start on Slurm's own choice, which preempts those jobs. It must
 * not if it would get no trees there, and could get some later: on those nodes, or on any of
 * `usable` that the selector accepts. If so, writes why.
 */
bool steering_holds_back(const struct job_view *job, struct node_list chosen,
                         struct node_list preempted_jobs, struct node_list usable,
                         struct selector *selector, char *why, size_t size);

enum plan_result {
    PLAN_FOUND,
    PLAN_NOT_NOW, /* no time was found at which the job has both nodes and trees */
    PLAN_NEVER,   /* no idle fabric could serve it */
};

/*
 * Finds the earliest start with both nodes and trees, and writes those nodes into `planned`, which
 * has room for the candidates. With `promises`, keeps the trees from jobs that come after this one.
 * Writes why the job cannot have trees now, if that is so.
 */
enum plan_result steering_plan(const struct job_view *job, struct node_list candidates,
                               bool promises, struct selector *selector, struct node_list *planned,
                               time_t *start, char *why, size_t size);

/* Claims the job's trees, and has sharp_am reserve them. */
void steering_job_started(const struct job_view *job, struct node_list nodes, time_t ends);
void steering_job_ended(const struct job_view *job, bool was_preempted);

enum call_kind {
    CALL_PLAIN,
    CALL_STEERED,
    CALL_PLANNED,
    CALL_KINDS
};

/* Counts the time that one choice of nodes took under Slurm's lock. */
void steering_count_call(enum call_kind kind, int64_t nanoseconds);

#endif
