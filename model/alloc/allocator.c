#include "model/alloc/allocator.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/alloc/state.h"

int allocator_check_settings(const struct settings *settings, struct error *error)
{
    struct device_table table;

    return device_table_init(&table, settings->switch_capacities, error);
}

/* What each thread that searches needs for itself. */
static int make_working_space(struct allocator *allocator, const struct settings *settings)
{
    const struct fabric *fabric = allocator->fabric;
    struct graph *graph = &allocator->graph;
    size_t parts = (size_t)fabric->switch_count + fabric->adapter_count + fabric->host_count;

    if (ledger_init(&allocator->ledger, graph) < 0 || capacity_init(&allocator->idle, graph) < 0 ||
        search_init(&allocator->search, graph, settings) < 0 ||
        !(allocator->seen = calloc(parts + 1, sizeof(bool))))
        return -1;
    if (!settings->dynamic_tree_allocation)
        allocator->search.static_trees = &allocator->static_trees;
    return 0;
}

static int prepare(struct allocator *allocator, struct error *error)
{
    const struct settings *settings = allocator->settings;

    if (graph_init(&allocator->graph, allocator->fabric, settings, error) < 0)
        return -1;
    if (make_working_space(allocator, settings) < 0 ||
        host_index_init(&allocator->hosts, allocator->fabric) < 0 ||
        (!settings->dynamic_tree_allocation &&
         static_trees_build(&allocator->static_trees, &allocator->graph,
                            (uint32_t)settings->max_trees_to_build) < 0))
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
    search_free(&allocator->search);
    if (!allocator->original) {
        static_trees_free(&allocator->static_trees);
        host_index_free(&allocator->hosts);
        free(allocator->drains);
    }
    graph_free(&allocator->graph);
    graph_free(&allocator->other_graph);
    free(allocator->seen);
    free(allocator);
}

static struct rules rules_of(const struct settings *settings)
{
    return (struct rules){settings->reservation_max_jobs_per_hca,
                          (unsigned)settings->tree_search_budget, settings->driver == DRIVER_UFM};
}

void allocator_read_rules(struct allocator *allocator)
{
    if (allocator->settings)
        allocator->rules = rules_of(allocator->settings);
}

struct allocator *allocator_snapshot(const struct allocator *original)
{
    struct allocator *snapshot = calloc(1, sizeof *snapshot);

    if (!snapshot)
        return NULL;
    snapshot->fabric = original->fabric;
    snapshot->original = original;
    snapshot->hosts = original->hosts;
    snapshot->static_trees = original->static_trees;
    if (graph_share(&snapshot->graph, &original->graph) == 0 &&
        make_working_space(snapshot, original->settings) == 0 &&
        snapshot_share_drains(snapshot) == 0)
        return snapshot;
    allocator_free(snapshot);
    return NULL;
}

int snapshot_refresh(struct allocator *snapshot)
{
    snapshot->rules = rules_of(snapshot->original->settings);
    snapshot->search.interrupted = false;
    return ledger_follow(&snapshot->ledger, &snapshot->original->ledger);
}

int snapshot_add_claim(struct allocator *snapshot, const struct holding *claim)
{
    struct holding *holding = holding_replica(claim);

    if (!holding)
        return -1;
    ledger_enter(&snapshot->ledger, holding);
    snapshot->ledger.takings--; /* the original has taken nothing */
    holding->serial = 0;        /* and has no such holding */
    holding->is_claim = true;
    return 0;
}

static int prepare_graph(struct graph *graph)
{
    const struct fabric *fabric = graph->fabric;

    for (enum tree_type type = TREE_SAT; type <= TREE_LLT; type++) {
        for (uint32_t i = 0; i < fabric->switch_count; i++) {
            if (!fabric->switches[i].adapter_count || !bitset_has(graph->capable[type], i))
                continue;
            if (graph_prepare_balls(graph, type, i) < 0)
                return -1;
        }
    }
    return 0;
}

int allocator_prepare(struct allocator *allocator)
{
    if (allocator->drain_count && prepare_graph(&allocator->other_graph) < 0)
        return -1;
    return prepare_graph(&allocator->graph);
}

void allocator_stop_when(struct allocator *allocator, bool (*must_stop)(void))
{
    allocator->search.must_stop = must_stop;
}

void snapshot_interrupt(struct allocator *snapshot)
{
    snapshot->search.interrupted = true;
}

bool proposal_is_stale(const struct proposal *proposal, const struct allocator *allocator)
{
    return proposal->holding && proposal->basis != allocator->ledger.takings;
}

struct holding *allocator_book(struct allocator *allocator, struct proposal *proposal)
{
    struct holding *holding = proposal->holding;

    if (!holding || proposal_is_stale(proposal, allocator))
        return NULL;
    proposal->holding = NULL;
    ledger_enter(&allocator->ledger, holding);
    return holding;
}

void allocator_release(struct allocator *allocator, struct holding *holding)
{
    if (holding)
        ledger_close(&allocator->ledger, holding);
}

struct holding *allocator_outline(const struct allocator *allocator, const struct holder *holder,
                                  struct placement *placement)
{
    struct holding *holding = holding_create(holder, placement);

    for (uint32_t i = 0; holding && i < holding->placement.tree_count; i++)
        booking_follow_tree(holding->bookings[i], &allocator->graph, &holding->placement.trees[i]);
    return holding;
}

struct holding *allocator_restore(struct allocator *allocator, const struct holder *holder,
                                  struct placement *placement, unsigned *missing)
{
    struct holding *holding = allocator_outline(allocator, holder, placement);
    unsigned lacking = 0;

    for (uint32_t i = 0; holding && i < holding->placement.tree_count; i++)
        lacking += holding->bookings[i]->missing;
    if (holding)
        ledger_enter(&allocator->ledger, holding);
    if (missing)
        *missing = lacking;
    return holding;
}

void allocator_enter(struct allocator *allocator, struct holding *holding, bool is_claim)
{
    holding->is_claim = is_claim;
    ledger_enter(&allocator->ledger, holding);
}

void allocator_lift(struct allocator *allocator, struct holding *holding)
{
    ledger_lift(&allocator->ledger, holding);
}

uint64_t allocator_revision(const struct allocator *allocator)
{
    return allocator->ledger.last_serial + allocator->ledger.closings;
}

uint64_t holding_serial(const struct holding *holding)
{
    return holding->serial;
}

/* "mlx5_0+mlx5_1:1" names mlx5_0:1 and mlx5_1:1. */
static bool is_named(const char *names, const char *label)
{
    for (size_t length; (length = strcspn(names, "+")); names += length + (names[length] == '+'))
        if (!strncasecmp(label, names, length) && (!label[length] || label[length] == ':'))
            return true;
    return false;
}

enum reach allocator_host_reach(const struct allocator *allocator, uint32_t index,
                                const struct shape *shape)
{
    const struct fabric *fabric = allocator->fabric;
    const struct fabric_host *host = &fabric->hosts[index];
    const struct ledger *ledger = &allocator->ledger;
    int64_t limit = allocator->settings->reservation_max_jobs_per_hca;
    bool streams = shape->type == TREE_SAT;
    unsigned wanted = 0, to_leaf = 0, to_fabric = 0;

    if (shape->needs_usual_rails && host->rail_count < host->usual_rails)
        return REACH_NOWHERE;
    for (uint32_t i = 0; allocator->settings->driver == DRIVER_UFM && i < host->adapter_count; i++)
        if (ledger->adapters[host->rails[i]].jobs)
            return REACH_NOWHERE;
    for (uint32_t i = 0; i < host->rail_count; i++) {
        uint32_t adapter = host->rails[i], leaf = fabric->adapters[adapter].switch_index;
        const struct adapter_load *load = &ledger->adapters[adapter];
        if (shape->hcas[0] && !is_named(shape->hcas, allocator->graph.labels[adapter]))
            continue;
        if (bitset_has(allocator->graph.drained_adapters, adapter)) {
            if (shape->hcas[0] || shape->needs_usual_rails)
                return REACH_NOWHERE;
            continue;
        }
        wanted++;
        if ((limit && load->jobs >= limit) || (streams && load->streams) || leaf == FABRIC_NONE ||
            !bitset_has(ledger->capacity.roomy[shape->type], leaf))
            continue;
        to_leaf++;
        to_fabric += !streams || ledger->capacity.loads[leaf].free_cables;
    }
    wanted = shape->rails ? shape->rails : wanted;
    return !wanted || to_leaf < wanted ? REACH_NOWHERE
           : to_fabric < wanted        ? REACH_LEAF
                                       : REACH_FABRIC;
}

const struct holder *holding_holder(const struct holding *holding)
{
    return &holding->holder;
}

const struct holding *allocator_next_holding(const struct allocator *allocator,
                                             const struct holding *previous)
{
    return previous ? previous->next : allocator->ledger.holdings;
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
    return !ledger->holdings && capacity_equal(&ledger->capacity, &allocator->idle);
}

bool allocator_adapter_is_held(const struct allocator *allocator, uint32_t adapter)
{
    return allocator->ledger.adapters[adapter].jobs > 0;
}
