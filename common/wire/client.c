#include "common/wire/client.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "common/clock.h"
#include "common/wire/address.h"
#include "common/wire/cms.h"
#include "common/wire/protocol.h"
#include "common/wire/sack.h"
#include "common/wire/seal.h"

/* One request to one address. */
struct attempt {
    const struct client *client;
    json_object *request;
    struct link link;
    const struct cms_calls *cms; /* set together with the key */
    struct reply_key *reply_key;
    bool cannot_authenticate;
    struct error cause;
};

static int create_reply_key(struct attempt *attempt)
{
    void *module = dlopen(SLURM_EXEC_DIR "/sharp_cms.so", RTLD_NOW | RTLD_NODELETE);

    if (!module)
        return fail(&attempt->cause, "%s", dlerror());
    attempt->cms = dlsym(module, "sharp_cms_calls");
    dlclose(module);
    if (!attempt->cms)
        return fail(&attempt->cause, "sharp_cms.so is not of this release");
    attempt->reply_key = attempt->cms->create_key(attempt->request, &attempt->cause);
    return attempt->reply_key ? 0 : -1;
}

static json_object *sign_with_sack(struct attempt *attempt)
{
    json_object *ask = request_new("challenge"), *reply = NULL, *envelope = NULL;
    struct error *cause = &attempt->cause;

    if (link_send(&attempt->link, ask, cause) == 0)
        reply = link_receive(&attempt->link, attempt->link.silence_ms, cause);
    attempt->cannot_authenticate = reply != NULL;
    json_put_text(attempt->request, "challenge", json_get_text(reply, "challenge", ""));
    if (reply && (!json_get_bool(attempt->request, "with_key") || create_reply_key(attempt) == 0))
        envelope = sack_sign(attempt->request, cause);
    json_object_put(ask);
    json_object_put(reply);
    return envelope;
}

/* A sealed reply repeats the nonce, so that it cannot be passed off as the answer to another. */
static int send_request(struct attempt *attempt, const char *address)
{
    const struct client *client = attempt->client;
    struct error *cause = &attempt->cause;
    uint64_t nonce;

    if (link_open(&attempt->link, address, client->silence_ms, cause) < 0)
        return -1;
    if (attempt->link.is_unix)
        return link_send(&attempt->link, attempt->request, cause);
    if (getrandom(&nonce, sizeof nonce, 0) != sizeof nonce)
        return fail(cause, "no random numbers");
    json_put_guid(attempt->request, "nonce", nonce);
    json_object *envelope =
        seal_message(attempt->request, client->munge_socket, SEAL_FOR_ANYONE, cause);
    attempt->cannot_authenticate = !envelope;
    if (!envelope && sack_is_offered())
        envelope = sign_with_sack(attempt);
    attempt->cannot_authenticate &= !envelope;
    int result = envelope ? link_send(&attempt->link, envelope, cause) : -1;
    json_object_put(envelope);
    return result;
}

static json_object *open_reply(struct attempt *attempt, json_object *envelope)
{
    const char *credential = json_get_text(envelope, "munge", NULL);
    const char *encrypted = json_get_text(envelope, "cms", NULL);
    uid_t sender;

    if (!credential && !encrypted)
        return envelope;
    json_object *reply = NULL;
    if (credential)
        reply = unseal_message(credential, attempt->client->munge_socket, &sender, &attempt->cause);
    else if (attempt->reply_key)
        reply = attempt->cms->decrypt_reply(attempt->reply_key, encrypted, &attempt->cause);
    else
        error_format(&attempt->cause, "the reply is encrypted for another key");
    json_object_put(envelope);
    attempt->cannot_authenticate = !reply;
    if (reply && !json_has_text(reply, "nonce", json_get_text(attempt->request, "nonce", ""))) {
        error_format(&attempt->cause, "the reply answers another request");
        json_object_put(reply);
        return NULL;
    }
    return reply;
}

static void note_failure(struct error *tried, const char *address, const struct attempt *attempt)
{
    bool is_unset = !strcmp(address, PROTOCOL_DEFAULT_SOCKET) && attempt->link.is_missing;

    error_format(tried, "%s%s %s: %s%s%s", tried->text, *tried->text ? "; at" : "sharp_am at",
                 address, attempt->cannot_authenticate ? "cannot authenticate: " : "",
                 attempt->cause.text,
                 is_unset ? " (if it runs on another host, set am_address)" : "");
}

/* A negative timeout does not wait for the reply, and then success is an empty object. */
static json_object *try_each_address(const struct client *client, json_object *request,
                                     int64_t timeout_ms, struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    const char *rest = client->address;
    char address[ADDRESS_MAX_TEXT];
    struct error tried = {""};
    json_object *reply = NULL;
    int problem = 0;

    while (!reply && address_next(&rest, address)) {
        struct attempt attempt = {.client = client, .request = request};
        if (send_request(&attempt, address) == 0)
            reply =
                timeout_ms < 0
                    ? json_object_new_object()
                    : open_reply(&attempt, link_receive(&attempt.link, deadline - clock_steady_ms(),
                                                        &attempt.cause));
        link_close(&attempt.link);
        if (attempt.reply_key)
            attempt.cms->free_key(attempt.reply_key);
        if (json_has_text(reply, "error", "standby")) {
            reply_check(reply, &attempt.cause);
            json_object_put(reply);
            reply = NULL;
        }
        if (!reply)
            note_failure(&tried, address, &attempt);
        problem = attempt.cannot_authenticate ? EACCES : attempt.link.timed_out ? ETIMEDOUT : 0;
        /* A Unix socket and one address after it lead to the same daemon, which would be as silent.
         */
        if (problem == ETIMEDOUT && (clock_steady_ms() >= deadline ||
                                     (attempt.link.is_unix && !strchr(rest + (*rest == ','), ','))))
            break;
    }
    json_object_put(request);
    if (!reply)
        error_format(error, "%s", *tried.text ? tried.text : "sharp_am's address is empty");
    errno = problem;
    return reply;
}

json_object *client_exchange(const struct client *client, json_object *request, int64_t timeout_ms,
                             struct error *error)
{
    return try_each_address(client, request, timeout_ms, error);
}

json_object *client_call(const struct client *client, json_object *request, int64_t timeout_ms,
                         struct error *error)
{
    json_object *reply = client_exchange(client, request, timeout_ms, error);
    struct error cause;

    if (!reply || reply_check(reply, &cause) == 0)
        return reply;
    int problem = 0;
    if (json_has_text(reply, "error", "unauthenticated"))
        problem = EACCES;
    if (json_has_text(reply, "error", "bad_request") || json_has_text(reply, "error", "forbidden"))
        problem = EINVAL;
    error_format(error, "sharp_am at %s: %s%s", client->address,
                 problem == EACCES ? "cannot authenticate: " : "", cause.text);
    json_object_put(reply);
    errno = problem;
    return NULL;
}

int client_post(const struct client *client, json_object *request, struct error *error)
{
    json_object *sent = try_each_address(client, request, -1, error);

    json_object_put(sent);
    return sent ? 0 : -1;
}
