#include "common/wire/cms.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

/* It declares its PEM functions only after pem.h. */
#include <openssl/cms.h>

#include "common/wire/link.h"

struct cms_key {
    EVP_PKEY *pair;
    X509 *certificate;
};

/* Ends the memory's text with a NUL, and returns it. */
static const char *text_of(BIO *memory)
{
    char *text = NULL;

    return BIO_write(memory, "", 1) == 1 && BIO_get_mem_data(memory, &text) > 0 ? text : NULL;
}

static void free_key(struct cms_key *key)
{
    if (key) {
        EVP_PKEY_free(key->pair);
        X509_free(key->certificate);
    }
    free(key);
}

static struct cms_key *create_key(json_object *message, struct error *error)
{
    struct cms_key *key = calloc(1, sizeof *key);
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    BIO *pem = BIO_new(BIO_s_mem());
    const char *text = NULL;

    if (key && maker && pem && EVP_PKEY_keygen_init(maker) > 0 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1) > 0 &&
        EVP_PKEY_keygen(maker, &key->pair) > 0 && (key->certificate = X509_new()) &&
        X509_gmtime_adj(X509_getm_notBefore(key->certificate), 0) &&
        X509_gmtime_adj(X509_getm_notAfter(key->certificate), 0) &&
        X509_set_pubkey(key->certificate, key->pair) &&
        X509_sign(key->certificate, key->pair, EVP_sha256()) &&
        PEM_write_bio_X509(pem, key->certificate))
        json_put_text(message, "certificate", text = text_of(pem));
    EVP_PKEY_CTX_free(maker);
    BIO_free(pem);
    if (text)
        return key;
    free_key(key);
    error_format(error, "OpenSSL cannot make a key");
    return NULL;
}

static json_object *encrypt_message(json_object *message, const char *certificate,
                                    struct error *error)
{
    const char *plain = json_text(message), *text = NULL;
    BIO *pem = BIO_new_mem_buf(certificate, -1), *out = BIO_new(BIO_s_mem());
    BIO *in = plain ? BIO_new_mem_buf(plain, -1) : NULL;
    X509 *reader = pem ? PEM_read_bio_X509(pem, NULL, NULL, (char *)"") : NULL;
    STACK_OF(X509) *readers = sk_X509_new_null();
    CMS_ContentInfo *sealed = NULL;

    if (in && out && reader && readers && sk_X509_push(readers, reader) &&
        (sealed = CMS_encrypt(readers, in, EVP_aes_256_cbc(), CMS_BINARY)) &&
        PEM_write_bio_CMS(out, sealed))
        text = text_of(out);
    json_object *envelope = text ? envelope_new("cms", text, error) : NULL;
    if (!text)
        error_format(error, "OpenSSL cannot encrypt for that certificate");
    CMS_ContentInfo_free(sealed);
    sk_X509_free(readers);
    X509_free(reader);
    BIO_free(pem);
    BIO_free(in);
    BIO_free(out);
    return envelope;
}

static char *decrypt_message(const struct cms_key *key, const char *text, struct error *error)
{
    BIO *in = BIO_new_mem_buf(text, -1), *out = BIO_new(BIO_s_mem());
    CMS_ContentInfo *sealed = in ? PEM_read_bio_CMS(in, NULL, NULL, (char *)"") : NULL;
    const char *plain = NULL;

    /* The message has one reader, so no certificate is needed to find it. OpenSSL 3.6 finds none by
     * ours. */
    if (key && sealed && out && CMS_decrypt(sealed, key->pair, NULL, NULL, out, CMS_BINARY))
        plain = text_of(out);
    char *copy = plain ? strdup(plain) : NULL;
    if (!copy)
        error_format(error, "the message cannot be decrypted");
    CMS_ContentInfo_free(sealed);
    BIO_free(in);
    BIO_free(out);
    return copy;
}

__attribute__((visibility("default"))) const struct cms_calls sharp_cms = {
    .create_key = create_key,
    .free_key = free_key,
    .encrypt = encrypt_message,
    .decrypt = decrypt_message,
};
