/* switch_full: the trees would not fit even if every cable were free. */
#include "am/alloc/explain.h"

static void blame_switch(const struct order *order, uint32_t index, bool streams_only,
                         struct draft *draft)
{
    for (struct use *use = order->allocator->ledger.switch_uses[index]; use; use = use->next)
        if (!streams_only || use->booking->holding->placement.type == TREE_SAT)
            draft_blame(draft, use->booking->holding);
}

/* Says which of its limits keeps the switch from carrying `needed` more trees. */
static void say_shortage(const struct order *order, uint32_t index, unsigned needed,
                         struct draft *draft)
{
    const struct allocator *allocator = order->allocator;
    const struct load *load = &allocator->ledger.capacity.loads[index];
    const struct device *device = &allocator->graph.devices[index];
    enum tree_type type = allocator->search.type;
    unsigned share = allocator->graph.share[type];
    bool lacks_streams = type == TREE_SAT && load->streams + needed > device->streams;
    bool lacks_share = !lacks_streams && load->share + needed * share > WHOLE_SHARE;

    blame_switch(order, index, lacks_streams, draft);
    explain_say_switch(order, index, draft);
    if (lacks_share) {
        draft_say(draft, " has given %u%% of its aggregation node", load->share);
    } else {
        draft_say(draft, " carries ");
        draft_count(draft, lacks_streams ? load->streams : load->trees,
                    lacks_streams ? "streaming tree" : "tree");
    }
    if (draft->refusal->holders.count) {
        draft_say(draft, lacks_share ? " to " : " for ");
        draft_name_holders(draft);
    }
    if (lacks_share)
        draft_say(draft, " (limit 100%%), and this job needs %u%%", needed * share);
    else
        draft_say(draft, " (limit %u)", lacks_streams ? device->streams : device->ids);
    if (!lacks_share && needed > 1)
        draft_say(draft, ", and this job needs %u", needed);
}

/* Routes the demand as if no job held anything. */
static bool route_on_idle(struct order *order, struct demand *demand)
{
    struct allocator *allocator = order->allocator;

    allocator->search.capacity = &allocator->idle;
    bool found = search_route(&allocator->search, demand);
    allocator->search.capacity = &allocator->ledger.capacity;
    return found;
}

static uint32_t find_full_terminal(const struct search *search, const struct demand *demand)
{
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        if (!bitset_has(search->capacity->roomy[search->type], demand->terminals[i]))
            return demand->terminals[i];
    return FABRIC_NONE;
}

static uint32_t find_full_hop(const struct search *search, const struct route *route)
{
    for (uint32_t i = 0; i < route->count; i++)
        if (!bitset_has(search->capacity->roomy[search->type], route->hops[i].index))
            return route->hops[i].index;
    return FABRIC_NONE;
}

/* The demand's route is the one it would have on an idle fabric. */
static void explain_blocked(const struct order *order, const struct demand *demand,
                            struct draft *draft)
{
    const struct search *search = &order->allocator->search;
    const struct route *route = &demand->route;
    uint32_t full = find_full_terminal(search, demand);

    if (full == FABRIC_NONE && (full = find_full_hop(search, route)) != FABRIC_NONE) {
        draft_say(draft, "every tree for ");
        explain_say_members(order, demand, draft);
        draft_say(draft, " crosses a full switch: ");
    }
    if (full != FABRIC_NONE)
        say_shortage(order, full, 1, draft);
    for (uint32_t i = 0; i < route->count; i++) {
        uint32_t index = route->hops[i].index;
        if (full == FABRIC_NONE || !bitset_has(search->capacity->roomy[search->type], index))
            blame_switch(order, index, false, draft);
    }
    if (full == FABRIC_NONE) {
        draft_say(draft, "no tree id is free on all the switches between ");
        explain_say_members(order, demand, draft);
        draft_say(draft, "; ids are held by ");
        draft_name_holders(draft);
    }
}

static void blame_switches(const struct order *order, const struct route *route,
                           struct draft *draft)
{
    for (uint32_t i = 0; i < route->count; i++)
        blame_switch(order, route->hops[i].index, false, draft);
}

void explain_blame_neighbours(const struct order *order, struct draft *draft)
{
    explain_each_chosen(order, blame_switches, draft);
    if (draft->refusal->holders.count) {
        draft_say(draft, ", beside the trees of ");
        draft_name_holders(draft);
    }
}

static void explain_competition(struct order *order, enum tree_type type, struct draft *draft)
{
    draft_say(draft, "the switches between the hosts have no room for ");
    draft_count(draft, (int64_t)order->wanted * order->groups, "tree");
    draft_say(draft, " at once");
    if (explain_solve_idle(order, type, draft))
        explain_blame_neighbours(order, draft);
}

/* Also takes off the shortlist the rails that no static tree covers: those lack links. */
static bool explain_any_blocked(struct order *order, struct draft *draft)
{
    struct choice *choice = &order->choice;

    choice->count = 0;
    for (struct rail *rail = order->rails; rail < order->rails + order->rail_count; rail++) {
        unsigned fitting = 0;
        for (struct demand *demand = rail->demands; demand < rail->demands + order->groups;
             demand++) {
            if (demand->lowest == NO_HEIGHT)
                continue;
            if (search_route(&order->allocator->search, demand)) {
                fitting++;
            } else if (route_on_idle(order, demand)) {
                explain_blocked(order, demand, draft);
                return true;
            }
        }
        if (fitting == order->groups)
            choice->rails[choice->count++] = rail;
    }
    return false;
}

bool explain_full_switch(struct order *order, enum tree_type type, struct draft *draft)
{
    /* The usual case, in one pass. */
    if (choose_greedily(&order->allocator->search, &order->choice, order->rail_count) ==
        order->rail_count)
        return false;
    if (explain_any_blocked(order, draft))
        return true;
    unsigned wanted = order->choice.count < order->wanted ? order->choice.count : order->wanted;
    enum outcome outcome = choose_rails(&order->allocator->search, &order->choice, wanted,
                                        (unsigned)order->allocator->settings->tree_search_budget);
    draft->out_of_memory |= outcome == OUTCOME_NO_MEMORY;
    if (outcome == OUTCOME_FOUND)
        return false;
    unsigned needed;
    uint32_t crowded = explain_find_crowded(order, false, &needed);
    if (crowded != FABRIC_NONE)
        say_shortage(order, crowded, needed, draft);
    else
        explain_competition(order, type, draft);
    return true;
}
