#include "common/wire/seal.h"

#include <munge.h>
#include <stdlib.h>
#include <string.h>

#include "common/wire/link.h"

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

json_object *seal_message(json_object *message, const char *socket, uid_t reader,
                          struct error *error)
{
    const char *text = json_text(message);
    munge_ctx_t context = munge_ctx_create();
    munge_err_t status = text ? prepare(context, socket) : EMUNGE_NO_MEMORY;
    json_object *envelope = NULL;
    char *credential = NULL;

    if (status == EMUNGE_SUCCESS && reader != SEAL_FOR_ANYONE)
        status = munge_ctx_set(context, MUNGE_OPT_UID_RESTRICTION, reader);
    if (text && status == EMUNGE_SUCCESS)
        status = munge_encode(&credential, context, text, (int)strlen(text));
    finish(context, status, error);
    if (status == EMUNGE_SUCCESS)
        envelope = envelope_new("munge", credential, error);
    free(credential);
    return envelope;
}

json_object *unseal_message(const char *credential, const char *socket, uid_t *sender,
                            struct error *error)
{
    munge_ctx_t context = munge_ctx_create();
    munge_err_t status = prepare(context, socket);
    json_object *message = NULL;
    void *payload = NULL;
    int length = 0;

    if (status == EMUNGE_SUCCESS)
        status = munge_decode(credential, context, &payload, &length, sender, NULL);
    finish(context, status, error);
    if (status == EMUNGE_SUCCESS)
        message = json_parse_request(payload ? payload : "", (size_t)length, error);
    free(payload);
    return message;
}
