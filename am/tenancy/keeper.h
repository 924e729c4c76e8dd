/*
 * Changes to tenants, PKeys and reservations that outlast a restart. Each takes effect at once, has
 * the jobs that wait try again, and reaches the disk with the journal's next commit.
 */
#ifndef AM_TENANCY_KEEPER_H
#define AM_TENANCY_KEEPER_H

#include "am/core/core.h"
#include "am/tenancy/reservations.h"

struct keeper {
    struct core *core;
    struct record_reader pkey_reader, reservation_reader;
    struct note *notes;
};

struct daemon;

/* Call before the state is read; core->tenancy must be set. */
void keeper_init(struct keeper *keeper, struct core *core);
/* Call once the state is read. */
int keeper_start(struct keeper *keeper, struct error *error);
/* Call once the core is gone. */
void keeper_free(struct keeper *keeper);
struct keeper *keeper_of(const struct daemon *daemon);

/* Tells the waiter when all changes so far are on disk. Fails only when out of memory. */
int keeper_await(struct keeper *keeper, struct save_waiter *waiter, struct error *error);

/* A failure of these changes nothing. */
/* Takes over the REST API's new table, which differs from the old in this PKey alone. */
int keeper_put_pkeys(struct keeper *keeper, uint16_t pkey, struct pkey_table *table,
                     struct error *error);
int keeper_put_reservation(struct keeper *keeper, const struct reservation_terms *terms,
                           struct error *error);
int keeper_remove_reservation(struct keeper *keeper, struct reservation *reservation,
                              struct error *error);

/*
 * Applies those of "max_jobs", "max_trees" and "entitled" that the object has to the tenant, or if
 * that is NULL to all without a value of their own. Checks them all first.
 */
int tenant_change(struct core *core, const char *tenant, json_object *changes, struct error *error);

#endif
