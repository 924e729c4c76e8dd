#include "bench/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void bench_fail(const char *message)
{
    fprintf(stderr, "benchmark failed: %s\n", message);
    exit(EXIT_FAILURE);
}

void *bench_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        bench_fail("out of memory");
    return memory;
}

double bench_cpu_us(void)
{
    struct timespec now;

    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) < 0)
        bench_fail("there is no CPU clock");
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double bench_quantile(double *samples, size_t count, double fraction)
{
    qsort(samples, count, sizeof *samples, by_value);
    return samples[(size_t)(fraction * (double)(count - 1))];
}
