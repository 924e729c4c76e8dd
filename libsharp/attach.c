/* Finds sharp_am; each proves the job key. This needs no MUNGE, so it works in a container. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/wire/address.h"
#include "common/wire/link.h"
#include "common/wire/proof.h"
#include "libsharp/grant.h"
#include "libsharp/rdma/find.h"

enum {
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    SILENCE_MS = 3000,
    LOOKUP_MS = 1500,
};

/* Takes over the request. On success the caller owns *reply. */
static enum sharp_status exchange(struct link *link, json_object *request, json_object **reply,
                                  struct error *error)
{
    *reply =
        link_send(link, request, error) < 0 ? NULL : link_receive(link, link->silence_ms, error);
    json_object_put(request);
    if (!*reply)
        return SHARP_ERR_UNREACHABLE;
    if (reply_check(*reply, error) == 0)
        return SHARP_OK;
    bool wrong_key = json_has_text(*reply, "error", "wrong_key");
    bool is_standby = json_has_text(*reply, "error", "standby");
    json_object_put(*reply);
    *reply = NULL;
    return wrong_key ? SHARP_ERR_KEY : is_standby ? SHARP_ERR_UNREACHABLE : SHARP_ERR_PROTOCOL;
}

/* Takes over the answer. On success the caller owns *reply. */
static enum sharp_status open_answer(const struct attachment *attachment, json_object *answer,
                                     json_object **reply, struct error *error)
{
    char *text = proof_decrypt(attachment, json_get_text(answer, "encrypted", ""));

    json_object_put(answer);
    if (!text)
        return fail_with(SHARP_ERR_PROTOCOL, error,
                         "what answers does not prove that it has the job key (if it is a sharp_am "
                         "of an older release, upgrade it)");
    *reply = json_parse_object(text, strlen(text), error);
    free(text);
    return *reply ? SHARP_OK : SHARP_ERR_PROTOCOL;
}

static enum sharp_status prove(struct link *link, const struct grant_source *source,
                               json_object **reply, struct error *error)
{
    char proof[PROOF_TEXT_SIZE], challenge[CHALLENGE_TEXT_SIZE], nonce[CHALLENGE_TEXT_SIZE];
    json_object *answer;
    enum sharp_status status = exchange(link, request_new("challenge"), &answer, error);

    if (status != SHARP_OK)
        return status;
    snprintf(challenge, sizeof challenge, "%s", json_get_text(answer, "challenge", ""));
    json_object_put(answer);
    if (!challenge_is_valid(challenge) || challenge_make(nonce, NULL) < 0 ||
        !proof_make(source->key, source->id, challenge, proof))
        return fail_with(SHARP_ERR_PROTOCOL, error, "cannot answer its challenge");
    json_object *request = request_new("attach");
    json_put_text(request, "grant", source->id);
    json_put_text(request, "proof", proof);
    json_put_text(request, "host", source->host);
    json_put_text(request, "client_challenge", nonce);
    status = exchange(link, request, &answer, error);
    if (status != SHARP_OK)
        return status;
    return open_answer(&(struct attachment){source->key, challenge, nonce, source->host}, answer,
                       reply, error);
}

/* One round of the ways that SHARP_SR_QUERY_SOURCE allows. */
struct attempt {
    const struct grant_source *source;
    enum record_source record_source;
    int64_t deadline;
    json_object *reply;
    struct error tried; /* each failure, in order */
    bool is_hopeless;
};

/* A look-up gets a part of what is left, so that the next way has its turn. */
static int time_for(const struct attempt *attempt, int most_ms, int parts)
{
    int64_t share = (attempt->deadline - clock_steady_ms()) / parts;

    return share > most_ms ? most_ms : share > 1 ? (int)share : 1;
}

static void note(struct attempt *attempt, const char *way, const char *address,
                 const struct error *cause)
{
    error_format(&attempt->tried, "%s%s%s%s: %s", attempt->tried.text,
                 *attempt->tried.text ? "; then " : "", way, address, cause->text);
}

static enum sharp_status try_socket(struct attempt *attempt, const char *way, const char *address,
                                    int parts)
{
    struct error cause;
    struct link link;
    enum sharp_status status =
        link_open(&link, address, time_for(attempt, SILENCE_MS, parts), &cause) < 0
            ? SHARP_ERR_UNREACHABLE
            : prove(&link, attempt->source, &attempt->reply, &cause);

    link_close(&link);
    if (status != SHARP_OK)
        note(attempt, way, address, &cause);
    return status;
}

static enum sharp_status try_sa(struct attempt *attempt)
{
    bool is_only_way = attempt->record_source == RECORD_FROM_SA;
    char address[SERVICE_ADDRESS_SIZE];
    struct error cause;
    int result = find_at_sa(address, time_for(attempt, LOOKUP_MS, is_only_way ? 1 : 4), &cause);

    if (result == 0)
        return try_socket(attempt, "the SA's record, ", address, is_only_way ? 1 : 3);
    attempt->is_hopeless = is_only_way && result == FIND_NO_PORT;
    if (is_only_way || result != FIND_NO_PORT)
        note(attempt, "the SA", is_only_way ? " alone (SHARP_SR_QUERY_SOURCE=0)" : "", &cause);
    return SHARP_ERR_UNREACHABLE;
}

static enum sharp_status try_daemon(struct attempt *attempt, const char *given, int parts)
{
    bool is_only_way = attempt->record_source == RECORD_FROM_DAEMON;
    char address[SERVICE_ADDRESS_SIZE];
    struct error cause;
    int result = cm_find(given, address, time_for(attempt, LOOKUP_MS, is_only_way ? 1 : 3), &cause);

    if (result == 0) {
        enum sharp_status status = try_socket(attempt, "rdmacm's record, ", address, 2);
        /* The record's host name may mean nothing here, as in a container. */
        if (status != SHARP_ERR_UNREACHABLE || !strcmp(address, given))
            return status;
    } else if (result != CM_NO_DEVICE) {
        note(attempt, is_only_way ? "rdmacm alone (SHARP_SR_QUERY_SOURCE=1) to " : "rdmacm to ",
             given, &cause);
        if (is_only_way)
            return SHARP_ERR_UNREACHABLE;
    }
    return try_socket(attempt, "sharp_am at ", given, parts);
}

/* The SA's record may be stale or another cluster's, so no failure there is the last word. */
static enum sharp_status try_all(struct attempt *attempt)
{
    enum sharp_status status = SHARP_ERR_UNREACHABLE;

    attempt->tried.text[0] = '\0';
    if (attempt->record_source != RECORD_FROM_DAEMON)
        status = try_sa(attempt);
    if (status == SHARP_OK || attempt->record_source == RECORD_FROM_SA)
        return status;
    char address[ADDRESS_MAX_TEXT];
    /* A refusal comes without proof, so the other addresses have their turn first. */
    enum sharp_status refusal = SHARP_ERR_UNREACHABLE;
    for (const char *rest = attempt->source->address; address_next(&rest, address);) {
        status = try_daemon(attempt, address, *rest ? 2 : 1);
        if (status == SHARP_OK)
            return status;
        if (status != SHARP_ERR_UNREACHABLE)
            refusal = status;
        status = refusal;
    }
    return status;
}

enum sharp_status attach(const struct grant_source *source, json_object **reply,
                         struct error *error)
{
    struct attempt attempt = {source, .deadline = clock_steady_ms() + source->timeout_ms};
    struct error cause;
    enum sharp_status status;

    if (record_source_read(&attempt.record_source, error) < 0)
        return SHARP_ERR_INVALID;
    if (*source->address && address_check_list(source->address, &cause) < 0)
        return fail_with(SHARP_ERR_INVALID, error, "SHARP_AM_ADDRESS: %s", cause.text);
    for (int64_t pause = FIRST_PAUSE_MS;; pause = pause < LONGEST_PAUSE_MS ? 2 * pause : pause) {
        status = try_all(&attempt);
        if (status != SHARP_ERR_UNREACHABLE || attempt.is_hopeless ||
            clock_steady_ms() + pause >= attempt.deadline)
            break;
        clock_sleep_ms(pause);
    }
    *reply = attempt.reply;
    if (status != SHARP_OK)
        error_format(error, "%s", attempt.tried.text);
    return status;
}
