/* What NCCL itself reported of a grant's use. It is the job's own word. */
#ifndef COMMON_MEASURED_H
#define COMMON_MEASURED_H

#include "common/json.h"

enum {
    MEASURED_TEXT_SIZE = 320
};

/* Collectives of communicators that span nodes, each counted once. All zero is "no report came". */
struct measured_use {
    bool has_report;  /* NCCL loaded the plugin; without this, counts of zero prove nothing */
    bool stood_aside; /* some step had its own profiler, and was not measured */
    bool is_partial;  /* some step's last counts have not come */
    int64_t sharp_collectives, sharp_bytes;
    int64_t other_collectives, other_bytes;
};

/* The caller owns the result. */
json_object *measured_to_json(const struct measured_use *use);
/* Absent members are zero. Fails, leaving *use alone, for a count that is none. */
int measured_from_json(json_object *json, struct measured_use *use, struct error *error);
/* Counts stop at INT64_MAX. */
void measured_add(struct measured_use *sum, const struct measured_use *more);
/* One sentence for people. Returns `text`. */
const char *measured_describe(const struct measured_use *use, char text[MEASURED_TEXT_SIZE]);

#endif
