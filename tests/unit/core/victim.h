/* A real sharp_am with fuse.so in it, in the current directory: am.cfg, fabric, am.sock and state.
 */
#ifndef TESTS_UNIT_CORE_VICTIM_H
#define TESTS_UNIT_CORE_VICTIM_H

#include "am/core/private.h"
#include "tests/unit/core/fuse.h"

struct victim {
    const char *shim;
    struct fuse *fuse;
    pid_t pid; /* 0 if it does not run */
    struct am_settings settings;
    struct fabric *fabric;
};

/* All of these end the program, and the daemon, if the test itself cannot go on. */
_Noreturn void victim_fail(struct victim *victim, const char *format, ...) PRINTF_LIKE(2, 3);
void victim_open(struct victim *victim, const char *shim);
void victim_start(struct victim *victim);
/* Returns how many blocks it never freed. */
long victim_stop(struct victim *victim);
/* Takes over the request. The caller owns the reply; NULL if the connection was closed first. */
json_object *victim_ask(struct victim *victim, json_object *request);
/* Whether it has died. One that lives answers, so the fuse must be out. */
bool victim_has_died(struct victim *victim);
/* The core that would start if the daemon were killed now. The caller frees it. */
struct core *victim_restore(struct victim *victim);

#endif
