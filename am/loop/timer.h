/* Times for libevent's timers. */
#ifndef AM_LOOP_TIMER_H
#define AM_LOOP_TIMER_H

#include <stdint.h>
#include <sys/time.h>

static inline struct timeval timeval_of_ms(int64_t ms)
{
    return (struct timeval){(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};
}

#endif
