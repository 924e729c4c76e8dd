/* Time, chance, and the life and death of the daemon. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "model/fabric/generate.h"
#include "tests/sim/sim.h"

enum {
    SETTLE_MS = 60 * 1000,
    FORGET_MS = 25 * 60 * 1000,
    MAX_STEPS_AT_ONE_TIME = 100000,
};

struct event {
    int64_t at;
    unsigned incarnation; /* 0: not the daemon's */
    sim_event_fn *run;
    struct event *next;
    _Alignas(max_align_t) char data[];
};

void sim_fail(const struct sim *sim, const char *format, ...)
{
    va_list args;

    fprintf(stderr, "invariant broken at %" PRId64 " ms: ", sim->now);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, "\nrepeat it with --seed %" PRIu64 "\n", sim->seed);
    _Exit(1);
}

void *sim_alloc(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        abort();
    return memory;
}

/* SplitMix64 */
uint32_t sim_random(struct sim *sim, uint32_t below)
{
    uint64_t z = sim->random_state += UINT64_C(0x9e3779b97f4a7c15);

    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((z ^ z >> 31) % below);
}

bool sim_fault(struct sim *sim, uint32_t per_thousand)
{
    return sim->faults && sim_random(sim, 1000) < per_thousand;
}

int64_t sim_delay(struct sim *sim)
{
    return sim_fault(sim, 80) ? sim_random(sim, 3000) : sim_random(sim, 20);
}

void sim_later(struct sim *sim, int64_t delay, bool in_daemon, sim_event_fn *run, const void *data,
               size_t size)
{
    struct event *event = sim_alloc(sizeof *event + size), **at = &sim->events;

    event->at = sim->now + delay;
    event->incarnation = in_daemon ? sim->incarnation : 0;
    event->run = run;
    if (size)
        memcpy(event->data, data, size);
    while (*at && (*at)->at <= event->at)
        at = &(*at)->next;
    event->next = *at;
    *at = event;
}

static void start_daemon(struct sim *sim, void *unused)
{
    struct error error;

    (void)unused;
    sim->core =
        core_create(&sim->settings, sim->fabric, &sim->time, &sim->store, &sim->driver, &error);
    if (!sim->core)
        sim_fail(sim, "%s", error.text);
    core_set_searcher(sim->core, &sim->searcher);
    store_load(sim);
    if (core_start(sim->core, &error) < 0)
        sim_fail(sim, "%s", error.text);
    sim_later(sim, sim_delay(sim), true, watcher_agree, NULL, 0);
}

static void kill_daemon(struct sim *sim)
{
    core_free(sim->core);
    sim->core = NULL;
    sim->incarnation++;
    sim->wake_at = INT64_MAX;
    requests_drop(sim);
}

void sim_crash(struct sim *sim)
{
    sim->probes[PROBE_CRASH]++;
    kill_daemon(sim);
    if (sim->restores && sim_fault(sim, 500)) {
        sim->probes[PROBE_RESTORED]++;
        sim->was_restored = true;
        store_restore(sim);
        slurm_note_restore(sim);
    }
    sim_later(sim, sim_delay(sim), false, start_daemon, NULL, 0);
}

/* Does the next thing that is due by then. */
static bool step(struct sim *sim, int64_t until)
{
    struct event *event = sim->events;
    bool polls =
        !event || sim->wake_at < event->at || (sim->wake_at == event->at && sim_random(sim, 2));
    int64_t at = polls ? sim->wake_at : event->at;

    if (at > until)
        return false;
    sim->now = at > sim->now ? at : sim->now;
    if (polls) {
        sim->wake_at = INT64_MAX;
        core_poll(sim->core);
    } else {
        sim->events = event->next;
        if (!event->incarnation || event->incarnation == sim->incarnation)
            event->run(sim, event->data);
        free(event);
    }
    check_always(sim);
    return true;
}

static void run_for(struct sim *sim, int64_t ms)
{
    int64_t until = sim->now + ms, last = -1;

    for (long steps = 0; step(sim, until); last = sim->now) {
        steps = sim->now == last ? steps + 1 : 0;
        if (steps > MAX_STEPS_AT_ONE_TIME)
            sim_fail(sim, "the daemon spins");
    }
    sim->now = until;
}

static void set_up(struct sim *sim)
{
    struct error error;
    struct blueprint blueprint = {.hosts = SIM_HOSTS,
                                  .rails = 2,
                                  .spines = 2,
                                  .device_id =
                                      sim_random(sim, 4) ? DEVICE_QUANTUM2 : DEVICE_QUANTUM};

    if (am_settings_init(&sim->settings, &error) < 0 ||
        !(sim->fabric = fabric_generate(&blueprint, &sim->settings.model, &error)))
        sim_fail(sim, "%s", error.text);
    sim->settings.model.tenant_max_jobs.everyone = SIM_MAX_JOBS_PER_TENANT;
    sim->settings.model.app_resources_default_limit.everyone = SIM_MAX_TREES_PER_TENANT;
    sim->settings.model.reservation_max_jobs_per_hca = 1 + sim_random(sim, 2);
    sim->settings.history_size = 8;
    fakes_init(sim, sim_random(sim, 3) != 0);
    start_daemon(sim, NULL);
    watcher_pass(sim, NULL);
}

static void tear_down(struct sim *sim)
{
    kill_daemon(sim);
    for (struct event *next; sim->events; sim->events = next) {
        next = sim->events->next;
        free(sim->events);
    }
    slurm_free(sim);
    fakes_free(sim);
    fabric_free(sim->fabric);
    am_settings_free(&sim->settings);
}

void sim_run(uint64_t seed, long operations, long crash_at_write, struct sim *total)
{
    struct sim sim = {.seed = seed,
                      .random_state = seed,
                      .now = 1000,
                      .faults = true,
                      .restores = seed % 2 == 0,
                      .incarnation = 1,
                      .crash_at_write = crash_at_write};

    set_up(&sim);
    while (sim.operations < operations) {
        slurm_act(&sim);
        run_for(&sim, sim_random(&sim, 4) ? sim_random(&sim, 40) : sim_random(&sim, 600));
        if (sim.restores && sim_fault(&sim, 10))
            store_back_up(&sim);
        if (sim.core && sim_fault(&sim, 5))
            sim_crash(&sim);
    }
    slurm_end_all(&sim);
    total->writes += sim.writes;
    sim.faults = false;
    sim.crash_at_write = 0;
    run_for(&sim, SETTLE_MS);
    check_nothing_held(&sim);
    if (!crash_at_write) {
        run_for(&sim, FORGET_MS);
        if (sim.core->jobs || store_count(&sim, "job"))
            sim_fail(&sim, "ended jobs are remembered for ever");
    }
    total->operations += sim.operations;
    for (size_t i = 0; i < PROBE_COUNT; i++)
        total->probes[i] += sim.probes[i];
    tear_down(&sim);
}
