#include "am/core/charge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ID_DIGITS = 16
};

static const char *const endings[] = {
    [EVIDENCE_NONE] = "",
    [EVIDENCE_UNUSED] = CHARGE_UNUSED_ENDING,
    [EVIDENCE_USED] = CHARGE_USED_ENDING,
};

int64_t charge_first_id(int64_t ms)
{
    return MIN(MAX(ms, 0), INT64_MAX >> CHARGE_SERIAL_BITS) << CHARGE_SERIAL_BITS;
}

void charge_format_name(int64_t id, enum evidence evidence, char name[CHARGE_NAME_SIZE])
{
    snprintf(name, CHARGE_NAME_SIZE, "%016" PRIx64 "%s", (uint64_t)id, endings[evidence]);
}

bool charge_parse_name(const char *name, int64_t *id, enum evidence *evidence)
{
    if (strspn(name, "0123456789abcdef") != ID_DIGITS)
        return false;
    for (enum evidence each = EVIDENCE_NONE; each <= EVIDENCE_USED; each++) {
        if (strcmp(name + ID_DIGITS, endings[each]))
            continue;
        *id = strtoll(name, NULL, 16);
        *evidence = each;
        return true;
    }
    return false;
}

void charge_add_evidence(struct charge *charge, enum evidence evidence)
{
    if (evidence == EVIDENCE_NONE || charge->used)
        return;
    charge->used = evidence == EVIDENCE_USED;
    charge->unused = evidence == EVIDENCE_UNUSED;
}

/* A day's sum is spread evenly. Shares are differences of this, so they add up to the whole. */
static int64_t share_until(const struct charge *charge, int64_t ms)
{
    int64_t length = charge->until_ms - charge->since_ms;

    if (ms <= charge->since_ms || length <= 0)
        return 0;
    int64_t part = MIN(ms - charge->since_ms, length);
    if (!charge->is_folded)
        return charge->amount * part;
    return charge->amount / length * part + charge->amount % length * part / length;
}

int64_t charge_share(const struct charge *charge, int64_t since_ms, int64_t until_ms)
{
    return share_until(charge, until_ms) - share_until(charge, since_ms);
}

static void put_number(json_object *object, const char *key, int64_t number)
{
    if (number)
        json_put_int(object, key, number);
}

static void put_text(json_object *object, const char *key, const char *text)
{
    if (*text)
        json_put_text(object, key, text);
}

void charge_put_json(json_object *object, const struct charge *charge)
{
    json_put_int(object, "type", charge->type);
    put_number(object, "observed", charge->observed);
    put_number(object, "folded", charge->is_folded);
    put_number(object, "uid", charge->uid);
    put_number(object, "since_ms", charge->since_ms);
    put_number(object, "until_ms", charge->until_ms);
    put_number(object, "amount", charge->amount);
    put_number(object, "count", charge->count);
    put_number(object, "used", charge->used);
    put_number(object, "unused", charge->unused);
    put_text(object, "cluster", charge->cluster);
    put_text(object, "tenant", charge->tenant);
    put_text(object, "user", charge->user);
    put_text(object, "reason", charge->reason);
    put_text(object, "switch", charge->at_switch);
    put_number(object, "restart", charge->restart);
    put_text(object, "job", charge->job);
    put_text(object, "trees", charge->trees);
}

int charge_read_json(json_object *object, struct charge *charge, struct error *error)
{
    int64_t type = json_get_int(object, "type", -1);

    if (type < 0 || type >= CHARGE_TYPE_COUNT)
        return fail(error, "a charge is damaged: it has no type");
    *charge = (struct charge){
        .type = (enum charge_type)type,
        .observed = json_get_int(object, "observed", 0),
        .is_folded = json_get_int(object, "folded", 0),
        .uid = json_get_int(object, "uid", 0),
        .since_ms = json_get_int(object, "since_ms", 0),
        .until_ms = json_get_int(object, "until_ms", 0),
        .amount = json_get_int(object, "amount", 0),
        .count = json_get_int(object, "count", 0),
        .used = json_get_int(object, "used", 0),
        .unused = json_get_int(object, "unused", 0),
        .cluster = json_get_text(object, "cluster", ""),
        .tenant = json_get_text(object, "tenant", ""),
        .user = json_get_text(object, "user", ""),
        .reason = json_get_text(object, "reason", ""),
        .at_switch = json_get_text(object, "switch", ""),
        .restart = json_get_int(object, "restart", 0),
        .job = json_get_text(object, "job", ""),
        .trees = json_get_text(object, "trees", ""),
    };
    return 0;
}
