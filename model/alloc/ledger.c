#include "model/alloc/ledger.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/buffer.h"

int ledger_init(struct ledger *ledger, const struct graph *graph)
{
    *ledger = (struct ledger){
        .switch_uses = calloc(graph->fabric->switch_count + 1, sizeof *ledger->switch_uses),
        .adapters = calloc(graph->fabric->adapter_count + 1, sizeof *ledger->adapters),
    };
    return ledger->switch_uses && ledger->adapters ? capacity_init(&ledger->capacity, graph) : -1;
}

void ledger_free(struct ledger *ledger)
{
    while (ledger->holdings)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): DL_DELETE moves the head on. */
        ledger_close(ledger, ledger->holdings);
    capacity_free(&ledger->capacity);
    free(ledger->switch_uses);
    free(ledger->adapters);
}

static struct booking *booking_with_room(struct holding *holding, size_t uses)
{
    struct booking *booking = malloc(sizeof *booking + uses * sizeof(struct use));

    if (booking)
        *booking = (struct booking){.holding = holding};
    return booking;
}

struct booking *booking_create(struct holding *holding, const struct tree *tree)
{
    return booking_with_room(holding, (size_t)tree->link_count + 1 + tree->member_count);
}

void holding_free(struct holding *holding)
{
    if (!holding)
        return;
    for (uint32_t i = 0; i < holding->placement.tree_count; i++)
        free(holding->bookings[i]);
    free(holding->bookings);
    placement_free(&holding->placement);
    free(holding);
}

static struct holding *holding_without_trees(const struct holder *holder, enum tree_type type,
                                             uint32_t tree_count)
{
    struct holder own = *holder;
    const char **texts[] = {&own.cluster, &own.job,       &own.tenant, &own.user,
                            &own.account, &own.partition, &own.qos,    &own.alias};
    size_t size = sizeof(struct holding);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += strlen(*texts[i] = *texts[i] ? *texts[i] : "") + 1;
    struct holding *holding = calloc(1, size);
    if (!holding || !(holding->bookings = calloc(tree_count + 1, sizeof(struct booking *)))) {
        free(holding);
        return NULL;
    }
    char *space = (char *)(holding + 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = text_pack(&space, *texts[i]);
    holding->holder = own;
    holding->placement = (struct placement){.type = type, .tree_count = tree_count};
    return holding;
}

struct holding *holding_create(const struct holder *holder, struct placement *placement)
{
    struct holding *holding = holding_without_trees(holder, placement->type, placement->tree_count);

    for (uint32_t i = 0; holding && i < placement->tree_count; i++) {
        if (!(holding->bookings[i] = booking_create(holding, &placement->trees[i]))) {
            holding_free(holding);
            return NULL;
        }
    }
    if (holding) {
        holding->placement = *placement;
        *placement = (struct placement){0};
    }
    return holding;
}

struct holding *holding_replica(const struct holding *original)
{
    const struct placement *placement = &original->placement;
    struct holding *holding =
        holding_without_trees(&original->holder, placement->type, placement->tree_count);

    for (uint32_t i = 0; holding && i < placement->tree_count; i++) {
        const struct booking *booking = original->bookings[i];
        size_t uses = (size_t)booking->switch_count + booking->adapter_count;
        if (!(holding->bookings[i] = booking_with_room(holding, uses))) {
            holding_free(holding);
            return NULL;
        }
        memcpy(holding->bookings[i], booking, sizeof *booking + uses * sizeof(struct use));
        holding->bookings[i]->holding = holding;
    }
    return holding;
}

static void add_switch(struct booking *booking, struct hop hop)
{
    booking->uses[booking->switch_count++].hop = hop;
}

static void add_adapter(struct booking *booking, uint32_t index)
{
    booking->uses[booking->switch_count + booking->adapter_count++].hop = (struct hop){index, NULL};
}

void booking_follow_route(struct booking *booking, const struct demand *demand)
{
    booking->id = demand->route.id;
    for (uint32_t i = 0; i < demand->route.count; i++)
        add_switch(booking, demand->route.hops[i]);
    for (uint32_t i = 0; i < demand->member_count; i++)
        add_adapter(booking, demand->members[i]);
}

static const struct fabric_end *find_cable(const struct fabric *fabric, uint32_t child,
                                           const struct tree_link *link)
{
    const struct fabric_switch *node = &fabric->switches[child];

    for (uint32_t i = 0; i < node->end_count; i++) {
        const struct fabric_end *end = &node->ends[i];
        if (end->port == link->child_port && end->peer_port == link->parent_port &&
            fabric->switches[end->peer].guid == link->parent)
            return end;
    }
    return NULL;
}

/* `link` leads up from the switch, and is NULL at the root. */
static void add_switch_by_guid(struct booking *booking, const struct graph *graph, uint64_t guid,
                               const struct tree_link *link)
{
    struct hop hop = {fabric_find_switch(graph->fabric, guid), NULL};

    if (hop.index != FABRIC_NONE && link)
        hop.up = find_cable(graph->fabric, hop.index, link);
    booking->missing += link && !hop.up;
    if (hop.index == FABRIC_NONE) {
        booking->missing++;
        return;
    }
    /* The device decides, so that a tree on a drained switch is still whole. */
    const struct device *device = &graph->devices[hop.index];
    bool streams = booking->holding->placement.type == TREE_SAT;
    booking->missing += booking->id >= device->ids || (streams && !device->streams);
    add_switch(booking, hop);
}

void booking_follow_tree(struct booking *booking, const struct graph *graph,
                         const struct tree *tree)
{
    const struct fabric *fabric = graph->fabric;

    booking->id = tree->id;
    add_switch_by_guid(booking, graph, tree->root, NULL);
    for (uint32_t i = 0; i < tree->link_count; i++)
        add_switch_by_guid(booking, graph, tree->links[i].child, &tree->links[i]);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        uint32_t index = fabric_find_adapter(fabric, tree->members[i].guid);
        if (index == FABRIC_NONE) {
            booking->missing++;
            continue;
        }
        const struct fabric_adapter *adapter = &fabric->adapters[index];
        booking->missing +=
            adapter->ignored || adapter->switch_index == FABRIC_NONE ||
            fabric->switches[adapter->switch_index].guid != tree->members[i].switch_guid;
        add_adapter(booking, index);
    }
}

void ledger_book(struct ledger *ledger, struct booking *booking)
{
    enum tree_type type = booking->holding->placement.type;
    struct capacity *capacity = &ledger->capacity;
    struct use *use = booking->uses;

    for (uint32_t i = 0; i < booking->switch_count; i++, use++) {
        uint32_t index = use->hop.index;
        ledger->ids_overlap |= booking->id < capacity->graph->devices[index].ids &&
                               !bitset_has(capacity->free_ids[index], booking->id);
        use->booking = booking;
        DL_APPEND(ledger->switch_uses[index], use);
        capacity_take_hop(capacity, type, booking->id, use->hop);
    }
    for (uint32_t i = 0; i < booking->adapter_count; i++, use++) {
        struct adapter_load *load = &ledger->adapters[use->hop.index];
        use->booking = booking;
        DL_APPEND(load->uses, use);
        load->jobs++;
        load->streams += type == TREE_SAT;
    }
}

static void unbook_switch(struct ledger *ledger, struct use *use, enum tree_type type)
{
    uint32_t index = use->hop.index;

    DL_DELETE(ledger->switch_uses[index], use);
    capacity_give_hop(&ledger->capacity, type, use->booking->id, use->hop);
    for (use = ledger->ids_overlap ? ledger->switch_uses[index] : NULL; use; use = use->next)
        bitset_remove(ledger->capacity.free_ids[index], use->booking->id);
}

void ledger_unbook(struct ledger *ledger, struct booking *booking)
{
    enum tree_type type = booking->holding->placement.type;
    struct use *use = booking->uses;

    for (uint32_t i = 0; i < booking->switch_count; i++)
        unbook_switch(ledger, use++, type);
    for (uint32_t i = 0; i < booking->adapter_count; i++, use++) {
        struct adapter_load *load = &ledger->adapters[use->hop.index];
        DL_DELETE(load->uses, use);
        load->jobs--;
        load->streams -= type == TREE_SAT;
    }
    *booking = (struct booking){.holding = booking->holding};
}

void holding_remove_unbooked(struct holding *holding)
{
    struct placement *placement = &holding->placement;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        struct booking *booking = holding->bookings[i];
        if (booking->switch_count || booking->missing) {
            holding->bookings[kept] = booking;
            placement->trees[kept++] = placement->trees[i];
        } else {
            free(booking);
            tree_free(&placement->trees[i]);
        }
    }
    placement->tree_count = kept;
}

void ledger_enter(struct ledger *ledger, struct holding *holding)
{
    for (uint32_t i = 0; i < holding->placement.tree_count; i++)
        ledger_book(ledger, holding->bookings[i]);
    holding->serial = ++ledger->last_serial;
    ledger->takings++;
    DL_APPEND(ledger->holdings, holding);
}

void ledger_lift(struct ledger *ledger, struct holding *holding)
{
    for (uint32_t i = 0; i < holding->placement.tree_count; i++) {
        struct booking *booking = holding->bookings[i], whole = *booking;
        ledger_unbook(ledger, booking);
        *booking = whole;
    }
    DL_DELETE(ledger->holdings, holding);
    ledger->closings++;
}

static void count_booking(struct ledger *ledger, const struct booking *booking, bool counts)
{
    enum tree_type type = booking->holding->placement.type;
    const struct use *use = booking->uses;

    for (uint32_t i = 0; i < booking->switch_count; i++, use++) {
        if (counts)
            capacity_take_hop(&ledger->capacity, type, booking->id, use->hop);
        else
            capacity_give_hop(&ledger->capacity, type, booking->id, use->hop);
    }
    for (uint32_t i = 0; i < booking->adapter_count; i++, use++) {
        struct adapter_load *load = &ledger->adapters[use->hop.index];
        if (counts) {
            load->jobs++;
            load->streams += type == TREE_SAT;
        } else {
            load->jobs--;
            load->streams -= type == TREE_SAT;
        }
    }
}

uint32_t ledger_count_holding(struct ledger *ledger, const struct holding *holding, bool counts)
{
    uint32_t parts = 0;

    for (uint32_t i = 0; i < holding->placement.tree_count; i++) {
        count_booking(ledger, holding->bookings[i], counts);
        parts += holding->bookings[i]->switch_count + holding->bookings[i]->adapter_count;
    }
    return parts;
}

void ledger_close(struct ledger *ledger, struct holding *holding)
{
    ledger_lift(ledger, holding);
    holding_free(holding);
}

void ledger_touch(struct ledger *ledger, struct holding *holding)
{
    DL_DELETE(ledger->holdings, holding);
    holding->serial = ++ledger->last_serial;
    DL_APPEND(ledger->holdings, holding);
}

/* Both lists are in the order of their serials, and whatever is new is at the original's end. */
int ledger_follow(struct ledger *ledger, const struct ledger *original)
{
    const struct holding *model = original->holdings;
    struct holding *holding, *next;

    DL_FOREACH_SAFE(ledger->holdings, holding, next) {
        if (model && model->serial == holding->serial)
            model = model->next;
        else
            ledger_close(ledger, holding);
    }
    for (; model; model = model->next) {
        if (!(holding = holding_replica(model)))
            return -1;
        ledger_enter(ledger, holding);
        holding->serial = model->serial;
    }
    ledger->takings = original->takings;
    return 0;
}
