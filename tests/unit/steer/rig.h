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
    time_t ends;
    bool is_over;
    char why[640];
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
/* The free candidates that the plugin finds trees on, or 0. */
uint32_t place(struct job *job, uint32_t candidates);
/* Whether the plugin keeps the job from these nodes, on which it would preempt the victim. */
bool is_held_back(struct job *job, uint32_t chosen, const struct job *victim);
/* As backfill does. */
enum plan_result plan(struct job *job, uint32_t candidates, uint32_t *planned, time_t *start);
void start(struct job *job, uint32_t nodes);
void end(struct job *job);
/* Starts a job, and waits until the daemon has granted it trees. */
struct job *hold(uint32_t nodes, time_t minutes);

bool is_granted(const struct job *job);
/* Whether the daemon's reply to this operation contains the text. */
bool daemon_says(const char *operation, const char *text);
bool log_has(const char *text);
void write_site_file(const char *more_lines);
void signal_daemon(int signal);
/* Kills the daemon, and starts one with the same state. */
void restart_daemon(void);

#endif
