#include "am/store/state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "am/store/etcd_records.h"
#include "am/store/state_file.h"
#include "common/clock.h"
#include "common/directory.h"
#include "common/log.h"

enum {
    ELECTION_POLL_MS = 50
};

struct state {
    const char *directory;
    struct state_file *file; /* one of these two */
    struct etcd_records *records;
    struct row_list rows;    /* from etcd, until they are restored */
    struct file_times files; /* as they are in etcd */
    state_row_fn each;
    void *context;
};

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

/* NULL on failure, also if the directory has a state file with records. */
static struct state_file *write_new_file(const char *directory, const struct row_list *list,
                                         struct error *error)
{
    struct state_file *file = state_file_open(directory, refuse_row, NULL, error);

    if (file && state_file_write(file, list->rows, list->count, error) == 0)
        return file;
    state_file_close(file);
    return NULL;
}

int state_check(struct state *state, struct error *error)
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
    struct state_file *fresh = write_new_file(state->directory, &list, error);
    row_list_free(&list);
    if (!fresh)
        return fail(error, "%s has been removed, and cannot be made again: %s", path, error->text);
    state_file_abandon(state->file);
    state->file = fresh;
    return 1;
}

int state_write(struct state *state, const struct store_row *rows, size_t count,
                struct error *error)
{
    int result = state_check(state, error);

    if (result > 0)
        log_warning("the state file had been removed, and is made again");
    if (result < 0)
        return -1;
    return state->records ? etcd_records_write(state->records, rows, count, error)
                          : state_file_write(state->file, rows, count, error);
}

int state_back_up(struct state *state, char path[PATH_MAX], struct error *error)
{
    char directory[PATH_MAX];
    struct row_list list = {0};
    struct state_file *copy = NULL;

    path_in(state->directory, "backup", directory);
    unlink(path_in(directory, "state.db-wal", path));
    unlink(path_in(directory, "state.db", path));
    if ((state->records ? etcd_records_read(state->records, &list, error)
                        : state_file_read(state->file, row_list_add, &list, error)) == 0 &&
        rows_add_files(&list, state->directory, &(struct file_times){0}, error) == 0)
        copy = write_new_file(directory, &list, error);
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
    free(state);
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
    int64_t count =
        file && state_write(state, list.rows, list.count, error) == 0 ? (int64_t)list.count : -1;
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
    struct state_file *file = result < 0 ? NULL : write_new_file(state->directory, &records, error);
    int64_t count = file && etcd_records_write(state->records, all->rows, all->count, error) == 0
                        ? (int64_t)records.count
                        : -1;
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
