/* The state in etcd, as docs/state.md lays it out. Every call blocks. */
#ifndef AM_STORE_ETCD_RECORDS_H
#define AM_STORE_ETCD_RECORDS_H

#include "am/core/charge.h"
#include "am/store/election.h"
#include "am/store/rows.h"

struct etcd_records;

/*
 * Borrows both. Every write is refused once the election is lost. Without an election it is only
 * for etcd_records_list. NULL on failure.
 */
struct etcd_records *etcd_records_open(const struct am_settings *settings,
                                       struct election *election, struct error *error);
void etcd_records_close(struct etcd_records *records);

/* Completes a commit that was cut short, and adds all rows to the list, by kind and name. */
int etcd_records_read(struct etcd_records *records, struct row_list *list, struct error *error);
/* Adds the grants to the list. It writes nothing, so a standby may call it. */
int etcd_records_read_grants(const struct am_settings *settings, struct etcd *etcd,
                             struct row_list *list, struct error *error);
/*
 * Writes all the rows or none, however many and large they are. After a failure it may still have
 * written all; the next write that succeeds is sure to come after it.
 */
int etcd_records_write(struct etcd_records *records, const struct store_row *rows, size_t count,
                       struct error *error);

/* Whether a write that failed may have been applied in part, or may yet land. */
bool etcd_records_is_half_written(const struct etcd_records *records);
/* Leaves no earlier write half applied, or still on its way. */
int etcd_records_settle(struct etcd_records *records, struct error *error);

/* The charges or the days with names from `first` to before `end`. */
struct row_range {
    const char *kind;
    char first[CHARGE_NAME_SIZE], end[CHARGE_NAME_SIZE];
    unsigned page; /* how many to fetch at a time; 0 for many */
};

/* Passes them to `each`, by name. That may return 1 to stop, which is then the result. */
int etcd_records_list(struct etcd_records *records, const struct row_range *range,
                      state_row_fn each, void *context, struct error *error);
/* Deletes all charges and days. */
int etcd_records_drop_charges(struct etcd_records *records, struct error *error);

/* Pieces of values, in the order of their keys, being joined to rows. Zero it first. */
struct piece_reader {
    struct row_list *list;
    size_t skipped; /* bytes at the start of each key */
    struct buffer name, value;
    unsigned next_piece;
};

/* Takes the "kvs" of a range's reply; and at the end NULL, after which the reader is freed. */
int pieces_read(struct piece_reader *reader, json_object *pairs, struct error *error);

#endif
