/* Finding an order's trees, and writing them down. */
#include <stdlib.h>

#include "am/alloc/order.h"

const struct fabric_host *order_whole_host(const struct order *order, uint32_t adapter)
{
    const struct fabric *fabric = order->allocator->fabric;

    if (order->allocator->settings->driver != DRIVER_UFM ||
        fabric->adapters[adapter].host == FABRIC_NONE)
        return NULL;
    return &fabric->hosts[fabric->adapters[adapter].host];
}

bool order_adapter_is_full(const struct order *order, uint32_t adapter)
{
    const struct fabric_host *host = order_whole_host(order, adapter);
    int64_t limit = order->allocator->settings->reservation_max_jobs_per_hca;

    for (uint32_t i = 0; host && i < host->adapter_count; i++)
        if (order->allocator->ledger.adapters[host->rails[i]].jobs)
            return true;
    return limit > 0 && order->allocator->ledger.adapters[adapter].jobs >= limit;
}

static bool adapters_are_free(const struct order *order, unsigned rail)
{
    const struct allocator *allocator = order->allocator;
    const uint32_t *adapters = order->adapters + (size_t)rail * order->width;

    for (uint32_t i = 0; i < order->width; i++)
        if (order_adapter_is_full(order, adapters[i]) ||
            (allocator->search.needs_free_cables &&
             allocator->ledger.adapters[adapters[i]].streams))
            return false;
    return true;
}

static uint32_t rail_height(const struct rail *rail, unsigned groups)
{
    uint32_t height = 0;

    for (unsigned i = 0; i < groups; i++)
        height = rail->demands[i].lowest > height ? rail->demands[i].lowest : height;
    return height;
}

/* Keeps the choice sorted: lower trees first, and otherwise in the hosts' order. */
static void shortlist_rail(struct choice *choice, struct rail *rail)
{
    uint32_t height = rail_height(rail, choice->groups);
    unsigned at = choice->count;

    if (height == NO_HEIGHT)
        return;
    for (; at > 0 && rail_height(choice->rails[at - 1], choice->groups) > height; at--)
        choice->rails[at] = choice->rails[at - 1];
    choice->rails[at] = rail;
    choice->count++;
}

int order_shortlist(struct order *order, enum tree_type type, enum view view)
{
    struct allocator *allocator = order->allocator;
    struct search *search = &allocator->search;

    search->type = type;
    search->capacity = view == VIEW_IDLE ? &allocator->idle : &allocator->ledger.capacity;
    search->needs_free_cables = type == TREE_SAT && view != VIEW_ANY_CABLE;
    if (order->measured != type && (order->measured == TREE_ANY || !allocator->graph.all_stream)) {
        order->measured = TREE_ANY;
        for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
            if (search_measure(search, &order->demands[i]) < 0)
                return -1;
        order->measured = type;
    }
    order->choice.count = 0;
    for (unsigned i = 0; i < order->rail_count; i++) {
        order->rails[i].chosen = false;
        if (view == VIEW_IDLE || adapters_are_free(order, i))
            shortlist_rail(&order->choice, &order->rails[i]);
    }
    return 0;
}

enum outcome order_solve(struct order *order, enum tree_type type, enum view view)
{
    if (order_shortlist(order, type, view) < 0)
        return OUTCOME_NO_MEMORY;
    return choose_rails(&order->allocator->search, &order->choice, order->wanted,
                        (unsigned)order->allocator->settings->tree_search_budget);
}

int tree_follow_route(struct tree *tree, const struct fabric *fabric, const struct route *route)
{
    struct tree_link *links = calloc(route->count, sizeof *links);

    if (!links)
        return -1;
    for (uint32_t i = 1; i < route->count; i++) {
        const struct hop *hop = &route->hops[i];
        links[i - 1] = (struct tree_link){fabric->switches[hop->index].guid,
                                          fabric->switches[hop->up->peer].guid, hop->up->port,
                                          hop->up->peer_port};
    }
    free(tree->links);
    tree->links = links;
    tree->link_count = route->count - 1;
    tree->id = route->id;
    tree->root = fabric->switches[route->hops[0].index].guid;
    return 0;
}

static int write_tree(const struct order *order, const struct demand *demand, struct tree *tree)
{
    const struct fabric *fabric = order->allocator->fabric;

    if (!(tree->members = reallocarray(NULL, demand->member_count, sizeof *tree->members)))
        return -1;
    tree->member_count = demand->member_count;
    for (uint32_t i = 0; i < demand->member_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[demand->members[i]];
        struct tree_member *member = &tree->members[i];
        member->guid = adapter->guid;
        member->switch_guid = fabric->switches[adapter->switch_index].guid;
        member->host = order->names[0] ? tree->group * demand->member_count + i : PLACEMENT_NO_HOST;
        memcpy(member->hca, order->allocator->graph.labels[demand->members[i]], sizeof member->hca);
    }
    return tree_follow_route(tree, fabric, &demand->route);
}

static int write_trees(const struct order *order, struct placement *placement)
{
    if (!(placement->trees = calloc((size_t)order->wanted * order->groups, sizeof(struct tree))))
        return -1;
    for (unsigned group = 0; group < order->groups; group++) {
        for (unsigned rail = 0, granted = 0; rail < order->rail_count; rail++) {
            if (!order->rails[rail].chosen)
                continue;
            struct tree *tree = &placement->trees[placement->tree_count++];
            *tree = (struct tree){.rail = granted++, .group = group};
            if (write_tree(order, &order->rails[rail].demands[group], tree) < 0)
                return -1;
        }
    }
    return 0;
}

int order_placement(const struct order *order, enum tree_type type, struct placement *placement)
{
    *placement = (struct placement){.type = type,
                                    .rails = order->wanted,
                                    .groups = order->groups,
                                    .host_rails = order->host_rails};
    int result = write_trees(order, placement);
    for (uint32_t i = 0; result == 0 && order->names[0] && i < order->width; i++)
        result = strlist_add(&placement->hosts, order->names[i]);
    if (result < 0)
        placement_free(placement);
    return result;
}
