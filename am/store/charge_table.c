#include "am/store/charge_table.h"

#include <string.h>

#define SUMMED_COLUMNS                                                                             \
    "id, type, observed, folded, uid, since_ms, until_ms, amount, count, used, unused,"            \
    " cluster, tenant, user, reason, switch"
#define IN_RANGE " FROM charges WHERE id >= ?1 AND id < ?2 ORDER BY id"

enum column {
    ID,
    TYPE,
    OBSERVED,
    FOLDED,
    UID,
    SINCE,
    UNTIL,
    AMOUNT,
    COUNT,
    USED,
    UNUSED,
    CLUSTER,
    TENANT,
    USER,
    REASON,
    SWITCH,
    RESTART,
    JOB,
    TREES,
};

enum {
    ROWS_PER_SCAN = 250,
    WITNESS_DAYS = 14,
};

int sqlite_failure(sqlite3 *db, struct error *error)
{
    int code = sqlite3_errcode(db), system_code = sqlite3_system_errno(db);

    if (system_code && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return fail(error, "%s: %s", sqlite3_errmsg(db), strerror(system_code));
    return fail(error, "%s", sqlite3_errmsg(db));
}

int charge_table_open(struct charge_table *table, sqlite3 *db, struct error *error)
{
    const struct {
        sqlite3_stmt **statement;
        const char *sql;
    } all[] = {
        {&table->put, "INSERT OR REPLACE INTO charges VALUES"
                      " (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"},
        {&table->add_evidence,
         "UPDATE charges SET used = ?2, unused = NOT ?2 WHERE id = ?1 AND NOT used"},
        {&table->expire, "DELETE FROM charges WHERE id IN"
                         " (SELECT id FROM charges WHERE id < ?1 AND until_ms < ?2 LIMIT 200)"},
        {&table->latest, "SELECT max(id) FROM charges WHERE id < ?1"},
        {&table->read, "SELECT " SUMMED_COLUMNS IN_RANGE},
        {&table->read_details, "SELECT " SUMMED_COLUMNS ", restart, job, trees" IN_RANGE},
    };

    table->db = db;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (sqlite3_prepare_v2(db, all[i].sql, -1, all[i].statement, NULL) != SQLITE_OK)
            return sqlite_failure(db, error);
    return 0;
}

void charge_table_close(struct charge_table *table)
{
    sqlite3_finalize(table->put);
    sqlite3_finalize(table->add_evidence);
    sqlite3_finalize(table->expire);
    sqlite3_finalize(table->latest);
    sqlite3_finalize(table->read);
    sqlite3_finalize(table->read_details);
    *table = (struct charge_table){0};
}

static int run(struct charge_table *table, sqlite3_stmt *statement, struct error *error)
{
    int result = 0;

    if (sqlite3_step(statement) != SQLITE_DONE)
        result = sqlite_failure(table->db, error);
    sqlite3_reset(statement);
    return result;
}

int charge_table_put(void *context, const struct charge *charge, struct error *error)
{
    struct charge_table *table = context;
    const int64_t numbers[] = {charge->id,    charge->type,     charge->observed, charge->is_folded,
                               charge->uid,   charge->since_ms, charge->until_ms, charge->amount,
                               charge->count, charge->used,     charge->unused};
    const char *texts[] = {charge->cluster, charge->tenant, charge->user, charge->reason,
                           charge->at_switch};

    for (int i = ID; i <= UNUSED; i++)
        sqlite3_bind_int64(table->put, 1 + i, numbers[i]);
    for (int i = CLUSTER; i <= SWITCH; i++)
        sqlite3_bind_text(table->put, 1 + i, texts[i - CLUSTER], -1, SQLITE_STATIC);
    sqlite3_bind_int64(table->put, 1 + RESTART, charge->restart);
    sqlite3_bind_text(table->put, 1 + JOB, charge->job, -1, SQLITE_STATIC);
    sqlite3_bind_text(table->put, 1 + TREES, charge->trees, -1, SQLITE_STATIC);
    return run(table, table->put, error);
}

int charge_table_write_row(struct charge_table *table, const struct store_row *row,
                           struct error *error)
{
    enum evidence evidence;
    struct charge charge;
    int64_t id;

    if (!row->value || !charge_parse_name(row->name, &id, &evidence))
        return fail(error, "%.40s is no charge", row->name);
    if (evidence) {
        sqlite3_bind_int64(table->add_evidence, 1, id);
        sqlite3_bind_int(table->add_evidence, 2, evidence == EVIDENCE_USED);
        return run(table, table->add_evidence, error);
    }
    json_object *value = json_parse_object(row->value, strlen(row->value), error);
    if (!value)
        return -1;
    int result = charge_read_json(value, &charge, error);
    charge.id = id;
    if (result == 0)
        result = charge_table_put(table, &charge, error);
    json_object_put(value);
    return result;
}

static const char *text_at(sqlite3_stmt *query, enum column column, bool *is_whole)
{
    const char *text = (const char *)sqlite3_column_text(query, (int)column);

    if (!text)
        *is_whole = false;
    return text;
}

static int pass_row(sqlite3_stmt *query, const struct charge_scan *scan, struct error *error)
{
    int64_t until_ms = sqlite3_column_int64(query, UNTIL);

    if (until_ms < scan->since_ms)
        return 0;
    int64_t type = sqlite3_column_int64(query, TYPE);
    bool is_whole = type >= 0 && type < CHARGE_TYPE_COUNT;
    struct charge charge = {
        .id = sqlite3_column_int64(query, ID),
        .type = (enum charge_type)type,
        .observed = sqlite3_column_int64(query, OBSERVED),
        .is_folded = sqlite3_column_int64(query, FOLDED),
        .uid = sqlite3_column_int64(query, UID),
        .since_ms = sqlite3_column_int64(query, SINCE),
        .until_ms = until_ms,
        .amount = sqlite3_column_int64(query, AMOUNT),
        .count = sqlite3_column_int64(query, COUNT),
        .used = sqlite3_column_int64(query, USED),
        .unused = sqlite3_column_int64(query, UNUSED),
        .cluster = text_at(query, CLUSTER, &is_whole),
        .tenant = text_at(query, TENANT, &is_whole),
        .user = text_at(query, USER, &is_whole),
        .reason = text_at(query, REASON, &is_whole),
        .at_switch = text_at(query, SWITCH, &is_whole),
        .job = "",
        .trees = "",
    };
    if (scan->needs_details) {
        charge.restart = sqlite3_column_int64(query, RESTART);
        charge.job = text_at(query, JOB, &is_whole);
        charge.trees = text_at(query, TREES, &is_whole);
    }
    if (!is_whole)
        return fail(error, "a charge is damaged, or memory is short");
    return scan->each(scan->context, &charge, error);
}

int charge_table_scan(struct charge_table *table, const struct charge_scan *scan, int64_t *next,
                      struct error *error)
{
    sqlite3_stmt *query = table->read;
    int result = 1;

    if (scan->needs_details)
        query = table->read_details;
    sqlite3_bind_int64(query, 1, *next);
    sqlite3_bind_int64(query, 2, charge_first_id(scan->until_ms));
    for (int rows = 0; result > 0 && rows < ROWS_PER_SCAN; rows++) {
        int status = sqlite3_step(query);
        if (status == SQLITE_DONE)
            result = 0;
        else if (status != SQLITE_ROW)
            result = sqlite_failure(table->db, error);
        else if (pass_row(query, scan, error) < 0)
            result = -1;
    }
    if (result > 0)
        *next = sqlite3_column_int64(query, ID) + 1;
    sqlite3_reset(query);
    return result;
}

/* Moves the time back to the start of the last day on which an earlier charge began, or to 0. */
static int go_back_a_day(struct charge_table *table, int64_t *ms, struct error *error)
{
    int result = 0;

    sqlite3_bind_int64(table->latest, 1, charge_first_id(*ms));
    if (sqlite3_step(table->latest) == SQLITE_ROW)
        *ms = (sqlite3_column_int64(table->latest, 0) >> CHARGE_SERIAL_BITS) / DAY_MS * DAY_MS;
    else
        result = sqlite_failure(table->db, error);
    sqlite3_reset(table->latest);
    return result;
}

int charge_table_expire(struct charge_table *table, int64_t now_ms, struct error *error)
{
    int64_t proven_ms = now_ms;

    for (int day = 0; day < WITNESS_DAYS; day++)
        if (go_back_a_day(table, &proven_ms, error) < 0)
            return -1;
    int64_t before_ms = proven_ms - CHARGES_KEPT_MS;
    sqlite3_bind_int64(table->expire, 1, charge_first_id(before_ms));
    sqlite3_bind_int64(table->expire, 2, before_ms);
    if (run(table, table->expire, error) < 0)
        return -1;
    return sqlite3_changes(table->db);
}
