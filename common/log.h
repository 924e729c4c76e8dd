/* A program's log: one line an event. Standard error until log_open says otherwise. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include <stdbool.h>
#include <stddef.h>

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

struct log_entry {
    enum log_level level;
    bool to_file, to_syslog;
    size_t prefix_length; /* of the time, which syslog has no need of */
    const char *line;
};

/* Writes the entry, and may block. */
void log_write(const struct log_entry *entry);
/* Has every line go to that function in place of log_write. The entry lives only for the call. */
void log_deliver_by(void (*function)(const struct log_entry *entry));

#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LEVEL_DEBUG, __VA_ARGS__)

#endif
