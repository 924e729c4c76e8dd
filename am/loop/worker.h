/* Threads for calls that block, such as SQLite's and MUNGE's. Results come back on the loop. */
#ifndef AM_LOOP_WORKER_H
#define AM_LOOP_WORKER_H

#include <event2/event.h>
#include <stdbool.h>

#include "common/error.h"

/* Embedded in the caller's own data, which must live until `done`. */
struct task {
    void (*work)(struct task *task); /* on a worker's thread */
    void (*done)(struct task *task); /* then on the loop */
    bool is_waiting;                 /* the worker's own */
    struct task *prev, *next;
};

struct worker;

struct worker *worker_start(struct event_base *base, unsigned threads, struct error *error);
void worker_submit(struct worker *worker, struct task *task);
/* Takes a task back unless a thread has begun on it. If true, its `done` will not be called. */
bool worker_withdraw(struct worker *worker, struct task *task);
/* Waits for the tasks that are running, and forgets all others. No `done` is called after it. */
void worker_stop(struct worker *worker);

#endif
