/* What UFM says that it holds: its SHARP reservations, or its PKeys. */
#ifndef AM_DRIVER_UFM_LISTING_H
#define AM_DRIVER_UFM_LISTING_H

#include "model/policy/tenancy.h"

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
    uint16_t within_pkey;      /* that a reservation names; 0 for none, or the default */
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
    struct port_owner {
        uint64_t guid;
        size_t entry;
    } * owners; /* of all entries' ports, by GUID and then by entry */
    size_t owner_count;
    /* Beside PKeys: the reservations, among which UFM mirrors them; or why it did not list them. */
    struct listing *mirror;
    struct error mirror_problem;
};

/* Members that it does not know are ignored. On failure the listing is left empty. */
int listing_parse(enum listing_kind kind, const char *text, size_t length, struct listing *listing,
                  struct error *error);
/* Takes from a second list of PKeys, which has no members, whether SHARP is switched off. */
int listing_add_states(struct listing *listing, const char *text, size_t length,
                       struct error *error);
void listing_free(struct listing *listing);
/* The first entry from that index on that has the port, or the listing's count. */
size_t listing_find_owner(const struct listing *listing, uint64_t guid, size_t from);
const struct listed_port *listed_find_port(const struct listed *entry, uint64_t guid);

#endif
