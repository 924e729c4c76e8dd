/*
 * Where the fabric comes from: topology_file, or else the first that works of discovery, UFM and
 * OpenSM's own file. A call that takes a source may block.
 */
#ifndef AM_LIVE_SOURCE_H
#define AM_LIVE_SOURCE_H

#include "am/settings.h"
#include "model/fabric/fabric.h"
#include "model/fabric/pkey_table.h"

enum source_kind {
    SOURCE_FILE,
    SOURCE_DISCOVERY,
    SOURCE_UFM,
    SOURCE_OPENSM,
};

/* What is known of the source after a look, whether or not that failed. */
struct source_state {
    enum source_kind kind;
    char choice[1024];      /* a sentence: which source is used, and why */
    int64_t written_at;     /* of the file that is believed, in seconds since 1970; else 0 */
    bool is_kept_by_opensm; /* which rewrites it only on a change */
    bool has_lost_manager;  /* OpenSM's file was chosen, and the master is no longer here */
    unsigned lost_leaves;   /* that this daemon has known, and that are missing now */
};

/* Adds the state's members to the status's fabric_source. `look_age` is of the last good look. */
void source_state_report(const struct source_state *state, int64_t look_age, json_object *report);

/* What one look found. */
struct look {
    struct fabric *fabric; /* NULL if it has not changed */
    bool has_pkeys;
    struct pkey_table pkeys;
    bool is_unsettled;                           /* another look, soon, will tell more */
    unsigned out_of_sight, held_out, newly_held; /* cables, as tracker.h has them */
};

void look_free(struct look *look);

/* One thread at a time may use it. */
struct source;

/*
 * Reads the fabric to start with into the zeroed look, which the caller frees even after failure.
 * A discovery is judged against the one that the last daemon saved, if there is one; that fabric
 * is then put in *previous, for the caller to free. Borrows the settings. NULL on failure.
 */
struct source *source_open(const struct am_settings *settings, struct look *first,
                           struct fabric **previous, struct error *error);
/* Looks again, as source_open did. Gives up when cancel_fd becomes readable. */
int source_look(struct source *source, int cancel_fd, struct look *look, struct error *error);
void source_get_state(const struct source *source, struct source_state *state);
/* The last look's fabric could not be used: the next look is to give it again. */
void source_repeat(struct source *source);
/* Saves a discovered fabric in persistent_dir, unless it is there already. */
int source_save(struct source *source, struct error *error);
/* Gives back the memory that only a look needs. */
void source_compact(struct source *source);
/* NULL is allowed. */
void source_close(struct source *source);

#endif
