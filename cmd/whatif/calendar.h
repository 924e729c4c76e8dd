/* Which of a pool's hosts are free at which times, as in the map of Slurm's backfill scheduler. */
#ifndef CMD_WHATIF_CALENDAR_H
#define CMD_WHATIF_CALENDAR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A period lasts until the next one begins. The last has no end, and all hosts are free in it. */
struct calendar {
    int64_t *begins;
    uint64_t *busy; /* for each period, a bit for each host */
    size_t count, capacity;
    uint64_t *taken; /* the hosts that the last successful calendar_has_room() found busy */
    size_t words;    /* in one set of hosts */
    uint32_t hosts;
};

/* Returns -1 when out of memory. Call calendar_free either way. */
int calendar_init(struct calendar *calendar, uint32_t hosts);
void calendar_free(struct calendar *calendar);

/* Forgets all bookings. */
void calendar_clear(struct calendar *calendar, int64_t now);
/* Forgets the past, so that the first period begins now. */
void calendar_advance(struct calendar *calendar, int64_t now);
/* Marks the hosts as busy. `from` must not be in the past. Returns -1 when out of memory. */
int calendar_book(struct calendar *calendar, const uint32_t *hosts, uint32_t count, int64_t from,
                  int64_t until);
/* Whether `count` hosts stay free for `length` seconds from the beginning of the period. */
bool calendar_has_room(struct calendar *calendar, size_t period, int64_t length, uint32_t count);

#endif
