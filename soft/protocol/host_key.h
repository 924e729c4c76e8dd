/*
 * The AM key where none is set. sharp_an makes it, and keeps it in a file that only its own user
 * can read, so that a sharp_am of that user on the same host needs no setting.
 */
#ifndef SOFT_PROTOCOL_HOST_KEY_H
#define SOFT_PROTOCOL_HOST_KEY_H

#include <stdint.h>

#include "common/error.h"

/* Only root can make a directory in /run, so no other user can plant a key here. */
#define HOST_KEY_DIRECTORY "/run/slurm-sharp-an"
#define HOST_KEY_FILE HOST_KEY_DIRECTORY "/am_key"

/* On failure these leave the key as it was. They never give 0. */
int key_make_random(uint64_t *key, struct error *error);
int host_key_read(uint64_t *key, struct error *error);
/* Of several processes that call this at once, all get the same key. */
int host_key_read_or_make(uint64_t *key, struct error *error);

#endif
