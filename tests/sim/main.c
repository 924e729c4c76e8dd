/* simulate [--seed N] [--operations N] [--verbose] */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/number.h"
#include "tests/sim/sim.h"

enum {
    SCENARIO_OPERATIONS = 2000,
    /* A scenario this short is run again for a crash before and after each of its writes. */
    SHORT_OPERATIONS = 40,
};

static const char *const probe_names[PROBE_COUNT] = {
    "granted",
    "denied",
    "granted after waiting",
    "late reserves",
    "abandoned",
    "requeued",
    "shrunk",
    "reclaimed by the watcher",
    "crashes",
    "failed writes",
    "driver failures",
    "nodes set aside",
    "searches gone stale",
    "steps of the clock",
    "job ids used again",
    "states restored or lost",
    "grants relearned",
    "reserves held back until Slurm agreed",
};

static long crash_at_every_write(uint64_t seed)
{
    struct sim first = {0}, rest = {0};

    sim_run(seed, SHORT_OPERATIONS, -1, &first);
    for (long write = 1; write <= first.writes; write++)
        sim_run(seed, SHORT_OPERATIONS, write, &rest);
    return first.writes;
}

static int report(const struct sim *total, long crash_points, bool needs_all)
{
    int missed = 0;

    printf("%ld operations, and a crash at each of %ld points around a write\n", total->operations,
           crash_points);
    for (size_t i = 0; i < PROBE_COUNT; i++) {
        printf("%10ld %s\n", total->probes[i], probe_names[i]);
        missed += total->probes[i] == 0;
    }
    if (missed && needs_all)
        return puts("Some of those were never reached, so the run proves too little.") >= 0;
    puts("[       OK ] simulation_holds_every_invariant");
    return 0;
}

int main(int argc, char **argv)
{
    int64_t seed = 1, operations = 30000;
    struct log_options log = {.level = LEVEL_OFF};
    struct sim total = {0};
    long crash_points = 0;

    for (int i = 1; i < argc; i++) {
        int64_t *value = !strcmp(argv[i], "--seed")         ? &seed
                         : !strcmp(argv[i], "--operations") ? &operations
                                                            : NULL;
        if (!strcmp(argv[i], "--verbose"))
            log.level = LEVEL_DEBUG;
        else if (!value || ++i == argc || !number_parse(argv[i], 1, INT64_MAX / 2, value))
            return fputs("Usage: simulate [--seed N] [--operations N] [--verbose]\n", stderr) < 0
                       ? 1
                       : 2;
    }
    log_open(&log, NULL);
    printf("seed %" PRId64 "\n", seed);
    fflush(stdout);
    for (uint64_t next = (uint64_t)seed; total.operations < operations; next++) {
        sim_run(next, SCENARIO_OPERATIONS, 0, &total);
        crash_points += crash_at_every_write(next);
    }
    return report(&total, crash_points, operations >= 10L * SCENARIO_OPERATIONS);
}
