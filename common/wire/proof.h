/* How an application and the daemon show each other the job key, without sending it. */
#ifndef COMMON_WIRE_PROOF_H
#define COMMON_WIRE_PROOF_H

#include <stdbool.h>

#include "common/wire/protocol.h"

enum {
    PROOF_TEXT_SIZE = 2 * PROTOCOL_PROOF_BYTES + 1
};

/* HMAC-SHA256, under the key's text, of "attach GRANT CHALLENGE". False if it cannot be computed.
 */
bool proof_make(const char *key, const char *grant, const char *challenge,
                char proof[PROOF_TEXT_SIZE]);
/* Takes the same time wherever the proof is wrong. */
bool proof_holds(const char *key, const char *grant, const char *challenge, const char *proof);

/* What both sides know of one attach. */
struct attachment {
    const char *key, *challenge, *nonce, *host;
};

/*
 * The daemon's answer, under AES-256-GCM with a key for this attach alone, in hexadecimal. The
 * caller frees the result. NULL without memory, or if what is decrypted was not made with that key.
 */
char *proof_encrypt(const struct attachment *attachment, const char *text);
char *proof_decrypt(const struct attachment *attachment, const char *hexadecimal);

#endif
