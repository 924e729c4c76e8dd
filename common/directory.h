#ifndef COMMON_DIRECTORY_H
#define COMMON_DIRECTORY_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* As mkdir -p. The last directory gets the mode, and missing ones above it 0755. */
int directory_create(const char *path, mode_t mode, struct error *error);
/* Creates the directory that is to hold the file. */
int directory_create_for(const char *file, struct error *error);
/*
 * Whether this user could write the file, or in the directory, after making it: a directory as
 * mkdir -p does, a file only where its directory is. Changes nothing. Returns 0, or an errno.
 */
int path_writable(const char *path, bool is_directory);

#endif
