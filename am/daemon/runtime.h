/* The core's seams made real: the system's clock, a thread for the store, and one for each search.
 */
#ifndef AM_DAEMON_RUNTIME_H
#define AM_DAEMON_RUNTIME_H

#include <semaphore.h>

#include "am/core/core.h"
#include "am/loop/worker.h"
#include "am/store/state.h"

struct runtime {
    struct core *core;
    struct timekeeper time;
    struct event *timer;
    struct store store;
    struct state *state;
    struct worker *writer, *copier; /* the second makes backups, which take long */
    struct {
        struct task task;
        const struct store_row *rows;
        size_t count;
        done_fn done;
        void *context;
        bool failed;
        struct error error;
    } commit;
    /* Other work on the state: looking whether it is still there, expiry, and backups. */
    struct {
        struct event *timer;
        struct task task;
        bool is_under_way, backs_up;
        int result;
        struct error error;
        char path[PATH_MAX];
        struct completion *await_next, *await_this;
    } care;
    struct searcher searcher;
    struct event_base *base;
    struct search_thread {
        struct worker *worker; /* started when first needed */
        struct task task;
        void (*work)(void *context), (*done)(void *context);
        void *context;
        bool is_busy;
        sem_t has_worked;
    } searches[MAX_SEARCHES_AT_ONCE];
};

/* Makes the core, for the state that the caller has put in. Then restore its state, and start it.
 * Call runtime_close even after failure. */
int runtime_open(struct runtime *runtime, struct event_base *base, struct am_settings *settings,
                 const struct fabric *fabric, struct driver *driver, struct error *error);
int runtime_restore(struct runtime *runtime, struct event_base *base, struct error *error);
/* Completes when runtime->care.path names a fresh copy of the state. */
void runtime_back_up(struct runtime *runtime, struct completion *completion);
void runtime_close(struct runtime *runtime);

#endif
