/*
 * Queries on a cluster's accounts as reported by Slurm: the account tree, and Slurm's own limits on
 * jobs that use SHARP. The data stays in the JSON form in which it arrived, which docs/protocol.md
 * describes under "set_accounts", except that accounts_merge() turns lists of names into tables.
 *
 * Every function accepts NULL for a cluster of which nothing is known. Returned pointers are
 * borrowed from the JSON.
 */
#ifndef MODEL_POLICY_ACCOUNTS_H
#define MODEL_POLICY_ACCOUNTS_H

#include "common/json.h"

enum {
    ACCOUNTS_MAX_DEPTH = 64
};

/* Returns -1 and sets the error if a member has a wrong type, or the tree loops or is too deep. */
int accounts_check(json_object *accounts, struct error *error);
/*
 * Adds a report, or a part of one, to `accounts`, which starts as an empty object and takes its own
 * references. After a failure, which sets the error, `accounts` is fit only to be freed.
 */
int accounts_merge(json_object *accounts, json_object *part, struct error *error);
/*
 * Returns what decisions read of an object that has a member per cluster, which must not be NULL.
 * The caller owns the result, which fails json_is_whole() if memory ran out.
 */
json_object *accounts_rules(json_object *clusters);
/*
 * Returns one cluster's accounts from an object that has a member per cluster, or NULL. An empty or
 * NULL name selects the only cluster, if there is exactly one.
 */
json_object *accounts_of_cluster(json_object *clusters, const char *cluster);

/* Returns NULL for the root account and for an unknown account. */
const char *account_parent(json_object *accounts, const char *account);
/* Returns true if `account` is `ancestor` or one of its descendants. */
bool account_is_under(json_object *accounts, const char *account, const char *ancestor);
/*
 * Returns Slurm's limit on the jobs of an association, or -1 if it has none. `partition` may be
 * NULL for the user's limit in the account, and both it and `user` for the account's own.
 */
int64_t association_max_jobs(json_object *accounts, const char *account, const char *user,
                             const char *partition);
/* Returns the MaxTRESPerJob, its own or inherited, of the association of such a job, or -1. */
int64_t association_max_per_job(json_object *accounts, const char *account, const char *user,
                                const char *partition);

enum scheduler_name {
    NAME_OF_ACCOUNT,
    NAME_OF_USER,
    NAME_OF_PARTITION,
};

/* Returns true if some cluster has reported names of this kind, and none has reported this one. */
bool name_is_unknown(json_object *clusters, enum scheduler_name kind, const char *name);

#endif
