/*
 * What each tenant has used, for accounting. Only trees that were given back are stored: those that
 * are still held are counted from their grant, so a grant writes nothing here until it loses one.
 */
#ifndef AM_CORE_USAGE_H
#define AM_CORE_USAGE_H

#include <uthash.h>

#include "am/core/journal.h"

/* Stands for all tenants after the first USAGE_MAX_ACCOUNTS. */
#define USAGE_OTHERS "(others)"

enum {
    USAGE_MAX_ACCOUNTS = 10000
};

struct usage_sums {
    int64_t tree_ms, jobs, refusals;
};

/* A tenant's observed jobs have an account of their own. */
struct usage_account {
    struct record record;
    bool observed;
    int64_t since_us;
    struct usage_sums sums;
    char tenant[PROTOCOL_MAX_NAME + 1], name[PROTOCOL_MAX_NAME + 16];
    UT_hash_handle hh;
};

struct usage {
    struct journal *journal;
    struct usage_account *accounts;
};

/*
 * Adds to the tenant's sums, which are saved in the same commit as the change that caused them.
 * When out of memory it logs an error and counts nothing.
 */
void usage_add(struct usage *usage, const char *tenant, bool observed, int64_t since_us,
               struct usage_sums more);
void usage_free(struct usage *usage);

/* Returns the use of trees since a time, in milliseconds; 0 if the clock was put back past it. */
static inline int64_t usage_tree_ms(uint32_t trees, int64_t since_us, int64_t now_us)
{
    if (now_us <= since_us)
        return 0;
    return trees * ((now_us - since_us) / 1000);
}

#endif
