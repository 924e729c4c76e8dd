#include "am/alloc/ledger.h"

#include <ctype.h>
#include <stdlib.h>
#include <utlist.h>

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
    while (ledger->tenants)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head on. */
        ledger_close(ledger, ledger->tenants->holdings);
    capacity_free(&ledger->capacity);
    free(ledger->switch_uses);
    free(ledger->adapters);
}

static char *tenant_key(const char *name)
{
    char *key = strdup(name ? name : "");

    for (char *at = key; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return key;
}

int ledger_find_tenant(const struct ledger *ledger, const char *name, struct tenant **tenant)
{
    char *key = tenant_key(name);

    if (!key)
        return -1;
    HASH_FIND_STR(ledger->tenants, key, *tenant);
    free(key);
    return 0;
}

static struct tenant *find_or_add_tenant(struct ledger *ledger, const char *name)
{
    struct tenant *tenant;

    if (ledger_find_tenant(ledger, name, &tenant) < 0)
        return NULL;
    if (tenant || !(tenant = calloc(1, sizeof *tenant)))
        return tenant;
    if ((tenant->key = tenant_key(name)))
        HASH_ADD_KEYPTR(hh, ledger->tenants, tenant->key, strlen(tenant->key), tenant);
    if (tenant->hh.tbl)
        return tenant;
    free(tenant->key);
    free(tenant);
    return NULL;
}

struct booking *booking_create(struct holding *holding, const struct tree *tree)
{
    size_t uses = (size_t)tree->link_count + 1 + tree->member_count;
    struct booking *booking = malloc(sizeof *booking + uses * sizeof(struct use));

    if (booking)
        *booking = (struct booking){.holding = holding};
    return booking;
}

static void free_holding(struct holding *holding, uint32_t bookings)
{
    for (uint32_t i = 0; holding->bookings && i < bookings; i++)
        free(holding->bookings[i]);
    free(holding->bookings);
    free(holding->job);
    free(holding);
}

struct holding *ledger_open(struct ledger *ledger, const char *job, const char *tenant,
                            struct placement *placement)
{
    struct holding *holding = calloc(1, sizeof *holding);

    if (!holding)
        return NULL;
    bool whole = (holding->job = strdup(job ? job : "")) &&
                 (holding->bookings = calloc(placement->tree_count + 1, sizeof(struct booking *)));
    for (uint32_t i = 0; whole && i < placement->tree_count; i++)
        whole = (holding->bookings[i] = booking_create(holding, &placement->trees[i]));
    if (!whole || !(holding->tenant = find_or_add_tenant(ledger, tenant))) {
        free_holding(holding, placement->tree_count);
        return NULL;
    }
    holding->placement = *placement;
    *placement = (struct placement){0};
    holding->tenant->jobs++;
    holding->tenant->trees += holding->placement.tree_count;
    DL_APPEND(holding->tenant->holdings, holding);
    return holding;
}

void ledger_close(struct ledger *ledger, struct holding *holding)
{
    struct tenant *tenant = holding->tenant;
    uint32_t trees = holding->placement.tree_count;

    for (uint32_t i = 0; i < trees; i++)
        ledger_unbook(ledger, holding->bookings[i]);
    tenant->jobs--;
    tenant->trees -= trees;
    DL_DELETE(tenant->holdings, holding);
    if (!tenant->holdings) {
        HASH_DEL(ledger->tenants, tenant);
        free(tenant->key);
        free(tenant);
    }
    placement_free(&holding->placement);
    free_holding(holding, trees);
}

static void book_switch(struct ledger *ledger, struct booking *booking, struct hop hop)
{
    struct use *use = &booking->uses[booking->switch_count++];

    *use = (struct use){.booking = booking, .hop = hop};
    DL_APPEND(ledger->switch_uses[hop.index], use);
    capacity_take_hop(&ledger->capacity, booking->holding->placement.type, booking->id, hop);
}

static void book_adapter(struct ledger *ledger, struct booking *booking, uint32_t index)
{
    struct use *use = &booking->uses[booking->switch_count + booking->adapter_count++];
    struct adapter_load *load = &ledger->adapters[index];

    *use = (struct use){.booking = booking, .hop.index = index};
    DL_APPEND(load->uses, use);
    load->jobs++;
    load->streams += booking->holding->placement.type == TREE_SAT;
}

void ledger_book_route(struct ledger *ledger, struct booking *booking, const struct demand *demand)
{
    booking->id = demand->route.id;
    for (uint32_t i = 0; i < demand->route.count; i++)
        book_switch(ledger, booking, demand->route.hops[i]);
    for (uint32_t i = 0; i < demand->member_count; i++)
        book_adapter(ledger, booking, demand->members[i]);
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
static void book_switch_by_guid(struct ledger *ledger, struct booking *booking, uint64_t guid,
                                const struct tree_link *link)
{
    const struct graph *graph = ledger->capacity.graph;
    struct hop hop = {fabric_find_switch(graph->fabric, guid), NULL};

    if (hop.index != FABRIC_NONE && link)
        hop.up = find_cable(graph->fabric, hop.index, link);
    booking->missing += link && !hop.up;
    if (hop.index == FABRIC_NONE) {
        booking->missing++;
        return;
    }
    if (booking->id >= graph->devices[hop.index].ids ||
        !bitset_has(graph->capable[booking->holding->placement.type], hop.index))
        booking->missing++;
    else if (!bitset_has(ledger->capacity.free_ids[hop.index], booking->id))
        ledger->ids_overlap = true;
    book_switch(ledger, booking, hop);
}

void ledger_book_tree(struct ledger *ledger, struct booking *booking, const struct tree *tree)
{
    const struct fabric *fabric = ledger->capacity.graph->fabric;

    booking->id = tree->id;
    book_switch_by_guid(ledger, booking, tree->root, NULL);
    for (uint32_t i = 0; i < tree->link_count; i++)
        book_switch_by_guid(ledger, booking, tree->links[i].child, &tree->links[i]);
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
        book_adapter(ledger, booking, index);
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

void ledger_remove_tree(struct ledger *ledger, struct holding *holding, uint32_t position)
{
    struct placement *placement = &holding->placement;
    size_t later = --placement->tree_count - position;

    ledger_unbook(ledger, holding->bookings[position]);
    free(holding->bookings[position]);
    tree_free(&placement->trees[position]);
    memmove(&holding->bookings[position], &holding->bookings[position + 1],
            later * sizeof *holding->bookings);
    memmove(&placement->trees[position], &placement->trees[position + 1],
            later * sizeof *placement->trees);
    holding->tenant->trees--;
}
