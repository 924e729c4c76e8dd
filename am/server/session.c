#include "am/server/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void session_end(struct session *session)
{
    sharp_cms.free_key(session->key);
    free(session->caller_certificate);
    *session = (struct session){0};
}

/* A caller encrypts for this certificate, so it must know whose it is. */
static json_object *sign_certificate(struct session *session, json_object *hello,
                                     struct error *error)
{
    json_object *offer = json_object_new_object(), *envelope = NULL;

    json_put_text(offer, "challenge", session->challenge);
    session->key = sharp_cms.create_key(offer, error);
    const char *text = json_text(offer);
    if (session->key && text)
        envelope = seal_reply(&session->sealer, text, SEAL_HELLO, SEAL_FOR_ANYONE, error);
    json_object_put(offer);
    if (!envelope) {
        json_object_put(hello);
        return NULL;
    }
    json_put(hello, "signed", envelope);
    return hello;
}

json_object *session_greet(struct session *session, bool uses_sack, const char *munge_socket,
                           bool is_standby, struct error *error)
{
    session_end(session);
    error_format(error, "out of memory");
    if (challenge_make(session->challenge, error) < 0)
        return NULL;
    /* Each time, since a configless host may get its slurm.conf after we have started. */
    if (uses_sack)
        session->sealer = sealer_of_host(NULL, NULL);
    session->sealer.uses_sack = uses_sack;
    session->sealer.munge_socket = munge_socket;
    json_object *hello = json_object_new_object();
    json_put_int(hello, "v", PROTOCOL_VERSION);
    json_put_bool(hello, "ok", true);
    json_put_int(hello, "uid", geteuid());
    json_put_text(hello, "challenge", session->challenge);
    if (is_standby)
        json_put_bool(hello, "standby", true);
    if (uses_sack)
        return sign_certificate(session, hello, error);
    return hello;
}

bool session_is_envelope(json_object *message)
{
    return json_get_text(message, "munge", NULL) || json_get_text(message, "sack", NULL) ||
           json_get_text(message, "cms", NULL);
}

static json_object *decrypt_and_unseal(struct session *session, json_object *envelope,
                                       struct error *error)
{
    const char *encrypted = json_get_text(envelope, "cms", NULL);

    if (!encrypted)
        return unseal_request(&session->sealer, envelope, &session->caller, error);
    char *text = sharp_cms.decrypt(session->key, encrypted, error);
    if (!text)
        return NULL;
    json_object *inner = json_parse_request(text, strlen(text), error), *request = NULL;
    if (inner)
        request = unseal_request(&session->sealer, inner, &session->caller, error);
    json_object_put(inner);
    free(text);
    return request;
}

static int admit(struct session *session, json_object *request, struct error *error)
{
    const char *certificate = json_get_text(request, "certificate", NULL);

    if (!json_has_text(request, "challenge", session->challenge))
        return fail(error, "a request must repeat its connection's challenge");
    if (!seal_subject(request, session->subject))
        return fail(error, "a request needs a nonce of 32 hexadecimal digits");
    if (!session->sealer.uses_sack)
        return 0;
    if (!certificate && !request_is_public(request))
        return fail(error, "under auth/slurm this request needs a certificate for its reply");
    if (certificate && !(session->caller_certificate = strdup(certificate)))
        return fail_memory(error);
    return 0;
}

json_object *session_open_request(struct session *session, json_object *envelope,
                                  struct error *error)
{
    json_object *request = decrypt_and_unseal(session, envelope, error);

    if (!request || admit(session, request, error) < 0) {
        json_object_put(request);
        session_end(session);
        return NULL;
    }
    session->challenge[0] = '\0';
    return request;
}

json_object *session_seal_reply(struct session *session, const char *text, struct error *error)
{
    json_object *envelope =
        seal_reply(&session->sealer, text, session->subject, session->caller, error);

    if (envelope && session->caller_certificate) {
        json_object *inner = envelope;
        envelope = sharp_cms.encrypt(inner, session->caller_certificate, error);
        json_object_put(inner);
    }
    session_end(session);
    return envelope;
}
