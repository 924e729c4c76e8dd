/*
 * Waking a sleeper can cost more than a short collective, so a waiter first gives way for a moment.
 * But on a busy machine each turn hands a whole time slice to other work, and sleeping is faster.
 */
#ifndef SOFT_PROTOCOL_SPIN_H
#define SOFT_PROTOCOL_SPIN_H

#include <stdbool.h>
#include <stdint.h>

/* Zero is a waiter that has not waited yet. */
struct spin {
    int64_t since_us;
    int64_t abstain_until_us, abstinence_us, quick_turns;
};

static inline void spin_restart(struct spin *spin)
{
    spin->since_us = 0;
}

/* Lets others run. False once it is time to sleep instead. */
bool spin_once(struct spin *spin, int64_t limit_us);

#endif
