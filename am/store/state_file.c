#include "am/store/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/directory.h"
#include "common/log.h"

#define APPLICATION_ID 1397248592 /* "SHRP" */
#define FORMAT 2
#define FIRST_FORMAT 1
#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

/* clang-format off */
#define FROM_FIRST_FORMAT CHARGE_TABLE_SCHEMA "PRAGMA user_version = " TEXT_OF(FORMAT) ";"

static const char schema[] =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
    "BEGIN;"
    "PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
    "CREATE TABLE records (kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,"
    " checksum INTEGER NOT NULL, PRIMARY KEY (kind, name));"
    FROM_FIRST_FORMAT
    "COMMIT;";
/* clang-format on */

struct state_file {
    char path[PATH_MAX];
    int directory; /* holds the lock */
    struct stat opened;
    sqlite3 *db;
    sqlite3_stmt *put, *drop;
    struct charge_table charges;
    bool has_first_format;
};

/* FNV-1a. SQLite checks its own structure, but would not notice a changed digit in a key. */
static int64_t checksum(const char *kind, const char *name, const char *value)
{
    const char *parts[] = {kind, name, value};
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *at = parts[i]; *at; at++)
            hash = (hash ^ (unsigned char)*at) * 16777619U;
    return hash;
}

static int execute(sqlite3 *db, const char *sql, struct error *error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : sqlite_failure(db, error);
}

static int query_text(sqlite3 *db, const char *sql, char *text, size_t size, struct error *error)
{
    sqlite3_stmt *query;
    int result = 0;

    if (sqlite3_prepare_v2(db, sql, -1, &query, NULL) != SQLITE_OK ||
        sqlite3_step(query) != SQLITE_ROW || !sqlite3_column_text(query, 0))
        result = sqlite_failure(db, error);
    else
        snprintf(text, size, "%s", (const char *)sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    return result;
}

static int lock_directory(struct state_file *file, const char *directory, struct error *error)
{
    struct stat status;

    if (directory_create(directory, 0700, error) < 0)
        return -1;
    file->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->directory < 0 || fstat(file->directory, &status) < 0 || access(directory, W_OK) < 0)
        return fail(error, "cannot use persistent_dir %s: %s", directory, strerror(errno));
    if (status.st_mode & S_IWOTH)
        return fail(error, "anyone can write to persistent_dir %s; chmod it to 700", directory);
    if (flock(file->directory, LOCK_EX | LOCK_NB) < 0)
        return fail(error, "another sharp_am is using persistent_dir %s", directory);
    return 0;
}

/* Made under another name, so that a file that is empty or incomplete is always a damaged one. */
static int create(struct state_file *file, struct error *error)
{
    char fresh[PATH_MAX + 8];
    sqlite3 *db = NULL;

    if (renameat(file->directory, "state.db-wal", file->directory, "state.db-wal.orphan") == 0)
        log_warning("%s is gone; its log is kept as state.db-wal.orphan", file->path);
    unlinkat(file->directory, "state.new-wal", 0);
    snprintf(fresh, sizeof fresh, "%.*snew", (int)strlen(file->path) - 2, file->path);
    int fd = open(fresh, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    close(fd);
    int result = sqlite3_open(fresh, &db) == SQLITE_OK ? execute(db, schema, error)
                                                       : sqlite_failure(db, error);
    if (result == 0)
        result = execute(db, "PRAGMA wal_checkpoint(TRUNCATE)", error);
    sqlite3_close(db);
    if (result == 0 && (rename(fresh, file->path) < 0 || fsync(file->directory) < 0))
        return fail(error, "%s", strerror(errno));
    return result;
}

static int check(struct state_file *file, struct error *error)
{
    struct stat status;
    char answer[200];

    if (stat(file->path, &status) == 0 && status.st_size == 0)
        return fail(error, "it is empty");
    if (sqlite3_open_v2(file->path, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return sqlite_failure(file->db, error);
    /* Closing would otherwise copy the log into a file that we are to leave alone. */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (execute(file->db, "PRAGMA locking_mode = EXCLUSIVE", error) < 0 ||
        query_text(file->db, "PRAGMA application_id", answer, sizeof answer, error) < 0)
        return -1;
    if (strcmp(answer, TEXT_OF(APPLICATION_ID)))
        return fail(error, "it is not sharp_am's");
    if (query_text(file->db, "PRAGMA user_version", answer, sizeof answer, error) < 0)
        return -1;
    file->has_first_format = !strcmp(answer, TEXT_OF(FIRST_FORMAT));
    if (!file->has_first_format && strcmp(answer, TEXT_OF(FORMAT)))
        return fail(error, "it has format %s, and this release reads formats up to %d", answer,
                    FORMAT);
    /* Checking the charges too would make each start as slow as a year's report. */
    if (query_text(file->db, "PRAGMA integrity_check(records)", answer, sizeof answer, error) < 0)
        return -1;
    return strcmp(answer, "ok") ? fail(error, "%s", answer) : 0;
}

static int read_rows(sqlite3 *db, state_row_fn each, void *context, struct error *error)
{
    sqlite3_stmt *query;
    int result = 0, status = sqlite3_prepare_v2(
                        db, "SELECT kind, name, value, checksum FROM records ORDER BY kind, name",
                        -1, &query, NULL);

    while (query && result == 0 && (status = sqlite3_step(query)) == SQLITE_ROW) {
        const char *kind = (const char *)sqlite3_column_text(query, 0);
        const char *name = (const char *)sqlite3_column_text(query, 1);
        const char *value = (const char *)sqlite3_column_text(query, 2);
        if (!kind || !name || !value ||
            checksum(kind, name, value) != sqlite3_column_int64(query, 3))
            result = fail(error, "the record %s fails its checksum", name ? name : "(null)");
        else
            result = each(context, kind, name, value, error);
    }
    if (result == 0 && status != SQLITE_DONE)
        result = sqlite_failure(db, error);
    sqlite3_finalize(query);
    return result;
}

static int prepare_writing(struct state_file *file, struct error *error)
{
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (chmod(file->path, 0600) < 0 || stat(file->path, &file->opened) < 0)
        return fail(error, "%s", strerror(errno));
    if (execute(file->db,
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608",
                error) < 0)
        return -1;
    if (file->has_first_format &&
        execute(file->db, "BEGIN IMMEDIATE;" FROM_FIRST_FORMAT "COMMIT;", error) < 0)
        return -1;
    if (charge_table_open(&file->charges, file->db, error) < 0)
        return -1;
    if (sqlite3_prepare_v2(file->db, "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", -1,
                           &file->put, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(file->db, "DELETE FROM records WHERE kind = ? AND name = ?", -1,
                           &file->drop, NULL) != SQLITE_OK)
        return sqlite_failure(file->db, error);
    return 0;
}

static int open_in(struct state_file *file, const char *directory, state_row_fn each, void *context,
                   struct error *error)
{
    struct error cause;

    if (lock_directory(file, directory, error) < 0)
        return -1;
    if (snprintf(file->path, sizeof file->path, "%s/state.db", directory) >= (int)sizeof file->path)
        return fail(error, "persistent_dir is too long");
    if (access(file->path, F_OK) < 0 && create(file, &cause) < 0)
        return fail(error, "cannot create %s: %s", file->path, cause.text);
    if (check(file, &cause) < 0 || read_rows(file->db, each, context, &cause) < 0)
        return fail(error,
                    "cannot use the state file %s: %s. It is kept as it is. If it is damaged, "
                    "restore it, or move it away to start with no grants",
                    file->path, cause.text);
    if (prepare_writing(file, &cause) < 0)
        return fail(error, "cannot write to %s: %s", file->path, cause.text);
    return 0;
}

struct state_file *state_file_open(const char *directory, state_row_fn each, void *context,
                                   struct error *error)
{
    struct state_file *file = calloc(1, sizeof *file);

    if (!file) {
        error_format(error, "out of memory");
        return NULL;
    }
    file->directory = -1;
    if (open_in(file, directory, each, context, error) == 0)
        return file;
    state_file_close(file);
    return NULL;
}

static int write_row(struct state_file *file, const struct store_row *row, struct error *error)
{
    sqlite3_stmt *statement = row->value ? file->put : file->drop;

    if (!strcmp(row->kind, CHARGE_ROW_KIND))
        return charge_table_write_row(&file->charges, row, error);
    sqlite3_bind_text(statement, 1, row->kind, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, row->name, -1, SQLITE_STATIC);
    if (row->value) {
        sqlite3_bind_text(statement, 3, row->value, -1, SQLITE_STATIC);
        sqlite3_bind_int64(statement, 4, checksum(row->kind, row->name, row->value));
    }
    int result = sqlite3_step(statement) == SQLITE_DONE ? 0 : sqlite_failure(file->db, error);
    sqlite3_reset(statement);
    return result;
}

static void roll_back(struct state_file *file)
{
    if (!sqlite3_get_autocommit(file->db))
        execute(file->db, "ROLLBACK", NULL);
}

int state_file_write(struct state_file *file, const struct store_row *rows, size_t count,
                     struct error *error)
{
    return state_file_fill(file, rows, count, NULL, NULL, error);
}

int state_file_fill(struct state_file *file, const struct store_row *rows, size_t count,
                    charge_source_fn source, void *context, struct error *error)
{
    struct charge_scan copy = {.until_ms = INT64_MAX,
                               .needs_details = true,
                               .each = charge_table_put,
                               .context = &file->charges};

    roll_back(file); /* the last one may have failed, for want of memory */
    int result = execute(file->db, "BEGIN IMMEDIATE", error);

    for (size_t i = 0; i < count && result == 0; i++)
        result = write_row(file, &rows[i], error);
    if (result == 0 && source)
        result = source(context, &copy, error);
    if (result == 0)
        result = execute(file->db, "COMMIT", error);
    if (result < 0)
        roll_back(file);
    return result;
}

int state_file_read(struct state_file *file, state_row_fn each, void *context, struct error *error)
{
    return read_rows(file->db, each, context, error);
}

struct charge_table *state_file_charges(struct state_file *file)
{
    roll_back(file);
    return &file->charges;
}

bool state_file_is_displaced(const struct state_file *file)
{
    struct stat status;

    if (stat(file->path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return status.st_ino != file->opened.st_ino || status.st_dev != file->opened.st_dev;
}

void state_file_unlock(struct state_file *file)
{
    flock(file->directory, LOCK_UN);
}

/* SQLite deletes its log by name on closing, and that name is the new file's by now. */
void state_file_abandon(struct state_file *file)
{
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    state_file_close(file);
}

void state_file_close(struct state_file *file)
{
    if (!file)
        return;
    charge_table_close(&file->charges);
    sqlite3_finalize(file->put);
    sqlite3_finalize(file->drop);
    sqlite3_close(file->db);
    if (file->directory >= 0)
        close(file->directory);
    free(file);
}
