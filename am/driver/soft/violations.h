/* Trap 257 (AMKeyViolation), counted by source. */
#ifndef AM_DRIVER_SOFT_VIOLATIONS_H
#define AM_DRIVER_SOFT_VIOLATIONS_H

#include "am/core/core.h"
#include "soft/protocol/endpoint.h"

enum {
    VIOLATIONS_MAX_SOURCES = 256
};

/* Zero is none. The last source stands for all further ones. */
struct violations {
    struct violator {
        char source[ENDPOINT_TEXT_SIZE];
        int64_t am_key, job_key, last_time;
        int64_t minute_ends_ms, this_minute;
        bool guessing;
    } sources[VIOLATIONS_MAX_SOURCES];
    size_t count;
    int64_t total, quiet_until_ms;
};

void violations_count(struct violations *violations, struct core *core, const char *source,
                      int64_t am_key, int64_t job_key);
/* Takes the list of traps from a sharp_an's reply. */
void violations_add(struct violations *violations, struct core *core, json_object *traps);
/* The caller owns the list. */
json_object *violations_json(const struct violations *violations);

#endif
