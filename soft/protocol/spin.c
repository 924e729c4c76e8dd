#include "soft/protocol/spin.h"

#include <sched.h>
#include <time.h>

enum {
    SLOW_TURN_US = 700,
    /* One slow turn after this many quick ones is chance, and not a sign of other work. */
    CHANCE_TURNS = 64,
    SHORTEST_ABSTINENCE_US = 2000,
    LONGEST_ABSTINENCE_US = 2000000,
    GROWTH = 4,
};

static int64_t now_us(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

bool spin_once(struct spin *spin, int64_t limit_us)
{
    int64_t before = now_us();

    if (!spin->since_us)
        spin->since_us = before;
    if (before - spin->since_us >= limit_us || before < spin->abstain_until_us)
        return false;
    sched_yield();
    int64_t after = now_us(), longer = GROWTH * spin->abstinence_us;
    if (after - before < SLOW_TURN_US) {
        spin->quick_turns++;
        return true;
    }
    spin->abstinence_us = !longer || spin->quick_turns >= CHANCE_TURNS ? SHORTEST_ABSTINENCE_US
                          : longer < LONGEST_ABSTINENCE_US             ? longer
                                                                       : LONGEST_ABSTINENCE_US;
    spin->abstain_until_us = after + spin->abstinence_us;
    spin->quick_turns = 0;
    return true;
}
