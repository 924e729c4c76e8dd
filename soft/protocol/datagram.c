#include "soft/protocol/datagram.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "common/number.h"
#include "soft/protocol/frame.h"

static const unsigned char magic[] = {'S', 'S', 'M', 1};

enum {
    NONCE_BYTES = 12,
    TAG_BYTES = 16,
    NONCE_AT = sizeof magic,
    TAG_AT = NONCE_AT + NONCE_BYTES,
    BODY_AT = TAG_AT + TAG_BYTES,
};

uint64_t am_key_value(const char *text)
{
    uint64_t key;

    return text && guid_parse(text, &key) ? key : 0;
}

/* Encrypting writes the tag; decrypting checks it. */
static bool run_cipher(bool encrypt, uint64_t key, const unsigned char *nonce, unsigned char *tag,
                       const void *in, size_t count, unsigned char *out)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    uint8_t derived[FRAME_PROOF_BYTES];
    char text[20];
    int length;

    snprintf(text, sizeof text, GUID_FORMAT, key);
    bool done =
        cipher && keyed_digest(text, magic, sizeof magic, derived) &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, derived, nonce, encrypt) > 0 &&
        EVP_CipherUpdate(cipher, out, &length, in, (int)count) > 0 &&
        (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag) > 0) &&
        EVP_CipherFinal_ex(cipher, out + length, &length) > 0 &&
        (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag) > 0);
    EVP_CIPHER_CTX_free(cipher);
    return done;
}

int datagram_seal(struct datagram *datagram, json_object *message, uint64_t key)
{
    const char *text = json_text(message);
    size_t length = text ? strlen(text) : 0;
    unsigned char *bytes = datagram->bytes;

    datagram->length = 0;
    memcpy(bytes, magic, sizeof magic);
    if (!text || length > DATAGRAM_MAX_BYTES - BODY_AT ||
        getrandom(bytes + NONCE_AT, NONCE_BYTES, 0) != NONCE_BYTES ||
        !run_cipher(true, key, bytes + NONCE_AT, bytes + TAG_AT, text, length, bytes + BODY_AT))
        return -1;
    datagram->length = BODY_AT + length;
    return 0;
}

bool datagram_is_ours(const unsigned char *bytes, size_t count)
{
    return count > BODY_AT && count <= DATAGRAM_MAX_BYTES && !memcmp(bytes, magic, sizeof magic);
}

json_object *datagram_open(const unsigned char *bytes, size_t count, uint64_t key)
{
    unsigned char tag[TAG_BYTES], *text = datagram_is_ours(bytes, count) ? calloc(1, count) : NULL;
    json_object *message = NULL;

    if (!text)
        return NULL;
    memcpy(tag, bytes + TAG_AT, sizeof tag);
    if (run_cipher(false, key, bytes + NONCE_AT, tag, bytes + BODY_AT, count - BODY_AT, text))
        message = json_parse_object((const char *)text, count - BODY_AT, NULL);
    free(text);
    return message;
}
