/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/deadline.h"

#include <time.h>

enum {
    /* The promise is 20 ms. The rest is for the step that is under way when the time is up. */
    ALLOWANCE_US = 13000
};

static _Thread_local int64_t deadline_us;
/* Reading a thread's time is a system call. It cannot be up before this time on the cheap clock. */
static _Thread_local int64_t next_look_us;

static int64_t read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

int64_t thread_time_us(void)
{
    return read_us(CLOCK_THREAD_CPUTIME_ID);
}

void deadline_start(void)
{
    deadline_us = thread_time_us() + ALLOWANCE_US;
    next_look_us = 0;
}

void deadline_extend(int64_t microseconds)
{
    deadline_us += microseconds;
    next_look_us = 0;
}

bool deadline_has_passed(void)
{
    int64_t now_us = read_us(CLOCK_MONOTONIC);

    if (now_us < next_look_us)
        return false;
    int64_t left_us = deadline_us - thread_time_us();
    next_look_us = now_us + left_us;
    return left_us <= 0;
}

bool deadline_admits(int64_t expected_microseconds)
{
    int64_t left_us = deadline_us - thread_time_us();

    if (left_us > expected_microseconds)
        return true;
    if (left_us > 0)
        deadline_extend(-left_us);
    return false;
}
