/*
 * A reservation is a set of ports that may have trees in reservation mode. A port belongs to one
 * reservation at most. The tenancy owns the reservations. This code does no I/O.
 */
#ifndef MODEL_POLICY_RESERVATIONS_H
#define MODEL_POLICY_RESERVATIONS_H

#include <uthash.h>

#include "model/alloc/placement.h"
#include "model/policy/tenancy.h"

enum {
    RESERVATION_MAX_ID = 128
};

struct reserved_port {
    uint64_t guid;
    struct reservation *reservation;
    UT_hash_handle hh;
};

struct reservation {
    char id[RESERVATION_MAX_ID + 1];
    uint16_t pkey;
    int64_t max_trees; /* 0 means no limit */
    UT_hash_handle hh;
    size_t port_count;
    struct reserved_port ports[];
};

/* The input of reservation_put(), which copies all of it. */
struct reservation_terms {
    const char *id;
    uint16_t pkey;
    int64_t max_trees;
    const uint64_t *guids; /* duplicates are ignored */
    size_t guid_count;
};

/* Returns true if only reserved ports get trees. Under driver ufm, UFM enforces that instead. */
bool reservations_apply(const struct settings *settings);

/* Both return NULL if there is none. The result is valid until it is replaced or removed. */
struct reservation *reservation_find(const struct tenancy *tenancy, const char *id);
struct reservation *reservation_of_port(const struct tenancy *tenancy, uint64_t port_guid);

/*
 * Creates the reservation, or replaces the one with the same id. Returns -1, sets the error and
 * changes nothing if the id is invalid, a port is in another reservation, or memory runs out.
 */
int reservation_put(struct tenancy *tenancy, const struct reservation_terms *terms,
                    struct error *error);
/* Removes the reservation from the tenancy and frees it. */
void reservation_remove(struct tenancy *tenancy, struct reservation *reservation);

/* Returns an array that the caller owns. When out of memory, it fails json_is_whole(). */
json_object *reservation_guids_json(const struct reservation *reservation);
/* Returns true if the tree has a port of the reservation, and so counts against its limit. */
bool reservation_carries(const struct tenancy *tenancy, const struct reservation *reservation,
                         const struct tree *tree);

#endif
