#include "model/fabric/planes.h"

#include <string.h>

#include "common/number.h"
#include "model/fabric/array.h"

#define UNKNOWN_LAYOUT "an XDR layout that is not supported: "

enum {
    FEWEST_SURE_CHIPS = 3, /* two chips in one box may be two switches, as in a Q3200 */
};

/* The chips of one switch, by GUID. */
struct chassis {
    const struct node *chips[FABRIC_PLANES];
    uint8_t count;
    uint64_t guid;
};

/* The lanes of one cable, as the chips at one end tell them. */
struct lanes {
    const struct link *links[FABRIC_PLANES];
    uint8_t count;
};

struct fold {
    const struct builder *from;
    struct folding *to;
    struct chassis *chassis;
    uint32_t chassis_count;
    uint32_t *chassis_of; /* for each node: its index there plus one, or 0 */
    struct error *error;
};

/* The length of a chip's description without its "/U1". */
static size_t stem_length(const char *description)
{
    size_t length = strlen(description);
    const char *mark = length > 3 ? description + length - 3 : "";

    return !strncmp(mark, "/U", 2) && mark[2] >= '1' && mark[2] <= '9' ? length - 3 : length;
}

/* Where the format has no device ids, only a description such as MF0;leaf1:Q3400_RA/U1 tells. */
static bool may_be_chip(const struct node *node)
{
    if (node->kind != NODE_SWITCH || (node->device_id && node->device_id != DEVICE_QUANTUM3))
        return false;
    return node->system_guid ? node->device_id == DEVICE_QUANTUM3
                             : strstr(node->description, ":Q3") &&
                                   node->description[stem_length(node->description)];
}

static int compare_boxes(const struct node *a, const struct node *b)
{
    if (a->system_guid || b->system_guid)
        return order_of(a->system_guid, b->system_guid);
    size_t left = stem_length(a->description), right = stem_length(b->description);
    return left != right ? order_of(left, right) : memcmp(a->description, b->description, left);
}

static int compare_chips(const void *left, const void *right)
{
    const struct node *a = *(const struct node *const *)left,
                      *b = *(const struct node *const *)right;
    int order = compare_boxes(a, b);

    return order ? order : order_of(a->guid, b->guid);
}

static const struct link *links_of(const struct builder *builder, const struct node *node)
{
    return builder->links + node->first_link;
}

static const struct link *back_of(const struct builder *builder, const struct link *link)
{
    return builder_find_link(builder, link->far.node_guid, link->far.port);
}

/* Two chips are planes if their name says so, or a cable inside the box or an adapter joins them.
 */
static bool are_planes(const struct builder *from, const struct node *a, const struct node *b)
{
    if (strstr(a->description, ":Q34"))
        return true;
    for (uint32_t i = 0; i < a->link_count; i++) {
        const struct link *link = &links_of(from, a)[i];
        const struct link *twin = builder_find_link(from, b->guid, link->near.port);
        if (link->far.node_guid == b->guid && link->near.port > PLANES_MAX_CABLE_PORT)
            return true;
        if (twin && twin->far_node == link->far_node && link->far.kind == NODE_ADAPTER &&
            from->nodes[link->far_node].port_count == FABRIC_PLANES)
            return true;
    }
    return false;
}

static int add_alias(struct fold *fold, uint64_t guid, uint64_t whole)
{
    struct folding *to = fold->to;

    if (guid == whole)
        return 0;
    struct fabric_alias *aliases =
        array_make_room(to->aliases, to->alias_count, &to->alias_capacity, sizeof *aliases);
    if (!aliases)
        return fail_memory(fold->error);
    to->aliases = aliases;
    aliases[to->alias_count++] = (struct fabric_alias){guid, whole};
    return 0;
}

/* A switch goes by its system's GUID where that is free, so that losing a chip does not rename it.
 */
static int add_chassis(struct fold *fold, const struct node *const *chips, size_t count)
{
    const struct builder *from = fold->from;

    if (count > FABRIC_PLANES)
        return builder_fail(from, chips[FABRIC_PLANES]->line, fold->error,
                            UNKNOWN_LAYOUT "\"%s\" is one of %zu chips of a switch, not of %d",
                            chips[FABRIC_PLANES]->description, count, FABRIC_PLANES);
    if (count < FEWEST_SURE_CHIPS && !(count == 2 ? are_planes(from, chips[0], chips[1])
                                                  : !!strstr(chips[0]->description, ":Q34")))
        return 0;
    struct chassis *chassis = &fold->chassis[fold->chassis_count++];
    const struct node *owner = builder_find_node(from, chips[0]->system_guid);
    bool is_free = chips[0]->system_guid &&
                   (!owner || (may_be_chip(owner) && !compare_boxes(owner, chips[0])));

    chassis->guid = is_free ? chips[0]->system_guid : chips[0]->guid;
    for (size_t i = 0; i < count; i++) {
        chassis->chips[chassis->count++] = chips[i];
        fold->chassis_of[chips[i] - from->nodes] = fold->chassis_count;
        if (add_alias(fold, chips[i]->guid, chassis->guid) < 0)
            return -1;
    }
    return 0;
}

static int find_chassis(struct fold *fold, size_t chip_count)
{
    const struct builder *from = fold->from;
    const struct node **chips = array_new(chip_count, sizeof(const struct node *));
    size_t count = 0;
    int result = 0;

    fold->chassis = array_new(chip_count, sizeof *fold->chassis);
    fold->chassis_of = array_new(from->node_count, sizeof *fold->chassis_of);
    if (!chips || !fold->chassis || !fold->chassis_of)
        result = fail_memory(fold->error);
    for (size_t i = 0; result == 0 && i < from->node_count; i++)
        if (may_be_chip(&from->nodes[i]))
            chips[count++] = &from->nodes[i];
    array_sort(chips, count, sizeof(const struct node *), compare_chips);
    for (size_t start = 0, end = 0; result == 0 && start < count; start = end) {
        while (end < count && !compare_boxes(chips[start], chips[end]))
            end++;
        result = add_chassis(fold, chips + start, end - start);
    }
    free(chips);
    return result;
}

static const struct chassis *chassis_at(const struct fold *fold, uint32_t node)
{
    return fold->chassis_of && fold->chassis_of[node] ? &fold->chassis[fold->chassis_of[node] - 1]
                                                      : NULL;
}

/*
 * An adapter's planes must meet again on one port of one switch. Anything else would be counted
 * as several rails, and so let several jobs onto one adapter.
 */
static int check_adapter(const struct fold *fold, const struct node *node)
{
    const struct builder *from = fold->from;
    const struct link *first = links_of(from, node);
    const struct node *far = &from->nodes[first->far_node];

    for (const struct link *link = first + 1; link < first + node->link_count; link++) {
        const struct chassis *chassis = chassis_at(fold, link->far_node);
        bool is_xdr = chassis || may_be_chip(far) || far->device_id == DEVICE_QUANTUM3;
        bool has_planes = link->near.port_guid == first->near.port_guid ||
                          node->port_count >= FABRIC_PLANES || link->near.port > 2;
        if (!is_xdr || !has_planes ||
            (chassis && chassis == chassis_at(fold, first->far_node) &&
             link->far.port == first->far.port))
            continue;
        return builder_fail(from, link->line, fold->error,
                            UNKNOWN_LAYOUT "the planes of \"%s\" lead to port %u of " GUID_FORMAT
                                           " and port %u of " GUID_FORMAT
                                           ", not to one port number on the chips of one switch",
                            node->description, first->far.port, first->far.node_guid,
                            link->far.port, link->far.node_guid);
    }
    return 0;
}

/* Some formats know an adapter only by its ports' GUIDs, so that each plane seems to be a node. */
static bool is_same_far_end(const struct fold *fold, const struct link *a, const struct link *b)
{
    const struct builder *from = fold->from;
    const struct node *x = &from->nodes[a->far_node], *y = &from->nodes[b->far_node];

    if (x->kind == NODE_SWITCH || y->kind == NODE_SWITCH)
        return chassis_at(fold, a->far_node) && a->far.port == b->far.port &&
               chassis_at(fold, a->far_node) == chassis_at(fold, b->far_node);
    return x == y || back_of(from, a)->near.port_guid == back_of(from, b)->near.port_guid ||
           (!x->port_count && a->far.port != b->far.port &&
            !strcmp(x->description, y->description));
}

static int add_switch_cable(struct fold *fold, const struct chassis *chassis, struct link cable,
                            const struct lanes *lanes)
{
    const struct chassis *far = chassis_at(fold, cable.far_node);

    if (!far) /* a switch without planes has one lane to offer */
        return builder_add_cable(&fold->to->builder, &cable, fold->error);
    cable.far.node_guid = far->guid;
    /* The lanes of a lost chip are that chip's fault, and not each cable's. */
    uint8_t expected = chassis->count < far->count ? chassis->count : far->count;
    if (cable.near.port <= PLANES_MAX_CABLE_PORT)
        cable.lost_planes = (uint8_t)(expected - lanes->count);
    return builder_add_link(&fold->to->builder, &cable, fold->error);
}

/*
 * Planes either share their port's GUID, or are numbered on from that of the first. So the port
 * keeps its GUID whichever of them is lost.
 */
static uint64_t whole_port_guid(const struct node *adapter, const struct link_end *lowest,
                                const struct link_end *highest)
{
    bool is_numbered = lowest == highest ? lowest->port_guid == adapter->guid + lowest->port
                                         : highest->port_guid - lowest->port_guid ==
                                               (uint64_t)(highest->port - lowest->port);

    return is_numbered ? lowest->port_guid - lowest->port + 1 : lowest->port_guid;
}

static int add_adapter(struct fold *fold, const struct chassis *chassis, struct link cable,
                       const struct lanes *lanes)
{
    const struct link_end *ends[FABRIC_PLANES], *lowest = NULL, *highest = NULL;
    bool runs_subnet_manager = false;

    for (uint8_t i = 0; i < lanes->count; i++) {
        ends[i] = &back_of(fold->from, lanes->links[i])->near;
        lowest = !lowest || ends[i]->port < lowest->port ? ends[i] : lowest;
        highest = !highest || ends[i]->port > highest->port ? ends[i] : highest;
        runs_subnet_manager |= ends[i]->runs_subnet_manager;
    }
    if (!lowest || !highest)
        return 0;
    struct node adapter = *builder_find_node(fold->from, lowest->node_guid);
    cable.far = *lowest;
    cable.far.runs_subnet_manager = runs_subnet_manager;
    /* An older adapter, such as the subnet manager's, has one lane and has lost nothing. */
    if (lanes->count > 1 || adapter.port_count == FABRIC_PLANES || lowest->port > 2) {
        cable.far.port_guid = whole_port_guid(&adapter, lowest, highest);
        cable.far.port = 1;
        cable.lost_planes = (uint8_t)(chassis->count - lanes->count);
    }
    for (uint8_t i = 0; i < lanes->count; i++)
        if (add_alias(fold, ends[i]->port_guid, cable.far.port_guid) < 0)
            return -1;
    if (builder_add_node(&fold->to->builder, &adapter, fold->error) < 0)
        return -1;
    return builder_add_cable(&fold->to->builder, &cable, fold->error);
}

/* Routers, aggregation nodes and the links between its own chips are no cables of a switch. */
static bool is_inside(const struct fold *fold, const struct chassis *chassis,
                      const struct link *link)
{
    const struct node *far = &fold->from->nodes[link->far_node];

    return far->kind == NODE_ROUTER || node_is_aggregation_node(far) ||
           (chassis_at(fold, link->far_node) == chassis && link->near.port > PLANES_MAX_CABLE_PORT);
}

static int add_port(struct fold *fold, const struct chassis *chassis, uint8_t port)
{
    struct lanes lanes = {0};

    for (uint8_t i = 0; i < chassis->count; i++) {
        const struct link *link = builder_find_link(fold->from, chassis->chips[i]->guid, port);
        if (!link || is_inside(fold, chassis, link))
            continue;
        if (lanes.count && !is_same_far_end(fold, lanes.links[0], link))
            return builder_fail(fold->from, link->line, fold->error,
                                UNKNOWN_LAYOUT "the planes of port %u of \"%s\" lead to port %u of "
                                               "\"%s\" and port %u of \"%s\", not to one place",
                                port, chassis->chips[i]->description, lanes.links[0]->far.port,
                                fold->from->nodes[lanes.links[0]->far_node].description,
                                link->far.port, fold->from->nodes[link->far_node].description);
        lanes.links[lanes.count++] = link;
    }
    if (!lanes.count)
        return 0;
    struct link cable = *lanes.links[0];
    cable.near.node_guid = chassis->guid;
    return cable.far.kind == NODE_SWITCH ? add_switch_cable(fold, chassis, cable, &lanes)
                                         : add_adapter(fold, chassis, cable, &lanes);
}

static int add_switch(struct fold *fold, const struct chassis *chassis)
{
    struct node node = *chassis->chips[0];
    char description[BUILDER_MAX_DESCRIPTION + 1] = "";

    strncat(description, node.description, stem_length(node.description));
    node.description = description;
    node.guid = chassis->guid;
    node.port_count = 0;
    node.planes = chassis->count;
    for (uint8_t i = 0; i < chassis->count; i++)
        node.aggregating_planes += builder_aggregation_port(fold->from, chassis->chips[i]) != 0;
    for (unsigned port = 1; port <= BUILDER_MAX_PORT; port++)
        if (add_port(fold, chassis, (uint8_t)port) < 0)
            return -1;
    return builder_add_node(&fold->to->builder, &node, fold->error);
}

/* Its cables to a switch with planes were added with that switch. */
static int copy_node(struct fold *fold, const struct node *node)
{
    bool is_needed = node->kind == NODE_SWITCH;

    for (uint32_t i = 0; i < node->link_count; i++) {
        const struct link *link = &links_of(fold->from, node)[i];
        if (chassis_at(fold, link->far_node))
            continue;
        is_needed = true;
        if (builder_add_link(&fold->to->builder, link, fold->error) < 0)
            return -1;
    }
    return is_needed ? builder_add_node(&fold->to->builder, node, fold->error) : 0;
}

static int compare_aliases(const void *left, const void *right)
{
    return order_of(((const struct fabric_alias *)left)->guid,
                    ((const struct fabric_alias *)right)->guid);
}

static int fold_all(struct fold *fold)
{
    const struct builder *from = fold->from;
    size_t chip_count = 0;

    for (size_t i = 0; i < from->node_count; i++)
        chip_count += may_be_chip(&from->nodes[i]);
    if (chip_count && find_chassis(fold, chip_count) < 0)
        return -1;
    for (const struct node *node = from->nodes; node < from->nodes + from->node_count; node++)
        if (node->kind == NODE_ADAPTER && node->link_count > 1 && !node_is_aggregation_node(node) &&
            check_adapter(fold, node) < 0)
            return -1;
    if (!fold->chassis_count)
        return 0;
    for (uint32_t i = 0; i < fold->chassis_count; i++)
        if (add_switch(fold, &fold->chassis[i]) < 0)
            return -1;
    for (uint32_t i = 0; i < from->node_count; i++)
        if (!chassis_at(fold, i) && copy_node(fold, &from->nodes[i]) < 0)
            return -1;
    array_sort(fold->to->aliases, fold->to->alias_count, sizeof *fold->to->aliases,
               compare_aliases);
    return builder_check(&fold->to->builder, fold->error);
}

int planes_fold(const struct builder *from, struct folding *folding, struct error *error)
{
    struct fold fold = {.from = from, .to = folding, .error = error};

    *folding = (struct folding){.builder.source = from->source};
    int result = fold_all(&fold);
    free(fold.chassis);
    free(fold.chassis_of);
    return result;
}

void folding_free(struct folding *folding)
{
    builder_free(&folding->builder);
    free(folding->aliases);
    *folding = (struct folding){0};
}
