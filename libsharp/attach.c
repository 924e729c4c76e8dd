/* Proves the job key to sharp_am. This needs no MUNGE, so it works in a container. */
#include "common/clock.h"
#include "common/wire/address.h"
#include "common/wire/link.h"
#include "common/wire/proof.h"
#include "libsharp/grant.h"

enum {
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    SILENCE_MS = 3000,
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
    json_object_put(*reply);
    *reply = NULL;
    return wrong_key ? SHARP_ERR_KEY : SHARP_ERR_PROTOCOL;
}

static enum sharp_status prove(struct link *link, const struct grant_source *source,
                               json_object **reply, struct error *error)
{
    char proof[PROOF_TEXT_SIZE];
    json_object *challenge;
    enum sharp_status status = exchange(link, request_new("challenge"), &challenge, error);

    if (status != SHARP_OK)
        return status;
    bool made =
        proof_make(source->key, source->id, json_get_text(challenge, "challenge", ""), proof);
    json_object_put(challenge);
    if (!made)
        return fail_with(SHARP_ERR_PROTOCOL, error, "cannot answer its challenge");
    json_object *request = request_new("attach");
    json_put_text(request, "grant", source->id);
    json_put_text(request, "proof", proof);
    json_put_text(request, "host", source->host);
    return exchange(link, request, reply, error);
}

enum sharp_status attach(const struct grant_source *source, json_object **reply,
                         struct error *error)
{
    int64_t deadline = clock_steady_ms() + source->timeout_ms;
    enum sharp_status status;
    struct error cause;

    if (address_parse(source->address, &(struct address){0}, &cause) < 0)
        return fail_with(SHARP_ERR_INVALID, error, "SHARP_AM_ADDRESS: %s", cause.text);
    for (int64_t pause = FIRST_PAUSE_MS;; pause = pause < LONGEST_PAUSE_MS ? 2 * pause : pause) {
        int64_t left = deadline - clock_steady_ms();
        int silence_ms = left > SILENCE_MS ? SILENCE_MS : left > 1 ? (int)left : 1;
        struct link link;
        status = link_open(&link, source->address, silence_ms, &cause) < 0
                     ? SHARP_ERR_UNREACHABLE
                     : prove(&link, source, reply, &cause);
        link_close(&link);
        if (status != SHARP_ERR_UNREACHABLE || clock_steady_ms() + pause >= deadline)
            break;
        clock_sleep_ms(pause);
    }
    if (status != SHARP_OK)
        error_format(error, "sharp_am at %s: %s", source->address, cause.text);
    return status;
}
