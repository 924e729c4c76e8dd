/* Moves the ledger to a changed fabric, and repairs the grants whose trees lost a part. */
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/log.h"

/* A view is the found fabric with its own copy of the switches. This frees only that much. */
static void free_view(const struct fabric *view, const struct fabric *found)
{
    if (view && view != found) {
        free(view->switches);
        free((void *)view);
    }
}

/* Returns a view in which the given switches have no aggregation node. NULL when out of memory. */
static const struct fabric *view_without(const struct fabric *found, const uint64_t *aside,
                                         size_t count)
{
    if (count == 0)
        return found;
    struct fabric *view = malloc(sizeof *view);
    struct fabric_switch *switches = calloc(found->switch_count + 1, sizeof *switches);
    if (!view || !switches) {
        free(view);
        free(switches);
        return NULL;
    }
    *view = *found;
    memcpy(switches, found->switches, found->switch_count * sizeof *switches);
    view->switches = switches;
    for (size_t i = 0; i < count; i++) {
        uint32_t index = fabric_find_switch(found, aside[i]);
        if (index != FABRIC_NONE)
            switches[index].has_aggregation_node = false;
    }
    return view;
}

struct rebooked {
    struct holding *holding;
    unsigned missing;
};

/* Books a copy of the placement for the grant's holder. Returns -1 when out of memory. */
static int rebook(struct allocator *allocator, const struct grant *grant,
                  const struct placement *placement, struct rebooked *result)
{
    struct placement copy;

    if (placement_copy(&copy, placement) == 0)
        result->holding =
            allocator_restore(allocator, holding_holder(grant->holding), &copy, &result->missing);
    placement_free(&copy);
    if (!result->holding)
        return -1;
    return 0;
}

/* Books every grant's trees in a new allocator. Returns an array in the grants' order, or NULL. */
static struct rebooked *rebook_all(struct core *core, struct allocator *allocator)
{
    struct rebooked *all = calloc(HASH_COUNT(core->grants) + 1, sizeof *all);
    size_t count = 0;

    if (!all)
        return NULL;
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next) {
        if (!grant->holding)
            continue;
        if (rebook(allocator, grant, grant->shared.placement, &all[count]) < 0) {
            free(all);
            return NULL;
        }
        count++;
    }
    return all;
}

/* Replaces the allocator with one for the view. Nothing changes until every grant is booked. */
static int move_ledger(struct core *core, const struct fabric *view, struct error *error)
{
    struct allocator *allocator = allocator_create(view, core->settings, error);

    if (!allocator)
        return -1;
    if (allocator_set_drains(allocator, core->policy.drains, error) < 0) {
        allocator_free(allocator);
        return -1;
    }
    struct rebooked *all = rebook_all(core, allocator);
    if (!all) {
        allocator_free(allocator);
        return fail_memory(error);
    }

    const struct rebooked *at = all;
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next) {
        if (!grant->holding)
            continue;
        grant->holding = at->holding;
        grant->damaged = at->missing > 0;
        grant->shared.placement = holding_placement(grant->holding);
        at++;
    }
    free(all);
    queue_forget_allocator(core);
    allocator_free(core->policy.allocator);
    core->policy.allocator = allocator;
    return 0;
}

static int move_to(struct core *core, const struct fabric *found, const uint64_t *aside,
                   size_t count, struct error *error)
{
    const struct fabric *view = view_without(found, aside, count);

    if (!view)
        return fail_memory(error);
    if (move_ledger(core, view, error) < 0) {
        free_view(view, found);
        return -1;
    }
    free_view(core->fabric, core->found_fabric);
    core->fabric_revision++;
    core->found_fabric = found;
    core->fabric = view;
    core->policy.fabric = view;
    return 0;
}

/* Brings the driver, the grants and the waiting jobs up to date with the new fabric. */
static void settle_in(struct core *core)
{
    if (core->driver->fabric_changed)
        core->driver->fabric_changed(core->driver);
    grants_repair(core);
    core_reconsider(core);
}

/* Puts into the history the ports that `one` has as down, and `other` as up. */
static void tell_of_ports(struct core *core, const struct fabric *one, const struct fabric *other,
                          const char *state)
{
    const struct fabric_adapter *first = NULL;
    unsigned count = 0;

    for (uint32_t i = 0; i < one->adapter_count; i++) {
        const struct fabric_adapter *adapter = &one->adapters[i];
        if (!adapter->is_down || adapter->host == FABRIC_NONE)
            continue;
        uint32_t twin = fabric_find_adapter(other, adapter->guid);
        if (twin == FABRIC_NONE || other->adapters[twin].is_down)
            continue;
        if (count++ == 0)
            first = adapter;
    }
    if (count == 1)
        core_event(core, "fabric", "%s reports that %s is %s", one->hosts[first->host].name,
                   first->name, state);
    else if (count > 1)
        core_event(core, "fabric", "nodes report that %u ports are %s (%s %s, ...)", count, state,
                   one->hosts[first->host].name, first->name);
}

/* Moves to the source's fabric as the nodes' reports correct it. */
static int move_to_source(struct core *core, const struct fabric *source, bool tells,
                          struct error *error)
{
    const struct fabric *before = core->found_fabric, *found = source;
    struct informed *informed;

    if (nodes_inform(core, source, &informed, error) < 0)
        return -1;
    if (informed)
        found = &informed->fabric;
    if (move_to(core, found, core->set_aside, core->set_aside_count, error) < 0) {
        informed_free(informed);
        return -1;
    }
    if (tells) {
        tell_of_ports(core, found, before, "down");
        tell_of_ports(core, before, found, "up again");
    }
    informed_free(core->informed);
    core->informed = informed;
    core->source_fabric = source;
    nodes_took_effect(core);
    return 0;
}

int fabric_view_start(struct core *core, struct error *error)
{
    if (!core->nodes.all)
        return 0;
    return move_to_source(core, core->source_fabric, false, error);
}

int core_set_fabric(struct core *core, const struct fabric *fabric, struct error *error)
{
    if (move_to_source(core, fabric, true, error) < 0)
        return -1;
    settle_in(core);
    return 0;
}

int core_set_aside(struct core *core, const uint64_t *switch_guids, size_t count,
                   struct error *error)
{
    uint64_t *copy = calloc(count + 1, sizeof *copy);

    if (!copy)
        return fail_memory(error);
    if (count)
        memcpy(copy, switch_guids, count * sizeof *copy);
    if (move_to(core, core->found_fabric, copy, count, error) < 0) {
        free(copy);
        return -1;
    }
    free(core->set_aside);
    core->set_aside = copy;
    core->set_aside_count = count;
    settle_in(core);
    return 0;
}

/*
 * If a repair has left the grant no tree, books its former trees again, so that the grant survives
 * and is repaired at the fabric's next change. Returns whether it did.
 */
static bool keep_last_trees(struct grant *grant, const struct placement *before)
{
    struct allocator *allocator = grant->core->policy.allocator;
    struct rebooked kept = {0};

    if (holding_placement(grant->holding)->tree_count > 0)
        return false;
    if (rebook(allocator, grant, before, &kept) < 0)
        return false;
    allocator_release(allocator, grant->holding);
    grant->holding = kept.holding;
    grant->shared.placement = holding_placement(kept.holding);
    grant->damaged = true;
    log_warning("job %s: none of its trees is whole; it keeps its grant", grant->job->name);
    return true;
}

void grant_repair(struct grant *grant)
{
    struct repair repair = {0};

    if (!grant->damaged || !grant->job || grant->state != GRANT_LIVE)
        return;
    struct placement before = {0};
    bool may_keep = false;
    if (grant->core->driver->outlives_trees)
        may_keep = placement_copy(&before, grant->shared.placement) == 0;
    grant->damaged = allocator_repair(grant->core->policy.allocator, grant->holding, &repair) < 0;
    if (grant->damaged)
        log_error("job %s: out of memory while rebuilding its trees", grant->job->name);
    bool kept = false;
    if (may_keep)
        kept = keep_last_trees(grant, &before);
    placement_free(&before);
    if (kept || (!repair.rebuilt && !repair.lost))
        return;
    event_repaired(grant->job, &repair);
    grant_changed(grant, REASON_NO_LINKS, "the fabric has lost all of the job's trees");
}

void grants_repair(struct core *core)
{
    for (struct grant *grant = core->grants; grant; grant = grant->hh.next)
        grant_repair(grant);
}

void fabric_view_free(struct core *core)
{
    free_view(core->fabric, core->found_fabric);
    informed_free(core->informed);
    free(core->set_aside);
}
