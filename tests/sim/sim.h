/*
 * A deterministic simulation around the daemon's real core and allocator. The clock, the network,
 * the store, the driver and Slurm are fakes, and one seed decides everything.
 */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

#include "am/core/private.h"

enum {
    SIM_HOSTS = 16,
    SIM_JOBS = 10, /* that Slurm runs at once */
    SIM_MAX_JOBS_PER_TENANT = 3,
    SIM_MAX_TREES_PER_TENANT = 5,
};

/* What the model counts, so that a run can show that it reached the rare cases. */
enum probe {
    PROBE_GRANTED,
    PROBE_DENIED,
    PROBE_WAITED,
    PROBE_LATE_RESERVE,
    PROBE_ABANDONED,
    PROBE_REQUEUED,
    PROBE_SHRUNK,
    PROBE_RECLAIMED,
    PROBE_CRASH,
    PROBE_WRITE_FAILED,
    PROBE_DRIVER_FAILED,
    PROBE_SET_ASIDE,
    PROBE_STALE_SEARCH,
    PROBE_CLOCK_STEP,
    PROBE_ID_REUSED,
    PROBE_RESTORED,
    PROBE_RELEARNED,
    PROBE_HELD_BACK,
    PROBE_COUNT
};

/* One run of a job, as Slurm knows it. */
struct slurm_run {
    bool running;
    unsigned id, restart;
    int64_t stamp; /* of its prolog */
    int64_t submitted;
    uint32_t hosts, hosts_now;
    struct words words;
    /* What it was told. */
    char grant[160], key[2 * PROTOCOL_KEY_BYTES + 1];
    bool is_forgotten;        /* it was granted, and the state has been restored since */
    bool may_have_lost_trees; /* to an aggregation node that was set aside */
};

struct sim {
    uint64_t seed, random_state;
    int64_t now;
    bool faults;
    unsigned incarnation; /* of the daemon */
    long operations, writes;
    long crash_at_write; /* counted in halves: before each write lands, and after */
    long probes[PROBE_COUNT];
    struct event *events;

    struct am_settings settings;
    struct fabric *fabric;
    struct core *core; /* NULL while the daemon is down */
    struct timekeeper time;
    int64_t wake_at;
    int64_t clock_offset_us; /* of the wall clocks, which all step together */
    int64_t last_step_at, last_reuse_at;
    struct searcher searcher;
    struct store store;
    struct row *rows, *backup;
    struct stored_charge *charges;
    struct usage_sums charged, lifetime; /* the sums of those, and of the rows of usage */
    bool restores, was_restored;
    struct driver driver;
    struct installed *installed;

    struct slurm_run runs[SIM_JOBS];
    unsigned next_job_id, stamps;
    struct request *requests; /* that the daemon is serving */
    struct ending *endings;
};

/* world.c */
uint32_t sim_random(struct sim *sim, uint32_t below);
/* True this many times in a thousand, while faults are on. */
bool sim_fault(struct sim *sim, uint32_t per_thousand);
/* Mostly short; now and then, while faults are on, long enough to reorder things. */
int64_t sim_delay(struct sim *sim);
typedef void sim_event_fn(struct sim *sim, void *data);
/* Copies the data. An event of the daemon's own is dropped if the daemon dies first. */
void sim_later(struct sim *sim, int64_t delay, bool in_daemon, sim_event_fn *run, const void *data,
               size_t size);
void sim_crash(struct sim *sim);
void *sim_alloc(size_t size);
/* Runs one scenario, and adds its counts to `total`. A broken invariant ends the process. */
void sim_run(uint64_t seed, long operations, long crash_at_write, struct sim *total);
_Noreturn void sim_fail(const struct sim *sim, const char *format, ...) PRINTF_LIKE(2, 3);

/* fakes.c */
void fakes_init(struct sim *sim, bool with_driver);
void store_load(struct sim *sim);
void store_back_up(struct sim *sim);
/* Goes back to the last backup, or to no state if there is none. */
void store_restore(struct sim *sim);
size_t store_count(const struct sim *sim, const char *kind);
bool driver_holds(const struct sim *sim, const char *grant);
void fakes_free(struct sim *sim);

/* books.c. A restore from a backup ends its checks. */
void charges_write(struct sim *sim, const struct store_row *row);
/* A row of usage comes, or with the sign -1 goes. */
void charges_note_usage(struct sim *sim, const char *text, int sign);
void charges_expect(struct sim *sim, const struct grant *grant);
void check_charges_add_up(const struct sim *sim);
void check_grants_are_charged(const struct sim *sim);
void charges_free(struct sim *sim);

/* slurm.c */
void slurm_act(struct sim *sim);
void slurm_end_all(struct sim *sim);
void watcher_pass(struct sim *sim, void *unused);
/* Compares a daemon that has just started with Slurm, until they agree. */
void watcher_agree(struct sim *sim, void *unused);
void slurm_note_restore(struct sim *sim);
void requests_check_deadlines(const struct sim *sim);
void requests_drop(struct sim *sim);
void slurm_free(struct sim *sim);

/* invariants.c */
void check_always(const struct sim *sim);
void check_nothing_held(const struct sim *sim);

#endif
