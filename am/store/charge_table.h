/* The table of charges in a state file. Every call blocks, and one thread at a time may call. */
#ifndef AM_STORE_CHARGE_TABLE_H
#define AM_STORE_CHARGE_TABLE_H

#include <sqlite3.h>

#include "am/core/charge.h"
#include "am/core/seams.h"

#define CHARGE_TABLE_SCHEMA                                                                        \
    "CREATE TABLE charges (id INTEGER PRIMARY KEY, type INTEGER NOT NULL,"                         \
    " observed INTEGER NOT NULL, folded INTEGER NOT NULL, uid INTEGER NOT NULL,"                   \
    " since_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL, amount INTEGER NOT NULL,"              \
    " count INTEGER NOT NULL, used INTEGER NOT NULL, unused INTEGER NOT NULL,"                     \
    " cluster TEXT NOT NULL, tenant TEXT NOT NULL, user TEXT NOT NULL, reason TEXT NOT NULL,"      \
    " switch TEXT NOT NULL, restart INTEGER NOT NULL, job TEXT NOT NULL, trees TEXT NOT NULL);"

/* Zero is closed. */
struct charge_table {
    sqlite3 *db;
    sqlite3_stmt *put, *add_evidence, *expire, *latest, *read, *read_details;
};

/* Borrows the database. Call charge_table_close even after failure. */
int charge_table_open(struct charge_table *table, sqlite3 *db, struct error *error);
void charge_table_close(struct charge_table *table);

/* These two are part of the caller's transaction. The first is a charge_fn. */
int charge_table_put(void *table, const struct charge *charge, struct error *error);
int charge_table_write_row(struct charge_table *table, const struct store_row *row,
                           struct error *error);
/*
 * Scans a few hundred charges from the id *next on, which it moves past them. Returns 1
 * if there may be more, and 0 at the end.
 */
int charge_table_scan(struct charge_table *table, const struct charge_scan *scan, int64_t *next,
                      struct error *error);
/*
 * Deletes a few of the charges that are no longer kept, and returns how many. The clock may be
 * wrong, so their age counts only up to the last 14 days on which other charges began.
 */
int charge_table_expire(struct charge_table *table, int64_t now_ms, struct error *error);

/* Sets the error to the database's last, and returns -1. */
int sqlite_failure(sqlite3 *db, struct error *error);

#endif
