/* A site's files, byte for byte. A NULL text stands for a file that is absent. */
#ifndef CMD_SETUP_FILES_H
#define CMD_SETUP_FILES_H

#include <sys/types.h>

#include "common/error.h"
#include "common/strlist.h"

const char *path_directory(const char *path);
/* The name itself if it is absolute; else that name in the directory of `file`. */
const char *path_beside(const char *file, const char *name);
/* The absolute path that a write would reach through any links. The file need not exist. */
const char *path_resolve(const char *path);
/* Adds the directories above the file that do not exist, outermost first. */
void path_missing_directories(const char *path, struct strlist *directories);

/* Fails for a file that cannot be read, or is not text. */
int file_read(const char *path, const char **text, struct error *error);
/* Whether file_write, run by root, could replace the file. Changes nothing. */
int file_check_writable(const char *path, struct error *error);
/*
 * Replaces or removes the file at a resolved path, atomically and durably. An old file's owner,
 * mode and extended attributes are kept. A new one gets `mode`, and the directories that it needs.
 */
int file_write(const char *path, const char *text, mode_t mode, struct error *error);
/* Removes what an interrupted file_write has left beside the file. */
void file_remove_draft(const char *path);

#endif
