/* The latest grants, refusals and releases, kept across restarts. */
#ifndef AM_CORE_HISTORY_H
#define AM_CORE_HISTORY_H

#include "am/core/journal.h"

struct history_entry {
    struct record record;
    struct history *history;
    uint64_t number;
    bool expired;
    /* Copied from the JSON, so that a query can filter entries without parsing them. */
    int64_t uid, time;
    const char *tenant, *user, *cluster, *job, *alias, *event;
    struct history_entry *prev, *next;
    char name[17];
    char json[];
};

struct history {
    struct journal *journal;
    const int64_t *limit;
    struct history_entry *entries, *expired; /* oldest first */
    int64_t count;
    uint64_t last_number;
};

/* Takes ownership of the event. When out of memory, the event is left out of the history. */
void history_add(struct history *history, json_object *event);
/*
 * As history_add, and drops the entry of that number if it is still there; 0 is none. Returns the
 * new entry's number, or 0 if it was left out.
 */
uint64_t history_replace(struct history *history, uint64_t number, json_object *event);
/* The entry before `later`, the latest after NULL, and NULL at the end. */
const struct history_entry *history_before(const struct history *history,
                                           const struct history_entry *later);
void history_free(struct history *history);

#endif
