/* no_links: the switches have room, but cables are missing or owned. */
#include "am/alloc/explain.h"

static bool explain_no_way(struct order *order, enum tree_type type, struct draft *draft)
{
    struct search *search = &order->allocator->search;

    draft->out_of_memory |= order_shortlist(order, type, VIEW_IDLE) < 0;
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++) {
        struct demand *demand = &order->demands[i];
        if (demand->lowest != NO_HEIGHT && (!search->static_trees || search_route(search, demand)))
            continue;
        if (demand->lowest == NO_HEIGHT)
            draft_say(draft, "no cables join ");
        else
            draft_say(draft, "no static tree joins, within height %u, ",
                      search_height_limit(search, demand));
        explain_say_members(order, demand, draft);
        return true;
    }
    return false;
}

static bool explain_member_cable(const struct order *order, struct draft *draft)
{
    bool found = false;

    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++) {
        const struct adapter_load *load = &order->allocator->ledger.adapters[order->adapters[i]];
        for (struct use *use = load->uses; use; use = use->next)
            if (use->booking->holding->placement.type == TREE_SAT)
                draft_blame(draft, use->booking->holding);
        if (found || !load->streams)
            continue;
        found = true;
        draft_say(draft, "the cable of ");
        explain_say_adapter(order, order->adapters[i], draft);
        draft_say(draft, " streams for ");
        draft_name_holders(draft);
        draft_say(draft, " (limit 1)");
    }
    return found;
}

/* Blames the owners of the cables from one switch to another, or with FABRIC_NONE to any. */
static void blame_cables(const struct order *order, uint32_t from, uint32_t to, struct draft *draft)
{
    for (struct use *use = order->allocator->ledger.switch_uses[from]; use; use = use->next) {
        const struct booking *booking = use->booking;
        if (booking->holding->placement.type != TREE_SAT)
            continue;
        if (to == FABRIC_NONE ? booking->switch_count > 1 : use->hop.up && use->hop.up->peer == to)
            draft_blame(draft, booking->holding);
    }
}

/* Blames whoever has cables along the route, or only where they have left none free. */
static void blame_route(const struct order *order, const struct route *route, bool only_closed,
                        struct draft *draft)
{
    for (uint32_t i = 1; i < route->count; i++) {
        uint32_t child = route->hops[i].index, parent = route->hops[i].up->peer;
        if (only_closed && capacity_free_cables(&order->allocator->ledger.capacity, child, parent))
            continue;
        blame_cables(order, child, parent, draft);
        blame_cables(order, parent, child, draft);
    }
}

static void say_free_cables(const struct order *order, uint32_t index, struct draft *draft)
{
    explain_say_switch(order, index, draft);
    draft_say(draft, " has %u of ", order->allocator->ledger.capacity.loads[index].free_cables);
    draft_count(draft, order->allocator->fabric->switches[index].end_count, "cable");
    draft_say(draft, " free");
}

static void say_owners(struct draft *draft)
{
    if (draft->refusal->holders.count) {
        draft_say(draft, "; cables are held by ");
        draft_name_holders(draft);
    }
}

static uint32_t tightest_terminal(const struct order *order, const struct demand *demand)
{
    const struct load *loads = order->allocator->ledger.capacity.loads;
    uint32_t tightest = demand->terminals[0];

    for (uint32_t i = 1; i < demand->terminal_count; i++)
        if (loads[demand->terminals[i]].free_cables < loads[tightest].free_cables)
            tightest = demand->terminals[i];
    return tightest;
}

static void explain_blocked(struct order *order, struct demand *demand, struct draft *draft)
{
    struct search *search = &order->allocator->search;
    uint32_t tightest = tightest_terminal(order, demand);

    if (search->capacity->loads[tightest].free_cables > 0) {
        draft_say(draft, "no %stree of height %u joins ", search->static_trees ? "static " : "",
                  search_height_limit(search, demand));
        explain_say_members(order, demand, draft);
        draft_say(draft, " over free cables: ");
    }
    say_free_cables(order, tightest, draft);
    blame_cables(order, tightest, FABRIC_NONE, draft);
    search->needs_free_cables = false;
    if (search_route(search, demand))
        blame_route(order, &demand->route, !search->static_trees, draft);
    say_owners(draft);
}

static bool explain_crowded_terminal(const struct order *order, struct draft *draft)
{
    unsigned needed;
    uint32_t terminal = explain_find_crowded(order, true, &needed);

    if (terminal == FABRIC_NONE)
        return false;
    say_free_cables(order, terminal, draft);
    draft_say(draft, ", and this job needs %u", needed);
    blame_cables(order, terminal, FABRIC_NONE, draft);
    say_owners(draft);
    return true;
}

static void blame_whole_route(const struct order *order, const struct route *route,
                              struct draft *draft)
{
    blame_route(order, route, false, draft);
}

static void explain_competition(struct order *order, struct draft *draft)
{
    draft_say(draft, "too few cables are free for ");
    draft_count(draft, (int64_t)order->wanted * order->groups, "streaming tree");
    draft_say(draft, " at once");
    if (!explain_solve_idle(order, TREE_SAT, draft))
        return;
    explain_each_chosen(order, blame_whole_route, draft);
    /* Full switches, too, can crowd the trees onto too few cables. */
    if (draft->refusal->holders.count)
        say_owners(draft);
    else
        explain_blame_neighbours(order, draft);
}

void explain_links(struct order *order, enum tree_type type, struct draft *draft)
{
    if (draft->out_of_memory || explain_no_way(order, type, draft) ||
        explain_member_cable(order, draft))
        return;
    draft->out_of_memory |= order_shortlist(order, type, VIEW_LIVE) < 0;
    for (unsigned i = 0; i < order->choice.count; i++) {
        struct demand *blocked =
            choose_find_blocked(&order->allocator->search, order->choice.rails[i], order->groups);
        if (blocked) {
            explain_blocked(order, blocked, draft);
            return;
        }
    }
    if (!explain_crowded_terminal(order, draft))
        explain_competition(order, draft);
}
