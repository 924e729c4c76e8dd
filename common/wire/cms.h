/*
 * Secrecy under auth/slurm. Slurm's service signs but does not encrypt, so each side has it sign a
 * certificate, and gets its message as CMS enveloped data (RFC 5652).
 *
 * Any thread may call these. The caller owns what they return, which is NULL on failure.
 */
#ifndef COMMON_WIRE_CMS_H
#define COMMON_WIRE_CMS_H

#include "common/json.h"

/* A key pair for one message. Trying it on a second would tell a forger about the first. */
struct cms_key;

/*
 * Clients find these in a module that is loaded on first use, because libcrypto would add a
 * millisecond to each of Slurm's processes.
 */
struct cms_calls {
    /* Adds the key's "certificate" to the message. */
    struct cms_key *(*create_key)(json_object *message, struct error *error);
    void (*free_key)(struct cms_key *key);
    /* Returns {"v":1,"cms":TEXT}. */
    json_object *(*encrypt)(json_object *message, const char *certificate, struct error *error);
    /* Returns the message's text. Fails if the key is NULL. */
    char *(*decrypt)(const struct cms_key *key, const char *text, struct error *error);
};

extern const struct cms_calls sharp_cms;

#endif
