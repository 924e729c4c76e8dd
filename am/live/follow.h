/* Keeps the daemon's fabric, and the PKeys read from it, in step with their source. */
#ifndef AM_LIVE_FOLLOW_H
#define AM_LIVE_FOLLOW_H

#include "am/live/source.h"
#include "am/server/service.h"

/* What was read before the daemon's other parts existed. */
struct beginning {
    struct source *source;
    struct look look;        /* without its fabric, which the daemon has */
    struct fabric *previous; /* may be NULL */
};

struct follower {
    struct daemon *daemon;
    struct source *source;
    struct worker *worker; /* borrowed, as is the descriptor */
    int cancel_fd;
    struct event *timer;
    struct task task;
    bool is_looking;
    /* The worker's, while it is looking. */
    struct look look;
    int result, save_result;
    struct error error, save_error;
    /* The loop's. */
    struct error failure; /* of the last look; "" if none */
    bool cannot_save;
    unsigned out_of_sight, held_out, newly_held, unsettled_looks;
    int64_t looks, changes, confirmed_at;
    struct look_waiter *waiters;
};

/* Takes over the beginning's source, and gives the core the first PKeys. */
int follower_open(struct follower *follower, struct daemon *daemon, struct beginning *beginning,
                  struct error *error);
/* `previous`, unless NULL, is the fabric as the last daemon knew it. */
void follower_start(struct follower *follower, struct worker *worker, int cancel_fd,
                    const struct fabric *previous);
/* Looks at once, and answers the call with the fabric's report when that has settled. */
int follower_refresh(struct follower *follower, struct call *call, struct error *error);
void follower_cancel_call(struct follower *follower, struct call *call);
json_object *follower_report(const struct follower *follower);
/* Stop the worker first. */
void follower_close(struct follower *follower);

#endif
