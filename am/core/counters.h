/* What has happened since the daemon started, for telemetry. None of it is saved. */
#ifndef AM_CORE_COUNTERS_H
#define AM_CORE_COUNTERS_H

#include <stdint.h>

#include "common/reason.h"
#include "common/use.h"

enum {
    GRANT_TIME_BOUNDS = 12
};

/* In milliseconds, rising. */
extern const int64_t grant_time_bounds[GRANT_TIME_BOUNDS];

struct verdict_counts {
    int64_t grants, releases, refusals[REASON_COUNT];
};

struct counters {
    struct verdict_counts enforced, observed;
    int64_t reclaimed, trees_rebuilt, trees_lost;
    int64_t uses[USE_OUTCOME_COUNT]; /* granted jobs by what became of their trees */
    int64_t measured_unused;         /* grants whose whole counts show nothing on SHARP */
    int64_t stale_searches;          /* repeated because the ledger changed while they ran */
    int64_t denied_reservations;     /* counted by whoever takes requests for reservations */
    /* Of enforced grants: how many took at most each bound, and how long all took together. */
    int64_t granted_within[GRANT_TIME_BOUNDS], grant_ms;
};

#endif
