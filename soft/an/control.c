/*
 * sharp_am's requests. Each belongs to a session that this process has offered, and is carried out
 * only in its turn, so one that is late, repeated or recorded and played back changes nothing.
 */
#include <sys/random.h>

#include "common/log.h"
#include "common/number.h"
#include "soft/an/an.h"

static uint64_t get_number(json_object *object, const char *key)
{
    uint64_t number;

    return guid_parse(json_get_text(object, key, ""), &number) ? number : 0;
}

static int carry_out(struct an *an, json_object *operation, struct error *error)
{
    if (json_has_text(operation, "op", "set"))
        return part_set(an, operation, error);
    if (json_has_text(operation, "op", "sweep")) {
        parts_sweep(an, false);
        return 0;
    }
    if (!json_has_text(operation, "op", "drop"))
        return fail(error, "this sharp_an does not know the operation");
    struct part *part =
        part_find(an, get_number(operation, "node"), json_get_text(operation, "tree", ""));
    if (part)
        part_drop(an, part);
    return 0;
}

static json_object *reply_new(json_object *request)
{
    json_object *reply = json_object_new_object();

    json_put_guid(reply, "answers", get_number(request, "request"));
    return reply;
}

/* As many as fit into a datagram; the rest go with the next. */
static json_object *take_uses(struct an *an)
{
    json_object *taken = json_object_new_array();
    size_t count = 0;

    for (; count < json_length(an->uses) && count < AN_USES_PER_REPLY; count++)
        json_push(taken, json_object_get(json_object_array_get_idx(an->uses, count)));
    if (count)
        json_object_array_del_idx(an->uses, 0, count);
    return taken;
}

static json_object *run_request(struct an *an, json_object *request)
{
    json_object *operations = json_get(request, "operations", json_type_array);
    json_object *reply = reply_new(request), *refusals = json_object_new_array();
    struct error error;

    for (size_t i = 0; i < json_length(operations) && i < DATAGRAM_MAX_OPERATIONS; i++) {
        bool refused = carry_out(an, json_object_array_get_idx(operations, i), &error) < 0;
        json_push(refusals, json_new_text(refused ? error.text : ""));
    }
    json_put(reply, "refusals", refusals);
    json_put(reply, "traps", traps_take(&an->traps));
    json_put(reply, "uses", take_uses(an));
    json_put_int(reply, "tree_parts", an->part_count);
    json_put_int(reply, "groups", an->group_count);
    json_put_int(reply, "connections", an->connection_count);
    json_put_int(reply, "fragments", an->fragment_count);
    return reply;
}

static json_object *offer_session(struct control *control, json_object *request)
{
    uint64_t *offered = &control->offered_session;

    if (!*offered && getrandom(offered, sizeof *offered, 0) != sizeof *offered)
        return NULL;
    json_object *reply = reply_new(request);
    json_put_guid(reply, "offer", *offered);
    return reply;
}

/* The caller owns the reply; NULL for none. */
static json_object *answer(struct an *an, json_object *request, const char *source)
{
    struct control *control = &an->control;
    uint64_t session = get_number(request, "session");
    int64_t sequence = json_get_int(request, "sequence", -1);

    if (sequence < 0)
        return NULL;
    if (session && session == control->offered_session) {
        log_info("sharp_am at %s has taken charge", source);
        control->session = session;
        control->offered_session = 0;
        control->sequence = 0;
    }
    if (!session || session != control->session)
        return offer_session(control, request);
    if (sequence == control->sequence + 1) {
        control->sequence++;
        json_object_put(control->last_reply);
        control->last_reply = run_request(an, request);
    }
    return sequence == control->sequence ? json_object_get(control->last_reply) : NULL;
}

static uint64_t key_of(const struct an *an, const char *setting)
{
    uint64_t key = am_key_value(setting);

    if (!key)
        return an->host_key;
    return key;
}

bool control_handle(struct an *an, const unsigned char *bytes, size_t count, const char *source)
{
    uint64_t key = key_of(an, an->settings->am_key);
    json_object *request = datagram_open(bytes, count, key);

    if (!request && an->settings->previous_am_key) {
        key = key_of(an, an->settings->previous_am_key);
        request = datagram_open(bytes, count, key);
    }
    if (!request) {
        if (datagram_is_ours(bytes, count))
            traps_raise(&an->traps, source, true);
        return false;
    }
    json_object *reply = answer(an, request, source);
    bool sealed = reply && datagram_seal(&an->control.buffer, reply, key) == 0;
    json_object_put(request);
    json_object_put(reply);
    return sealed;
}
