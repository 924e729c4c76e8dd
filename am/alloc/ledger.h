/* Who holds what. */
#ifndef AM_ALLOC_LEDGER_H
#define AM_ALLOC_LEDGER_H

#include <uthash.h>

#include "am/alloc/search.h"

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

struct tenant {
    char *key; /* the name in lower case */
    int64_t jobs, trees;
    struct holding *holdings;
    UT_hash_handle hh;
};

struct holding {
    struct holding *prev, *next; /* of the same tenant */
    struct tenant *tenant;
    char *job;
    struct placement placement;
    struct booking **bookings; /* one for each tree of the placement */
    uint64_t blamed_in;        /* the last refusal that named it */
};

struct adapter_load {
    struct use *uses;
    uint32_t jobs, streams;
};

struct ledger {
    struct capacity capacity;
    struct use **switch_uses;
    struct adapter_load *adapters;
    struct tenant *tenants; /* only those with holdings */
    bool ids_overlap;       /* restored grants have used one id twice on a switch */
};

/* -1 when out of memory; call ledger_free even then. It frees all holdings. */
int ledger_init(struct ledger *ledger, const struct graph *graph);
void ledger_free(struct ledger *ledger);

/* Sets *tenant, to NULL if it holds nothing. -1 when out of memory. */
int ledger_find_tenant(const struct ledger *ledger, const char *name, struct tenant **tenant);

/*
 * A holding that has taken over the placement, with room to book each tree but none booked yet.
 * NULL when out of memory, and the placement stays the caller's.
 */
struct holding *ledger_open(struct ledger *ledger, const char *job, const char *tenant,
                            struct placement *placement);
void ledger_close(struct ledger *ledger, struct holding *holding);

/* An empty booking with room for the tree. Freed with free(); NULL when out of memory. */
struct booking *booking_create(struct holding *holding, const struct tree *tree);
void ledger_book_route(struct ledger *ledger, struct booking *booking, const struct demand *demand);
/* Books by GUID what the fabric has of the tree. */
void ledger_book_tree(struct ledger *ledger, struct booking *booking, const struct tree *tree);
/* Leaves the booking empty. */
void ledger_unbook(struct ledger *ledger, struct booking *booking);
/* Takes a tree out of the holding; later ones move up. */
void ledger_remove_tree(struct ledger *ledger, struct holding *holding, uint32_t position);

#endif
