#include "common/wire/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/wire/address.h"
#include "common/wire/believe.h"
#include "common/wire/handshake.h"
#include "common/wire/protocol.h"

/* One request to one address. */
struct attempt {
    const struct client *client;
    json_object *request;
    bool awaits_reply;
    int64_t deadline;
    struct link link;
    struct handshake handshake;
    bool cannot_authenticate;
    struct error cause;
};

static json_object *receive(struct attempt *attempt)
{
    return link_receive(&attempt->link, attempt->deadline - clock_steady_ms(), &attempt->cause);
}

static int send_on_socket(struct attempt *attempt)
{
    const struct client *client = attempt->client;
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(attempt->link.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail(&attempt->cause, "cannot tell who listens: %s", strerror(errno));
    if (believe_uid(peer.uid, client->am_user, client->slurm_conf, &attempt->cause) < 0) {
        attempt->cannot_authenticate = true;
        return -1;
    }
    return link_send(&attempt->link, attempt->request, &attempt->cause);
}

/* Takes over the message. */
static int send_and_free(struct attempt *attempt, json_object *message)
{
    int result = link_send(&attempt->link, message, &attempt->cause);

    json_object_put(message);
    return result;
}

static int send_over_tcp(struct attempt *attempt)
{
    if (!attempt->awaits_reply)
        attempt->deadline = clock_steady_ms() + attempt->client->silence_ms;
    if (send_and_free(attempt, handshake_hello(&attempt->handshake, attempt->client)) < 0)
        return -1;
    json_object *hello = receive(attempt);
    if (!hello)
        return -1;
    /* Others wait for the standby to say so with proof. */
    if (!attempt->awaits_reply && json_get_bool(hello, "standby")) {
        json_object_put(hello);
        return fail(&attempt->cause, "it stands by");
    }
    json_object *envelope = handshake_seal(&attempt->handshake, attempt->client, hello,
                                           attempt->request, &attempt->cause);
    json_object_put(hello);
    attempt->cannot_authenticate = !envelope;
    if (!envelope)
        return -1;
    return send_and_free(attempt, envelope);
}

static json_object *exchange(struct attempt *attempt, const char *address)
{
    if (link_open(&attempt->link, address, attempt->client->silence_ms, &attempt->cause) < 0)
        return NULL;
    if (attempt->link.is_unix && send_on_socket(attempt) < 0)
        return NULL;
    if (!attempt->link.is_unix && send_over_tcp(attempt) < 0)
        return NULL;
    if (!attempt->awaits_reply)
        return json_object_new_object();
    json_object *message = receive(attempt);
    if (!message || attempt->link.is_unix)
        return message;
    json_object *reply = handshake_open(&attempt->handshake, message, &attempt->cause);
    json_object_put(message);
    attempt->cannot_authenticate = !reply;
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
        struct attempt attempt = {.client = client,
                                  .request = request,
                                  .awaits_reply = timeout_ms >= 0,
                                  .deadline = deadline};
        reply = exchange(&attempt, address);
        link_close(&attempt.link);
        handshake_free(&attempt.handshake);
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
        if (problem == ETIMEDOUT && ((attempt.awaits_reply && clock_steady_ms() >= deadline) ||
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
