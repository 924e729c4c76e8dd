#include "am/store/daily_sums.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <uthash.h>

#include "common/buffer.h"

struct sum {
    struct charge charge;
    UT_hash_handle hh;
    char key[]; /* its numbers and then its texts, each ended by a NUL */
};

struct day {
    int64_t since_ms, until_ms;
    struct sum *sums;
    UT_hash_handle hh;
};

static int64_t midnight_ms(int64_t ms, int days_later)
{
    time_t seconds = ms / 1000;
    struct tm parts = {0};

    localtime_r(&seconds, &parts);
    parts.tm_mday += days_later;
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    parts.tm_isdst = -1;
    return 1000 * (int64_t)mktime(&parts);
}

/* Returns NULL on failure. */
static struct day *find_day(struct daily_sums *sums, int64_t since_ms, int64_t until_ms,
                            struct error *error)
{
    char name[CHARGE_NAME_SIZE];
    struct day *day;

    HASH_FIND(hh, sums->days, &since_ms, sizeof since_ms, day);
    if (day)
        return day;
    day = malloc(sizeof *day);
    if (day) {
        *day = (struct day){.since_ms = since_ms, .until_ms = until_ms};
        HASH_ADD(hh, sums->days, since_ms, sizeof since_ms, day);
    }
    if (!day || !day->hh.tbl) {
        free(day);
        error_format(error, "out of memory");
        return NULL;
    }
    charge_format_name(charge_first_id(since_ms), EVIDENCE_NONE, name);
    if (sums->load && sums->load(sums, name, error) < 0)
        return NULL;
    return day;
}

static struct sum *add_sum(struct day *day, const struct charge *charge, const struct buffer *key)
{
    struct sum *sum = malloc(sizeof *sum + key->length);

    if (!sum)
        return NULL;
    memcpy(sum->key, key->data, key->length);
    sum->charge = (struct charge){
        .type = charge->type,
        .observed = charge->observed,
        .is_folded = true,
        .uid = charge->uid,
        .since_ms = day->since_ms,
        .until_ms = day->until_ms,
        .job = "",
        .trees = "",
    };
    const char **texts[] = {&sum->charge.cluster, &sum->charge.tenant, &sum->charge.user,
                            &sum->charge.reason, &sum->charge.at_switch};
    const char *at = sum->key;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        at += strlen(at) + 1;
        *texts[i] = at;
    }
    HASH_ADD_KEYPTR(hh, day->sums, sum->key, key->length, sum);
    if (sum->hh.tbl)
        return sum;
    free(sum);
    return NULL;
}

static int add_to_day(struct day *day, const struct charge *charge, int64_t amount, bool counts,
                      struct error *error)
{
    struct buffer key = {0};
    struct sum *sum = NULL;

    buffer_printf(&key, "%u %d %" PRId64 "%c%s%c%s%c%s%c%s%c%s%c", charge->type, charge->observed,
                  charge->uid, 0, charge->cluster, 0, charge->tenant, 0, charge->user, 0,
                  charge->reason, 0, charge->at_switch, 0);
    if (!key.failed)
        HASH_FIND(hh, day->sums, key.data, key.length, sum);
    if (!key.failed && !sum)
        sum = add_sum(day, charge, &key);
    buffer_free(&key);
    if (!sum)
        return fail_memory(error);
    sum->charge.amount += amount;
    if (counts) {
        sum->charge.count += charge->count;
        sum->charge.used += charge->used;
        sum->charge.unused += charge->unused;
    }
    return 0;
}

int daily_sums_add(void *sums, const struct charge *charge, struct error *error)
{
    struct day *day;

    if (charge->is_folded) {
        day = find_day(sums, charge->since_ms, charge->until_ms, error);
        if (!day)
            return -1;
        return add_to_day(day, charge, charge->amount, true, error);
    }
    /* What lies before this has expired, and a clock that once was wrong can make it decades. */
    int64_t at = MAX(charge->since_ms, charge->until_ms - CHARGES_KEPT_MS);
    do {
        int64_t until_ms = MAX(midnight_ms(at, 1), at + 1);
        day = find_day(sums, midnight_ms(at, 0), until_ms, error);
        if (!day)
            return -1;
        int64_t share = charge_share(charge, at, until_ms);
        if (add_to_day(day, charge, share, at == charge->since_ms, error) < 0)
            return -1;
        at = until_ms;
    } while (at < charge->until_ms);
    return 0;
}

static int list_day(const struct day *day, struct row_list *list, struct error *error)
{
    json_object *value = json_object_new_object();
    json_object *array = json_object_new_array();
    char name[CHARGE_NAME_SIZE];
    int result;

    for (const struct sum *sum = day->sums; sum; sum = sum->hh.next) {
        json_object *object = json_object_new_object();
        charge_put_json(object, &sum->charge);
        json_push(array, object);
    }
    json_put(value, "sums", array);
    charge_format_name(charge_first_id(day->since_ms), EVIDENCE_NONE, name);
    const char *text = json_text(value);
    if (text)
        result = row_list_add(list, DAY_ROW_KIND, name, text, error);
    else
        result = fail_memory(error);
    json_object_put(value);
    return result;
}

int daily_sums_list(const struct daily_sums *sums, struct row_list *list, struct error *error)
{
    for (const struct day *day = sums->days; day; day = day->hh.next)
        if (list_day(day, list, error) < 0)
            return -1;
    return 0;
}

static void day_free(struct day *day)
{
    struct sum *sum = day->sums;

    HASH_CLEAR(hh, day->sums);
    while (sum) {
        struct sum *next = sum->hh.next;
        free(sum);
        sum = next;
    }
    free(day);
}

void daily_sums_free(struct daily_sums *sums)
{
    struct day *day = sums->days;

    HASH_CLEAR(hh, sums->days);
    while (day) {
        struct day *next = day->hh.next;
        day_free(day);
        day = next;
    }
}

int day_read(const char *text, charge_fn each, void *context, struct error *error)
{
    json_object *value = json_parse_object(text, strlen(text), NULL);
    json_object *sums = json_get(value, "sums", json_type_array);
    struct charge charge;
    int result = 0;

    if (!sums)
        result = fail(error, "a day's sums are damaged, or memory is short");
    for (size_t i = 0; result == 0 && i < json_length(sums); i++) {
        result = charge_read_json(json_object_array_get_idx(sums, i), &charge, error);
        if (result < 0)
            break;
        charge.id = charge_first_id(charge.since_ms) + CHARGE_FOLDED_BIT + (int64_t)i;
        result = each(context, &charge, error);
    }
    json_object_put(value);
    return result;
}
