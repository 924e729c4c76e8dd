#include "bench/workload.h"
#include "model/policy/policy.h"

#include <stdlib.h>

struct run {
    const struct workload *workload;
    struct contender contender;
    uint64_t random;
    uint32_t *free_hosts, free_count;
    struct bench_job *jobs;
    uint32_t job_count;
};

static uint32_t random_below(struct run *run, uint32_t limit)
{
    run->random ^= run->random << 13;
    run->random ^= run->random >> 7;
    run->random ^= run->random << 17;
    return (uint32_t)((run->random >> 32) * limit >> 32);
}

static void end_job(struct run *run, uint32_t position)
{
    struct bench_job *job = &run->jobs[position];

    if (job->grant)
        run->contender.release(run->contender.self, job->grant);
    for (uint32_t i = 0; i < job->host_count; i++)
        run->free_hosts[run->free_count++] = job->hosts[i];
    free(job->hosts);
    strlist_free(&job->names);
    *job = run->jobs[--run->job_count];
}

static struct bench_job *next_job(struct run *run)
{
    const struct workload *workload = run->workload;
    uint32_t all = workload->fabric->host_count;
    uint32_t size =
        workload->smallest + random_below(run, workload->largest - workload->smallest + 1);

    while (run->job_count && (all - run->free_count + size) * 100 > all * workload->load_percent)
        end_job(run, random_below(run, run->job_count));
    struct bench_job *job = &run->jobs[run->job_count++];
    *job = (struct bench_job){.hosts = bench_allocate(size, sizeof(uint32_t)), .host_count = size};
    for (uint32_t i = 0; i < size; i++) {
        uint32_t *host = &run->free_hosts[random_below(run, run->free_count)];
        job->hosts[i] = *host;
        *host = run->free_hosts[--run->free_count];
        if (strlist_add(&job->names, workload->fabric->hosts[job->hosts[i]].name) < 0)
            bench_fail("out of memory");
    }
    return job;
}

struct result workload_run(const struct workload *workload, struct contender contender)
{
    uint32_t hosts = workload->fabric->host_count;
    struct run run = {.workload = workload,
                      .contender = contender,
                      .random = UINT64_C(0x2545f4914f6cdd1d),
                      .free_hosts = bench_allocate(hosts, sizeof(uint32_t)),
                      .jobs = bench_allocate(hosts, sizeof(struct bench_job))};
    double *times = bench_allocate(workload->requests, sizeof *times);
    struct result result = {0};

    for (; run.free_count < hosts; run.free_count++)
        run.free_hosts[run.free_count] = run.free_count;
    for (unsigned i = 0; i < workload->warm_up + workload->requests; i++) {
        struct bench_job *job = next_job(&run);
        if (contender.prepare)
            contender.prepare(contender.self, job);
        double start = bench_cpu_us();
        job->grant = contender.reserve(contender.self, job);
        if (i < workload->warm_up)
            continue;
        times[i - workload->warm_up] = bench_cpu_us() - start;
        result.mean_us += times[i - workload->warm_up] / workload->requests;
        result.granted += job->grant != NULL;
    }
    result.median_us = bench_quantile(times, workload->requests, 0.5);
    result.p99_us = bench_quantile(times, workload->requests, 0.99);
    while (run.job_count > 0)
        end_job(&run, 0);
    contender.destroy(contender.self);
    free(run.free_hosts);
    free(run.jobs);
    free(times);
    return result;
}

struct ours {
    struct settings settings;
    const struct fabric *fabric;
    struct allocator *allocator;
};

static void *reserve(void *self, const struct bench_job *job)
{
    struct alloc_request request = {
        .holder = {.job = "job", .tenant = "tenant"}, .shape.type = TREE_SAT, .hosts = &job->names};
    struct ours *ours = self;
    struct policy policy = {&ours->settings, ours->fabric, ours->allocator, NULL, NULL, NULL, NULL};
    struct refusal refusal = {0};
    struct holding *holding = policy_reserve(&policy, &request, &refusal);

    refusal_free(&refusal);
    return holding;
}

static void release(void *self, void *grant)
{
    allocator_release(((struct ours *)self)->allocator, grant);
}

static void destroy(void *self)
{
    struct ours *ours = self;

    allocator_free(ours->allocator);
    settings_free(&ours->settings);
    free(ours);
}

struct contender contender_allocator(const struct fabric *fabric, const char *assignment)
{
    struct ours *ours = bench_allocate(1, sizeof *ours);
    struct error error;

    if (settings_init(&ours->settings, &error) < 0 ||
        (assignment && settings_assign(&ours->settings, assignment, &error) < 0) ||
        !(ours->allocator = allocator_create(fabric, &ours->settings, &error)))
        bench_fail(error.text);
    ours->fabric = fabric;
    return (struct contender){ours, NULL, reserve, release, destroy};
}
