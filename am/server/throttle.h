/*
 * Reports cost the loop real time, and any user may ask for them. This holds each user, and all of
 * them together, to a share of it, so that Slurm's own calls always find the loop free soon.
 */
#ifndef AM_SERVER_THROTTLE_H
#define AM_SERVER_THROTTLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    THROTTLE_SLOTS = 251
};

/* Zero is unused. Each time is when what has been spent is paid off, in microseconds. */
struct throttle {
    int64_t all, by_user[THROTTLE_SLOTS];
};

bool throttle_allows(const struct throttle *throttle, uid_t uid, int64_t now_us);
void throttle_charge(struct throttle *throttle, uid_t uid, int64_t now_us, int64_t spent_us);

#endif
