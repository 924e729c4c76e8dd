/*
 * Messages under auth/slurm, for sites with no munged.
 *
 * Slurm's SACK service signs a request for its sender, as MUNGE does. It neither stops a replay nor
 * encrypts, so a signed request repeats a challenge of its connection, and brings a certificate for
 * which a reply with a job key is encrypted, as CMS enveloped data (RFC 5652).
 *
 * All of these may block, and may run on any thread. The caller owns what they return, which is
 * NULL on failure.
 */
#ifndef COMMON_WIRE_SACK_H
#define COMMON_WIRE_SACK_H

#include <sys/types.h>

#include "common/json.h"

/* Whether one of Slurm's daemons on this host offers the service. */
bool sack_is_offered(void);
/* Returns {"v":1,"sack":TOKEN}. */
json_object *sack_sign(json_object *message, struct error *error);
/* Returns the message inside, and who had it signed. */
json_object *sack_verify(const char *token, uid_t *sender, struct error *error);

/* A key pair for one reply. */
struct reply_key;

/* Adds its certificate to the request, as "reply_to". */
struct reply_key *reply_key_create(json_object *request, struct error *error);
void reply_key_free(struct reply_key *key);
/* Returns {"v":1,"cms":TEXT}. */
json_object *reply_encrypt(json_object *reply, const char *certificate, struct error *error);
json_object *reply_decrypt(const struct reply_key *key, const char *text, struct error *error);

#endif
