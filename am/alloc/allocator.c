#include "am/alloc/allocator.h"

#include <stdlib.h>

#include "am/alloc/decide.h"
#include "am/alloc/refusal.h"

int allocator_check_settings(const struct settings *settings, struct error *error)
{
    struct device_table table;

    return device_table_init(&table, settings->switch_capacities, error);
}

static int prepare(struct allocator *allocator, struct error *error)
{
    const struct fabric *fabric = allocator->fabric;
    const struct settings *settings = allocator->settings;
    struct graph *graph = &allocator->graph;
    size_t parts = (size_t)fabric->switch_count + fabric->adapter_count + fabric->host_count;

    if (graph_init(graph, fabric, settings, error) < 0)
        return -1;
    if (ledger_init(&allocator->ledger, graph) < 0 || capacity_init(&allocator->idle, graph) < 0 ||
        host_index_init(&allocator->hosts, fabric) < 0 ||
        search_init(&allocator->search, graph, settings) < 0 ||
        !(allocator->seen = calloc(parts + 1, sizeof(bool))))
        return fail_memory(error);
    if (settings->dynamic_tree_allocation)
        return 0;
    allocator->search.static_trees = &allocator->static_trees;
    if (static_trees_build(&allocator->static_trees, graph,
                           (uint32_t)settings->max_trees_to_build) < 0)
        return fail_memory(error);
    return 0;
}

struct allocator *allocator_create(const struct fabric *fabric, const struct settings *settings,
                                   struct error *error)
{
    struct allocator *allocator = calloc(1, sizeof *allocator);

    if (!allocator) {
        error_format(error, "out of memory");
        return NULL;
    }
    allocator->fabric = fabric;
    allocator->settings = settings;
    if (prepare(allocator, error) == 0)
        return allocator;
    allocator_free(allocator);
    return NULL;
}

void allocator_free(struct allocator *allocator)
{
    if (!allocator)
        return;
    ledger_free(&allocator->ledger);
    capacity_free(&allocator->idle);
    static_trees_free(&allocator->static_trees);
    search_free(&allocator->search);
    host_index_free(&allocator->hosts);
    graph_free(&allocator->graph);
    free(allocator->seen);
    free(allocator);
}

/* Call order_free either way. */
static bool place(struct order *order, struct allocator *allocator,
                  const struct alloc_request *request, struct placement *placement,
                  struct refusal *refusal)
{
    struct error error;
    enum reason reason = order_init(order, allocator, request, &error);

    *refusal = (struct refusal){0};
    if (reason != REASON_NONE) {
        refusal_set(refusal, reason, error.text);
        return false;
    }
    enum tree_type type = decide(order, refusal);
    if (type != TREE_ANY && placement && order_placement(order, type, placement) < 0)
        refusal_set(refusal, REASON_DRIVER_ERROR, "out of memory");
    return refusal->reason == REASON_NONE;
}

bool allocator_dry_run(struct allocator *allocator, const struct alloc_request *request,
                       struct placement *placement, struct refusal *refusal)
{
    struct order order;
    bool fits = place(&order, allocator, request, placement, refusal);

    order_free(&order);
    return fits;
}

static void book_order(const struct order *order, struct holding *holding)
{
    struct booking **booking = holding->bookings;

    for (unsigned group = 0; group < order->groups; group++)
        for (unsigned rail = 0; rail < order->rail_count; rail++)
            if (order->rails[rail].chosen)
                ledger_book_route(&order->allocator->ledger, *booking++,
                                  &order->rails[rail].demands[group]);
}

struct holding *allocator_reserve(struct allocator *allocator, const struct alloc_request *request,
                                  struct refusal *refusal)
{
    struct placement placement = {0};
    struct holding *holding = NULL;
    struct order order;

    if (place(&order, allocator, request, &placement, refusal)) {
        holding = ledger_open(&allocator->ledger, request->job, request->tenant, &placement);
        if (holding)
            book_order(&order, holding);
        else
            refusal_set(refusal, REASON_DRIVER_ERROR, "out of memory");
    }
    placement_free(&placement);
    order_free(&order);
    return holding;
}

void allocator_release(struct allocator *allocator, struct holding *holding)
{
    if (holding)
        ledger_close(&allocator->ledger, holding);
}

struct holding *allocator_restore(struct allocator *allocator, const char *job, const char *tenant,
                                  struct placement *placement, unsigned *missing)
{
    struct holding *holding = ledger_open(&allocator->ledger, job, tenant, placement);
    unsigned lacking = 0;

    for (uint32_t i = 0; holding && i < holding->placement.tree_count; i++) {
        ledger_book_tree(&allocator->ledger, holding->bookings[i], &holding->placement.trees[i]);
        lacking += holding->bookings[i]->missing;
    }
    if (missing)
        *missing = lacking;
    return holding;
}

const struct placement *holding_placement(const struct holding *holding)
{
    return &holding->placement;
}

bool allocator_is_empty(const struct allocator *allocator)
{
    const struct ledger *ledger = &allocator->ledger;

    for (uint32_t i = 0; i < allocator->fabric->switch_count; i++)
        if (ledger->switch_uses[i])
            return false;
    for (uint32_t i = 0; i < allocator->fabric->adapter_count; i++)
        if (ledger->adapters[i].uses || ledger->adapters[i].jobs || ledger->adapters[i].streams)
            return false;
    return !ledger->tenants && capacity_equal(&ledger->capacity, &allocator->idle);
}
