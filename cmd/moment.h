/* Times as people and programs write them. */
#ifndef CMD_MOMENT_H
#define CMD_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/*
 * Reads seconds since 1970, or 2024-03-01T12:00:00 with an optional zone, such as Z or +08:00. A
 * time with no zone is UTC. For a user's own (`is_typed`) it is local instead, and a date alone
 * will do.
 */
int moment_parse(const char *text, bool is_typed, int64_t *seconds, struct error *error);

#endif
