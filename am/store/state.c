#include "am/store/state.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "am/store/etcd_charges.h"
#include "am/store/state_file.h"
#include "common/clock.h"
#include "common/directory.h"
#include "common/log.h"

enum {
    ELECTION_POLL_MS = 50,
    TIDY_REST_MS = 3600 * 1000,
    TIDY_RETRY_MS = 10 * 1000,
};

struct state {
    const char *directory;
    struct state_file *file; /* one of these two */
    struct etcd_records *records;
    struct row_list rows;    /* from etcd, until they are restored */
    struct file_times files; /* as they are in etcd */
    state_row_fn each;
    void *context;
    const struct am_settings *settings;
    /* `in_use` guards the file and the records. Whoever has `next_turn` gets it next. */
    pthread_mutex_t in_use, next_turn;
    /* Scans share it. Folding has it alone, since it moves charges from one key to another. */
    pthread_rwlock_t folding;
    bool may_be_half_folded;
    int64_t tidy_at, tidy_next_id;
    int64_t clock_lead_ms; /* of the wall clock over the steady one, when last seen; else 0 */
};

/* A scan takes the lock again and again, and with one mutex alone a commit might never get it. */
static void lock(struct state *state)
{
    pthread_mutex_lock(&state->next_turn);
    pthread_mutex_lock(&state->in_use);
    pthread_mutex_unlock(&state->next_turn);
}

static void unlock(struct state *state)
{
    pthread_mutex_unlock(&state->in_use);
}

static bool is_file_row(const char *kind)
{
    return !strcmp(kind, FILE_ROW_KIND);
}

static const char *path_in(const char *directory, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

static int unpack_files(const struct row_list *list, const char *directory, struct error *error)
{
    int result = directory_create(directory, 0700, error);

    for (size_t i = 0; result == 0 && i < list->count; i++)
        if (is_file_row(list->rows[i].kind))
            result =
                row_write_file(directory, list->rows[i].name, list->rows[i].value, false, error);
    return result;
}

struct state *state_open(const struct am_settings *settings, struct election *election,
                         struct error *error)
{
    struct state *state = settings->persistent_dir ? calloc(1, sizeof *state) : NULL;

    if (!state) {
        error_format(error, settings->persistent_dir
                                ? "out of memory"
                                : "persistent_dir is not set; sharp_am never runs without saving");
        return NULL;
    }
    state->directory = settings->persistent_dir;
    state->settings = settings;
    pthread_mutex_init(&state->in_use, NULL);
    pthread_mutex_init(&state->next_turn, NULL);
    pthread_rwlock_init(&state->folding, NULL);
    if (election && (!(state->records = etcd_records_open(settings, election, error)) ||
                     etcd_records_read(state->records, &state->rows, error) < 0 ||
                     unpack_files(&state->rows, state->directory, error) < 0)) {
        state_close(state);
        return NULL;
    }
    return state;
}

/* A state file has such rows only if it was restored from a backup. */
static int restore_row(void *context, const char *kind, const char *name, const char *value,
                       struct error *error)
{
    const struct state *state = context;

    return is_file_row(kind) ? row_write_file(state->directory, name, value, true, error)
                             : state->each(state->context, kind, name, value, error);
}

int state_restore(struct state *state, state_row_fn each, void *context, struct error *error)
{
    char path[PATH_MAX];
    int result = 0;

    state->each = each;
    state->context = context;
    if (!state->records)
        return (state->file = state_file_open(state->directory, restore_row, state, error)) ? 0
                                                                                            : -1;
    if (!state->rows.count && access(path_in(state->directory, "state.db", path), F_OK) == 0)
        log_warning("etcd has no state, and %s is not read; see sharp_am --move-state", path);
    for (size_t i = 0; result == 0 && i < state->rows.count; i++) {
        const struct store_row *row = &state->rows.rows[i];
        result = restore_row(state, row->kind, row->name, row->value, error);
    }
    row_list_free(&state->rows);
    return result < 0 ? fail(error, "cannot use the state in etcd: %s", error->text) : 0;
}

/* Before the records, so that no grant is in etcd without the prefix that names it in UFM. */
static int send_changed_files(struct state *state, struct error *error)
{
    struct file_times times = state->files;
    struct row_list files = {0};
    int result = rows_add_files(&files, state->directory, &times, error);

    if (result == 0 && files.count &&
        (result = etcd_records_write(state->records, files.rows, files.count, error)) == 0)
        state->files = times;
    row_list_free(&files);
    return result;
}

static int refuse_row(void *context, const char *kind, const char *name, const char *value,
                      struct error *error)
{
    (void)context, (void)kind, (void)name, (void)value;
    return fail(error, "it has records already");
}

/* A charge_source_fn for a file that no other thread uses. */
static int scan_file(void *file, const struct charge_scan *scan, struct error *error)
{
    int64_t next = 0;
    int result = 1;

    while (result > 0)
        result = charge_table_scan(state_file_charges(file), scan, &next, error);
    return result;
}

static int scan_etcd(struct state *state, const struct charge_scan *scan, struct error *error)
{
    int result;

    pthread_rwlock_rdlock(&state->folding);
    if (state->may_be_half_folded)
        result = fail(error, "a write to etcd has failed; try again shortly");
    else
        result = etcd_charges_scan(state->settings, scan, error);
    pthread_rwlock_unlock(&state->folding);
    return result;
}

int state_scan_charges(struct state *state, const struct charge_scan *scan, struct error *error)
{
    int64_t next = 0;
    int result = 1;

    if (state->records)
        return scan_etcd(state, scan, error);
    while (result > 0) {
        lock(state);
        result = charge_table_scan(state_file_charges(state->file), scan, &next, error);
        unlock(state);
    }
    return result;
}

/* Returns whether there may be more to do, or -1. */
static int fold_in_etcd(struct state *state, int64_t now_ms, struct error *error)
{
    if (pthread_rwlock_trywrlock(&state->folding) != 0)
        return 1;
    lock(state);
    int result = etcd_charges_tidy(state->records, now_ms, &state->tidy_next_id, error);
    state->may_be_half_folded = result < 0 && etcd_records_is_half_written(state->records);
    unlock(state);
    pthread_rwlock_unlock(&state->folding);
    return result;
}

/* Folding cannot be undone, so a clock that has leapt ahead gets a day in which to be put right. */
static void rest_after_leap(struct state *state, int64_t now_ms)
{
    int64_t lead_ms = now_ms - clock_steady_ms();

    if (state->clock_lead_ms && lead_ms > state->clock_lead_ms + DAY_MS)
        state->tidy_at = clock_steady_ms() + DAY_MS;
    state->clock_lead_ms = lead_ms;
}

void state_tidy(struct state *state, int64_t now_ms)
{
    struct error error;
    int result;

    rest_after_leap(state, now_ms);
    if (clock_steady_ms() < state->tidy_at)
        return;
    if (state->records) {
        result = fold_in_etcd(state, now_ms, &error);
    } else {
        lock(state);
        result = charge_table_expire(state_file_charges(state->file), now_ms, &error);
        unlock(state);
    }
    if (result == 0)
        state->tidy_at = clock_steady_ms() + TIDY_REST_MS;
    if (result < 0) {
        log_warning("cannot clear old charges away: %s", error.text);
        state->tidy_at = clock_steady_ms() + TIDY_RETRY_MS;
    }
}

/* NULL on failure, also if the directory has a state file with records. */
static struct state_file *write_new_file(const char *directory, const struct row_list *list,
                                         charge_source_fn source, void *context,
                                         struct error *error)
{
    struct state_file *file = state_file_open(directory, refuse_row, NULL, error);

    if (file && state_file_fill(file, list->rows, list->count, source, context, error) == 0)
        return file;
    state_file_close(file);
    return NULL;
}

static int check(struct state *state, struct error *error)
{
    struct row_list list = {0};
    char path[PATH_MAX];

    if (state->records)
        return send_changed_files(state, error);
    if (!state_file_is_displaced(state->file))
        return 0;
    if (access(path_in(state->directory, "state.db", path), F_OK) == 0)
        return fail(error, "%s has been replaced; restart sharp_am to use the new file", path);
    if (state_file_read(state->file, row_list_add, &list, error) < 0) {
        row_list_free(&list);
        return -1;
    }
    state_file_unlock(state->file);
    struct state_file *fresh =
        write_new_file(state->directory, &list, scan_file, state->file, error);
    row_list_free(&list);
    if (!fresh)
        return fail(error, "%s has been removed, and cannot be made again: %s", path, error->text);
    state_file_abandon(state->file);
    state->file = fresh;
    return 1;
}

int state_check(struct state *state, struct error *error)
{
    lock(state);
    int result = check(state, error);
    unlock(state);
    return result;
}

int state_write(struct state *state, const struct store_row *rows, size_t count,
                struct error *error)
{
    lock(state);
    int result = check(state, error);
    if (result > 0)
        log_warning("the state file had been removed, and is made again");
    if (result >= 0 && state->records)
        result = etcd_records_write(state->records, rows, count, error);
    else if (result >= 0)
        result = state_file_write(state->file, rows, count, error);
    unlock(state);
    return result;
}

struct snapshot {
    struct state *state;
    int64_t until_ms;
};

/* A charge that began after the records were read would count beside its grant's restored one. */
static int scan_snapshot(void *context, const struct charge_scan *scan, struct error *error)
{
    const struct snapshot *snapshot = context;
    struct charge_scan earlier = *scan;

    earlier.until_ms = snapshot->until_ms;
    return state_scan_charges(snapshot->state, &earlier, error);
}

static int read_records(struct snapshot *snapshot, struct row_list *list, struct error *error)
{
    struct state *state = snapshot->state;
    int result;

    lock(state);
    snapshot->until_ms = clock_wall_us() / 1000 + 1;
    if (state->records)
        result = etcd_records_read(state->records, list, error);
    else
        result = state_file_read(state->file, row_list_add, list, error);
    unlock(state);
    if (result < 0)
        return -1;
    char value[64];
    snprintf(value, sizeof value, "{\"taken_ms\":%" PRId64 "}", snapshot->until_ms);
    return row_list_add(list, BOOKS_ROW_KIND, BOOKS_BACKUP_NAME, value, error);
}

int state_back_up(struct state *state, char path[PATH_MAX], struct error *error)
{
    char directory[PATH_MAX];
    struct row_list list = {0};
    struct state_file *copy = NULL;
    struct snapshot snapshot = {.state = state};

    path_in(state->directory, "backup", directory);
    unlink(path_in(directory, "state.db-wal", path));
    unlink(path_in(directory, "state.db", path));
    if (read_records(&snapshot, &list, error) == 0 &&
        rows_add_files(&list, state->directory, &(struct file_times){0}, error) == 0)
        copy = write_new_file(directory, &list, scan_snapshot, &snapshot, error);
    int result =
        copy && realpath(directory, path) && strlen(path) < PATH_MAX - sizeof "/state.db" ? 0 : -1;
    if (result == 0)
        memcpy(path + strlen(path), "/state.db", sizeof "/state.db");
    state_file_close(copy);
    row_list_free(&list);
    return result;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    if (state->file && state_file_is_displaced(state->file))
        state_file_abandon(state->file);
    else
        state_file_close(state->file);
    etcd_records_close(state->records);
    row_list_free(&state->rows);
    pthread_mutex_destroy(&state->in_use);
    pthread_mutex_destroy(&state->next_turn);
    pthread_rwlock_destroy(&state->folding);
    free(state);
}

/* Adds the file's charges to its records, and writes them all in one commit. */
static int send_to_etcd(struct state *state, struct state_file *file, struct row_list *list,
                        struct error *error)
{
    struct charge_packer packer = {.list = list, .now_ms = clock_wall_us() / 1000};
    struct charge_scan scan = {.until_ms = INT64_MAX,
                               .needs_details = true,
                               .each = charge_packer_add,
                               .context = &packer};
    int result = scan_file(file, &scan, error);

    if (result == 0)
        result = daily_sums_list(&packer.sums, list, error);
    daily_sums_free(&packer.sums);
    /* A move from etcd that was cut short may have left its charges behind. */
    if (result == 0)
        result = etcd_records_drop_charges(state->records, error);
    if (result == 0)
        result = state_write(state, list->rows, list->count, error);
    return result;
}

static int64_t move_to_etcd(struct state *state, struct error *error)
{
    char path[PATH_MAX], moved[PATH_MAX];
    struct row_list list = {0};

    for (size_t i = 0; i < state->rows.count; i++)
        if (!is_file_row(state->rows.rows[i].kind))
            return fail(error, "etcd has a state already, under that etcd_prefix");
    if (access(path_in(state->directory, "state.db", path), F_OK) < 0)
        return fail(error, "there is no %s", path);
    state->each = row_list_add;
    state->context = &list;
    struct state_file *file = state_file_open(state->directory, restore_row, state, error);
    int64_t count = file && send_to_etcd(state, file, &list, error) == 0 ? (int64_t)list.count : -1;
    state_file_close(file);
    row_list_free(&list);
    if (count >= 0 && rename(path, path_in(state->directory, "state.db.moved", moved)) < 0)
        return fail(error, "the state is in etcd, but %s cannot be renamed: %s", path,
                    strerror(errno));
    return count;
}

/* etcd's copy goes last, so that a failure loses nothing. */
static int64_t move_to_sqlite(struct state *state, struct error *error)
{
    struct row_list *all = &state->rows, records = {0};
    int result = all->count ? 0 : fail(error, "etcd has no state under that etcd_prefix");

    for (size_t i = 0; result == 0 && i < all->count; i++) {
        if (!is_file_row(all->rows[i].kind))
            result = row_list_add(&records, all->rows[i].kind, all->rows[i].name,
                                  all->rows[i].value, error);
        free(all->rows[i].value);
        all->rows[i].value = NULL;
    }
    struct snapshot whole = {.state = state, .until_ms = INT64_MAX};
    struct state_file *file = NULL;
    int64_t count = -1;
    if (result == 0)
        file = write_new_file(state->directory, &records, scan_snapshot, &whole, error);
    if (file && etcd_records_write(state->records, all->rows, all->count, error) == 0 &&
        etcd_records_drop_charges(state->records, error) == 0)
        count = (int64_t)records.count;
    state_file_close(file);
    row_list_free(&records);
    return count;
}

/* A daemon that has crashed keeps its lease for a while. */
static int await_election(const struct am_settings *settings, struct election *election,
                          struct error *error)
{
    int64_t deadline = clock_steady_ms() + 1000 * (settings->etcd_lease + 2);
    struct error why;

    while (!election_term(election) && clock_steady_ms() < deadline)
        clock_sleep_ms(ELECTION_POLL_MS);
    if (election_term(election) > 0)
        return 0;
    if (election_explain(election, &why) == STANDING_READY)
        return fail(error, "cannot move the state; stop every sharp_am first: %s", why.text);
    return fail(error, "cannot move the state: %s", why.text);
}

int64_t state_move(const struct am_settings *settings, struct outline *outline,
                   enum store_kind target, struct error *error)
{
    struct election *election = election_start(settings, error);

    if (election)
        election_set_proof(election, outline, &(struct error){"out of memory"});
    else
        outline_free(outline);
    struct state *state = election && await_election(settings, election, error) == 0
                              ? state_open(settings, election, error)
                              : NULL;
    int64_t count = !state                 ? -1
                    : target == STORE_ETCD ? move_to_etcd(state, error)
                                           : move_to_sqlite(state, error);

    state_close(state);
    election_stop(election);
    return count;
}
