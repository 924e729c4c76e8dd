/* Who holds what. */
#ifndef MODEL_ALLOC_LEDGER_H
#define MODEL_ALLOC_LEDGER_H

#include "model/alloc/allocator.h"
#include "model/alloc/search.h"

struct booking;

/* One tree's use of one switch or adapter, on that one's list. */
struct use {
    struct use *prev, *next;
    const struct booking *booking;
    struct hop hop; /* for an adapter, only its index */
};

/* The parts of one tree that the fabric has. */
struct booking {
    struct holding *holding;
    unsigned id;
    unsigned missing; /* how many parts it lacks */
    uint32_t switch_count, adapter_count;
    struct use uses[]; /* the switches, then the adapters */
};

struct holding {
    struct holding *prev, *next;
    uint64_t serial;      /* its place in the ledger's list; a change gives it a new one */
    struct holder holder; /* the texts follow the struct */
    /* In a snapshot this has only the type and the number of trees. */
    struct placement placement;
    struct booking **bookings; /* one for each tree of the placement */
    uint64_t blamed_in;        /* the last refusal that named it */
    uint64_t suspected_in;     /* the last search for a refusal's holders that looked at it */
    uint64_t helps_in;         /* the last refusal that its end would help */
    bool is_claim;
};

struct adapter_load {
    struct use *uses;
    uint32_t jobs, streams;
};

struct ledger {
    struct capacity capacity;
    struct use **switch_uses;
    struct adapter_load *adapters;
    struct holding *holdings; /* by serial */
    uint64_t last_serial;
    uint64_t takings; /* counts the changes that took something, and so outdate proposals */
    uint64_t closings;
    bool ids_overlap; /* restored grants have used one id twice on a switch */
};

/* -1 when out of memory; call ledger_free even then. It frees all holdings. */
int ledger_init(struct ledger *ledger, const struct graph *graph);
void ledger_free(struct ledger *ledger);

/*
 * A holding outside any ledger, that has taken over the placement, with an empty booking for each
 * tree. NULL when out of memory, and the placement stays the caller's.
 */
struct holding *holding_create(const struct holder *holder, struct placement *placement);
/* A copy for a snapshot, outside any ledger. NULL when out of memory. */
struct holding *holding_replica(const struct holding *original);

/* An empty booking with room for the tree. Freed with free(); NULL when out of memory. */
struct booking *booking_create(struct holding *holding, const struct tree *tree);
/* These fill in a booking that is in no ledger: from a search, or by GUID with what the fabric has.
 */
void booking_follow_route(struct booking *booking, const struct demand *demand);
void booking_follow_tree(struct booking *booking, const struct graph *graph,
                         const struct tree *tree);

/* Takes over the holding, and books all its bookings. */
void ledger_enter(struct ledger *ledger, struct holding *holding);
/* Gives all its bookings back, and hands it to the caller, who may enter it again. */
void ledger_lift(struct ledger *ledger, struct holding *holding);
/* The same, but frees it. */
void ledger_close(struct ledger *ledger, struct holding *holding);
/*
 * Takes a holding of the ledger out of the counters that searches read, or puts it back. It stays
 * on all lists, and nothing else may change meanwhile. Returns how many parts it has.
 */
uint32_t ledger_count_holding(struct ledger *ledger, const struct holding *holding, bool counts);
/* Call after changing a holding's bookings, so that snapshots copy it again. */
void ledger_touch(struct ledger *ledger, struct holding *holding);
/* Makes the ledger hold what the original does. -1 when out of memory; it then holds less. */
int ledger_follow(struct ledger *ledger, const struct ledger *original);

void ledger_book(struct ledger *ledger, struct booking *booking);
/* Leaves the booking empty. */
void ledger_unbook(struct ledger *ledger, struct booking *booking);
/* Takes out of the holding the trees whose bookings are empty. */
void holding_remove_unbooked(struct holding *holding);

#endif
