#ifndef COMMON_WHOLE_FILE_H
#define COMMON_WHOLE_FILE_H

#include <sys/types.h>

#include "common/error.h"

/*
 * Replaces the file, so that a reader sees all of the old text or all of the new, even after a
 * crash. An old file's permissions are kept, and its group where that is allowed; a new one gets
 * `mode`. It blocks. It fails for a path that is not a plain file, and leaves that alone.
 */
int whole_file_write(const char *path, const char *text, size_t length, mode_t mode,
                     struct error *error);
/* The same without waiting for the disk, for a file that need not survive a crash. */
int whole_file_write_unsynced(const char *path, const char *text, size_t length, mode_t mode,
                              struct error *error);

#endif
