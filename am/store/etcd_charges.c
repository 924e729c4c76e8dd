#include "am/store/etcd_charges.h"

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

static int drop_day(void *context, const char *kind, const char *name, const char *value,
                    struct error *error)
{
    struct row_list *changes = context;

    (void)value;
    if (row_list_add(changes, kind, name, NULL, error) < 0)
        return -1;
    return changes->count >= DAYS_PER_PAGE;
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
        result = list_days(records, 0, now_ms - CHARGES_KEPT_MS - LONGEST_DAY_MS, drop_day,
                           &folder.changes, error);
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
