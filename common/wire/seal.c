#include "common/wire/seal.h"

#include <munge.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/wire/link.h"
#include "common/wire/sack.h"

enum {
    PIECE_BYTES = 512 << 10,
    HEADING_SIZE = SEAL_SUBJECT_SIZE + 64,
};

struct sealer sealer_of_host(const char *slurm_conf, const char *munge_socket)
{
    struct sealer sealer = {.munge_socket = munge_socket};
    const char *job_cluster = getenv("SLURM_CLUSTER_NAME");
    struct slurm_facts facts;

    slurm_facts_read(slurm_conf, &facts);
    memcpy(sealer.cluster, facts.cluster, sizeof sealer.cluster);
    if (!facts.is_found && job_cluster)
        snprintf(sealer.cluster, sizeof sealer.cluster, "%s", job_cluster);
    sealer.uses_sack = facts.uses_sack;
    if (!facts.is_found)
        sealer.uses_sack = sack_is_offered(sealer.cluster);
    return sealer;
}

const char *sealer_word(const struct sealer *sealer)
{
    return sealer->uses_sack ? "sack" : "munge";
}

static munge_err_t prepare(munge_ctx_t context, const char *socket)
{
    if (!context)
        return EMUNGE_NO_MEMORY;
    return socket ? munge_ctx_set(context, MUNGE_OPT_SOCKET, socket) : EMUNGE_SUCCESS;
}

static void finish(munge_ctx_t context, munge_err_t status, struct error *error)
{
    const char *detail = context ? munge_ctx_strerror(context) : NULL;

    if (status != EMUNGE_SUCCESS)
        error_format(error, "MUNGE: %s", detail ? detail : munge_strerror(status));
    if (context)
        munge_ctx_destroy(context);
}

static char *seal_text(const struct sealer *sealer, const char *text, uid_t reader,
                       struct error *error)
{
    char *credential = NULL;

    if (!text) {
        error_format(error, "out of memory");
        return NULL;
    }
    if (sealer->uses_sack)
        return sack_sign(sealer->cluster, text, reader, error);
    munge_ctx_t context = munge_ctx_create();
    munge_err_t status = prepare(context, sealer->munge_socket);
    if (status == EMUNGE_SUCCESS && reader != SEAL_FOR_ANYONE)
        status = munge_ctx_set(context, MUNGE_OPT_UID_RESTRICTION, reader);
    if (status == EMUNGE_SUCCESS)
        status = munge_encode(&credential, context, text, (int)strlen(text));
    finish(context, status, error);
    return credential;
}

static char *unseal_text(const struct sealer *sealer, const char *credential, uid_t *sender,
                         struct error *error)
{
    void *payload = NULL; /* MUNGE ends it with a NUL */
    int length = 0;

    if (sealer->uses_sack)
        return sack_open(sealer->cluster, credential, sender, error);
    munge_ctx_t context = munge_ctx_create();
    munge_err_t status = prepare(context, sealer->munge_socket);
    if (status == EMUNGE_SUCCESS)
        status = munge_decode(credential, context, &payload, &length, sender, NULL);
    finish(context, status, error);
    if (status == EMUNGE_SUCCESS && payload)
        return payload;
    if (status == EMUNGE_SUCCESS)
        error_format(error, "MUNGE: the credential holds no message");
    free(payload);
    return NULL;
}

json_object *seal_request(const struct sealer *sealer, json_object *request, uid_t reader,
                          struct error *error)
{
    char *credential = seal_text(sealer, json_text(request), reader, error);

    if (!credential)
        return NULL;
    json_object *envelope = envelope_new(sealer_word(sealer), credential, error);
    free(credential);
    return envelope;
}

json_object *unseal_request(const struct sealer *sealer, json_object *envelope, uid_t *sender,
                            struct error *error)
{
    char *text =
        unseal_text(sealer, json_get_text(envelope, sealer_word(sealer), ""), sender, error);

    if (!text)
        return NULL;
    json_object *request = json_parse_request(text, strlen(text), error);
    free(text);
    return request;
}

bool seal_subject(json_object *request, char subject[SEAL_SUBJECT_SIZE])
{
    const char *challenge = json_get_text(request, "challenge", "");
    const char *nonce = json_get_text(request, "nonce", "");

    if (!challenge_is_valid(challenge) || !challenge_is_valid(nonce))
        return false;
    snprintf(subject, SEAL_SUBJECT_SIZE, "%.32s %.32s", challenge, nonce);
    return true;
}

/* It is no JSON, so that nothing the daemon seals can be sent to it as a request. */
static size_t write_heading(char heading[HEADING_SIZE], const char *subject, size_t index,
                            size_t count)
{
    snprintf(heading, HEADING_SIZE, "sharp_am %s %zu/%zu\n", subject, index + 1, count);
    return strlen(heading);
}

json_object *seal_reply(const struct sealer *sealer, const char *text, const char *subject,
                        uid_t reader, struct error *error)
{
    size_t length = strlen(text), count = length / PIECE_BYTES + 1;
    json_object *pieces = json_object_new_array();
    char heading[HEADING_SIZE];

    for (size_t i = 0; i < count; i++) {
        const char *start = text + i * PIECE_BYTES;
        struct buffer piece = {0};
        buffer_append(&piece, heading, write_heading(heading, subject, i, count));
        buffer_append(&piece, start, strnlen(start, PIECE_BYTES));
        char *credential = seal_text(sealer, piece.failed ? NULL : piece.data, reader, error);
        buffer_free(&piece);
        if (!credential) {
            json_object_put(pieces);
            return NULL;
        }
        json_push(pieces, json_object_new_string(credential));
        free(credential);
    }
    json_object *envelope = envelope_new(sealer_word(sealer), NULL, error);
    json_put(envelope, sealer_word(sealer), pieces);
    return envelope;
}

static int append_piece(const struct sealer *sealer, const char *credential, const char *heading,
                        uid_t expected, struct buffer *text, struct error *error)
{
    size_t skipped = strlen(heading);
    uid_t sender;
    int result = 0;

    if (!credential)
        return fail(error, "the reply holds no credential");
    char *piece = unseal_text(sealer, credential, &sender, error);
    if (!piece)
        return -1;
    if (sender != expected)
        result = fail(error, "what answers is uid %u, and claimed to be uid %u", sender, expected);
    else if (strncmp(piece, heading, skipped))
        result = fail(error, "the reply answers another request");
    else
        buffer_append(text, piece + skipped, strlen(piece + skipped));
    free(piece);
    return result;
}

json_object *unseal_reply(const struct sealer *sealer, json_object *envelope, const char *subject,
                          uid_t sender, struct error *error)
{
    json_object *pieces = json_get(envelope, sealer_word(sealer), json_type_array), *reply = NULL;
    size_t count = json_length(pieces);
    struct buffer text = {0};
    char heading[HEADING_SIZE];
    int result = 0;

    if (!count)
        result = fail(error, "what answers does not prove that it is sharp_am");
    for (size_t i = 0; result == 0 && i < count; i++) {
        write_heading(heading, subject, i, count);
        result = append_piece(sealer, json_as_text(json_object_array_get_idx(pieces, i)), heading,
                              sender, &text, error);
    }
    if (result == 0 && text.failed)
        result = fail_memory(error);
    if (result == 0)
        reply = json_parse_object(buffer_text(&text), text.length, error);
    buffer_free(&text);
    return reply;
}
