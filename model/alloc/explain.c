/*
 * Finding the bottleneck of an order that does not fit. The causes are tried in the order of
 * their reasons, and each function that returns a bool says whether it found, and wrote, one.
 */
#include "model/alloc/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/number.h"

void draft_say(struct draft *draft, const char *format, ...)
{
    char text[sizeof draft->refusal->message];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    refusal_append(draft->refusal, text);
}

static void draft_count(struct draft *draft, int64_t count, const char *noun)
{
    draft_say(draft, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void list_holders(struct draft *draft, bool needed)
{
    for (size_t i = 0; i < draft->holders.count; i++) {
        const struct suspect *suspect = &draft->holders.suspects[i];
        if (!suspect->helps || suspect->is_needed != needed)
            continue;
        suspect->holding->helps_in = draft->number;
        draft->blames_claim |= suspect->holding->is_claim;
        if (refusal_blame(draft->refusal, draft->asker, &suspect->holding->holder) < 0)
            draft->out_of_memory = true;
    }
}

void draft_find_holders(struct draft *draft, struct order *order, enum tree_type type,
                        bool is_at_limit)
{
    if (holders_find(&draft->holders, order, type, is_at_limit) < 0)
        draft->out_of_memory = true;
    list_holders(draft, true);
    draft->refusal->needed_holders = draft->refusal->holders.count;
    list_holders(draft, false);
    draft->refusal->clears_at = draft->holders.clears_at;
}

static void draft_blame(struct draft *draft, struct holding *holding)
{
    if (holding->helps_in != draft->number)
        draft->has_bystander = true;
    else if (holding->blamed_in != draft->number)
        mention_add(&draft->mention, draft->asker, &holding->holder);
    holding->blamed_in = draft->number;
}

static void draft_blame_all(struct draft *draft)
{
    for (size_t i = 0; i < draft->holders.count; i++)
        if (draft->holders.suspects[i].helps)
            draft_blame(draft, draft->holders.suspects[i].holding);
}

static bool draft_has_blamed(const struct draft *draft)
{
    return draft->mention.all.count > 0 || draft->has_bystander;
}

static void draft_name_holders(struct draft *draft)
{
    draft->blames_bystander |= draft->has_bystander;
    if (draft->mention.all.count == 0) {
        draft_say(draft, "another job");
    } else {
        draft->has_named_holder = true;
        refusal_mention(draft->refusal, &draft->mention);
        if (draft->has_bystander)
            draft_say(draft, ", among others");
    }
    draft->mention = (struct mention){0};
    draft->has_bystander = false;
}

void draft_name_other_holders(struct draft *draft)
{
    draft_blame_all(draft);
    if (draft->mention.all.count) {
        draft_say(draft, "; also in the way: ");
        refusal_mention(draft->refusal, &draft->mention);
    }
    if (draft->holders.is_unchecked)
        draft_say(draft, "; not all of those jobs may have to end");
    else if (draft->holders.is_partial)
        draft_say(draft, "; the end of other jobs might do instead");
}

static void say_switch(const struct order *order, uint32_t index, struct draft *draft)
{
    const struct fabric_switch *node = &order->allocator->fabric->switches[index];

    if (node->name && *node->name)
        draft_say(draft, "switch %.64s (" GUID_FORMAT ")", node->name, node->guid);
    else
        draft_say(draft, "switch " GUID_FORMAT, node->guid);
}

/* Says so if the switch's limits are those of a kind that it is only taken for. */
static bool say_guess(const struct order *order, uint32_t index, struct draft *draft)
{
    const struct fabric_switch *node = &order->allocator->fabric->switches[index];

    if (!node->has_aggregation_node)
        return false;
    if (order->allocator->graph.devices[index].device_id != node->device_id)
        draft_say(draft,
                  "; this rests on a guess: a switch of unknown kind (device 0x%04x) is taken for "
                  "a Quantum (see %s)",
                  node->device_id, node->device_id ? "switch_capacities" : "default_switch_kind");
    else if (node->is_kind_assumed)
        draft_say(draft, "; this rests on a guess: a switch's kind is judged by its ports "
                         "(see default_switch_kind)");
    else
        return false;
    return true;
}

/* For a refusal that names no switch: any that these trees were routed over may be the cause. */
static void say_any_guess(const struct order *order, struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++) {
        const struct demand *demand = &order->demands[i];
        for (uint32_t j = 0; j < demand->terminal_count; j++)
            if (demand->terminals[j] != FABRIC_NONE &&
                say_guess(order, demand->terminals[j], draft))
                return;
        for (uint32_t j = 0; j < demand->route.count; j++)
            if (say_guess(order, demand->route.hops[j].index, draft))
                return;
    }
}

static void say_adapter(const struct order *order, uint32_t index, struct draft *draft)
{
    const struct fabric *fabric = order->allocator->fabric;
    const struct fabric_adapter *adapter = &fabric->adapters[index];

    if (adapter->host == FABRIC_NONE)
        draft_say(draft, "port " GUID_FORMAT, adapter->guid);
    else
        draft_say(draft, "%.64s %.36s", fabric->hosts[adapter->host].name,
                  adapter->port > 1 ? order->allocator->graph.labels[index] : adapter->name);
}

static void say_members(const struct order *order, const struct demand *demand, struct draft *draft)
{
    say_adapter(order, demand->members[0], draft);
    draft_say(draft, " and ");
    if (demand->member_count == 2)
        say_adapter(order, demand->members[1], draft);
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

static void tally_rail(uint32_t *tally, const struct rail *rail, unsigned groups, bool leaving)
{
    for (const struct demand *demand = rail->demands; demand < rail->demands + groups; demand++)
        for (uint32_t i = 0; i < demand->terminal_count; i++)
            if (demand->terminals[i] != FABRIC_NONE && (!leaving || demand->terminal_count > 1))
                tally[demand->terminals[i]]++;
}

/*
 * A members' switch with room, or free cables, for fewer trees than the job needs there whichever
 * rails it takes; or FABRIC_NONE.
 */
static uint32_t find_crowded(const struct order *order, bool for_cables, unsigned *needed)
{
    const struct search *search = &order->allocator->search;
    const struct fabric *fabric = order->allocator->fabric;
    uint32_t crowded = FABRIC_NONE;

    /* The exact count is slow, so it is made only where the trees of all rails do not fit. */
    for (unsigned i = 0; i < order->choice.count; i++)
        tally_rail(search->tally, order->choice.rails[i], order->choice.groups, for_cables);
    for (uint32_t i = 0; i < fabric->switch_count && crowded == FABRIC_NONE; i++) {
        if (search->tally[i] == 0 || search_is_interrupted(search))
            continue;
        unsigned left = for_cables ? search->capacity->loads[i].free_cables
                                   : capacity_room(search->capacity, search->type, i);
        if (left < search->tally[i] && left < order->wanted * order->groups &&
            (*needed = least_trees_at(order, i, for_cables)) > left)
            crowded = i;
    }
    memset(search->tally, 0, fabric->switch_count * sizeof *search->tally);
    return crowded;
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
        say_adapter(order, adapter, draft);
    draft_say(draft, " serves ");
    draft_name_holders(draft);
    if (host)
        draft_say(draft, " (UFM entitles whole hosts)");
    else
        draft_say(draft, " (limit %" PRId64 ")", order->allocator->rules.jobs_per_hca);
}

static bool explain_full_adapter(const struct order *order, struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++) {
        if (!order_adapter_is_full(order, order->adapters[i]))
            continue;
        blame_users(order, order->adapters[i], draft);
        say_users(order, order->adapters[i], draft);
        return true;
    }
    return false;
}

static bool explain_member_without_node(const struct order *order, enum tree_type type,
                                        uint32_t member, struct draft *draft)
{
    const struct graph *graph = &order->allocator->graph;
    uint32_t index = graph->fabric->adapters[member].switch_index;

    if (index != FABRIC_NONE && bitset_has(graph->capable[type], index))
        return false;
    say_adapter(order, member, draft);
    if (index == FABRIC_NONE) {
        draft_say(draft, " is cabled to no switch");
        return true;
    }
    draft_say(draft, " is on ");
    say_switch(order, index, draft);
    draft_say(draft, bitset_has(graph->capable[TREE_LLT], index)
                         ? ", which cannot carry streaming trees"
                         : ", which has no aggregation node");
    say_guess(order, index, draft);
    return true;
}

static bool is_cabled_together(const struct graph *graph, const struct demand *demand)
{
    for (uint32_t i = 1; i < demand->terminal_count; i++)
        if (graph->islands[demand->terminals[i]] != graph->islands[demand->terminals[0]])
            return false;
    return true;
}

static bool explain_missing_node(const struct order *order, enum tree_type type,
                                 struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++)
        if (explain_member_without_node(order, type, order->adapters[i], draft))
            return true;
    for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++) {
        const struct demand *demand = &order->demands[i];
        if (demand->lowest != NO_HEIGHT || !is_cabled_together(&order->allocator->graph, demand))
            continue;
        draft_say(draft, "every way between ");
        say_members(order, demand, draft);
        draft_say(draft, " crosses a switch with no aggregation node%s",
                  type == TREE_SAT ? " that can stream" : "");
        return true;
    }
    return false;
}

/* switch_full: the trees would not fit even if every cable were free. */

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
    say_switch(order, index, draft);
    if (lacks_share) {
        draft_say(draft, " has given %u%% of its aggregation node", load->share);
    } else {
        draft_say(draft, " carries ");
        draft_count(draft, lacks_streams ? load->streams : load->trees,
                    lacks_streams ? "streaming tree" : "tree");
    }
    if (draft_has_blamed(draft)) {
        draft_say(draft, lacks_share ? " to " : " for ");
        draft_name_holders(draft);
    }
    if (lacks_share)
        draft_say(draft, " (limit 100%%), and this job needs %u%%", needed * share);
    else
        draft_say(draft, " (limit %u)", lacks_streams ? device->streams : device->ids);
    if (!lacks_share && needed > 1)
        draft_say(draft, ", and this job needs %u", needed);
    if (!lacks_share)
        say_guess(order, index, draft);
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
        say_members(order, demand, draft);
        draft_say(draft, " crosses a full switch: ");
    }
    if (full != FABRIC_NONE) {
        say_shortage(order, full, 1, draft);
        return;
    }
    for (uint32_t i = 0; i < route->count; i++)
        blame_switch(order, route->hops[i].index, false, draft);
    draft_say(draft, "no tree id is free on all the switches between ");
    say_members(order, demand, draft);
    draft_say(draft, "; ids are held by ");
    draft_name_holders(draft);
    say_any_guess(order, draft);
}

/* Where trees compete there is no one bottleneck, so all holders are named together. */
static void say_neighbours(struct draft *draft)
{
    draft_blame_all(draft);
    if (draft_has_blamed(draft)) {
        draft_say(draft, ", beside the trees of ");
        draft_name_holders(draft);
    }
}

static void explain_competition(const struct order *order, struct draft *draft)
{
    draft_say(draft, "the switches between the hosts have no room for ");
    draft_count(draft, (int64_t)order->wanted * order->groups, "tree");
    draft_say(draft, " at once");
    say_neighbours(draft);
    say_any_guess(order, draft);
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

/* The job's own groups can be too many for one switch, which no other job's end would cure. */
static bool explain_groups_share_switch(const struct order *order, uint32_t index,
                                        struct draft *draft)
{
    const struct allocator *allocator = order->allocator;
    unsigned room = capacity_room(&allocator->idle, allocator->search.type, index);

    for (unsigned i = 0; i < order->choice.count; i++) {
        const struct demand *demands = order->choice.rails[i]->demands;
        unsigned sharing = 0, first[2] = {0};
        for (unsigned group = 0; group < order->groups; group++)
            if (rail_trees_at(&(struct rail){.demands = (struct demand *)demands + group}, 1, index,
                              false) &&
                sharing++ < 2)
                first[sharing - 1] = group;
        if (sharing < 2 || sharing <= room)
            continue;
        if (sharing == 2)
            draft_say(draft, "groups %u and %u of this job share ", first[0], first[1]);
        else
            draft_say(draft, "%u groups of this job share ", sharing);
        say_switch(order, index, draft);
        draft_say(draft, ", which carries ");
        draft_count(draft, room, allocator->search.type == TREE_SAT ? "streaming tree" : "tree");
        draft_say(draft, " at a time, so each group needs leaf switches of its own");
        return true;
    }
    return false;
}

static bool explain_full_switch(struct order *order, struct draft *draft)
{
    /* The usual case, in one pass. */
    if (choose_greedily(&order->allocator->search, &order->choice, order->rail_count) ==
        order->rail_count)
        return false;
    if (explain_any_blocked(order, draft))
        return true;
    unsigned wanted = order->choice.count < order->wanted ? order->choice.count : order->wanted;
    enum search_result outcome = choose_rails(&order->allocator->search, &order->choice, wanted,
                                              order->allocator->rules.budget);
    draft->out_of_memory |= outcome == SEARCH_NO_MEMORY;
    if (outcome == SEARCH_FOUND)
        return false;
    unsigned needed;
    uint32_t crowded = find_crowded(order, false, &needed);
    if (crowded == FABRIC_NONE)
        explain_competition(order, draft);
    else if (!explain_groups_share_switch(order, crowded, draft))
        say_shortage(order, crowded, needed, draft);
    return true;
}

/* no_links: the switches have room, but cables are missing or owned. */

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
        say_members(order, demand, draft);
        return true;
    }
    return false;
}

static bool explain_member_cable(const struct order *order, struct draft *draft)
{
    for (size_t i = 0; i < (size_t)order->rail_count * order->width; i++) {
        const struct adapter_load *load = &order->allocator->ledger.adapters[order->adapters[i]];
        if (!load->streams)
            continue;
        for (struct use *use = load->uses; use; use = use->next)
            if (use->booking->holding->placement.type == TREE_SAT)
                draft_blame(draft, use->booking->holding);
        draft_say(draft, "the cable of ");
        say_adapter(order, order->adapters[i], draft);
        draft_say(draft, " streams for ");
        draft_name_holders(draft);
        draft_say(draft, " (limit 1)");
        return true;
    }
    return false;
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
    say_switch(order, index, draft);
    draft_say(draft, " has %u of ", order->allocator->ledger.capacity.loads[index].free_cables);
    draft_count(draft, order->allocator->fabric->switches[index].end_count, "cable");
    draft_say(draft, " free");
}

static void say_owners(struct draft *draft)
{
    if (draft_has_blamed(draft)) {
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

static void explain_blocked_cables(struct order *order, struct demand *demand, struct draft *draft)
{
    struct search *search = &order->allocator->search;
    uint32_t tightest = tightest_terminal(order, demand);

    if (search->capacity->loads[tightest].free_cables > 0) {
        draft_say(draft, "no %stree of height %u joins ", search->static_trees ? "static " : "",
                  search_height_limit(search, demand));
        say_members(order, demand, draft);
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
    uint32_t terminal = find_crowded(order, true, &needed);

    if (terminal == FABRIC_NONE)
        return false;
    say_free_cables(order, terminal, draft);
    draft_say(draft, ", and this job needs %u", needed);
    blame_cables(order, terminal, FABRIC_NONE, draft);
    say_owners(draft);
    return true;
}

static void explain_cable_competition(const struct order *order, struct draft *draft)
{
    draft_say(draft, "too few cables are free for ");
    draft_count(draft, (int64_t)order->wanted * order->groups, "streaming tree");
    draft_say(draft, " at once");
    say_neighbours(draft);
}

static void explain_links(struct order *order, enum tree_type type, struct draft *draft)
{
    if (draft->out_of_memory || explain_no_way(order, type, draft) ||
        explain_member_cable(order, draft))
        return;
    draft->out_of_memory |= order_shortlist(order, type, VIEW_LIVE) < 0;
    for (unsigned i = 0; i < order->choice.count; i++) {
        struct demand *blocked =
            choose_find_blocked(&order->allocator->search, order->choice.rails[i], order->groups);
        if (blocked) {
            explain_blocked_cables(order, blocked, draft);
            return;
        }
    }
    if (!explain_crowded_terminal(order, draft))
        explain_cable_competition(order, draft);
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
    if (explain_full_switch(order, draft))
        return REASON_SWITCH_FULL;
    explain_links(order, type, draft);
    return REASON_NO_LINKS;
}
