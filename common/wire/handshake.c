#include "common/wire/handshake.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "common/wire/believe.h"

json_object *handshake_hello(struct handshake *handshake, const struct client *client)
{
    json_object *hello = request_new("hello");

    handshake->sealer = sealer_of_host(client->slurm_conf, client->munge_socket);
    json_put_text(hello, "auth", sealer_word(&handshake->sealer));
    return hello;
}

/* Anybody could have sent it, so it decides nothing, and only plain characters of it are shown. */
static void explain_refusal(json_object *refusal, struct error *error)
{
    const char *message = json_get_text(refusal, "message", "");
    int length = 0;

    while (length < 200 && message[length] >= ' ' && message[length] <= '~')
        length++;
    if (json_has_text(refusal, "error", "unknown_op") || json_has_text(refusal, "error", "standby"))
        error_format(error, "it is of an older release, which cannot prove itself: upgrade it");
    else if (json_get_text(refusal, "error", NULL))
        error_format(error, "it says, without proof: %.*s", length, message);
    else
        error_format(error, "what answers does not prove that it is sharp_am");
}

static int create_key(struct handshake *handshake, json_object *request, struct error *error)
{
    void *module = dlopen(SLURM_EXEC_DIR "/sharp_cms.so", RTLD_NOW | RTLD_NODELETE);

    if (!module)
        return fail(error, "%s", dlerror());
    handshake->cms = dlsym(module, "sharp_cms");
    dlclose(module);
    if (!handshake->cms)
        return fail(error, "sharp_cms.so is not of this release");
    handshake->key = handshake->cms->create_key(request, error);
    return handshake->key ? 0 : -1;
}

/* Under auth/slurm the challenge and the certificate count only as the daemon has signed them. */
static json_object *sign_and_encrypt(struct handshake *handshake, json_object *hello,
                                     json_object *request, struct error *error)
{
    json_object *offer =
        unseal_reply(&handshake->sealer, json_get(hello, "signed", json_type_object), SEAL_HELLO,
                     handshake->daemon_uid, error);
    json_object *envelope = NULL;

    if (!offer)
        return NULL;
    if (!json_has_text(offer, "challenge", json_get_text(request, "challenge", "")))
        error_format(error, "its certificate is of another connection");
    else if (request_is_public(request) || create_key(handshake, request, error) == 0)
        envelope = seal_request(&handshake->sealer, request, handshake->daemon_uid, error);
    if (envelope && handshake->key) {
        json_object *inner = envelope;
        envelope = handshake->cms->encrypt(inner, json_get_text(offer, "certificate", ""), error);
        json_object_put(inner);
    }
    json_object_put(offer);
    return envelope;
}

/* The hello's uid is a mere claim. But only that user can open the request, or seal the reply. */
json_object *handshake_seal(struct handshake *handshake, const struct client *client,
                            json_object *hello, json_object *request, struct error *error)
{
    int64_t uid = json_get_int(hello, "uid", -1);
    char nonce[CHALLENGE_TEXT_SIZE];

    if (challenge_make(nonce, error) < 0)
        return NULL;
    json_put_text(request, "nonce", nonce);
    json_put_text(request, "challenge", json_get_text(hello, "challenge", ""));
    if (uid < 0 || uid >= UINT32_MAX || !seal_subject(request, handshake->subject)) {
        explain_refusal(hello, error);
        return NULL;
    }
    handshake->daemon_uid = (uid_t)uid;
    if (believe_uid(handshake->daemon_uid, client->am_user, client->slurm_conf, error) < 0)
        return NULL;
    if (handshake->sealer.uses_sack)
        return sign_and_encrypt(handshake, hello, request, error);
    return seal_request(&handshake->sealer, request, handshake->daemon_uid, error);
}

static json_object *unseal(const struct handshake *handshake, json_object *envelope,
                           struct error *error)
{
    return unseal_reply(&handshake->sealer, envelope, handshake->subject, handshake->daemon_uid,
                        error);
}

json_object *handshake_open(struct handshake *handshake, json_object *envelope, struct error *error)
{
    if (json_get_text(envelope, "error", NULL)) {
        explain_refusal(envelope, error);
        return NULL;
    }
    if (!handshake->key)
        return unseal(handshake, envelope, error);
    char *text = handshake->cms->decrypt(handshake->key, json_get_text(envelope, "cms", ""), error);
    if (!text)
        return NULL;
    json_object *inner = json_parse_object(text, strlen(text), error), *reply = NULL;
    if (inner)
        reply = unseal(handshake, inner, error);
    json_object_put(inner);
    free(text);
    return reply;
}

void handshake_free(struct handshake *handshake)
{
    if (handshake->key)
        handshake->cms->free_key(handshake->key);
    handshake->key = NULL;
}
