/*
 * How the watcher gets the accounts of a cluster of any size to sharp_am. Reading them may take
 * many seconds, so the latest reading is kept. Any thread may call.
 */
#ifndef SPANK_SHARP_SLURM_ACCOUNTS_H
#define SPANK_SHARP_SLURM_ACCOUNTS_H

#include "spank/controller.h"

/* After a failure, the earlier reading stays the latest. */
int accounts_read(struct error *error);
/* Reads only if there is no reading yet, and waits for one that is under way. */
int accounts_read_once(struct error *error);
/* Sends the latest reading, if there is one and it has not been sent. */
int accounts_send(const struct site *site, const char *cluster, struct error *error);
/* Has the next accounts_send send it in any case. */
void accounts_mark_unsent(void);
/* Returns the time from one reading of the accounts to the next, given how long the last took. */
int64_t accounts_interval_ms(int64_t least_ms, int64_t took_ms);

#endif
