/* The writes and commands that carry a plan out, in an order in which Slurm works after each. */
#ifndef CMD_SETUP_STEPS_H
#define CMD_SETUP_STEPS_H

#include "cmd/setup/record.h"

enum step_kind {
    STEP_WRITE,
    STEP_COMMAND,
    STEP_MODE,
};

struct step {
    enum step_kind kind;
    const char *text; /* for a command, the command itself */
    const struct change *change;
    unsigned duties; /* that it fulfils */
    struct step *next;
};

/* Unloading the scheduler plugin is no reason to start a slurmctld that somebody has stopped. */
void steps_spare_controller(struct plan *plan, const struct record *record);
/* Fails if it can tell that the steps would fail, or stop Slurm. It changes nothing. */
int steps_check(const struct plan *plan, const struct record *record, struct error *error);

/* Asks systemd and the daemon what is left to do. NULL if nothing is. */
struct step *steps_for(const struct plan *plan);

/*
 * Each of these adds the steps that it has begun to `done`, and prints them if `is_verbose`.
 * steps_apply changes nothing if it can tell that it would fail, and otherwise rolls back.
 */
struct progress {
    bool is_verbose;
    struct strlist done;
};

int steps_apply(const struct plan *plan, struct record *record, struct progress *progress,
                struct error *error);
/* Carries out the plan from record_plan_undo. After a failure it can be run again. */
int steps_undo(const struct plan *plan, struct record *record, struct progress *progress,
               struct error *error);

#endif
