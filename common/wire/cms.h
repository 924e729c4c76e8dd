/*
 * Replies that hold a job key, under auth/slurm. Slurm's service signs but does not encrypt, so a
 * request brings a certificate, and the reply comes as CMS enveloped data (RFC 5652).
 *
 * Any thread may call these. The caller owns what they return, which is NULL on failure.
 */
#ifndef COMMON_WIRE_CMS_H
#define COMMON_WIRE_CMS_H

#include "common/json.h"

/* Returns {"v":1,"cms":TEXT}. */
json_object *cms_encrypt_reply(json_object *reply, const char *certificate, struct error *error);

/* A key pair for one reply. */
struct reply_key;

/*
 * The client's side. It is in a module that is loaded on first use, because libcrypto would add a
 * millisecond to each of Slurm's processes.
 */
struct cms_calls {
    /* Adds the key's certificate to the request, as "reply_to". */
    struct reply_key *(*create_key)(json_object *request, struct error *error);
    void (*free_key)(struct reply_key *key);
    json_object *(*decrypt_reply)(const struct reply_key *key, const char *text,
                                  struct error *error);
};

extern const struct cms_calls sharp_cms_calls;

#endif
