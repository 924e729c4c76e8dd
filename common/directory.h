#ifndef COMMON_DIRECTORY_H
#define COMMON_DIRECTORY_H

#include <sys/types.h>

#include "common/error.h"

/* As mkdir -p. The last directory gets the mode, and missing ones above it 0755. */
int directory_create(const char *path, mode_t mode, struct error *error);
/* Creates the directory that is to hold the file. */
int directory_create_for(const char *file, struct error *error);

#endif
