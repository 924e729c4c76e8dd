/*
 * What setup has changed on this host, and what it has yet to do. The record is saved before each
 * change, so that after any interruption a rerun can finish and --undo can restore.
 */
#ifndef CMD_SETUP_RECORD_H
#define CMD_SETUP_RECORD_H

#include "cmd/setup/plan.h"

struct recorded_file {
    enum file_kind kind;
    const char *name, *path;
    /* Its texts; NULL is absent. */
    const char *original; /* what --undo restores */
    const char *previous; /* what a rollback restores */
    const char *written;
    bool is_pending; /* the run that wrote it has not finished */
    bool is_edited;  /* `original` has taken in an edit that the site made since */
    struct recorded_file *next;
};

struct record {
    bool exists;
    bool has_finished;         /* some run has */
    const char *pending_stage; /* of a run that has not, or NULL */
    unsigned duties;           /* that are still to be done */
    struct cluster cluster;
    struct recorded_file *files;
    struct strlist directories; /* that setup has made, outermost first */
    /* As they were before the first run. */
    struct unit_goal am, watcher;
    const char *mode;
    const char *written_mode; /* the last that a run has set */
};

/* Keeps other runs out. Returns the lock, or -1. */
int record_lock(struct error *error);
void record_unlock(int lock);
/* A user who may not read the record gets an empty one, if `is_optional`. */
int record_load(struct record *record, bool is_optional, struct error *error);
int record_save(struct record *record, struct error *error);
/* Removes the record, the directories that setup has made, and any drafts. */
int record_remove(struct record *record, struct error *error);
void record_free(struct record *record);

/* Adds to the plan what an interrupted run has left to do, here and elsewhere. */
void record_resume(const struct record *record, struct plan *plan);
/* Notes a change that is about to be made. */
void record_change(struct record *record, const struct change *change);
/* Notes that the run has ended, with the files as they now are. */
void record_finish(struct record *record);

/* Fill a zeroed plan: to take back all runs, or only those that have not finished. */
int record_plan_undo(const struct record *record, struct plan *plan, struct error *error);
int record_plan_rollback(const struct record *record, struct plan *plan, struct error *error);

#endif
