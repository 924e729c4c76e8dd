#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"

/* Once it is a descriptor of our own, its number stays, so a thread may be writing to it. */
static _Atomic int log_fd = STDERR_FILENO;
static void (*_Atomic deliver)(const struct log_entry *entry) = log_write;
static int file_level = LEVEL_INFO, syslog_level = LEVEL_OFF;
/* A command's messages carry its name; a service's, once it has opened its log, the time. */
static bool timed;

int log_open(const struct log_options *options, struct error *error)
{
    /* Without O_NONBLOCK, opening a pipe would wait for its reader. */
    int fd = options->file
                 ? open(options->file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666)
                 : STDERR_FILENO;

    if (fd < 0)
        return fail(error, "cannot write the log %s: %s", options->file, strerror(errno));
    if (options->file)
        fcntl(fd, F_SETFL, O_APPEND);
    if (log_fd == STDERR_FILENO)
        log_fd = fd;
    else if (dup3(fd, log_fd, O_CLOEXEC) >= 0 && options->file)
        close(fd);
    file_level = options->level;
    syslog_level = options->syslog_level;
    timed = true;
    return 0;
}

static void format_prefix(char *text, size_t size)
{
    int64_t now = clock_wall_us();
    time_t seconds = (time_t)(now / 1000000);
    struct tm local;

    if (!timed || !localtime_r(&seconds, &local)) {
        snprintf(text, size, "%s:", program_invocation_short_name);
        return;
    }
    size_t length = strftime(text, size, "%Y-%m-%dT%H:%M:%S", &local);
    snprintf(text + length, size - length, ".%03d", (int)(now / 1000 % 1000));
}

void log_write(const struct log_entry *entry)
{
    static const int priorities[] = {LOG_CRIT, LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};

    if (entry->to_syslog)
        syslog(LOG_DAEMON | priorities[entry->level], "%s", entry->line + entry->prefix_length);
    if (entry->to_file)
        dprintf(log_fd, "%s\n", entry->line);
}

void log_deliver_by(void (*function)(const struct log_entry *entry))
{
    deliver = function;
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = {"", "error: ", "warning: ", "", "debug: "};
    char prefix[64], message[2048], line[sizeof prefix + sizeof message + 16];
    va_list args;

    if ((int)level > file_level && (int)level > syslog_level)
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    format_prefix(prefix, sizeof prefix);
    snprintf(line, sizeof line, "%s %s%s", prefix, labels[level], text_make_printable(message));
    deliver(&(struct log_entry){level, (int)level <= file_level, (int)level <= syslog_level,
                                strlen(prefix) + 1, line});
}
