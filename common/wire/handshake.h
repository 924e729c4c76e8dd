/* The client's side of the proofs around one request over TCP; see docs/protocol.md. */
#ifndef COMMON_WIRE_HANDSHAKE_H
#define COMMON_WIRE_HANDSHAKE_H

#include "common/wire/client.h"
#include "common/wire/cms.h"
#include "common/wire/seal.h"

/* Zero it first. */
struct handshake {
    struct sealer sealer;
    uid_t daemon_uid;
    char subject[SEAL_SUBJECT_SIZE];
    const struct cms_calls *cms; /* set before the key */
    struct cms_key *key;
};

/* Each returns what the caller owns, or NULL on failure. The arguments are borrowed. */
json_object *handshake_hello(struct handshake *handshake, const struct client *client);
/* The request as it is to be sent, given the answer to the hello. */
json_object *handshake_seal(struct handshake *handshake, const struct client *client,
                            json_object *hello, json_object *request, struct error *error);
/* The reply inside, if the daemon made it for that request. */
json_object *handshake_open(struct handshake *handshake, json_object *envelope,
                            struct error *error);
void handshake_free(struct handshake *handshake);

#endif
