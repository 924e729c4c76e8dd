/* What is kept of a fabric to tell whether a stored state is this fabric's, and fits it. No I/O. */
#ifndef AM_STORE_OUTLINE_H
#define AM_STORE_OUTLINE_H

#include "am/store/rows.h"
#include "model/fabric/fabric.h"

struct outline;

enum likeness {
    FABRIC_SAME,
    FABRIC_CHANGED,
    FABRIC_OTHER, /* no switch or adapter in common */
    FABRIC_UNTOLD,
};

/* It borrows nothing. NULL when out of memory. */
struct outline *outline_of(const struct fabric *fabric, bool is_discovered);
void outline_free(struct outline *outline);
/* Differs between fabrics that differ in a switch, a cable, an adapter or a host's name. */
uint64_t outline_digest(const struct outline *outline);
/* Adds "digest" and "guids", which is all that outline_compare needs. */
void outline_put_json(const struct outline *outline, json_object *object);

/* FABRIC_UNTOLD if that is no outline. */
enum likeness outline_compare(struct outline *outline, json_object *stored);
/*
 * Compares with the trees of stored grants. FABRIC_CHANGED means that a running job would lose a
 * part of one, and `job` then names it. FABRIC_UNTOLD if there are no trees.
 */
enum likeness outline_compare_grants(struct outline *outline, const struct row_list *grants,
                                     struct error *job);

#endif
