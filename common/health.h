/* Judges a daemon's status, so that sharp_cmd and the status page say the same of it. */
#ifndef COMMON_HEALTH_H
#define COMMON_HEALTH_H

#include "common/json.h"

enum {
    /* A watcher that is asking a slow slurmctld is away for a while. */
    WATCHER_SILENT_SECONDS = 5,
};

extern const char watcher_mend[];
extern const char skipped_plugin_mend[];

/* Of an item of the status's "watchers". */
bool watcher_is_well(json_object *watcher);

/* These add to an array of findings: one for each watcher, or one that there is none. */
void health_check_watchers(json_object *findings, json_object *status);
/* All else that can go wrong while the daemon runs. */
void health_check(json_object *findings, json_object *status);

#endif
