/* Runs another program to its end, with a deadline. */
#ifndef COMMON_CHILD_H
#define COMMON_CHILD_H

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

#define CHILD_NO_TIMEOUT INT64_MAX

enum {
    CHILD_MAX_OUTPUT = 256 << 20,
    CHILD_MAX_ERRORS = 1 << 16,
};

struct child {
    const char *const *argv; /* ends in NULL; the first is the program's path */
    int64_t timeout_ms;
    int cancel_fd; /* the child is killed when this becomes readable; -1 for none */
    /*
     * What it prints is appended to these, which the caller frees. A NULL stream is inherited, and
     * one buffer may take both. A separate `errors` is emptied when it passes CHILD_MAX_ERRORS.
     */
    struct buffer *output, *errors;
    /* For a caller that exits next: do not wait for a killed child, which may be stuck in I/O. */
    bool skips_reaping;
};

/*
 * Blocks until the child has closed its streams and ended. Returns 0 and gives its wait status,
 * which is 0 if this process ignores SIGCHLD. Otherwise returns an error number: ETIMEDOUT,
 * ECANCELED or EFBIG (too much output) after killing the child, or why it could not start.
 */
int child_run(const struct child *child, int *status);

#endif
