/* The state file: an SQLite database of named JSON records, and of charges. Every call blocks. */
#ifndef AM_STORE_STATE_FILE_H
#define AM_STORE_STATE_FILE_H

#include "am/store/charge_table.h"
#include "am/store/rows.h"

struct state_file;

/*
 * Creates the directory and the file where they are missing, locks them, and passes every row to
 * `each`, by kind and name. A damaged file, or one of a later format, is left as it is, and one
 * of an earlier format is migrated. NULL on failure.
 */
struct state_file *state_file_open(const char *directory, state_row_fn each, void *context,
                                   struct error *error);
/* Writes all the rows and syncs them, or writes none. */
int state_file_write(struct state_file *file, const struct store_row *rows, size_t count,
                     struct error *error);
/* Passes charges to the scan. */
typedef int (*charge_source_fn)(void *context, const struct charge_scan *scan, struct error *error);
/* As state_file_write, with all that the source has too. That may be NULL. */
int state_file_fill(struct state_file *file, const struct store_row *rows, size_t count,
                    charge_source_fn source, void *context, struct error *error);
/* The file owns it. */
struct charge_table *state_file_charges(struct state_file *file);
int state_file_read(struct state_file *file, state_row_fn each, void *context, struct error *error);
/* Whether its path has been removed, or leads to another file. What is written then is lost. */
bool state_file_is_displaced(const struct state_file *file);
/* For a displaced file: lets another be opened in its directory; and closes it, leaving that alone.
 */
void state_file_unlock(struct state_file *file);
void state_file_abandon(struct state_file *file);
void state_file_close(struct state_file *file);

#endif
