/*
 * The scheduler plugin with its real threads, between a real sharp_am and a stand-in for slurmctld.
 * The fabric has four Quantum leaves of four hosts, n1 to n16, under one spine. Each switch carries
 * one streaming tree. Node 16 is e1, which is not in the fabric.
 */
#ifndef TESTS_UNIT_STEER_RIG_H
#define TESTS_UNIT_STEER_RIG_H

#include "common/clock.h"
#include "common/json.h"
#include "steer/steering.h"
#include "tests/unit/unit.h"

enum {
    NODE_COUNT = 17
};

/* A set of nodes is a mask, so that each hexadecimal digit is a leaf. */
#define ALL_NODES 0x1ffffu
#define ETHERNET_NODE 0x10000u

struct job {
    struct job_view view;
    char words[96], *control[1];
    uint32_t nodes; /* 0 while it is pending */
    time_t begins, ends;
    bool is_over, is_preemptable;
    _Atomic bool is_cancelled;
    char why[640];
    /* What the last try_now or plan came to. */
    uint32_t victims[NODE_COUNT], victim_count;
    time_t planned_start;
};

/* What the stand-in's nodes and reservation are like. end_all_jobs resets it. */
extern struct cluster {
    uint64_t weights[NODE_COUNT];
    uint32_t reserved_nodes;
    time_t reserved_from, reserved_until;
    bool reservation_has_license;
    int64_t select_cost_us; /* how long Slurm's own plugin takes */
    int64_t last_call_us;   /* how long the last call took, beyond one such */
} cluster;

enum {
    RESERVATION_ID = 7
};

#define WAIT_FOR(condition)                                                                        \
    for (int64_t deadline = clock_steady_ms() + 20000; !(condition); clock_sleep_ms(5))            \
        if (clock_steady_ms() > deadline)                                                          \
    fail_msg("timed out waiting for: %s", #condition)

/* For cmocka: around all tests, and after each. */
int rig_up(void **state);
int rig_down(void **state);
int end_all_jobs(void **state);

/* The rig owns the job. NULL words do not ask. */
struct job *submit(const char *words, uint32_t node_count, time_t minutes);
bool is_steered(const struct job *job);
/* The nodes that the job would start on, or 0 if it stays pending. */
uint32_t try_now(struct job *job, uint32_t candidates);
/* As backfill does. Returns the planned nodes, or 0. */
uint32_t plan(struct job *job, uint32_t candidates);
void start(struct job *job, uint32_t nodes);
void end(struct job *job);
/* Starts a job, and waits until the daemon has granted it trees. */
struct job *hold(uint32_t nodes, time_t minutes);

/* Sets a limit in the daemon. A job's limit is "max_jobs". */
void set_limit(const char *name, int64_t value);
/* Drains the place, or with a NULL reason resumes it. */
void set_drain(const char *place, const char *reason);
bool is_granted(const struct job *job);
/* Whether the daemon's reply to this operation contains the text. */
bool daemon_says(const char *operation, const char *text);
bool log_has(const char *text);
void write_site_file(const char *more_lines);
void signal_daemon(int signal);
void restart_daemon(bool keeps_state);
/* As the watcher does, by saying that the daemon knows of all running jobs. */
void introduce_cluster(void);

#endif
