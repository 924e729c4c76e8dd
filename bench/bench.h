/* What benchmarks share. A failure ends the program with a message. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

_Noreturn void bench_fail(const char *message);
/* Zeroed. */
void *bench_allocate(size_t count, size_t size);

/* This thread's CPU time, which other work on the machine disturbs less than it does the clock. */
double bench_cpu_us(void);
/* Sorts the samples. 0.5 gives the median. */
double bench_quantile(double *samples, size_t count, double fraction);

#endif
