#include "am/store/etcd_charges.h"

#include <stdio.h>
#include <string.h>

enum {
    CHARGES_PER_FOLD = 40,
    DAYS_PER_PAGE = 4,
    /* No day is longer than this, whatever the clocks do. */
    LONGEST_DAY_MS = 25 * 3600 * 1000,
};

/* Joins each charge with the rows of evidence that follow it. */
struct joiner {
    /* Is told of each charge, and of evidence whose charge is gone, for which it gets NULL. */
    int (*each)(struct joiner *joiner, const struct charge *charge, struct error *error);
    int64_t id;
    json_object *value;
    bool has_row[EVIDENCE_USED + 1];
};

static int joiner_flush(struct joiner *joiner, struct error *error)
{
    struct charge charge;
    int result = 0;

    if (joiner->value)
        result = charge_read_json(joiner->value, &charge, error);
    if (joiner->value && result == 0) {
        charge.id = joiner->id;
        for (enum evidence each = EVIDENCE_UNUSED; each <= EVIDENCE_USED; each++)
            if (joiner->has_row[each])
                charge_add_evidence(&charge, each);
        result = joiner->each(joiner, &charge, error);
    } else if (joiner->id && result == 0) {
        result = joiner->each(joiner, NULL, error);
    }
    json_object_put(joiner->value);
    *joiner = (struct joiner){.each = joiner->each};
    return result;
}

static int joiner_add(void *context, const char *kind, const char *name, const char *value,
                      struct error *error)
{
    struct joiner *joiner = context;
    enum evidence evidence;
    int64_t id;

    (void)kind;
    if (!charge_parse_name(name, &id, &evidence))
        return fail(error, "the key %.40s in etcd names no charge", name);
    int result = 0;
    if (id != joiner->id)
        result = joiner_flush(joiner, error);
    if (result != 0)
        return result;
    joiner->id = id;
    joiner->has_row[evidence] = true;
    if (evidence)
        return 0;
    joiner->value = json_parse_object(value, strlen(value), error);
    if (!joiner->value)
        return -1;
    return 0;
}

/* Returns what etcd_records_list does. */
static int list_charges(struct etcd_records *records, int64_t first_id, int64_t end_id,
                        struct joiner *joiner, struct error *error)
{
    struct row_range range = {.kind = CHARGE_ROW_KIND};

    charge_format_name(first_id, EVIDENCE_NONE, range.first);
    charge_format_name(end_id, EVIDENCE_NONE, range.end);
    int result = etcd_records_list(records, &range, joiner_add, joiner, error);
    if (result == 0)
        result = joiner_flush(joiner, error);
    json_object_put(joiner->value);
    return result;
}

static int list_days(struct etcd_records *records, int64_t since_ms, int64_t until_ms,
                     state_row_fn each, void *context, struct error *error)
{
    struct row_range range = {.kind = DAY_ROW_KIND, .page = DAYS_PER_PAGE};

    charge_format_name(charge_first_id(since_ms), EVIDENCE_NONE, range.first);
    charge_format_name(charge_first_id(until_ms), EVIDENCE_NONE, range.end);
    return etcd_records_list(records, &range, each, context, error);
}

struct scanner {
    struct joiner joiner;
    const struct charge_scan *scan;
};

static int scan_charge(struct joiner *joiner, const struct charge *charge, struct error *error)
{
    const struct charge_scan *scan = CONTAINER_OF(joiner, struct scanner, joiner)->scan;

    if (!charge)
        return 0;
    return scan->each(scan->context, charge, error);
}

static int scan_day(void *context, const char *kind, const char *name, const char *value,
                    struct error *error)
{
    const struct scanner *scanner = context;

    (void)kind, (void)name;
    return day_read(value, scanner->scan->each, scanner->scan->context, error);
}

int etcd_charges_scan(const struct am_settings *settings, const struct charge_scan *scan,
                      struct error *error)
{
    struct etcd_records *records = etcd_records_open(settings, NULL, error);
    struct scanner scanner = {.joiner = {.each = scan_charge}, .scan = scan};

    if (!records)
        return -1;
    int result = list_days(records, scan->since_ms - LONGEST_DAY_MS, scan->until_ms, scan_day,
                           &scanner, error);
    if (result == 0)
        result = list_charges(records, 0, charge_first_id(scan->until_ms), &scanner.joiner, error);
    etcd_records_close(records);
    return result;
}

struct folder {
    struct joiner joiner;
    struct daily_sums sums;
    struct etcd_records *records;
    struct row_list changes;
    int64_t before_ms, next;
    unsigned count;
};

static int add_stored_day(void *sums, const char *kind, const char *name, const char *value,
                          struct error *error)
{
    (void)kind, (void)name;
    return day_read(value, daily_sums_add, sums, error);
}

static int load_day(struct daily_sums *sums, const char *name, struct error *error)
{
    struct folder *folder = CONTAINER_OF(sums, struct folder, sums);
    enum evidence ending;
    int64_t id = 0;

    charge_parse_name(name, &id, &ending);
    int64_t since_ms = id >> CHARGE_SERIAL_BITS;
    return list_days(folder->records, since_ms, since_ms + 1, add_stored_day, sums, error);
}

/* Returns 1 once a step has enough. */
static int fold_charge(struct joiner *joiner, const struct charge *charge, struct error *error)
{
    struct folder *folder = CONTAINER_OF(joiner, struct folder, joiner);
    char name[CHARGE_NAME_SIZE];

    folder->next = joiner->id + 1;
    if (charge && charge->until_ms >= folder->before_ms)
        return ++folder->count >= CHARGES_PER_FOLD;
    if (charge && daily_sums_add(&folder->sums, charge, error) < 0)
        return -1;
    for (enum evidence each = EVIDENCE_NONE; each <= EVIDENCE_USED; each++) {
        charge_format_name(joiner->id, each, name);
        if (joiner->has_row[each] &&
            row_list_add(&folder->changes, CHARGE_ROW_KIND, name, NULL, error) < 0)
            return -1;
    }
    return ++folder->count >= CHARGES_PER_FOLD;
}

/* Stops at the first day, whose name it copies. */
static int name_day(void *first, const char *kind, const char *name, const char *value,
                    struct error *error)
{
    (void)kind, (void)value, (void)error;
    snprintf(first, CHARGE_NAME_SIZE, "%s", name);
    return 1;
}

/*
 * The clock may be wrong, so the oldest day goes only once a day has been folded that is later by
 * all the time that is kept. Returns 1 if it goes.
 */
static int drop_oldest_day(struct etcd_records *records, int64_t now_ms, struct row_list *changes,
                           struct error *error)
{
    const int64_t kept_ms = CHARGES_KEPT_MS + LONGEST_DAY_MS;
    char oldest[CHARGE_NAME_SIZE], witness[CHARGE_NAME_SIZE];
    enum evidence ending;
    int64_t id;
    int found = list_days(records, 0, now_ms - kept_ms, name_day, oldest, error);

    if (found <= 0)
        return found;
    if (!charge_parse_name(oldest, &id, &ending))
        return fail(error, "the key %s in etcd names no day", oldest);
    int64_t expiry_ms = (id >> CHARGE_SERIAL_BITS) + kept_ms;
    found = list_days(records, expiry_ms, now_ms, name_day, witness, error);
    if (found <= 0)
        return found;
    if (row_list_add(changes, DAY_ROW_KIND, oldest, NULL, error) < 0)
        return -1;
    return 1;
}

int etcd_charges_tidy(struct etcd_records *records, int64_t now_ms, int64_t *next,
                      struct error *error)
{
    struct folder folder = {
        .joiner = {.each = fold_charge},
        .sums = {.load = load_day},
        .records = records,
        .before_ms = now_ms - ETCD_UNFOLDED_MS,
        .next = *next,
    };
    int result = etcd_records_settle(records, error);

    if (result == 0)
        result =
            list_charges(records, *next, charge_first_id(folder.before_ms), &folder.joiner, error);
    if (result >= 0 && daily_sums_list(&folder.sums, &folder.changes, error) < 0)
        result = -1;
    if (result == 0 && !folder.changes.count)
        result = drop_oldest_day(records, now_ms, &folder.changes, error);
    /* The sums and the deletions are one commit, so a takeover finds each charge in one of them. */
    if (result >= 0 && folder.changes.count) {
        result = 1;
        if (etcd_records_write(records, folder.changes.rows, folder.changes.count, error) < 0)
            result = -1;
    }
    *next = 0;
    if (result > 0)
        *next = folder.next;
    row_list_free(&folder.changes);
    daily_sums_free(&folder.sums);
    return result;
}

int charge_packer_add(void *context, const struct charge *charge, struct error *error)
{
    struct charge_packer *packer = context;
    char name[CHARGE_NAME_SIZE];
    int result;

    if (charge->is_folded || charge->until_ms < packer->now_ms - ETCD_UNFOLDED_MS)
        return daily_sums_add(&packer->sums, charge, error);
    json_object *value = json_object_new_object();
    charge_put_json(value, charge);
    charge_format_name(charge->id, EVIDENCE_NONE, name);
    const char *text = json_text(value);
    if (text)
        result = row_list_add(packer->list, CHARGE_ROW_KIND, name, text, error);
    else
        result = fail_memory(error);
    json_object_put(value);
    return result;
}
