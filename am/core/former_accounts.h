/*
 * Remembers where each account stood that Slurm has deleted, for as long as it may have charges.
 * Otherwise its past use would drop out of the sums of the accounts above it.
 */
#ifndef AM_CORE_FORMER_ACCOUNTS_H
#define AM_CORE_FORMER_ACCOUNTS_H

#include "am/core/core.h"

extern const struct record_type former_account_record_type;

/* Call it before the cluster's accounts are replaced with these. Fails only for want of memory. */
int former_accounts_note(struct core *core, const char *cluster, json_object *accounts,
                         struct error *error);
/*
 * Returns the parent of each present and former account, by their names. The caller owns the
 * object, which fails json_is_whole() if memory ran out. Its parents may form a loop.
 */
json_object *former_accounts_all_parents(const struct core *core, const char *cluster);
void former_accounts_free(struct core *core);

#endif
