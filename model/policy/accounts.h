/*
 * What a cluster's scheduler says of its accounts: their tree, and its own limits on jobs that use
 * SHARP. It is kept as the JSON in which it came, which docs/protocol.md describes under
 * "set_accounts". Every function takes NULL for a cluster of which nothing is known.
 */
#ifndef MODEL_POLICY_ACCOUNTS_H
#define MODEL_POLICY_ACCOUNTS_H

#include "common/json.h"

enum {
    ACCOUNTS_MAX_DEPTH = 64
};

/* Fails if a member has the wrong type, or the tree has a loop or is too deep. */
int accounts_check(json_object *accounts, struct error *error);
/* From an object with a member for each cluster. With no name, the only cluster if there is one. */
json_object *accounts_of_cluster(json_object *clusters, const char *cluster);

/* NULL at the top, and for an account that is not known. */
const char *account_parent(json_object *accounts, const char *account);
/* Whether it is that account, or one below it. */
bool account_is_under(json_object *accounts, const char *account, const char *ancestor);
/* The most jobs of an account, or of one user in it, or of that user in one partition; else -1. */
int64_t association_max_jobs(json_object *accounts, const char *account, const char *user,
                             const char *partition);

enum scheduler_name {
    NAME_OF_ACCOUNT,
    NAME_OF_USER,
    NAME_OF_PARTITION,
};

/* True only if some cluster has listed such names, and none has this one. */
bool name_is_unknown(json_object *clusters, enum scheduler_name kind, const char *name);

#endif
