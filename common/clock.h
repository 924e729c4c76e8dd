#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H

#include <stdint.h>

/* Milliseconds that never step back: for deadlines. */
int64_t clock_steady_ms(void);
/* Microseconds of processor time that this thread has used. */
int64_t clock_thread_us(void);
/* Microseconds since 1970: for stamps that other processes compare. */
int64_t clock_wall_us(void);
void clock_sleep_ms(int64_t ms);

#endif
