/*
 * Turns what happens to runs into charges, each in the commit of the change that causes it.
 *
 * A charge gets its id when it begins, so writing it twice does no harm, and a report can tell
 * which stored charges it has already taken from memory. The charge of the trees that a grant holds
 * now is part of the grant's record, and is stored by itself only when it ends.
 */
#ifndef AM_CORE_BOOKS_H
#define AM_CORE_BOOKS_H

#include "am/core/charge.h"
#include "am/core/journal.h"
#include "model/policy/facts.h"

struct grant;
struct job;

/* A grant's charge for the trees that it has now. */
struct meter {
    int64_t id, since_ms;
    int64_t first_id; /* of the run's first charge, which counts the grant and has its evidence */
    uint32_t tree_count;
    enum evidence evidence;
    char trees[200];
};

/* The time between a backup and its restore, whose charges are lost. Zero is none. */
struct gap {
    int64_t since_ms, until_ms;
};

struct books {
    struct record record, backup_record;
    int64_t backup_ms; /* when the state that was just restored was copied; else 0 */
    struct gap gap;
    bool is_stored;
    int64_t first_ms;   /* when the earliest charge began */
    int64_t whole_ms;   /* no charge is missing from then on */
    int64_t started_ms; /* when this daemon took over */
    int64_t outage_ms;  /* when the one before it was last known to run */
    int64_t alive_at;   /* the steady time at which to note again that it runs */
    uint32_t serial;
    struct line *lines;  /* by id: the waits that go on, and the charges that are not saved yet */
    struct line *listed; /* by job: those of them that the scheduler plugin keeps pending */
};

/* When the first charge ever began, and from when on none is missing. */
int64_t books_first_ms(const struct core *core);
int64_t books_whole_ms(const struct core *core);
/* It spans all restores. */
struct gap books_gap(const struct core *core);

/* What the store lacks, or has only in part. Any function may return -1 to stop the listing. */
struct books_reader {
    int (*running)(void *context, const struct charge *charge, struct error *error);
    charge_fn other;
    int (*evidence)(void *context, int64_t id, enum evidence evidence, struct error *error);
    void *context;
};

int books_list(const struct core *core, const struct books_reader *reader, struct error *error);

/*
 * Call it before a release with the same stamp and restart count. `ended` is Slurm's end time in
 * seconds, or 0 if Slurm has forgotten the run. A run that ended in an outage is billed until then.
 */
void core_note_end(struct core *core, struct job_name name, int64_t stamp, int64_t restart,
                   int64_t ended);
/* Likewise before hosts are dropped. `resized` is Slurm's time of the shrink in seconds, or 0. */
void core_note_resize(struct core *core, struct job_name name, int64_t stamp, int64_t resized);

/* The rest is for the core's own files. When out of memory, they log that a charge is lost. */

extern const struct record_type books_record_type;
void books_start(struct core *core);
int64_t books_poll(struct core *core);
void books_free(struct core *core);

/* Stores a charge that has ended, under a new id if it has none. Returns the id. */
int64_t books_add(struct core *core, struct charge charge);
void books_add_refusal(const struct job *job);
/* `id` is a run's first charge, or 0 for none. */
void books_add_evidence(struct core *core, int64_t id, enum evidence evidence);
/* The run that an event of the history is about, as such an id. */
int64_t books_id_of_event(const struct core *core, json_object *event);
/* The first switch of the fabric that a refusal's message names, or "". Returns `text`. */
const char *books_name_switch(const struct core *core, const char *message, char text[96]);

void meter_start(struct grant *grant);
/*
 * Ends the grant's charge, and unless the grant ends too, begins one without the trees that it gave
 * back. Returns the time of that, in milliseconds.
 */
int64_t meter_read(struct grant *grant, uint32_t given_back, bool ends);
void meter_put_json(json_object *value, const struct meter *meter);
void meter_restore(struct grant *grant, json_object *value);

/* Both may be called again, and the second also for a run that has not waited. */
void books_begin_wait(struct job *job);
void books_end_wait(struct job *job);
/* Takes the scheduler plugin's list of the jobs that it keeps pending now. */
void books_set_pending(struct core *core, const char *cluster, json_object *jobs);

/* books_import.c. Makes charges of the history of a state that had none. */
void books_import(struct core *core);

#endif
