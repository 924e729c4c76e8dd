/* A progress bar on standard error, if that is a terminal. */
#ifndef CMD_WHATIF_PROGRESS_H
#define CMD_WHATIF_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

struct progress {
    size_t done, total;
    int shown; /* the percentage on the screen, or -1 */
    bool visible;
};

void progress_start(struct progress *progress, size_t total);
/* Takes a struct progress; untyped, to serve as a callback. */
void progress_step(void *progress);
/* Wipes the bar off the screen. */
void progress_finish(struct progress *progress);

#endif
