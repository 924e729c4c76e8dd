#include "common/wire/sack.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* It declares its PEM functions only after pem.h. */
#include <openssl/cms.h>

#include "common/buffer.h"
#include "common/wire/protocol.h"

enum {
    SACK_VERSION = 40 << 8, /* Slurm 23.11's, the first to have the service */
    SACK_CREATE = 64001,
    SACK_VERIFY = 64002,
    SACK_TIMEOUT_S = 5,
};

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval timeout = {.tv_sec = SACK_TIMEOUT_S};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                   connect(fd, (struct sockaddr *)&address, sizeof address) == 0))
        return fd;
    close(fd);
    return -1;
}

/* Looks where Slurm's own programs do. */
static int connect_to_service(void)
{
    const char *chosen = getenv("SLURM_SACK_SOCKET"), *cluster = getenv("SLURM_CLUSTER_NAME");
    char of_cluster[128];
    const char *paths[] = {of_cluster, "/run/slurm/sack.socket", "/run/slurmctld/sack.socket",
                           "/run/slurmdbd/sack.socket"};
    int fd = -1;

    if (chosen)
        return connect_to(chosen);
    snprintf(of_cluster, sizeof of_cluster, "/run/slurm-%.64s/sack.socket", cluster ? cluster : "");
    for (size_t i = cluster && !strchr(cluster, '/') ? 0 : 1; i < COUNT_OF(paths) && fd < 0; i++)
        fd = connect_to(paths[i]);
    return fd;
}

bool sack_is_offered(void)
{
    int fd = connect_to_service();

    return fd >= 0 && close(fd) == 0;
}

static void put_number(struct buffer *out, size_t number)
{
    uint32_t bytes = htonl((uint32_t)number);

    buffer_append(out, (const char *)&bytes, sizeof bytes);
}

static bool transfer(int fd, char *bytes, size_t count, bool sending)
{
    while (count) {
        ssize_t done = sending ? send(fd, bytes, count, MSG_NOSIGNAL) : recv(fd, bytes, count, 0);
        if (done == 0 || (done < 0 && errno != EINTR))
            return false;
        bytes += done > 0 ? done : 0;
        count -= done > 0 ? (size_t)done : 0;
    }
    return true;
}

/* Returns the connection, with the reply's first number read; or -1. */
static int call_service(uint32_t call, const char *bytes, size_t count, uint32_t *number,
                        struct error *error)
{
    uint16_t version = htons(SACK_VERSION);
    struct buffer request = {0};
    int fd = connect_to_service();

    if (fd < 0)
        return fail(error,
                    "auth/slurm: no sackd, slurmd or slurmctld on this host offers its socket");
    buffer_append(&request, (const char *)&version, sizeof version);
    put_number(&request, (call == SACK_CREATE ? 4 : 3) * sizeof(uint32_t) + count);
    put_number(&request, call);
    if (call == SACK_CREATE)
        put_number(&request, UINT32_MAX); /* any user may verify it */
    put_number(&request, count);
    buffer_append(&request, bytes, count);
    bool answered = !request.failed && transfer(fd, request.data, request.length, true) &&
                    transfer(fd, (char *)number, sizeof *number, false);
    buffer_free(&request);
    *number = ntohl(*number);
    if (answered)
        return fd;
    close(fd);
    return fail(error, call == SACK_CREATE
                           ? "auth/slurm: the service does not sign"
                           : "auth/slurm: the token is refused; do both hosts have one slurm.key, "
                             "and the right time?");
}

static json_object *envelope_of(const char *key, const char *text, struct error *error)
{
    json_object *envelope = json_object_new_object();

    json_put_int(envelope, "v", PROTOCOL_VERSION);
    json_put_text(envelope, key, text);
    error_format(error, "out of memory");
    return envelope;
}

json_object *sack_sign(json_object *message, struct error *error)
{
    const char *text = json_text(message);
    uint32_t length = 0;
    int fd =
        text ? call_service(SACK_CREATE, text, strlen(text), &length, error) : fail_memory(error);

    if (fd < 0)
        return NULL;
    char *token = length && length < 4 * PROTOCOL_MAX_REQUEST ? calloc(1, length + 1) : NULL;
    json_object *envelope = NULL;
    if (token && transfer(fd, token, length, false))
        envelope = envelope_of("sack", token, error);
    else
        error_format(error, "auth/slurm: the service gave no token");
    close(fd);
    free(token);
    return envelope;
}

/* Parses an object in base64 of either alphabet, padded or not. */
static json_object *parse_base64(const char *text, size_t length, struct error *error)
{
    unsigned char *padded = malloc(length + 4), *bytes = malloc(length + 4);
    json_object *object = NULL;
    size_t count = 0;

    while (length && text[length - 1] == '=')
        length--;
    for (; padded && (count < length || count % 4); count++)
        padded[count] = count >= length      ? '='
                        : text[count] == '-' ? '+'
                        : text[count] == '_' ? '/'
                                             : (unsigned char)text[count];
    if (padded && bytes && EVP_DecodeBlock(bytes, padded, (int)count) >= 0)
        object = json_parse_request((const char *)bytes, length * 3 / 4, error);
    else
        error_format(error, "auth/slurm: the token cannot be read");
    free(padded);
    free(bytes);
    return object;
}

json_object *sack_verify(const char *token, uid_t *sender, struct error *error)
{
    uint32_t status = 1;
    int fd = call_service(SACK_VERIFY, token, strlen(token) + 1, &status, error);

    if (fd < 0)
        return NULL;
    close(fd);
    /* A JSON Web Token has its claims between its two dots. */
    const char *start = strchr(token, '.');
    json_object *claims =
        !status && start ? parse_base64(start + 1, strcspn(start + 1, "."), error) : NULL;
    const char *payload = json_get_text(claims, "payload", NULL);
    int64_t uid = json_get_int(claims, "uid", -1);
    json_object *message = NULL;
    if (payload && uid >= 0 && uid < UINT32_MAX)
        message = parse_base64(payload, strlen(payload), error);
    else
        error_format(error, "auth/slurm: the token is refused, or holds no request");
    *sender = (uid_t)uid;
    json_object_put(claims);
    return message;
}

struct reply_key {
    EVP_PKEY *pair;
    X509 *certificate;
};

/* Ends the memory's text with a NUL, and returns it. */
static const char *text_of(BIO *memory)
{
    char *text = NULL;

    return BIO_write(memory, "", 1) == 1 && BIO_get_mem_data(memory, &text) > 0 ? text : NULL;
}

struct reply_key *reply_key_create(json_object *request, struct error *error)
{
    struct reply_key *key = calloc(1, sizeof *key);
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
        json_put_text(request, "reply_to", text = text_of(pem));
    EVP_PKEY_CTX_free(maker);
    BIO_free(pem);
    if (text)
        return key;
    reply_key_free(key);
    error_format(error, "OpenSSL cannot make a key for the reply");
    return NULL;
}

void reply_key_free(struct reply_key *key)
{
    if (key) {
        EVP_PKEY_free(key->pair);
        X509_free(key->certificate);
    }
    free(key);
}

json_object *reply_encrypt(json_object *reply, const char *certificate, struct error *error)
{
    const char *plain = json_text(reply), *text = NULL;
    BIO *pem = BIO_new_mem_buf(certificate, -1), *out = BIO_new(BIO_s_mem());
    BIO *in = plain ? BIO_new_mem_buf(plain, -1) : NULL;
    X509 *reader = pem ? PEM_read_bio_X509(pem, NULL, NULL, (char *)"") : NULL;
    STACK_OF(X509) *readers = sk_X509_new_null();
    CMS_ContentInfo *sealed = NULL;

    if (in && out && reader && readers && sk_X509_push(readers, reader) &&
        (sealed = CMS_encrypt(readers, in, EVP_aes_256_cbc(), CMS_BINARY)) &&
        PEM_write_bio_CMS(out, sealed))
        text = text_of(out);
    json_object *envelope = text ? envelope_of("cms", text, error) : NULL;
    if (!text)
        error_format(error, "a job key needs a \"reply_to\" certificate to be encrypted for");
    CMS_ContentInfo_free(sealed);
    sk_X509_free(readers);
    X509_free(reader);
    BIO_free(pem);
    BIO_free(in);
    BIO_free(out);
    return envelope;
}

json_object *reply_decrypt(const struct reply_key *key, const char *text, struct error *error)
{
    BIO *in = BIO_new_mem_buf(text, -1), *out = BIO_new(BIO_s_mem());
    CMS_ContentInfo *sealed = in ? PEM_read_bio_CMS(in, NULL, NULL, (char *)"") : NULL;
    const char *plain = NULL;

    /* The reply has one reader, so no certificate is needed to find it. OpenSSL 3.6 finds none by
     * ours. */
    if (key && sealed && out && CMS_decrypt(sealed, key->pair, NULL, NULL, out, CMS_BINARY))
        plain = text_of(out);
    json_object *reply = plain ? json_parse_object(plain, strlen(plain), error) : NULL;
    if (!plain)
        error_format(error, "the reply cannot be decrypted");
    CMS_ContentInfo_free(sealed);
    BIO_free(in);
    BIO_free(out);
    return reply;
}
