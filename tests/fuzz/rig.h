/* The daemon's real core, operations and tenancy, on a clock, a store and connections that are
 * fake. */
#ifndef TESTS_FUZZ_RIG_H
#define TESTS_FUZZ_RIG_H

#include "am/core/private.h"
#include "am/server/operations.h"
#include "tests/fuzz/fuzz.h"

enum {
    RIG_CALLS = 4
};

struct rig_call {
    struct call call; /* is being served while it has a request */
    int64_t expires_at;
};

struct rig {
    struct core *core;
    struct reporter reporter;
    struct server server;
    struct am_settings settings;
    struct driver driver;
    struct timekeeper time;
    int64_t now, wake_at;
    struct store store;
    json_object *disk; /* "KIND NAME": the value's text */
    bool disk_fails;
    struct {
        const struct store_row *rows;
        size_t count;
        done_fn done;
        void *context;
    } commit;
    struct rig_call calls[RIG_CALLS];
    unsigned next_call;
};

/* Takes over the disk, which may be NULL. False if its rows are refused. Close it either way. */
bool rig_open(struct rig *rig, json_object *disk, bool by_pkey);
/* Lets that much time pass, and the daemon do all that is due. */
void rig_pass(struct rig *rig, int64_t ms);
/* A line from a client. If all connections wait, the oldest is closed first. */
void rig_request(struct rig *rig, const char *line, enum access access);
void rig_hang_up(struct rig *rig);
/* Returns the disk, which the caller owns. */
json_object *rig_close(struct rig *rig);

#endif
