/* The search for one tree. In dynamic mode it is exact: it fails only if no tree exists. */
#ifndef MODEL_ALLOC_SEARCH_H
#define MODEL_ALLOC_SEARCH_H

#include <stdatomic.h>

#include "model/alloc/capacity.h"

#define NO_HEIGHT UINT32_MAX
#define NO_ID UINT32_MAX

/* One tree that is wanted. */
struct demand {
    const uint32_t *members; /* adapters */
    uint32_t member_count;
    uint32_t *terminals; /* their switches, once each */
    uint32_t terminal_count;
    uint32_t preferred_id;  /* or NO_ID */
    uint32_t lowest;        /* its height on an idle fabric, or NO_HEIGHT: see search_measure */
    uint64_t *lowest_roots; /* the roots of those lowest trees */
    struct route route;
    bool placed; /* whether the route is taken from the capacity, for the time being */
};

/* Something that one tree must do without, so that another of the same job can have it. */
struct ban {
    const struct demand *demand;
    enum ban_kind {
        BAN_SWITCH,
        BAN_ID,     /* `detail` on the switch */
        BAN_BUNDLE, /* every cable from the switch to the switch `detail` */
        BAN_CABLE,  /* the cable `detail`: static trees cannot use its twin instead */
    } kind;
    uint32_t index, detail;
};

struct static_trees;

struct search {
    struct graph *graph;
    const struct static_trees *static_trees; /* NULL in dynamic mode */
    unsigned slack;
    bool nearest_root_first;

    /* The question, which callers set. */
    struct capacity *capacity;
    enum tree_type type;
    bool needs_free_cables;
    const struct ban *bans;
    size_t ban_count;

    /* Once another thread sets this, no route is found any more, and the results mean nothing. */
    atomic_bool interrupted;
    bool (*must_stop)(void); /* optional; a yes has the same effect */

    /* Working space. */
    uint64_t *allowed, *allowed_with_id, *roots, *in_tree, *orphans, *parents, *rings;
    uint32_t *tally;      /* by switch; zero between uses */
    const uint64_t **rim; /* room for a row of the matrix for each switch */
};

static inline bool search_is_interrupted(const struct search *search)
{
    if (search->must_stop && search->must_stop())
        return true;
    return atomic_load_explicit(&search->interrupted, memory_order_relaxed);
}

/* -1 when out of memory; call search_free even then. */
int search_init(struct search *search, struct graph *graph, const struct settings *settings);
void search_free(struct search *search);

/* Frees what search_measure gave it. */
void demand_free(struct demand *demand);

/* Sets demand->lowest for search->type and makes room for the route. -1 when out of memory. */
int search_measure(struct search *search, struct demand *demand);
/* Fills in demand->route with the lowest tree there is, and takes nothing. */
bool search_route(struct search *search, struct demand *demand);
/*
 * Leaving ids and bans aside, the switches that could be the root of the demand's tree, and those
 * that could be a terminal's parent.
 */
void search_survey(struct search *search, const struct demand *demand, uint64_t *roots,
                   uint64_t *parents);

/* Gives demand->route an id that is free on all its switches, if there is one. */
bool search_pick_id(const struct search *search, struct demand *demand);
unsigned search_height_limit(const struct search *search, const struct demand *demand);

/* The matrix of the cables that the question allows. */
static inline const uint64_t *search_cables(const struct search *search)
{
    return search->needs_free_cables ? search->capacity->open : search->graph->adjacent;
}

#endif
