/*
 * Messages inside credentials of MUNGE or auth/slurm. The calls block on that service, and may run
 * on any thread. The caller owns what they return, which is NULL on failure.
 */
#ifndef COMMON_WIRE_SEAL_H
#define COMMON_WIRE_SEAL_H

#include <sys/types.h>

#include "common/json.h"
#include "common/wire/protocol.h"
#include "common/wire/slurm_facts.h"

#define SEAL_FOR_ANYONE ((uid_t)-1)
/* The subject of the daemon's signed hello. */
#define SEAL_HELLO "hello"

enum {
    SEAL_SUBJECT_SIZE = 4 * PROTOCOL_CHALLENGE_BYTES + 2
};

struct sealer {
    bool uses_sack;
    const char *munge_socket;      /* NULL is MUNGE's default */
    char cluster[SLURM_FACT_SIZE]; /* whose SACK service comes first; may be empty */
};

/* By Slurm's AuthType. A host with no slurm.conf uses auth/slurm if its service is there. */
struct sealer sealer_of_host(const char *slurm_conf, const char *munge_socket);
/* "munge" or "sack": the member that holds a credential. */
const char *sealer_word(const struct sealer *sealer);

/* Returns {"v":1,WORD:CREDENTIAL}, which is good only for `reader`. */
json_object *seal_request(const struct sealer *sealer, json_object *request, uid_t reader,
                          struct error *error);
json_object *unseal_request(const struct sealer *sealer, json_object *envelope, uid_t *sender,
                            struct error *error);

/* What the reply to this request must name: its challenge and its nonce. False if it lacks one. */
bool seal_subject(json_object *request, char subject[SEAL_SUBJECT_SIZE]);
/* Returns {"v":1,WORD:[CREDENTIAL,...]}, since one credential holds less than a megabyte. */
json_object *seal_reply(const struct sealer *sealer, const char *text, const char *subject,
                        uid_t reader, struct error *error);
/* Fails unless `sender` sealed every piece, for this subject and in this order. */
json_object *unseal_reply(const struct sealer *sealer, json_object *envelope, const char *subject,
                          uid_t sender, struct error *error);

#endif
