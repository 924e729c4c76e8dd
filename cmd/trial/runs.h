/* The runs of a trial, each with its table and with what its log says of SHARP. */
#ifndef CMD_TRIAL_RUNS_H
#define CMD_TRIAL_RUNS_H

#include "cmd/trial/sweep.h"
#include "cmd/used/findings.h"

enum role {
    RUN_OFF,
    RUN_ON,
    RUN_FORCED,
    RUN_ROLES,
};

struct trial_run {
    bool exists;
    char *log;
    char failure[256]; /* how its process ended badly, or empty */
    struct sweep sweep;
    struct findings findings;
};

extern const char *const role_names[RUN_ROLES];

/* Reads a log that is one run, into a zeroed one. Call trial_run_free either way. */
int trial_run_read(struct trial_run *run, const char *path, struct error *error);
/*
 * Reads logs that hold the runs in the order of their roles, into zeroed ones. A log may hold
 * several runs, and a lone run counts as RUN_ON. Call trial_run_free on each either way.
 */
int trial_runs_read(struct trial_run runs[RUN_ROLES], char *const *paths, size_t count,
                    struct error *error);
void trial_run_free(struct trial_run *run);

#endif
