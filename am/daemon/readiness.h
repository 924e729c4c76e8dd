/* Whether this daemon could serve: once for --check, and again and again while it stands by. */
#ifndef AM_DAEMON_READINESS_H
#define AM_DAEMON_READINESS_H

#include "am/live/live.h"
#include "am/loop/worker.h"
#include "am/store/election.h"

/*
 * Checks the settings, the files that they name and the places that the daemon writes, and changes
 * nothing. Returns the fabric, which the caller closes, or NULL. It blocks.
 */
struct live *readiness_check(const struct am_settings *settings, struct error *error);
/* NULL when out of memory. */
struct outline *readiness_outline(const struct am_settings *settings, const struct live *live);

/* Its members are its own. */
struct prover {
    const struct am_settings *settings;
    struct election *election;
    struct worker *worker;
    struct event *timer;
    struct task task;
    uint64_t stamp;
    int64_t due_ms;
};

/* Tells the election of each new proof. Borrows all. Call prover_stop even after failure. */
int prover_start(struct prover *prover, struct event_base *base, const struct am_settings *settings,
                 struct election *election, struct error *error);
void prover_stop(struct prover *prover);

#endif
