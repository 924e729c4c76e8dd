/* Charges, folded into a sum for each day and for each user, reason and switch. */
#ifndef AM_STORE_DAILY_SUMS_H
#define AM_STORE_DAILY_SUMS_H

#include "am/core/charge.h"
#include "am/store/rows.h"

/* A row of this kind has one day's sums. Its name is that of a charge that begins with the day. */
#define DAY_ROW_KIND "day"

/* Zero is empty. Days are those of the daemon's time zone, since bills are. */
struct daily_sums {
    struct day *days;
    /* Is called when a day is first touched, to add what is stored for it. May be NULL. */
    int (*load)(struct daily_sums *sums, const char *name, struct error *error);
};

/* A charge_fn. It also takes sums. */
int daily_sums_add(void *sums, const struct charge *charge, struct error *error);
/* Adds a row for each day to the list. */
int daily_sums_list(const struct daily_sums *sums, struct row_list *list, struct error *error);
void daily_sums_free(struct daily_sums *sums);

/* Passes each sum in such a row's value to the function, with an id that no other charge has. */
int day_read(const char *value, charge_fn each, void *context, struct error *error);

#endif
