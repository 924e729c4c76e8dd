/* The state file: an SQLite database of named JSON records. Every call blocks. */
#ifndef AM_STORE_STATE_FILE_H
#define AM_STORE_STATE_FILE_H

#include "am/core/seams.h"

struct state_file;

typedef int (*state_row_fn)(void *context, const char *kind, const char *name, const char *value,
                            struct error *error);

/*
 * Creates the directory and the file where they are missing, locks them, and passes every row to
 * `each`, by kind and name. A damaged file, or one of a later format, is left as it is. NULL on
 * failure.
 */
struct state_file *state_file_open(const char *directory, state_row_fn each, void *context,
                                   struct error *error);
/* Writes all the rows and syncs them, or writes none. */
int state_file_write(struct state_file *file, const struct store_row *rows, size_t count,
                     struct error *error);
void state_file_close(struct state_file *file);

#endif
