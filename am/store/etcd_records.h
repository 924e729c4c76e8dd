/* The state in etcd, as docs/state.md lays it out. Every call blocks. */
#ifndef AM_STORE_ETCD_RECORDS_H
#define AM_STORE_ETCD_RECORDS_H

#include "am/store/election.h"
#include "am/store/rows.h"

struct etcd_records;

/* Borrows both. Every write is refused once the election is lost. NULL on failure. */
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
