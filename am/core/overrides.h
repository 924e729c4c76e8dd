/*
 * Settings changed while the daemon runs, kept across restarts. The later change wins: an override
 * is dropped once the settings file no longer has the value that it replaced.
 */
#ifndef AM_CORE_OVERRIDES_H
#define AM_CORE_OVERRIDES_H

#include "am/core/journal.h"
#include "common/settings/settings.h"

#define OVERRIDE_KIND "setting"

/* Waits for a change to reach the disk. */
struct save_waiter {
    void (*done)(struct save_waiter *waiter, const struct error *failure);
    struct save_waiter **list, *prev, *next;
};

struct overrides {
    struct journal *journal;
    struct settings *settings;
    struct override *list;
};

/* Takes effect at once; the waiter, if any, is told later. A failure changes nothing. */
int overrides_set(struct overrides *overrides, const char *key, const char *value,
                  struct save_waiter *waiter, struct error *error);
void save_waiter_cancel(struct save_waiter *waiter);
int overrides_restore(struct overrides *overrides, const char *key, json_object *value,
                      struct error *error);
/* Applies them to settings that were read afresh, dropping those that the file has overtaken. */
int overrides_reapply(struct overrides *overrides, struct settings *fresh, struct error *error);
void overrides_free(struct overrides *overrides);

#endif
