#include "common/wire/proof.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

#include "common/number.h"

bool proof_make(const char *key, const char *grant, const char *challenge,
                char proof[PROOF_TEXT_SIZE])
{
    unsigned char digest[PROTOCOL_PROOF_BYTES];
    char message[512];
    int length = snprintf(message, sizeof message, "attach %s %s", grant, challenge);

    if (length >= (int)sizeof message ||
        !HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)message, (size_t)length,
              digest, NULL))
        return false;
    hex_format(digest, sizeof digest, proof);
    return true;
}

bool proof_holds(const char *key, const char *grant, const char *challenge, const char *proof)
{
    char expected[PROOF_TEXT_SIZE];

    return strlen(proof) == sizeof expected - 1 && proof_make(key, grant, challenge, expected) &&
           CRYPTO_memcmp(expected, proof, sizeof expected) == 0;
}
