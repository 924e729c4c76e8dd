#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>

#include "common/buffer.h"
#include "common/clock.h"

static FILE *log_file;
static int file_level = LEVEL_INFO, syslog_level = LEVEL_OFF;
/* A command's messages carry its name; a service's, once it has opened its log, the time. */
static bool timed;

int log_open(const struct log_options *options, struct error *error)
{
    FILE *opened = options->file ? fopen(options->file, "ae") : NULL;

    if (options->file && !opened)
        return fail(error, "cannot write the log %s: %s", options->file, strerror(errno));
    if (log_file)
        fclose(log_file);
    log_file = opened;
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

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = {"", "error: ", "warning: ", "", "debug: "};
    static const int priorities[] = {LOG_CRIT, LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    char prefix[64], message[2048];
    va_list args;

    if ((int)level > file_level && (int)level > syslog_level)
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    text_make_printable(message);
    if ((int)level <= syslog_level)
        syslog(LOG_DAEMON | priorities[level], "%s%s", labels[level], message);
    if ((int)level <= file_level) {
        FILE *out = log_file ? log_file : stderr;
        format_prefix(prefix, sizeof prefix);
        fprintf(out, "%s %s%s\n", prefix, labels[level], message);
        fflush(out);
    }
}
