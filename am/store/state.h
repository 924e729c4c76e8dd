/*
 * The daemon's state, in SQLite or in etcd. Every call blocks. Once it is restored, one thread may
 * write, check and tidy it while others scan it or back it up.
 */
#ifndef AM_STORE_STATE_H
#define AM_STORE_STATE_H

#include <limits.h>

#include "am/core/charge.h"
#include "am/store/election.h"
#include "am/store/rows.h"

struct state;

/*
 * With an election, which it borrows, this reads the state from etcd, and puts the files that
 * belong to it into persistent_dir. Otherwise it touches nothing yet. NULL on failure.
 */
struct state *state_open(const struct am_settings *settings, struct election *election,
                         struct error *error);
/* Passes every record to `each`, by kind and name. Call it once, before any write. */
int state_restore(struct state *state, state_row_fn each, void *context, struct error *error);
/* Writes all the rows durably, or none. */
int state_write(struct state *state, const struct store_row *rows, size_t count,
                struct error *error);
/*
 * Makes the state file anew if it has been removed. Returns 1 if it did so, and -1 if the file is
 * gone and cannot be made, or another has taken its place.
 */
int state_check(struct state *state, struct error *error);
/* Takes one small step in expiring or folding old charges, if one is due. It logs a failure. */
void state_tidy(struct state *state, int64_t now_ms);
/*
 * Passes the stored charges to the scan. Commits go on meanwhile, so it gives each charge that was
 * stored before, and perhaps later ones, but none twice.
 */
int state_scan_charges(struct state *state, const struct charge_scan *scan, struct error *error);
/* Writes a copy of the state into a new state file below persistent_dir, and gives its path. */
int state_back_up(struct state *state, char path[PATH_MAX], struct error *error);
void state_close(struct state *state);

/*
 * Moves the state to that store from the other, if etcd's fits the outline, which it takes over. No
 * daemon may be running. Returns the rows, or -1.
 */
int64_t state_move(const struct am_settings *settings, struct outline *outline,
                   enum store_kind target, struct error *error);

#endif
