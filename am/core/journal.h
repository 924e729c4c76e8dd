/*
 * Writes changed records to the store. Each commit takes every record that has changed, so the
 * store always holds a state that the daemon really was in, and many requests share one sync.
 */
#ifndef AM_CORE_JOURNAL_H
#define AM_CORE_JOURNAL_H

#include "am/core/seams.h"
#include "am/loop/completion.h"

struct core;
struct record;

struct record_type {
    const char *kind;
    /* Fills in the empty object. False means that the record is to be deleted. */
    bool (*describe)(struct record *record, json_object *value);
    /*
     * Called after a commit, unless the record has changed again; may be NULL. On success the
     * record may be freed. After a failure the journal will write it again.
     */
    void (*saved)(struct record *record, const struct error *failure);
    /* Takes a stored row back at start. Borrows the value. */
    int (*restore)(struct core *core, const char *name, json_object *value, struct error *error);
};

/* Embedded in each object that is stored. The object must not be freed while record_is_unsaved. */
struct record {
    const struct record_type *type;
    const char *name;
    bool changed, writing;
    struct record *next_changed, *next_writing;
};

struct journal {
    struct store *store;
    struct timekeeper *time;
    /* Called when there is something for journal_flush to do. */
    void (*wake)(struct journal *journal);
    struct record *changed, *last_changed, *writing;
    size_t changed_count;
    struct completion *await_changed, *await_writing;
    struct store_row *rows;
    size_t row_count;
    int64_t retry_at;
    bool failing;
};

/* Has the record written by the next commit. Cannot fail. */
void journal_mark(struct journal *journal, struct record *record);
/* Finishes the completion, never within this call, when all changes so far are committed. */
void journal_await(struct journal *journal, struct completion *completion);
bool record_is_unsaved(const struct record *record);
/* Starts a commit if one is due. Returns when to call again, or INT64_MAX. */
int64_t journal_flush(struct journal *journal);
bool journal_is_idle(const struct journal *journal);
/* Frees a commit's rows without telling anyone. The store must have stopped. */
void journal_abandon(struct journal *journal);

#endif
