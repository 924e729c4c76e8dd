#include "am/driver/soft/violations.h"

#include <stdio.h>

#include "common/number.h"
#include "soft/protocol/datagram.h"

enum {
    MINUTE_MS = 60000,
    LOG_EVERY_MS = 10000,
};

static struct violator *violator_for(struct violations *violations, const char *source)
{
    for (size_t i = 0; i < violations->count; i++)
        if (!strcmp(violations->sources[i].source, source) || i == VIOLATIONS_MAX_SOURCES - 1)
            return &violations->sources[i];
    struct violator *violator = &violations->sources[violations->count++];
    snprintf(violator->source, sizeof violator->source, "%s",
             violations->count == VIOLATIONS_MAX_SOURCES ? "others" : source);
    return violator;
}

static int64_t get_count(json_object *trap, const char *key)
{
    int64_t count = json_get_int(trap, key, 0);

    return count < 0 ? 0 : count > INT32_MAX ? INT32_MAX : count;
}

void violations_count(struct violations *violations, struct core *core, const char *source,
                      int64_t am_key, int64_t job_key)
{
    struct violator *violator = violator_for(violations, source);
    int64_t now = core_time(core)->steady_ms(core_time(core));

    violator->am_key += am_key;
    violator->job_key += job_key;
    violator->last_time = core_time(core)->wall_us(core_time(core)) / 1000000;
    violations->total += am_key + job_key;
    if (now >= violator->minute_ends_ms) {
        violator->minute_ends_ms = now + MINUTE_MS;
        violator->this_minute = 0;
    }
    violator->this_minute += am_key + job_key;
    if (now >= violations->quiet_until_ms) {
        violations->quiet_until_ms = now + LOG_EVERY_MS;
        core_event(core, "key_violation",
                   "trap 257 (AMKeyViolation): a wrong %s key from %s (%" PRId64
                   " so far from all)",
                   am_key ? "AM" : "job", violator->source, violations->total);
    }
    if (!violator->guessing &&
        violator->this_minute >= core_am_settings(core)->key_guessing_threshold) {
        violator->guessing = true;
        core_event(core, "key_guessing",
                   "%s may be guessing keys: %" PRId64 " wrong ones within a minute",
                   violator->source, violator->this_minute);
    }
}

void violations_add(struct violations *violations, struct core *core, json_object *traps)
{
    for (size_t i = 0; i < json_length(traps); i++) {
        json_object *trap = json_object_array_get_idx(traps, i);
        if (json_get_int(trap, "trap", 0) == TRAP_AM_KEY_VIOLATION)
            violations_count(violations, core, json_get_text(trap, "source", "unknown"),
                             get_count(trap, "am_key"), get_count(trap, "job_key"));
    }
}

json_object *violations_json(const struct violations *violations)
{
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < violations->count; i++) {
        const struct violator *violator = &violations->sources[i];
        json_object *json = json_object_new_object();
        json_put_text(json, "source", violator->source);
        json_put_int(json, "count", violator->am_key + violator->job_key);
        json_put_int(json, "wrong_am_keys", violator->am_key);
        json_put_int(json, "wrong_job_keys", violator->job_key);
        json_put_int(json, "last_time", violator->last_time);
        json_put_bool(json, "guessing", violator->guessing);
        json_push(list, json);
    }
    return list;
}
