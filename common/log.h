/* A program's log: one line an event. Standard error until log_open says otherwise. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include "common/error.h"

enum log_level {
    LEVEL_OFF,
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

struct log_options {
    const char *file; /* appended to; NULL is standard error */
    int level;
    int syslog_level;
};

/* May be called again, to follow a rotated file. On failure the old destination stays. */
int log_open(const struct log_options *options, struct error *error);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LEVEL_DEBUG, __VA_ARGS__)

#endif
