/*
 * Slurm's SACK service, for sites with auth/slurm and no munged. It signs a request for its sender,
 * as MUNGE does. It does not stop a replay, so a signed request repeats a challenge of its
 * connection. All of these may block, and may run on any thread.
 */
#ifndef COMMON_WIRE_SACK_H
#define COMMON_WIRE_SACK_H

#include "common/json.h"

/* Whether one of Slurm's daemons on this host offers the service. */
bool sack_is_offered(void);
/* Returns {"v":1,"sack":TOKEN}, which the caller owns; NULL on failure. */
json_object *sack_sign(json_object *message, struct error *error);
/* Fails unless the service finds the token's signature good. */
int sack_verify(const char *token, struct error *error);

#endif
