/* Messages inside MUNGE credentials. Both calls block on munged, and may run on any thread. */
#ifndef COMMON_WIRE_SEAL_H
#define COMMON_WIRE_SEAL_H

#include <sys/types.h>

#include "common/json.h"

#define SEAL_FOR_ANYONE ((uid_t)-1)

/*
 * Returns {"v":1,"munge":CREDENTIAL}, which only `reader` can open. The caller owns it; NULL on
 * failure. A NULL socket is MUNGE's default.
 */
json_object *seal_message(json_object *message, const char *socket, uid_t reader,
                          struct error *error);
/* Returns the message inside, and who sealed it. The caller owns it; NULL on failure. */
json_object *unseal_message(const char *credential, const char *socket, uid_t *sender,
                            struct error *error);

#endif
