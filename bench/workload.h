/* A steady stream of streaming jobs on scattered nodes, the same for every contender. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "bench/bench.h"
#include "model/alloc/allocator.h"

struct bench_job {
    uint32_t *hosts;
    uint32_t host_count;
    struct strlist names;
    void *grant; /* the contender's; NULL if refused */
};

/* Something that places jobs. Only `reserve` is timed. */
struct contender {
    void *self;
    void (*prepare)(void *self, const struct bench_job *job); /* optional */
    void *(*reserve)(void *self, const struct bench_job *job);
    void (*release)(void *self, void *grant);
    void (*destroy)(void *self);
};

struct workload {
    const struct fabric *fabric;
    uint32_t smallest, largest; /* nodes of a job, evenly spread */
    unsigned load_percent;      /* of the nodes; random jobs end to keep it so */
    unsigned warm_up, requests;
};

struct result {
    unsigned granted;
    double median_us, p99_us, mean_us;
};

/* Destroys the contender. */
struct result workload_run(const struct workload *workload, struct contender contender);

/* The project's allocator, with one setting changed, or none. */
struct contender contender_allocator(const struct fabric *fabric, const char *assignment);

#endif
