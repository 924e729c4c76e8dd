/*
 * Whether a job's nodes are up and have the plugin. Slurm says when each slurmd started, and a
 * report from that slurmd's reporter proves the plugin. docs/nodes.md has the rules.
 */
#ifndef AM_CORE_PRESENCE_H
#define AM_CORE_PRESENCE_H

#include "common/json.h"
#include "common/strlist.h"

struct core;

struct slurm_node {
    const char *name, *host_name;
    int64_t started; /* when its slurmd did, in seconds by its own clock; 0 if none answers */
    bool is_asleep;  /* powered down, or booting */
};

/* Takes what the watcher says of a node, which counts for a minute. -1 when out of memory. */
int core_set_slurm_node(struct core *core, const char *cluster, const struct slurm_node *node);
/* Adds the nodes that lack the plugin: the cluster's, or with NULL all. -1 when out of memory. */
int core_list_bare_nodes(const struct core *core, const char *cluster, struct strlist *names);
/* These two lag behind the list by up to a second. */
int64_t core_count_bare_nodes(const struct core *core);
/* Rises whenever that list changes. */
int64_t core_bare_revision(const struct core *core);

#endif
