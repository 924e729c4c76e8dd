/* Stored records in memory, on their way from one store to another. */
#ifndef AM_STORE_ROWS_H
#define AM_STORE_ROWS_H

#include "am/core/seams.h"

/* Zero is empty. It owns its texts. */
struct row_list {
    struct store_row *rows;
    size_t count, capacity;
};

typedef int (*state_row_fn)(void *context, const char *kind, const char *name, const char *value,
                            struct error *error);

/* A state_row_fn that adds to the list. The value may be NULL. */
int row_list_add(void *list, const char *kind, const char *name, const char *value,
                 struct error *error);
void row_list_free(struct row_list *list);

/*
 * UFM's prefix and the last fabric are files in persistent_dir. They travel as rows of this kind,
 * to etcd and into backups.
 */
#define FILE_ROW_KIND "file"

enum {
    STATE_FILE_COUNT = 2
};

/* When each file was last changed, in nanoseconds. Zero knows none. */
struct file_times {
    int64_t changed_ns[STATE_FILE_COUNT];
};

/* Adds the files that have changed since those times, and brings the times up to date. */
int rows_add_files(struct row_list *list, const char *directory, struct file_times *times,
                   struct error *error);
/* Writes the file of such a row, unless it exists and `keeps_existing`. */
int row_write_file(const char *directory, const char *name, const char *value, bool keeps_existing,
                   struct error *error);

#endif
