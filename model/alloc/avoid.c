/*
 * Keeps the search off drained places. An allocator with drains has two graphs, one of which lacks
 * those places, and changes between them. The ledger is the same for both, so that the trees which
 * are on a drained place stay booked.
 */
#include <stdio.h>
#include <stdlib.h>

#include "model/alloc/state.h"

enum {
    DRAIN_TEXT_SIZE = PLACE_NAME_SIZE + DRAIN_MAX_REASON + 32
};

/* A drain, and where its part is in this fabric. */
struct located_drain {
    struct drain drain;
    struct place_index at;
};

/* Makes the capacities agree with the graph that has just come into use. */
static void adjust_capacities(struct allocator *allocator)
{
    struct capacity *const both[] = {&allocator->ledger.capacity, &allocator->idle};

    for (size_t i = 0; i < allocator->drain_count; i++) {
        struct place_index at = allocator->drains[i].at;
        struct hop hop = {.index = at.switch_index, .up = at.end};
        for (size_t j = 0; j < COUNT_OF(both); j++) {
            if (allocator->drains[i].drain.place.kind == PLACE_SWITCH)
                capacity_update_room(both[j], at.switch_index);
            else if (at.end && allocator->heeds_drains)
                capacity_take_cable(both[j], hop);
            else if (at.end)
                capacity_give_cable(both[j], hop);
        }
    }
}

void allocator_heed_drains(struct allocator *allocator, bool heeds)
{
    if (!allocator->drain_count || heeds == allocator->heeds_drains)
        return;
    struct graph other = allocator->other_graph;
    allocator->other_graph = allocator->graph;
    allocator->graph = other;
    allocator->heeds_drains = heeds;
    adjust_capacities(allocator);
}

static void drain_graph(struct graph *graph, const struct located_drain *drain)
{
    if (drain->drain.place.kind == PLACE_FABRIC)
        for (uint32_t i = 0; i < graph->fabric->adapter_count; i++)
            graph_drain_adapter(graph, i);
    else if (drain->drain.place.kind == PLACE_SWITCH)
        graph_drain_switch(graph, drain->at.switch_index);
    else if (drain->at.end)
        graph_drain_cable(graph, drain->at.switch_index, drain->at.end);
    else
        graph_drain_adapter(graph, drain->at.adapter);
}

int allocator_set_drains(struct allocator *allocator, json_object *drains, struct error *error)
{
    size_t count = 0;

    if (!json_length(drains))
        return 0;
    allocator->drains = calloc(json_length(drains), sizeof *allocator->drains);
    if (!allocator->drains)
        return fail_memory(error);
    if (graph_init(&allocator->other_graph, allocator->fabric, allocator->settings, error) < 0)
        return -1;
    for (size_t i = 0; i < json_length(drains); i++) {
        struct located_drain *next = &allocator->drains[count];
        if (drain_from_json(json_object_array_get_idx(drains, i), &next->drain, error) < 0)
            return -1;
        if (!place_locate(allocator->fabric, &next->drain.place, &next->at))
            continue;
        drain_graph(&allocator->other_graph, next);
        count++;
    }
    allocator->drain_count = count;
    allocator_heed_drains(allocator, true);
    return 0;
}

bool allocator_has_drains(const struct allocator *allocator)
{
    return allocator->drain_count > 0;
}

int snapshot_share_drains(struct allocator *snapshot)
{
    const struct allocator *original = snapshot->original;

    if (!original->drain_count)
        return 0;
    if (graph_share(&snapshot->other_graph, &original->other_graph) < 0)
        return -1;
    snapshot->drains = original->drains;
    snapshot->drain_count = original->drain_count;
    snapshot->heeds_drains = original->heeds_drains;
    if (snapshot->heeds_drains)
        adjust_capacities(snapshot);
    return 0;
}

/* Whether the part is an adapter, its cable or a leaf, which no tree can go round. */
static bool is_at_a_member(const struct allocator *allocator, const struct located_drain *drain)
{
    if (drain->drain.place.kind == PLACE_SWITCH)
        return allocator->fabric->switches[drain->at.switch_index].adapter_count > 0;
    return drain->at.end == NULL;
}

/* Of the drains under these trees, the one most likely to be in the way. NULL if there is none. */
static const struct drain *find_culprit(const struct allocator *allocator,
                                        const struct holding *trees, size_t *count)
{
    const struct located_drain *culprit = NULL;

    *count = 0;
    for (size_t i = 0; trees && i < allocator->drain_count; i++) {
        const struct located_drain *drain = &allocator->drains[i];
        if (!placement_uses(&trees->placement, allocator->fabric, &drain->drain.place))
            continue;
        ++*count;
        if (!culprit || (is_at_a_member(allocator, drain) && !is_at_a_member(allocator, culprit)))
            culprit = drain;
    }
    if (!culprit)
        return NULL;
    return &culprit->drain;
}

static void describe_drain(const struct allocator *allocator, const struct drain *drain,
                           char text[DRAIN_TEXT_SIZE])
{
    struct place place = drain->place;

    if (place.kind == PLACE_FABRIC) {
        snprintf(text, DRAIN_TEXT_SIZE, "the whole fabric is drained (%s)", drain->reason);
        return;
    }
    place_rename(allocator->fabric, &place);
    snprintf(text, DRAIN_TEXT_SIZE, "%s %s is drained (%s)", place_kind_word(place.kind),
             place.name, drain->reason);
}

static void name_drain(const struct allocator *allocator, struct refusal *refusal,
                       const struct drain *drain, size_t count)
{
    char text[DRAIN_TEXT_SIZE];

    describe_drain(allocator, drain, text);
    refusal_append(refusal, text);
    if (count < 2)
        return;
    snprintf(text, sizeof text, ", one of %zu drained places in the way", count);
    refusal_append(refusal, text);
}

/* The drain that keeps the adapter out of trees, unless these trees were there before it. */
static const struct drain *drain_at(const struct allocator *allocator, uint32_t adapter,
                                    const struct placement *placement)
{
    uint32_t leaf = allocator->fabric->adapters[adapter].switch_index;

    for (size_t i = 0; i < allocator->drain_count; i++) {
        const struct located_drain *drain = &allocator->drains[i];
        const struct place *place = &drain->drain.place;
        bool is_its_leaf = place->kind == PLACE_SWITCH && drain->at.switch_index == leaf;
        if (!is_its_leaf && drain->at.adapter != adapter)
            continue;
        if (!placement_uses(placement, allocator->fabric, place))
            return &drain->drain;
    }
    return NULL;
}

static const struct drain *drain_beside(const struct allocator *allocator,
                                        const struct tree_member *member,
                                        const struct placement *placement)
{
    const struct fabric *fabric = allocator->fabric;
    uint32_t adapter = fabric_find_adapter(fabric, member->guid);
    const struct drain *drain = NULL;

    if (adapter == FABRIC_NONE || fabric->adapters[adapter].host == FABRIC_NONE)
        return NULL;
    const struct fabric_host *host = &fabric->hosts[fabric->adapters[adapter].host];
    for (uint32_t i = 0; !drain && i < host->rail_count; i++)
        if (bitset_has(allocator->graph.drained_adapters, host->rails[i]))
            drain = drain_at(allocator, host->rails[i], placement);
    return drain;
}

void allocator_put_drained_rail(const struct allocator *allocator,
                                const struct placement *placement, json_object *grant)
{
    const struct drain *drain = NULL;
    char text[DRAIN_TEXT_SIZE];

    if (!allocator->drain_count || placement->rails >= placement->host_rails)
        return;
    for (uint32_t i = 0; i < placement->tree_count; i++) {
        const struct tree *tree = &placement->trees[i];
        if (tree->rail != placement->trees[0].rail)
            continue;
        for (uint32_t j = 0; !drain && j < tree->member_count; j++)
            drain = drain_beside(allocator, &tree->members[j], placement);
    }
    if (!drain)
        return;
    describe_drain(allocator, drain, text);
    json_put_text(grant, "drained_rail", text);
}

static void propose_regardless(struct allocator *allocator, const struct alloc_request *request,
                               struct proposal *proposal)
{
    allocator_heed_drains(allocator, false);
    propose_on_graph(allocator, request, proposal);
    allocator_heed_drains(allocator, true);
}

/* Whether the tenant's limit would refuse the job on any fabric, or is all that it waits for. */
static bool is_a_matter_of_limits(const struct alloc_request *request,
                                  const struct proposal *proposal)
{
    if (proposal->refusal.reason != REASON_TENANT_LIMIT)
        return false;
    return proposal->refusal.contended || request->allowance->when_idle < proposal->trees_needed;
}

/* The search sees drained parts as missing, so find out whether a drain is the real cause. */
static void blame_drains(struct allocator *allocator, const struct alloc_request *request,
                         struct proposal *proposal)
{
    static const enum reason reasons[] = {[PLACE_ADAPTER] = REASON_TOO_FEW_HCAS,
                                          [PLACE_SWITCH] = REASON_NO_AGGREGATION_NODE,
                                          [PLACE_CABLE] = REASON_NO_LINKS,
                                          [PLACE_FABRIC] = REASON_NO_AGGREGATION_NODE};
    struct refusal *refusal = &proposal->refusal;
    struct alloc_request unlimited = *request;
    struct proposal trial;
    size_t count;

    /* If other jobs are in the way, it matters only whether the job would fit right now. */
    bool can_have_trees = refusal->contended || proposal->holding;
    unlimited.allowance = NULL;
    unlimited.wants_claim = true;
    unlimited.unexplained = can_have_trees;
    if (proposal->holding)
        unlimited.shape.type = TREE_SAT;
    propose_regardless(allocator, &unlimited, &trial);

    const struct holding *trees = trial.holding;
    if (!trees)
        trees = trial.claim;
    const struct drain *drain = find_culprit(allocator, trees, &count);
    if (drain && can_have_trees) {
        refusal_append(refusal, "; ");
        name_drain(allocator, refusal, drain, count);
    } else if (drain) {
        refusal_set(refusal, reasons[drain->place.kind], "");
        name_drain(allocator, refusal, drain, count);
        refusal->is_drained = true;
    } else if (!can_have_trees && !trees && refusal->reason != REASON_TENANT_LIMIT) {
        /* It would not fit anyway, and only this refusal describes the real fabric. */
        refusal_free(refusal);
        *refusal = trial.refusal;
        trial.refusal = (struct refusal){0};
    }
    proposal_free(&trial);
}

static bool is_as_good(const struct holding *trees, const struct holding *others)
{
    if (!trees || !others)
        return trees != NULL;
    return trees->placement.type == others->placement.type &&
           trees->placement.tree_count >= others->placement.tree_count;
}

/* A job that is already running goes round the drains only if it loses nothing by that. */
static void keep_running_job_whole(struct allocator *allocator, const struct alloc_request *request,
                                   struct proposal *proposal)
{
    struct proposal whole;

    propose_regardless(allocator, request, &whole);
    if (is_as_good(proposal->holding, whole.holding)) {
        proposal_free(&whole);
        return;
    }
    proposal_free(proposal);
    *proposal = whole;
}

void allocator_propose(struct allocator *allocator, const struct alloc_request *request,
                       struct proposal *proposal)
{
    propose_on_graph(allocator, request, proposal);
    if (!allocator->heeds_drains)
        return;
    if (request->is_exempt) {
        keep_running_job_whole(allocator, request, proposal);
        return;
    }
    enum reason reason = proposal->refusal.reason;
    if (request->unexplained || reason == REASON_NONE || reason == REASON_DRIVER_ERROR)
        return;
    if (!is_a_matter_of_limits(request, proposal))
        blame_drains(allocator, request, proposal);
}
