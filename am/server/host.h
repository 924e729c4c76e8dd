/* The core's seams made real: the system's clock, and the state file on a thread of its own. */
#ifndef AM_SERVER_HOST_H
#define AM_SERVER_HOST_H

#include "am/core/core.h"
#include "am/server/worker.h"
#include "am/store/state_file.h"

struct host {
    struct core *core;
    struct timekeeper time;
    struct event *timer;
    struct store store;
    struct state_file *file;
    struct worker *writer;
    struct {
        struct task task;
        const struct store_row *rows;
        size_t count;
        done_fn done;
        void *context;
        bool failed;
        struct error error;
    } commit;
};

/* Makes the core. Then restore its state, and start it. Call host_close even after failure. */
int host_open(struct host *host, struct event_base *base, struct settings *settings,
              const struct fabric *fabric, struct driver *driver, struct error *error);
int host_restore(struct host *host, struct event_base *base, struct error *error);
void host_close(struct host *host);

static inline struct timeval timeval_of_ms(int64_t ms)
{
    return (struct timeval){(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};
}

#endif
