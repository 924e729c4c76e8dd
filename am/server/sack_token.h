/* Requests that come inside a token of auth/slurm. */
#ifndef AM_SERVER_SACK_TOKEN_H
#define AM_SERVER_SACK_TOKEN_H

#include <sys/types.h>

#include "common/json.h"

/*
 * Returns the request inside, and who had it signed. The caller owns it; NULL on failure. It blocks
 * on Slurm's service, and may run on any thread.
 */
json_object *sack_token_open(const char *token, uid_t *sender, struct error *error);

#endif
