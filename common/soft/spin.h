/* Waking a sleeper costs more than a short collective, so a waiter first gives way for a moment. */
#ifndef COMMON_SOFT_SPIN_H
#define COMMON_SOFT_SPIN_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct spin {
    int64_t since_us; /* 0 until the first turn */
};

static inline void spin_restart(struct spin *spin)
{
    spin->since_us = 0;
}

/* Lets others run. False once it is time to sleep instead. */
static inline bool spin_once(struct spin *spin, int64_t limit_us)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
    if (!spin->since_us)
        spin->since_us = now;
    if (now - spin->since_us >= limit_us)
        return false;
    sched_yield();
    return true;
}

#endif
