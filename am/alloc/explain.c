#include "am/alloc/explain.h"

#include "common/number.h"

void explain_say_switch(const struct order *order, uint32_t index, struct draft *draft)
{
    const struct fabric_switch *node = &order->allocator->fabric->switches[index];

    if (node->name && *node->name)
        draft_say(draft, "switch %.64s (" GUID_FORMAT ")", node->name, node->guid);
    else
        draft_say(draft, "switch " GUID_FORMAT, node->guid);
}

void explain_say_adapter(const struct order *order, uint32_t index, struct draft *draft)
{
    const struct fabric *fabric = order->allocator->fabric;
    const struct fabric_adapter *adapter = &fabric->adapters[index];

    if (adapter->host == FABRIC_NONE)
        draft_say(draft, "port " GUID_FORMAT, adapter->guid);
    else
        draft_say(draft, "%.64s %.36s", fabric->hosts[adapter->host].name,
                  adapter->port > 1 ? order->allocator->graph.labels[index] : adapter->name);
}

void explain_say_members(const struct order *order, const struct demand *demand,
                         struct draft *draft)
{
    explain_say_adapter(order, demand->members[0], draft);
    draft_say(draft, " and ");
    if (demand->member_count == 2)
        explain_say_adapter(order, demand->members[1], draft);
    else
        draft_count(draft, demand->member_count - 1, "more adapter");
}

static unsigned rail_trees_at(const struct rail *rail, unsigned groups, uint32_t terminal,
                              bool leaving)
{
    unsigned trees = 0;

    for (const struct demand *demand = rail->demands; demand < rail->demands + groups; demand++)
        for (uint32_t i = 0; i < demand->terminal_count; i++)
            trees += demand->terminals[i] == terminal && (!leaving || demand->terminal_count > 1);
    return trees;
}

static unsigned least_trees_at(const struct order *order, uint32_t terminal, bool leaving)
{
    const struct choice *choice = &order->choice;
    unsigned spare = choice->count > order->wanted ? choice->count - order->wanted : 0;
    unsigned total = 0, most = 0;

    for (unsigned i = 0; i < choice->count; i++) {
        unsigned trees = rail_trees_at(choice->rails[i], choice->groups, terminal, leaving);
        total += trees;
        most = trees > most ? trees : most;
    }
    return total > spare * most ? total - spare * most : 0;
}

uint32_t explain_find_crowded(const struct order *order, bool for_cables, unsigned *needed)
{
    const struct search *search = &order->allocator->search;

    for (uint32_t i = 0; i < order->allocator->fabric->switch_count; i++) {
        unsigned left = for_cables ? search->capacity->loads[i].free_cables
                                   : capacity_room(search->capacity, search->type, i);
        if (order->allocator->fabric->switches[i].adapter_count > 0 &&
            left < order->wanted * order->groups &&
            (*needed = least_trees_at(order, i, for_cables)) > left)
            return i;
    }
    return FABRIC_NONE;
}

bool explain_solve_idle(struct order *order, enum tree_type type, struct draft *draft)
{
    if (!order->allocator->ledger.tenants)
        return false;
    enum outcome outcome = order_solve(order, type, VIEW_IDLE);
    draft->out_of_memory |= outcome == OUTCOME_NO_MEMORY;
    return outcome == OUTCOME_FOUND;
}

void explain_each_chosen(const struct order *order, explain_blame_fn blame, struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
        if (order->rails[i / order->groups].chosen)
            blame(order, &order->demands[i].route, draft);
}

static void blame_users(const struct order *order, uint32_t adapter, struct draft *draft)
{
    const struct fabric_host *host = order_whole_host(order, adapter);
    const struct adapter_load *loads = order->allocator->ledger.adapters;

    for (uint32_t i = 0; i < (host ? host->adapter_count : 1); i++)
        for (struct use *use = loads[host ? host->rails[i] : adapter].uses; use; use = use->next)
            draft_blame(draft, use->booking->holding);
}

static void say_users(const struct order *order, uint32_t adapter, struct draft *draft)
{
    const struct fabric_host *host = order_whole_host(order, adapter);

    if (host)
        draft_say(draft, "%.64s", host->name);
    else
        explain_say_adapter(order, adapter, draft);
    draft_say(draft, " serves ");
    draft_name_holders(draft);
    if (host)
        draft_say(draft, " (UFM entitles whole hosts)");
    else
        draft_say(draft, " (limit %" PRId64 ")",
                  order->allocator->settings->reservation_max_jobs_per_hca);
}

bool explain_full_adapter(const struct order *order, struct draft *draft)
{
    bool found = false;

    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++) {
        if (!order_adapter_is_full(order, order->adapters[i]))
            continue;
        blame_users(order, order->adapters[i], draft);
        if (!found)
            say_users(order, order->adapters[i], draft);
        found = true;
    }
    return found;
}

static bool explain_member_without_node(const struct order *order, enum tree_type type,
                                        uint32_t member, struct draft *draft)
{
    const struct graph *graph = &order->allocator->graph;
    uint32_t index = graph->fabric->adapters[member].switch_index;

    if (index != FABRIC_NONE && bitset_has(graph->capable[type], index))
        return false;
    explain_say_adapter(order, member, draft);
    if (index == FABRIC_NONE) {
        draft_say(draft, " is cabled to no switch");
        return true;
    }
    draft_say(draft, " is on ");
    explain_say_switch(order, index, draft);
    draft_say(draft, bitset_has(graph->capable[TREE_LLT], index)
                         ? ", which cannot carry streaming trees"
                         : ", which has no aggregation node");
    return true;
}

static bool is_cabled_together(const struct graph *graph, const struct demand *demand)
{
    for (uint32_t i = 1; i < demand->terminal_count; i++)
        if (graph->islands[demand->terminals[i]] != graph->islands[demand->terminals[0]])
            return false;
    return true;
}

bool explain_missing_node(const struct order *order, enum tree_type type, struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++)
        if (explain_member_without_node(order, type, order->adapters[i], draft))
            return true;
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++) {
        const struct demand *demand = &order->demands[i];
        if (demand->lowest != NO_HEIGHT || !is_cabled_together(&order->allocator->graph, demand))
            continue;
        draft_say(draft, "every way between ");
        explain_say_members(order, demand, draft);
        draft_say(draft, " crosses a switch with no aggregation node%s",
                  type == TREE_SAT ? " that can stream" : "");
        return true;
    }
    return false;
}

enum reason explain(struct order *order, enum tree_type type, struct draft *draft)
{
    if (explain_full_adapter(order, draft))
        return REASON_HCA_LIMIT;
    if (order_shortlist(order, type, VIEW_ANY_CABLE) < 0) {
        draft->out_of_memory = true;
        return REASON_DRIVER_ERROR;
    }
    if (explain_missing_node(order, type, draft))
        return REASON_NO_AGGREGATION_NODE;
    if (explain_full_switch(order, type, draft))
        return REASON_SWITCH_FULL;
    explain_links(order, type, draft);
    return REASON_NO_LINKS;
}
