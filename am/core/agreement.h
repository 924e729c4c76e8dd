/*
 * A daemon cannot tell whether its state is the latest, an older copy, or lost. So after every
 * start each cluster's watcher compares it with the running jobs, and then declares that they
 * agree.
 */
#ifndef AM_CORE_AGREEMENT_H
#define AM_CORE_AGREEMENT_H

#include "am/core/journal.h"
#include "model/policy/facts.h"

struct core;

/* A cluster that has, or had, a watcher. */
struct cluster {
    struct record record;
    struct core *core;
    char name[JOB_MAX_NAME + 1];
    /* Its first controller, which tells it from another cluster of the same name. */
    char controller[PROTOCOL_MAX_NAME + 1];
    enum {
        CLUSTER_AWAITED, /* its watcher has not called since the start */
        CLUSTER_COMPARING,
        CLUSTER_AGREED,
        CLUSTER_FORGOTTEN,
    } state;
    struct cluster *next;
};

/* Notes that the cluster's watcher has called. Returns NULL when out of memory. */
struct cluster *core_meet_cluster(struct core *core, const char *name, const char *controller);
/* The cluster's watcher has released its ended jobs, and reserved for all its running ones. */
void core_agree(struct cluster *cluster);
/* These return a borrowed pointer, or NULL. */
const struct cluster *core_find_cluster(const struct core *core, const char *name);
const struct cluster *core_next_cluster(const struct core *core, const struct cluster *previous);
/* Whether the cluster has a watcher that is yet to agree. With NULL, whether any has. */
bool core_awaits_cluster(const struct core *core, const char *name);
/*
 * Whether the cluster's new jobs may have trees. Its own watcher must have agreed. The others' get
 * a few seconds from the start, so that one which is gone for good stops nobody.
 */
bool core_may_grant(const struct core *core, const char *name);

#endif
