/* Reads files again when they change, on a thread, so that a slow disk does not stop the loop. */
#ifndef AM_LOOP_FILE_WATCH_H
#define AM_LOOP_FILE_WATCH_H

#include <stdbool.h>
#include <sys/stat.h>

#include "am/loop/worker.h"

enum {
    WATCH_MAX_PATHS = 2
};

struct file_watch {
    const char *paths[WATCH_MAX_PATHS]; /* borrowed; the second may be NULL */
    /* On the thread: reads the files into a place that the loop does not use. */
    int (*load)(struct file_watch *watch, struct error *error);
    /* On the loop, after a load that worked: puts what was read in force. */
    int (*apply)(struct file_watch *watch, struct error *error);
    /* The rest is the watch's own. */
    struct worker *worker;
    struct event *timer;
    struct task task;
    struct stat seen[WATCH_MAX_PATHS];
    enum {
        WATCH_IDLE,
        WATCH_CHANGING,
        WATCH_LOADED,
        WATCH_FAILED
    } state;
    struct error error;
};

/* Loads and applies once before it returns. Later failures are logged, and change nothing. */
int file_watch_start(struct file_watch *watch, struct event_base *base, struct error *error);
/* Safe for a watch that was never started. What was loaded and not applied is the caller's. */
void file_watch_stop(struct file_watch *watch);

#endif
