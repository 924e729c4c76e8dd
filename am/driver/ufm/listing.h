/* What UFM says that it holds: its SHARP reservations, or its PKeys. */
#ifndef AM_DRIVER_UFM_LISTING_H
#define AM_DRIVER_UFM_LISTING_H

#include "am/policy/tenancy.h"

enum listing_kind {
    LISTING_RESERVATIONS,
    LISTING_PKEYS,
    LISTING_KINDS
};

struct listed_port {
    uint64_t guid;
    bool full; /* always, in a reservation */
};

struct listed {
    char *name;                /* a reservation's id, or a PKey's partition name */
    uint16_t pkey;             /* without the membership bit; 0 for a reservation */
    bool sharp_off;            /* UFM says so; silence is on */
    bool empty;                /* UFM lists no port at all */
    struct listed_port *ports; /* by GUID, each once */
    size_t port_count;
};

/* Zero is an empty listing. */
struct listing {
    enum listing_kind kind;
    struct listed *entries; /* by PKey, then by name */
    size_t count;
};

/* Members that it does not know are ignored. On failure the listing is left empty. */
int listing_parse(enum listing_kind kind, const char *text, size_t length, struct listing *listing,
                  struct error *error);
void listing_free(struct listing *listing);
const struct listed_port *listed_find_port(const struct listed *entry, uint64_t guid);

#endif
