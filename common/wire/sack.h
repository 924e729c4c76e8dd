/*
 * Slurm's SACK service, for sites with auth/slurm. It signs a text for its sender, as MUNGE does,
 * but neither hides it nor stops a replay. All of these may block, and may run on any thread.
 * `cluster` may be empty. The caller frees what they return, which is NULL on failure.
 */
#ifndef COMMON_WIRE_SACK_H
#define COMMON_WIRE_SACK_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Whether one of Slurm's daemons on this host offers the service. */
bool sack_is_offered(const char *cluster);
/* Returns a token that the service finds good only for `reader`; -1 is any user. */
char *sack_sign(const char *cluster, const char *text, uid_t reader, struct error *error);
/* Returns the text inside, and who had it signed. */
char *sack_open(const char *cluster, const char *token, uid_t *sender, struct error *error);

#endif
