/* How an application shows that it has the job key, without sending it. */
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

#endif
