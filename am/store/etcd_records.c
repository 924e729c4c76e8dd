#include "am/store/etcd_records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/store/daily_sums.h"
#include "common/base64.h"
#include "common/clock.h"
#include "common/number.h"

#define RECORDS "records/"
/* Rows that are not read at start. */
#define BOOKS "books/"
#define STAGED "staged/"
#define COMMITTED_KEY "committed"
#define FORMAT_KEY "format"
#define FORMAT "2"
/* It is format 2 without charges, so writing the format is all that migrates it. */
#define FIRST_FORMAT "1"
/* Stands for a deletion among staged rows. No JSON text or file looks like it. */
#define DELETED "\x7f"

enum {
    /* etcd takes 128 operations and 1.5 MB in one request, unless it is told otherwise. */
    MAX_OPERATIONS = 120,
    MAX_BYTES = 1 << 20,
    PIECE_BYTES = 400000,
    PIECE_DIGITS = 6,
    PAIRS_PER_PAGE = 500,
    CALL_MS = 1500,
    READ_MS = 5000,
    /* For etcd to elect another leader of its own. */
    PATIENCE_MS = 4000,
    RETRY_MS = 50,
};

struct etcd_records {
    const struct am_settings *settings;
    struct election *election;
    struct etcd *etcd;
    int64_t revision;   /* of our last write to SEQUENCE_KEY; 0 while that is in doubt */
    bool may_be_staged; /* a large commit may be half applied */
};

/* Operations that are yet to be sent. */
struct batch {
    json_object *operations;
    size_t bytes;
};

static json_object *key_of(const struct etcd_records *records, const char *name)
{
    return etcd_key(records->etcd, name, strlen(name));
}

static json_object *put_of(json_object *key, const char *value, size_t length)
{
    json_put(key, "value", json_new_base64(value, length));
    return etcd_wrap("request_put", key);
}

static json_object *comparison(const struct etcd_records *records, const char *key,
                               bool of_creation, int64_t revision)
{
    json_object *compare = key_of(records, key);

    json_put_text(compare, "target", of_creation ? "CREATE" : "MOD");
    json_put_int(compare, of_creation ? "create_revision" : "mod_revision", revision);
    return compare;
}

/*
 * Every write compares the election, so that a former leader changes nothing. It also follows on
 * our last write, so that one which timed out cannot land after a later one.
 */
static int try_transaction(struct etcd_records *records, json_object *operations,
                           struct error *error)
{
    json_object *request = json_object_new_object(), *compares = json_object_new_array(),
                *steps = json_object_new_array();
    int64_t term = election_term(records->election);

    json_push(compares, comparison(records, LEADER_KEY, true, term > 0 ? term : -1));
    if (operations)
        json_push(compares, comparison(records, SEQUENCE_KEY, false, records->revision));
    json_push(steps, put_of(key_of(records, SEQUENCE_KEY), "", 0));
    for (size_t i = 0; i < json_length(operations); i++)
        json_push(steps, json_object_get(json_object_array_get_idx(operations, i)));
    json_put(request, "compare", compares);
    json_put(request, "success", steps);
    json_object *reply = etcd_call(records->etcd, "kv/txn", request, CALL_MS, error);
    bool has_succeeded = json_get_bool(reply, "succeeded");
    if (reply && !has_succeeded)
        error_format(error, "etcd refused the write: this daemon is no longer the active one");
    records->revision =
        has_succeeded ? etcd_number(json_get(reply, "header", json_type_object), "revision") : 0;
    json_object_put(reply);
    return has_succeeded ? 0 : -1;
}

/* Empties the batch. Its operations are all safe to repeat. */
static int send_batch(struct etcd_records *records, struct batch *batch, struct error *error)
{
    int64_t deadline = clock_steady_ms() + PATIENCE_MS;
    int result = json_is_whole(batch->operations) ? 1 : fail_memory(error);

    while (result > 0) {
        if ((records->revision || try_transaction(records, NULL, error) == 0) &&
            try_transaction(records, batch->operations, error) == 0)
            result = 0;
        else if (election_term(records->election) <= 0 ||
                 etcd_last_fault(records->etcd) == ETCD_FULL || clock_steady_ms() >= deadline)
            result = -1;
        else
            clock_sleep_ms(RETRY_MS);
    }
    election_note_unsaved(records->election, result < 0 ? error : NULL);
    json_object_put(batch->operations);
    *batch = (struct batch){0};
    return result;
}

/* Takes over the operation. Sends the batch first if it is full. */
static int add(struct etcd_records *records, struct batch *batch, json_object *operation,
               size_t bytes, struct error *error)
{
    if ((json_length(batch->operations) == MAX_OPERATIONS || batch->bytes + bytes > MAX_BYTES) &&
        send_batch(records, batch, error) < 0) {
        json_object_put(operation);
        return -1;
    }
    if (!batch->operations && !(batch->operations = json_object_new_array())) {
        json_object_put(operation);
        return fail_memory(error);
    }
    json_push(batch->operations, operation);
    batch->bytes += bytes;
    return 0;
}

/* At least what the row's operations take in a request. */
static size_t weight_of(const struct etcd_records *records, const struct store_row *row)
{
    return 4 *
           (strlen(records->settings->etcd_prefix) + strlen(row->kind) + strlen(row->name) + 32);
}

/* A value is cut into pieces, under FOLDER KIND/NAME, a NUL, and the piece's number. */
static int add_row(struct etcd_records *records, struct batch *batch, const char *folder,
                   const struct store_row *row, const char *value, struct error *error)
{
    char key[1024 + PIECE_DIGITS + 2], end[sizeof key];
    size_t stem = (size_t)snprintf(key, 1024, "%s%s/%s", folder, row->kind, row->name) + 1;
    size_t length = value ? strlen(value) : 0, weight = weight_of(records, row) / 2;
    unsigned piece = 0;

    if (stem > 1024)
        return fail(error, "the name of the record %.100s is too long for etcd", row->name);
    for (size_t at = 0; value && (at < length || !piece); at += PIECE_BYTES, piece++) {
        size_t bytes = length - at < PIECE_BYTES ? length - at : PIECE_BYTES;
        snprintf(key + stem, sizeof key - stem, "%0*u", PIECE_DIGITS, piece);
        if (add(records, batch,
                put_of(etcd_key(records->etcd, key, stem + PIECE_DIGITS), value + at, bytes),
                bytes + weight, error) < 0)
            return -1;
    }
    snprintf(key + stem, sizeof key - stem, "%0*u", PIECE_DIGITS, piece);
    memcpy(end, key, stem);
    end[stem - 1] = '\1';
    json_object *rest =
        etcd_until(records->etcd, etcd_key(records->etcd, key, stem + PIECE_DIGITS), end, stem);
    return add(records, batch, etcd_wrap("request_delete_range", rest), weight, error);
}

static const char *home_of(const char *kind)
{
    if (!strcmp(kind, CHARGE_ROW_KIND) || !strcmp(kind, DAY_ROW_KIND))
        return BOOKS;
    return RECORDS;
}

/* Sends as many transactions as the rows need. Staged rows keep their deletions as DELETED. */
static int write_rows(struct etcd_records *records, const char *folder,
                      const struct store_row *rows, size_t count, struct error *error)
{
    bool is_staged = !strcmp(folder, STAGED);
    struct batch batch = {0};
    int result = 0;

    for (size_t i = 0; result == 0 && i < count; i++) {
        bool deletes = !rows[i].value || !strcmp(rows[i].value, DELETED);
        if (!is_staged)
            folder = home_of(rows[i].kind);
        result = add_row(records, &batch, folder, &rows[i],
                         !deletes    ? rows[i].value
                         : is_staged ? DELETED
                                     : NULL,
                         error);
    }
    if (result == 0 && batch.operations)
        return send_batch(records, &batch, error);
    json_object_put(batch.operations);
    return result;
}

/* Takes over the operations. The second may be NULL. */
static int send_operations(struct etcd_records *records, json_object *first, json_object *second,
                           struct error *error)
{
    struct batch batch = {json_object_new_array(), 0};

    json_push(batch.operations, first);
    if (second)
        json_push(batch.operations, second);
    return send_batch(records, &batch, error);
}

static int finish_row(struct piece_reader *reader, struct error *error)
{
    char *name = reader->name.data, *kind = strsep(&name, "/");
    int result = !reader->next_piece ? 0
                 : name ? row_list_add(reader->list, kind, name, buffer_text(&reader->value), error)
                        : fail(error, "a key in etcd names no record");

    buffer_free(&reader->name);
    buffer_free(&reader->value);
    reader->next_piece = 0;
    return result;
}

static int read_piece(struct piece_reader *reader, json_object *pair, struct buffer *key,
                      struct error *error)
{
    int64_t piece;

    if (!etcd_bytes(pair, "key", key) || key->length < reader->skipped + PIECE_DIGITS + 1 ||
        strlen(key->data + reader->skipped) != key->length - reader->skipped - PIECE_DIGITS - 1 ||
        !number_parse(key->data + key->length - PIECE_DIGITS, 0, INT32_MAX, &piece))
        return fail(error, "a key in etcd names no record");
    const char *name = key->data + reader->skipped;
    if (piece == 0 && finish_row(reader, error) < 0)
        return -1;
    if (piece == 0)
        buffer_printf(&reader->name, "%s", name);
    if (piece != reader->next_piece++ || strcmp(name, buffer_text(&reader->name)) ||
        !etcd_bytes(pair, "value", &reader->value))
        return fail(error, "a piece of the record %.100s is missing in etcd, or damaged", name);
    return 0;
}

int pieces_read(struct piece_reader *reader, json_object *pairs, struct error *error)
{
    int result = pairs ? 0 : finish_row(reader, error);

    for (size_t i = 0; result == 0 && i < json_length(pairs); i++) {
        struct buffer key = {0};
        result = read_piece(reader, json_object_array_get_idx(pairs, i), &key, error);
        buffer_free(&key);
    }
    return result;
}

/* Takes over the request. */
static json_object *read_range(struct etcd_records *records, json_object *request,
                               struct error *error)
{
    json_object *reply = NULL;

    for (unsigned left = 2 * etcd_member_count(records->etcd); !reply && left > 0; left--)
        reply = etcd_call(records->etcd, "kv/range", json_object_get(request),
                          left > etcd_member_count(records->etcd) ? CALL_MS : READ_MS, error);
    json_object_put(request);
    return reply;
}

/* Empties the list. Returns the first result that is not 0. */
static int pass_rows(struct row_list *list, state_row_fn each, void *context, struct error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < list->count; i++)
        result = each(context, list->rows[i].kind, list->rows[i].name, list->rows[i].value, error);
    row_list_free(list);
    return result;
}

/* Takes over the request, which is for keys below `top`. Returns as etcd_records_list does. */
static int read_pages(struct etcd_records *records, const char *top, json_object *request,
                      state_row_fn each, void *context, struct error *error)
{
    struct row_list page = {0};
    struct piece_reader reader = {
        &page, strlen(records->settings->etcd_prefix) + strlen(top), {0}, {0}, 0};
    int result = 0;

    for (bool has_more = true; has_more && result == 0;) {
        json_object *reply = read_range(records, json_object_get(request), error);
        json_object *pairs = json_get(reply, "kvs", json_type_array);
        struct buffer next = {0};
        result = !reply ? -1 : pairs ? pieces_read(&reader, pairs, error) : 0;
        has_more =
            json_get_bool(reply, "more") && json_length(pairs) &&
            etcd_bytes(json_object_array_get_idx(pairs, json_length(pairs) - 1), "key", &next);
        json_put(request, "key", json_new_base64(buffer_text(&next), next.length + 1));
        buffer_free(&next);
        json_object_put(reply);
        if (result == 0)
            result = pass_rows(&page, each, context, error);
    }
    json_object_put(request);
    if (pieces_read(&reader, NULL, result < 0 ? NULL : error) < 0)
        result = -1;
    if (result == 0)
        result = pass_rows(&page, each, context, error);
    row_list_free(&page);
    return result;
}

/* The folder is `top`, or one kind's below it. */
static int read_folder(struct etcd_records *records, const char *top, const char *folder,
                       struct row_list *list, struct error *error)
{
    json_object *request = etcd_folder(records->etcd, folder);

    json_put_int(request, "limit", PAIRS_PER_PAGE);
    return read_pages(records, top, request, row_list_add, list, error);
}

/* 1 if the key exists, 0 if not, -1 on failure. */
static int read_value(struct etcd_records *records, const char *key, struct buffer *value,
                      struct error *error)
{
    json_object *reply = read_range(records, key_of(records, key), error);
    json_object *pairs = json_get(reply, "kvs", json_type_array);
    int result = !reply ? -1 : json_length(pairs) > 0;

    if (result > 0 && value)
        etcd_bytes(json_object_array_get_idx(pairs, 0), "value", value);
    json_object_put(reply);
    return result;
}

static int clear_stage(struct etcd_records *records, struct error *error)
{
    int result = send_operations(
        records, etcd_wrap("request_delete_range", etcd_folder(records->etcd, STAGED)),
        etcd_wrap("request_delete_range", key_of(records, COMMITTED_KEY)), error);

    records->may_be_staged = result < 0;
    return result;
}

/* Staged rows count if COMMITTED_KEY was written after them, and else are thrown away. */
static int recover(struct etcd_records *records, struct error *error)
{
    struct row_list staged = {0};
    /* This write comes first, so that none which is still on its way can land after the read. */
    int result = send_operations(
        records, put_of(key_of(records, FORMAT_KEY), FORMAT, strlen(FORMAT)), NULL, error);

    if (result == 0 && (result = read_value(records, COMMITTED_KEY, NULL, error)) > 0)
        result = read_folder(records, STAGED, STAGED, &staged, error);
    if (result == 0)
        result = write_rows(records, RECORDS, staged.rows, staged.count, error);
    row_list_free(&staged);
    return result < 0 ? -1 : clear_stage(records, error);
}

int etcd_records_read(struct etcd_records *records, struct row_list *list, struct error *error)
{
    struct buffer format = {0};
    int result = read_value(records, FORMAT_KEY, &format, error);

    if (result > 0 && strcmp(buffer_text(&format), FORMAT) &&
        strcmp(buffer_text(&format), FIRST_FORMAT))
        result =
            fail(error,
                 "the state in etcd has format %.20s, and this release reads formats up to " FORMAT,
                 buffer_text(&format));
    buffer_free(&format);
    if (result < 0 || (records->may_be_staged && recover(records, error) < 0))
        return -1;
    return read_folder(records, RECORDS, RECORDS, list, error);
}

int etcd_records_read_grants(const struct am_settings *settings, struct etcd *etcd,
                             struct row_list *list, struct error *error)
{
    struct etcd_records reader = {.settings = settings, .etcd = etcd};

    return read_folder(&reader, RECORDS, RECORDS "grant/", list, error);
}

int etcd_records_list(struct etcd_records *records, const struct row_range *range,
                      state_row_fn each, void *context, struct error *error)
{
    char first[128], end[sizeof first];

    if (strcmp(range->first, range->end) >= 0)
        return 0;
    snprintf(first, sizeof first, BOOKS "%s/%s", range->kind, range->first);
    snprintf(end, sizeof end, BOOKS "%s/%s", range->kind, range->end);
    json_object *request = etcd_until(records->etcd, key_of(records, first), end, strlen(end));
    json_put_int(request, "limit", range->page ? range->page : PAIRS_PER_PAGE);
    return read_pages(records, BOOKS, request, each, context, error);
}

bool etcd_records_is_half_written(const struct etcd_records *records)
{
    return records->may_be_staged || !records->revision;
}

int etcd_records_settle(struct etcd_records *records, struct error *error)
{
    if (records->may_be_staged)
        return recover(records, error);
    /* A write that timed out cannot land after this one. */
    if (!records->revision)
        return try_transaction(records, NULL, error);
    return 0;
}

int etcd_records_drop_charges(struct etcd_records *records, struct error *error)
{
    return send_operations(
        records, etcd_wrap("request_delete_range", etcd_folder(records->etcd, BOOKS)), NULL, error);
}

static bool fits_one_transaction(const struct etcd_records *records, const struct store_row *rows,
                                 size_t count)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += weight_of(records, &rows[i]) + (rows[i].value ? strlen(rows[i].value) : 0);
    return 2 * count <= MAX_OPERATIONS && bytes <= PIECE_BYTES;
}

int etcd_records_write(struct etcd_records *records, const struct store_row *rows, size_t count,
                       struct error *error)
{
    if (records->may_be_staged && recover(records, error) < 0)
        return -1;
    bool is_staged = records->may_be_staged = !fits_one_transaction(records, rows, count);
    if (is_staged &&
        (write_rows(records, STAGED, rows, count, error) < 0 ||
         send_operations(records, put_of(key_of(records, COMMITTED_KEY), "", 0), NULL, error) < 0))
        return -1;
    if (write_rows(records, RECORDS, rows, count, error) < 0 ||
        (is_staged && clear_stage(records, error) < 0))
        return -1;
    return 0;
}

struct etcd_records *etcd_records_open(const struct am_settings *settings,
                                       struct election *election, struct error *error)
{
    struct etcd *etcd = etcd_open(settings, error);
    struct etcd_records *records = etcd ? malloc(sizeof *records) : NULL;

    if (records)
        *records = (struct etcd_records){settings, election, etcd, .may_be_staged = true};
    else
        etcd_close(etcd);
    return records;
}

void etcd_records_close(struct etcd_records *records)
{
    if (records)
        etcd_close(records->etcd);
    free(records);
}
