/* Sets of ports that may have trees in reservation mode. A port is in one at most. No I/O. */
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
    int64_t max_trees; /* 0 is no limit */
    UT_hash_handle hh;
    size_t port_count;
    struct reserved_port ports[];
};

struct reservation_terms {
    const char *id;
    uint16_t pkey;
    int64_t max_trees;
    const uint64_t *guids; /* one that is named twice counts once */
    size_t guid_count;
};

/* Whether only reserved ports get trees. Under driver ufm that is UFM's business. */
bool reservations_apply(const struct settings *settings);
struct reservation *reservation_find(const struct tenancy *tenancy, const char *id);
struct reservation *reservation_of_port(const struct tenancy *tenancy, uint64_t port_guid);
/* Makes it, or replaces the one of that id. Fails, changing nothing, if a port is in another. */
int reservation_put(struct tenancy *tenancy, const struct reservation_terms *terms,
                    struct error *error);
void reservation_remove(struct tenancy *tenancy, struct reservation *reservation);
/* The caller owns the array. */
json_object *reservation_guids_json(const struct reservation *reservation);
/* Whether the tree counts against the reservation's limit: whether it has any of its ports. */
bool reservation_carries(const struct tenancy *tenancy, const struct reservation *reservation,
                         const struct tree *tree);

#endif
