#include "common/wire/proof.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/number.h"

enum {
    TAG_BYTES = 16
};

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

/* The daemon's challenge is used once, and so is the key: the IV can be fixed. */
static EVP_CIPHER_CTX *start_cipher(const struct attachment *attachment, bool is_encrypting)
{
    static const unsigned char iv[12];
    unsigned char key[PROTOCOL_PROOF_BYTES];
    char label[512];
    int length = snprintf(label, sizeof label, "attached %s %s %s", attachment->challenge,
                          attachment->nonce, attachment->host);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

    if (cipher && length < (int)sizeof label &&
        HMAC(EVP_sha256(), attachment->key, (int)strlen(attachment->key),
             (const unsigned char *)label, (size_t)length, key, NULL) &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, iv, is_encrypting))
        return cipher;
    EVP_CIPHER_CTX_free(cipher);
    return NULL;
}

char *proof_encrypt(const struct attachment *attachment, const char *text)
{
    size_t length = strlen(text);
    unsigned char *bytes = malloc(length + TAG_BYTES);
    EVP_CIPHER_CTX *cipher = start_cipher(attachment, true);
    char *hexadecimal = NULL;
    int count;

    if (bytes && cipher &&
        EVP_EncryptUpdate(cipher, bytes, &count, (const unsigned char *)text, (int)length) &&
        EVP_EncryptFinal_ex(cipher, bytes + length, &count) &&
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, bytes + length))
        hexadecimal = malloc(2 * (length + TAG_BYTES) + 1);
    if (hexadecimal)
        hex_format(bytes, length + TAG_BYTES, hexadecimal);
    EVP_CIPHER_CTX_free(cipher);
    free(bytes);
    return hexadecimal;
}

char *proof_decrypt(const struct attachment *attachment, const char *hexadecimal)
{
    long size = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(hexadecimal, &size);
    EVP_CIPHER_CTX *cipher = start_cipher(attachment, false);
    int length = (int)size - TAG_BYTES, count;
    char *text = NULL;

    if (bytes && cipher && length > 0 && EVP_DecryptUpdate(cipher, bytes, &count, bytes, length) &&
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, bytes + length) &&
        EVP_DecryptFinal_ex(cipher, bytes + length, &count) > 0)
        text = strndup((const char *)bytes, (size_t)length);
    EVP_CIPHER_CTX_free(cipher);
    OPENSSL_free(bytes);
    return text;
}
