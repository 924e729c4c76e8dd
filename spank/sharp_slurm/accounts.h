/* How the watcher gets the accounts of a cluster of any size to sharp_am. */
#ifndef SPANK_SHARP_SLURM_ACCOUNTS_H
#define SPANK_SHARP_SLURM_ACCOUNTS_H

#include "common/json.h"

/*
 * Returns an array of the "set_accounts" requests that carry the report, to be sent in order. The
 * caller owns it. Returns NULL when out of memory.
 */
json_object *accounts_requests(json_object *accounts);
/* Returns the time from one reading of the accounts to the next, given how long the last took. */
int64_t accounts_interval_ms(int64_t least_ms, int64_t took_ms);

#endif
