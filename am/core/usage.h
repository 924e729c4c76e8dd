/*
 * What each tenant of each cluster has used in all: the sums of the charges that have ended, which
 * outlast those charges. What a grant holds now is counted from its meter.
 */
#ifndef AM_CORE_USAGE_H
#define AM_CORE_USAGE_H

#include <uthash.h>

#include "am/core/journal.h"
#include "model/policy/facts.h"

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
    char cluster[JOB_MAX_NAME + 1]; /* empty for sums of format 1 that may be of several */
    char tenant[PROTOCOL_MAX_NAME + 1], name[JOB_MAX_NAME + PROTOCOL_MAX_NAME + 16];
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
void usage_add(struct usage *usage, const char *cluster, const char *tenant, bool observed,
               int64_t since_us, struct usage_sums more);
/* Gives the sums that name no cluster to this one. */
void usage_adopt(struct usage *usage, const char *cluster);
void usage_free(struct usage *usage);

/* Returns the use of trees since a time, in milliseconds; 0 if the clock was put back past it. */
static inline int64_t usage_tree_ms(uint32_t trees, int64_t since_ms, int64_t now_ms)
{
    if (now_ms <= since_ms)
        return 0;
    return trees * (now_ms - since_ms);
}

#endif
