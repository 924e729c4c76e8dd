/*
 * The charges in etcd, whose quota has no room for a year of them: those that ended two weeks ago
 * are folded into daily sums. Every call blocks.
 */
#ifndef AM_STORE_ETCD_CHARGES_H
#define AM_STORE_ETCD_CHARGES_H

#include "am/store/daily_sums.h"
#include "am/store/etcd_records.h"

#define ETCD_UNFOLDED_MS (14 * DAY_MS)

/* Reads through a connection of its own, so commits may go on meanwhile, but no folding. */
int etcd_charges_scan(const struct am_settings *settings, const struct charge_scan *scan,
                      struct error *error);
/*
 * Folds a few old charges from the id *next on, which it moves past them, or else drops an
 * expired day. Returns 1 if there may be more to do, and 0 at the end. After a failure, the sums
 * may be half written until etcd_records_settle succeeds.
 */
int etcd_charges_tidy(struct etcd_records *records, int64_t now_ms, int64_t *next,
                      struct error *error);

/* Charges on their way from a state file. Zero it, and set the first two members. */
struct charge_packer {
    struct row_list *list;
    int64_t now_ms;
    struct daily_sums sums;
};

/* A charge_fn that adds a recent charge to the list, and an older one to the sums. */
int charge_packer_add(void *packer, const struct charge *charge, struct error *error);

#endif
