/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the files with Slurm's headers see of the rest. Slurm's headers and ours have names in
 * common, so this one includes neither. Nodes are indices in Slurm's table.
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

/* In rising order, except in an offer. */
struct node_list {
    uint32_t *nodes;
    uint32_t count;
};

struct job_list {
    uint32_t *ids;
    uint32_t count;
};

/* Texts are borrowed, and may be NULL. */
struct job_view {
    uint32_t id, uid, restart, priority;
    uint16_t tier;        /* its partition's PriorityTier */
    uint32_t array_id;    /* 0 unless it is an array, or a task of one */
    uint32_t leader;      /* 0 unless it is a component of a heterogeneous job */
    uint32_t reservation; /* its id, or 0 */
    char *const *control; /* its job-control variables, as NAME=VALUE */
    uint32_t control_count;
    const char *user, *account, *partition, *qos;
    char alias[32];
    time_t submitted, length; /* the second is its time limit */
    uint32_t fewest, wanted;  /* nodes; they differ if the job gave a range */
    bool is_contiguous;
    bool names_nodes; /* with --nodelist */
    uint32_t first_named_node;
    bool takes_whole_nodes;
    bool has_preempted; /* Slurm has already ended other jobs for it */
    unsigned gpus_per_node;
};

/* What Slurm knows of a job. All is zero for one that it has forgotten. */
struct job_state {
    bool is_pending; /* and not held */
    bool has_reservation;
    uint32_t uid, priority, leader;
    uint16_t tier;
    time_t begins; /* when it is or was eligible; 0 while it waits for a dependency */
    time_t ends;   /* 0 unless it holds nodes */
};

struct node_state {
    const char *name, *host_name; /* NULL if there is no such node */
    uint64_t weight;              /* for the job at hand; a node that must boot is heavier */
    bool is_idle, is_asleep;
};

struct reservation_view {
    uint32_t id;
    time_t starts, ends;
    bool has_license; /* for SHARP */
    struct node_list nodes;
};

/* What the plugin needs of slurmctld. */
struct slurm_calls {
    /* Only under Slurm's locks. */
    struct node_state (*node_state)(uint32_t node);
    struct job_state (*job_state)(uint32_t id);
    /* A visit returns whether to go on. */
    void (*visit_pending_jobs)(bool (*visit)(const struct job_view *job, void *context),
                               void *context);
    void (*visit_reservations)(void (*visit)(const struct reservation_view *reservation));
    /* Changes when the reservations or their jobs may have. 0 if there is no reservation. */
    uint64_t (*reservations_stamp)(void);
    void (*set_begin_time)(uint32_t id, time_t begins);
    /* Shows why a job is pending. An empty text clears that. */
    void (*show_waiting)(uint32_t id, const char *why);
    /* Shows why a job is refused, also on the terminal of its srun or salloc. */
    void (*show_refusal)(uint32_t id, const char *why);
    /* From any thread. */
    void (*ask_for_pass)(void);
    void (*log)(const char *line);
    /* Only without Slurm's locks. It may block. Takes a job as scancel does. */
    bool (*cancel)(const char *job);
};

enum select_mode {
    SELECT_NOW,     /* for a start */
    SELECT_PLANNED, /* for the earliest time at which the job could start */
    SELECT_IF_IDLE, /* as if no job were running */
};

struct offer {
    struct node_list nodes;  /* the job's named nodes are offered too */
    uint32_t count;          /* so many nodes; 0 leaves that to the job's own request */
    struct job_list victims; /* whom it may preempt, the first by preference */
};

/* The selector owns the lists, and its next choice overwrites them. */
struct choice {
    struct node_list nodes;
    struct job_list victims;
    time_t start;
};

/* Slurm's own plugin, for one call about one job. */
struct selector {
    struct node_list candidates; /* they may be in use */
    /* The running jobs that this one may end to get their nodes. Suspending frees no tree. */
    struct job_list preemptable;
    bool may_suspend; /* jobs on the nodes that it is given */
    bool is_backfill; /* any other plan only answers a question, such as --test-only */
    bool keeps_plan;  /* backfill will keep the planned nodes for the job */
    /* With a NULL offer, it answers the question that Slurm asked. False if it has no choice. */
    bool (*select)(struct selector *self, enum select_mode mode, const struct offer *offer,
                   struct choice *choice);
    /* All nodes that the job could ever be given, even those that are down. */
    struct node_list (*list_usable)(struct selector *self);
    /* Has Slurm end a preemptable job before it starts this one, unless it would already. */
    void (*preempt_too)(struct selector *self, uint32_t id);
    /* Replaces the last choice with this plan. */
    void (*set_plan)(struct selector *self, struct node_list nodes, time_t start);
};

/* Starts the threads, once. Call it again whenever Slurm's table of nodes has changed. */
void steering_start(const struct slurm_calls *calls, const char *cluster, const char *slurm_version,
                    bool ranks_follow_topology);

/* Whether a call in this mode is one for steering_decide. If not, it is for Slurm's own plugin. */
bool steering_concerns(const struct job_view *job, enum select_mode mode);
/*
 * Chooses the job's nodes, for SELECT_NOW or SELECT_PLANNED. Returns true if the selector's last
 * answer stands, be it a choice or a failure. Returns false if the job must stay pending.
 */
bool steering_decide(const struct job_view *job, enum select_mode mode, struct selector *selector);

/* Claims the job's trees, and has sharp_am reserve them. */
void steering_job_started(const struct job_view *job, struct node_list nodes, time_t ends);
void steering_job_ended(const struct job_view *job, bool was_preempted);

enum call_kind {
    CALL_PLAIN,
    CALL_STEERED,
    CALL_PLANNED,
    CALL_BEGUN,
    CALL_KINDS
};

/* Counts the time that one call took under Slurm's lock, and how much of it was not Slurm's own. */
void steering_count_call(enum call_kind kind, int64_t nanoseconds, int64_t added_nanoseconds);

#endif
