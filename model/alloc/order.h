/* A request in the fabric's terms: its rails, and the trees that each would need. */
#ifndef MODEL_ALLOC_ORDER_H
#define MODEL_ALLOC_ORDER_H

#include "model/alloc/choose.h"
#include "model/alloc/state.h"

struct order {
    struct allocator *allocator;
    const struct alloc_request *request;
    /* The hosts, or in a request by GUIDs the adapters: once each, in the job's order. */
    struct listed_node {
        uint32_t node, position; /* in the fabric, and in the request */
    } * listed;
    uint32_t width;  /* adapters in a rail: the nodes that are no spares */
    uint32_t *nodes; /* those, group by group */
    unsigned rail_count, host_rails;
    unsigned wanted, groups;
    uint32_t *adapters; /* by rail, then by node */
    uint32_t *terminals;
    struct demand *demands; /* by rail, then by group */
    struct rail *rails;
    struct choice choice;
    enum tree_type measured; /* the type that the demands' heights are for */
    /*
     * NULL unless NVLink domains shape the groups. If they do, `width`, `groups` and `adapters`
     * cover only the trees' members, and this keeps what they were for the whole job.
     */
    struct division {
        uint32_t width;
        unsigned groups;
        uint32_t *adapters;
        uint32_t *group_of; /* by node, as nvlink_divide writes it */
        uint32_t *starts;   /* by group, and one more: where its members begin in a rail */
        uint32_t *members;  /* by place in a rail: the node */
    } * division;
};

/* Which of the rules a search is to keep. */
enum view {
    VIEW_LIVE,
    VIEW_ANY_CABLE, /* as if no tree owned a cable */
    VIEW_IDLE,      /* as if no job held anything */
};

/* Returns REASON_NONE, or why not, with a sentence in the error. Call order_free either way. */
enum reason order_init(struct order *order, struct allocator *allocator,
                       const struct alloc_request *request, struct error *error);
void order_free(struct order *order);

/*
 * Points the search at the view, and fills order->choice with the rails worth a search in it.
 * Returns -1 when out of memory or interrupted.
 */
int order_shortlist(struct order *order, enum tree_type type, enum view view);
/* The same, and then chooses order->wanted of them. */
enum search_result order_solve(struct order *order, enum tree_type type, enum view view);

/* Whether SHARP on `fewer` rails is expected to beat no SHARP on `all`, and so may be suggested. */
bool order_fewer_rails_pay(unsigned fewer, unsigned all);

/* The adapter's host if that serves one job at a time, as under UFM; else NULL. */
const struct fabric_host *order_whole_host(const struct order *order, uint32_t adapter);
/* Whether the adapter, or such a host, serves as many jobs as it may. */
bool order_adapter_is_full(const struct order *order, uint32_t adapter);

/* The chosen rails' trees. -1 when out of memory, and the placement is left empty. */
int order_placement(const struct order *order, enum tree_type type, struct placement *placement);

/* Fills in the demand's terminals, for which it must have room, from its members. */
void demand_find_terminals(struct demand *demand, struct allocator *allocator);
/* Gives the tree the route's id, root and links. -1 when out of memory, with the tree unchanged. */
int tree_follow_route(struct tree *tree, const struct fabric *fabric, const struct route *route);

#endif
