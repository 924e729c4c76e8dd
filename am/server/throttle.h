/*
 * Reports cost the loop real time, and any user may ask for them. This holds each user to a share
 * of it, so that Slurm's own calls always find the loop free soon. The shares get smaller when many
 * users ask, but a user is only ever refused for their own reports.
 */
#ifndef AM_SERVER_THROTTLE_H
#define AM_SERVER_THROTTLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    THROTTLE_SLOTS = 251
};

/* Starts as all zero. */
struct throttle {
    struct throttle_debt {
        uid_t uid;
        int64_t paid_off_us; /* once this time has passed, the slot is free */
    } debts[THROTTLE_SLOTS];
};

bool throttle_allows(const struct throttle *throttle, uid_t uid, int64_t now_us);
void throttle_charge(struct throttle *throttle, uid_t uid, int64_t now_us, int64_t spent_us);

#endif
