#include "common/wire/client.h"

#include <errno.h>
#include <sys/random.h>

#include "common/wire/seal.h"

/* A sealed reply repeats the nonce, so that it cannot be passed off as the answer to another. */
static int send_request(const struct client *client, struct link *link, json_object *request,
                        struct error *error)
{
    uint64_t nonce;

    if (link_open(link, client->address, client->silence_ms, error) < 0)
        return -1;
    if (link->is_unix)
        return link_send(link, request, error);
    if (getrandom(&nonce, sizeof nonce, 0) != sizeof nonce)
        return fail(error, "no random numbers");
    json_put_guid(request, "nonce", nonce);
    json_object *envelope = seal_message(request, client->munge_socket, SEAL_FOR_ANYONE, error);
    int result = envelope ? link_send(link, envelope, error) : -1;
    json_object_put(envelope);
    return result;
}

static json_object *open_reply(const struct client *client, json_object *request,
                               json_object *envelope, struct error *error)
{
    const char *credential = json_get_text(envelope, "munge", NULL);
    uid_t sender;

    if (!credential)
        return envelope;
    json_object *reply = unseal_message(credential, client->munge_socket, &sender, error);
    json_object_put(envelope);
    if (reply && !json_has_text(reply, "nonce", json_get_text(request, "nonce", ""))) {
        error_format(error, "the reply answers another request");
        json_object_put(reply);
        return NULL;
    }
    return reply;
}

json_object *client_exchange(const struct client *client, json_object *request, int64_t timeout_ms,
                             struct error *error)
{
    struct link link;
    struct error cause;
    json_object *reply = NULL;

    if (send_request(client, &link, request, &cause) == 0)
        reply = open_reply(client, request, link_receive(&link, timeout_ms, &cause), &cause);
    link_close(&link);
    json_object_put(request);
    if (!reply)
        error_format(error, "sharp_am at %s: %s", client->address, cause.text);
    errno = link.timed_out ? ETIMEDOUT : 0;
    return reply;
}

json_object *client_call(const struct client *client, json_object *request, int64_t timeout_ms,
                         struct error *error)
{
    json_object *reply = client_exchange(client, request, timeout_ms, error);
    struct error cause;

    if (!reply || reply_check(reply, &cause) == 0)
        return reply;
    error_format(error, "sharp_am at %s: %s", client->address, cause.text);
    json_object_put(reply);
    return NULL;
}

int client_post(const struct client *client, json_object *request, struct error *error)
{
    struct link link;
    struct error cause;
    int result = send_request(client, &link, request, &cause);

    link_close(&link);
    json_object_put(request);
    return result < 0 ? fail(error, "sharp_am at %s: %s", client->address, cause.text) : 0;
}
