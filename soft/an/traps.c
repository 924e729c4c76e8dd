/* Trap 257: wrong keys are counted by source, until sharp_am next asks. */
#include <stdio.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/number.h"
#include "soft/an/an.h"

enum {
    LOG_EVERY_MS = 10000
};

static struct trap *entry_for(struct traps *traps, const char *source)
{
    for (unsigned i = 0; i < traps->count; i++)
        if (!strcmp(traps->entries[i].source, source) || i == AN_MAX_SOURCES - 1)
            return &traps->entries[i];
    struct trap *trap = &traps->entries[traps->count++];
    *trap = (struct trap){0};
    snprintf(trap->source, sizeof trap->source, "%s",
             traps->count == AN_MAX_SOURCES ? "others" : source);
    return trap;
}

void traps_raise(struct traps *traps, const char *source, bool is_am_key)
{
    struct trap *trap = entry_for(traps, source);
    int64_t now = clock_steady_ms();

    *(is_am_key ? &trap->am_key : &trap->job_key) += 1;
    traps->total++;
    if (now < traps->quiet_until)
        return;
    traps->quiet_until = now + LOG_EVERY_MS;
    log_warning("dropped a message from %s with a wrong %s key (%" PRId64 " so far from all)",
                source, is_am_key ? "AM" : "job", traps->total);
}

json_object *traps_take(struct traps *traps)
{
    json_object *list = json_object_new_array();

    for (unsigned i = 0; i < traps->count; i++) {
        json_object *trap = json_object_new_object();
        json_put_int(trap, "trap", TRAP_AM_KEY_VIOLATION);
        json_put_text(trap, "source", traps->entries[i].source);
        json_put_int(trap, "am_key", traps->entries[i].am_key);
        json_put_int(trap, "job_key", traps->entries[i].job_key);
        json_push(list, trap);
    }
    traps->count = 0;
    return list;
}
