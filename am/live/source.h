/* Where the fabric comes from: topology_file, or discovery. Every call here may block. */
#ifndef AM_LIVE_SOURCE_H
#define AM_LIVE_SOURCE_H

#include "am/settings.h"
#include "model/fabric/fabric.h"
#include "model/fabric/pkey_table.h"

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
/* The last look's fabric could not be used: the next look is to give it again. */
void source_repeat(struct source *source);
/* Saves a discovered fabric in persistent_dir, unless it is there already. */
int source_save(struct source *source, struct error *error);
/* Gives back the memory that only a look needs. */
void source_compact(struct source *source);
/* NULL is allowed. */
void source_close(struct source *source);

#endif
