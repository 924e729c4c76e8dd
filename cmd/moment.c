#include "cmd/moment.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

enum {
    MAX_DIGITS = 12
};

/* Returns what follows the time of day, or NULL. */
static const char *read_time_of_day(const char *text, struct tm *time)
{
    const char *rest = strptime(text, "%H:%M", time);

    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", time);
    return rest && *rest == '.' ? rest + 1 + strspn(rest + 1, DIGITS) : rest;
}

int moment_parse(const char *text, bool is_typed, int64_t *seconds, struct error *error)
{
    size_t digits = strspn(text, DIGITS);
    const char *rest = text + digits;
    struct tm time = {.tm_isdst = -1}, zone = {0};

    /* Not .000, which in much of the world is a thousand. */
    if (digits && digits <= MAX_DIGITS && (!*rest || !strcmp(rest, ".0") || !strcmp(rest, ".00"))) {
        *seconds = strtoll(text, NULL, 10);
        return 0;
    }
    if (digits && digits <= 2 && *rest && strchr("-/.", *rest) && strchr(rest + 1, *rest))
        return fail(error,
                    "the date in \"%.40s\" is ambiguous: put the year first, with four digits, "
                    "as 2024-03-01T12:00:00",
                    text);
    rest = digits == 4 ? strptime(text, *rest == '/' ? "%Y/%m/%d" : "%Y-%m-%d", &time) : NULL;
    if (rest && (*rest || !is_typed))
        rest = *rest == 'T' || *rest == ' ' ? read_time_of_day(rest + 1, &time) : NULL;
    bool has_zone = rest && *rest;
    if (has_zone)
        rest = !strcmp(rest, " UTC") || !strcmp(rest, " GMT") ? "" : strptime(rest, " %z", &zone);
    int day = time.tm_mday;
    *seconds = is_typed && !has_zone ? mktime(&time) : timegm(&time) - zone.tm_gmtoff;
    if (rest && !*rest && time.tm_mday == day)
        return 0;
    return fail(
        error,
        "\"%.40s\" is no time: give whole seconds, or 2024-03-01T12:00:00, with a zone such as "
        "+08:00 if you like",
        text);
}
