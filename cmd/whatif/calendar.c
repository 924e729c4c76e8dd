#include "cmd/whatif/calendar.h"

#include <stdlib.h>
#include <string.h>

static uint64_t *busy_in(const struct calendar *calendar, size_t period)
{
    return calendar->busy + period * calendar->words;
}

static int grow(struct calendar *calendar)
{
    size_t capacity = calendar->capacity * 2 + 16;
    int64_t *begins = reallocarray(calendar->begins, capacity, sizeof *begins);

    if (!begins)
        return -1;
    calendar->begins = begins;

    uint64_t *busy = reallocarray(calendar->busy, capacity, calendar->words * sizeof *busy);
    if (!busy)
        return -1;
    calendar->busy = busy;
    calendar->capacity = capacity;
    return 0;
}

int calendar_init(struct calendar *calendar, uint32_t hosts)
{
    *calendar = (struct calendar){.hosts = hosts, .words = hosts / 64 + 1};
    calendar->taken = calloc(calendar->words, sizeof *calendar->taken);
    if (!calendar->taken || grow(calendar) < 0)
        return -1;
    calendar_clear(calendar, INT64_MIN);
    return 0;
}

void calendar_free(struct calendar *calendar)
{
    free(calendar->begins);
    free(calendar->busy);
    free(calendar->taken);
}

void calendar_clear(struct calendar *calendar, int64_t now)
{
    calendar->count = 1;
    calendar->begins[0] = now;
    memset(calendar->busy, 0, calendar->words * sizeof *calendar->busy);
}

static size_t period_at(const struct calendar *calendar, int64_t when)
{
    size_t period = 0;

    while (period + 1 < calendar->count && calendar->begins[period + 1] <= when)
        period++;
    return period;
}

/* Moves the periods from `from` to the last, so that they begin at index `to`. */
static void shift(struct calendar *calendar, size_t from, size_t to)
{
    size_t count = calendar->count - from;

    memmove(calendar->begins + to, calendar->begins + from, count * sizeof *calendar->begins);
    memmove(busy_in(calendar, to), busy_in(calendar, from),
            count * calendar->words * sizeof *calendar->busy);
    calendar->count = to + count;
}

void calendar_advance(struct calendar *calendar, int64_t now)
{
    shift(calendar, period_at(calendar, now), 0);
    calendar->begins[0] = now;
}

/* Makes a period begin at that time, and returns its index. There must be room for one more. */
static size_t split(struct calendar *calendar, int64_t when)
{
    size_t period = period_at(calendar, when);

    if (calendar->begins[period] == when)
        return period;
    shift(calendar, period, period + 1);
    calendar->begins[period + 1] = when;
    return period + 1;
}

int calendar_book(struct calendar *calendar, const uint32_t *hosts, uint32_t count, int64_t from,
                  int64_t until)
{
    if (calendar->count + 2 > calendar->capacity && grow(calendar) < 0)
        return -1;

    size_t first = split(calendar, from);
    size_t end = split(calendar, until);
    for (size_t period = first; period < end; period++) {
        uint64_t *busy = busy_in(calendar, period);

        for (uint32_t i = 0; i < count; i++)
            busy[hosts[i] / 64] |= UINT64_C(1) << hosts[i] % 64;
    }
    return 0;
}

bool calendar_has_room(struct calendar *calendar, size_t period, int64_t length, uint32_t count)
{
    int64_t until = calendar->begins[period] + length;
    uint32_t left = calendar->hosts;

    memset(calendar->taken, 0, calendar->words * sizeof *calendar->taken);
    for (; period < calendar->count && calendar->begins[period] < until; period++) {
        const uint64_t *busy = busy_in(calendar, period);

        for (size_t i = 0; i < calendar->words; i++) {
            uint64_t lost = busy[i] & ~calendar->taken[i];

            if (!lost)
                continue;
            calendar->taken[i] |= lost;
            left -= (uint32_t)__builtin_popcountll(lost);
        }
        if (left < count)
            return false;
    }
    return true;
}
