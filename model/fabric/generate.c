/* Gives a wiring its names, GUIDs, ports and damage, and hands it to a builder. */
#include "model/fabric/generate.h"

#include <stdio.h>
#include <strings.h>

#include "model/fabric/array.h"
#include "model/fabric/builder.h"
#include "model/fabric/planes.h"
#include "model/fabric/switch_kind.h"
#include "model/fabric/wiring.h"

/* Locally administered, so no real device has them. */
#define ADAPTER_GUIDS UINT64_C(0x0200000100000000)
#define SWITCH_GUIDS UINT64_C(0x0200000200000000)

enum {
    GUID_STEP = 0x10,
    HOST_GUID_STEP = 0x1000,
    AGGREGATION_GUID_OFFSET = 8,
    DEVICE_CONNECTX7 = 0x1021,
    DEVICE_CONNECTX8 = 0x1023,
    NAME_SIZE = 32,
    /* Inside an XDR switch: a ring of links between the chips, then the aggregation node. */
    PORT_TO_NEXT_CHIP = 146,
    PORT_TO_LAST_CHIP = 147,
    CHIP_AGGREGATION_PORT = 148,
    CHIP_PORTS = 149,
};

static const char *const shape_words[] = {
    [SHAPE_FAT_TREE] = "fat-tree",
    [SHAPE_SUPERPOD] = "superpod",
    [SHAPE_QUASI_FAT_TREE] = "quasi-fat-tree",
    [SHAPE_DRAGONFLY_PLUS] = "dragonfly+",
    [SHAPE_HYPERCUBE] = "hypercube",
};

struct generation {
    struct wiring wiring;
    struct builder *builder;
    uint32_t switch_count;
    struct port_use {
        uint32_t taken;
        bool has_cable;
    } * ports;
    uint64_t random;
};

const char *fabric_shape_word(enum fabric_shape shape)
{
    return shape_words[shape];
}

bool fabric_shape_parse(const char *word, enum fabric_shape *shape)
{
    for (size_t i = 0; i < COUNT_OF(shape_words); i++) {
        if (!strcasecmp(word, shape_words[i])) {
            *shape = (enum fabric_shape)i;
            return true;
        }
    }
    return false;
}

/* SplitMix64: the same on every machine, which rand is not. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* Asked of each candidate in turn, it picks exactly *wanted of them, all equally likely. */
static bool is_picked(struct generation *generation, uint32_t *wanted, size_t candidates_left)
{
    bool picked = next_random(&generation->random) % candidates_left < *wanted;

    *wanted -= picked;
    return picked;
}

static uint64_t switch_guid(uint32_t index)
{
    return SWITCH_GUIDS + (uint64_t)(index + 1) * GUID_STEP;
}

static void name_switch(const struct wiring *wiring, uint32_t index, char name[NAME_SIZE])
{
    uint32_t first_core = wiring->leaf_count + wiring->spine_count;

    if (index < wiring->leaf_count)
        snprintf(name, NAME_SIZE, "leaf%u", index + 1);
    else if (index < first_core)
        snprintf(name, NAME_SIZE, "spine%u", index - wiring->leaf_count + 1);
    else
        snprintf(name, NAME_SIZE, "core%u", index - first_core + 1);
}

static int take_port(struct generation *generation, uint32_t index, struct link_end *end,
                     struct error *error)
{
    uint32_t port = ++generation->ports[index].taken;
    char name[NAME_SIZE];

    *end = (struct link_end){.node_guid = switch_guid(index), .port = (uint8_t)port};
    if (port < BUILDER_MAX_PORT)
        return 0;
    name_switch(&generation->wiring, index, name);
    return fail(error, "%s would need more than the %d ports that a switch can have", name,
                BUILDER_MAX_PORT);
}

/* The port's GUID is the one that ibsim would give it. */
static int attach(struct generation *generation, struct node *node, const struct link_end *socket,
                  struct error *error)
{
    struct link link = {.near = {node->guid, node->guid + 1, NODE_ADAPTER, 1, false},
                        .far = *socket};

    node->kind = NODE_ADAPTER;
    node->port_count = 1;
    if (builder_add_node(generation->builder, node, error) < 0)
        return -1;
    return builder_add_cable(generation->builder, &link, error);
}

static int add_hosts(struct generation *generation, struct error *error)
{
    const struct blueprint *plan = &generation->wiring.plan;

    for (uint32_t i = 0; i < plan->hosts * plan->rails; i++) {
        uint32_t host = i / plan->rails, rail = i % plan->rails;
        uint32_t leaf = wiring_leaf_of(&generation->wiring, host, rail);
        char description[NAME_SIZE];
        struct node node = {.guid = ADAPTER_GUIDS + (host + 1) * HOST_GUID_STEP + rail * GUID_STEP,
                            .device_id = DEVICE_CONNECTX7,
                            .description = description};
        struct link_end socket;
        snprintf(description, sizeof description, "n%u mlx5_%u", host + 1, rail);
        generation->ports[leaf].has_cable = true;
        if (take_port(generation, leaf, &socket, error) < 0 ||
            attach(generation, &node, &socket, error) < 0)
            return -1;
    }
    return 0;
}

/* A missing cable still takes its ports, so that damage moves no other cable. */
static int add_cables(struct generation *generation, struct error *error)
{
    const struct wiring *wiring = &generation->wiring;
    uint32_t missing = wiring->plan.missing_cables;

    if (missing > wiring->wire_count)
        return fail(error, "%u cables cannot be missing: there are %zu", missing,
                    wiring->wire_count);
    for (size_t i = 0; i < wiring->wire_count; i++) {
        struct wire wire = wiring->wires[i];
        struct link link = {0};
        if (take_port(generation, wire.lower, &link.near, error) < 0 ||
            take_port(generation, wire.upper, &link.far, error) < 0)
            return -1;
        if (is_picked(generation, &missing, wiring->wire_count - i))
            continue;
        generation->ports[wire.lower].has_cable = generation->ports[wire.upper].has_cable = true;
        if (builder_add_cable(generation->builder, &link, error) < 0)
            return -1;
    }
    return 0;
}

static int add_switch(struct generation *generation, uint32_t index, const struct switch_kind *kind,
                      bool has_aggregation_node, struct error *error)
{
    uint32_t taken = generation->ports[index].taken;
    char name[NAME_SIZE], description[] = AGGREGATION_NODE_DESCRIPTION;
    struct node node = {.guid = switch_guid(index),
                        .device_id = kind->device_id,
                        .port_count = (uint8_t)((taken > kind->ports ? taken : kind->ports) + 1),
                        .description = name};
    struct node aggregation_node = {.guid = node.guid + AGGREGATION_GUID_OFFSET,
                                    .device_id = DEVICE_AGGREGATION_NODE,
                                    .description = description};
    struct link_end socket = {.node_guid = node.guid, .port = node.port_count};

    /* Nothing could discover a switch that has lost everything. */
    if (!has_aggregation_node && !generation->ports[index].has_cable)
        return 0;
    name_switch(&generation->wiring, index, name);
    if (builder_add_node(generation->builder, &node, error) < 0)
        return -1;
    return has_aggregation_node ? attach(generation, &aggregation_node, &socket, error) : 0;
}

static int add_switches(struct generation *generation, struct error *error)
{
    const struct blueprint *plan = &generation->wiring.plan;
    const struct switch_kind *kind = switch_kind_by_device(plan->device_id);
    uint32_t missing = plan->missing_aggregation_nodes, count = generation->switch_count;

    if (!kind)
        return fail(error, "device 0x%x is not " SWITCH_KIND_WORDS, plan->device_id);
    if (missing > count)
        return fail(error, "%u aggregation nodes cannot be missing: there are %u", missing, count);
    for (uint32_t i = 0; i < count; i++)
        if (add_switch(generation, i, kind, !is_picked(generation, &missing, count - i), error) < 0)
            return -1;
    return 0;
}

static int add_all(struct generation *generation, struct error *error)
{
    const struct wiring *wiring = &generation->wiring;

    generation->switch_count = wiring->leaf_count + wiring->spine_count + wiring->core_count;
    generation->ports = array_new(generation->switch_count, sizeof *generation->ports);
    if (!generation->ports)
        return fail_memory(error);
    if (add_hosts(generation, error) < 0 || add_cables(generation, error) < 0)
        return -1;
    return add_switches(generation, error);
}

static int add_chip(struct generation *generation, const struct node *sw, uint8_t plane,
                    bool has_aggregation_node, struct error *error)
{
    char name[2 * NAME_SIZE], description[] = AGGREGATION_NODE_DESCRIPTION;
    struct node chip = {.guid = sw->guid + plane,
                        .device_id = sw->device_id,
                        .port_count = CHIP_PORTS,
                        .description = name,
                        .system_guid = sw->guid};
    struct link ring = {
        .near = {.node_guid = chip.guid, .port = PORT_TO_NEXT_CHIP},
        .far = {.node_guid = sw->guid + plane % FABRIC_PLANES + 1, .port = PORT_TO_LAST_CHIP}};
    struct node aggregation_node = {.guid = sw->guid + AGGREGATION_GUID_OFFSET +
                                            (uint64_t)2 * (plane - 1U),
                                    .device_id = DEVICE_AGGREGATION_NODE,
                                    .description = description};
    struct link_end socket = {.node_guid = chip.guid, .port = CHIP_AGGREGATION_PORT};

    snprintf(name, sizeof name, "MF0;%s:Q3400_RA/U%u", sw->description, plane);
    if (builder_add_node(generation->builder, &chip, error) < 0 ||
        builder_add_cable(generation->builder, &ring, error) < 0)
        return -1;
    return has_aggregation_node ? attach(generation, &aggregation_node, &socket, error) : 0;
}

/* A switch's planes are chips, and an adapter's are ports that share a GUID. */
static struct link_end plane_of(struct link_end end, uint8_t plane)
{
    if (end.kind == NODE_SWITCH)
        end.node_guid += plane;
    else
        end.port = plane;
    return end;
}

static int add_lanes(struct generation *generation, const struct link *cable, bool lacks_one,
                     struct error *error)
{
    uint64_t lacking = lacks_one ? next_random(&generation->random) % FABRIC_PLANES + 1 : 0;

    if (cable->near.port > PLANES_MAX_CABLE_PORT || cable->far.port > PLANES_MAX_CABLE_PORT)
        return fail(error, "a switch would need more than the %d ports that one with planes has",
                    PLANES_MAX_CABLE_PORT);
    for (uint8_t plane = 1; plane <= (uint8_t)FABRIC_PLANES; plane++) {
        struct link lane = {.near = plane_of(cable->near, plane),
                            .far = plane_of(cable->far, plane)};
        if (plane != lacking && builder_add_cable(generation->builder, &lane, error) < 0)
            return -1;
    }
    return 0;
}

/* True of one direction of each cable, but for those of aggregation nodes. */
static bool leads_cable(const struct builder *whole, const struct link *link)
{
    return link->near.node_guid < link->far.node_guid &&
           !node_is_aggregation_node(&whole->nodes[link->far_node]) &&
           !node_is_aggregation_node(builder_find_node(whole, link->near.node_guid));
}

/* Adds the planes of a checked fabric that has none. */
static int add_planes(struct generation *generation, const struct builder *whole,
                      struct error *error)
{
    uint32_t missing = generation->wiring.plan.missing_planes;
    size_t cables = 0;

    for (size_t i = 0; i < whole->node_count; i++) {
        struct node node = whole->nodes[i];
        for (uint8_t plane = 1; node.kind == NODE_SWITCH && plane <= FABRIC_PLANES; plane++)
            if (add_chip(generation, &node, plane, builder_aggregation_port(whole, &node), error) <
                0)
                return -1;
        if (node.kind == NODE_SWITCH || node_is_aggregation_node(&node))
            continue;
        node.device_id = DEVICE_CONNECTX8;
        node.port_count = FABRIC_PLANES;
        if (builder_add_node(generation->builder, &node, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < whole->link_count; i++)
        cables += leads_cable(whole, &whole->links[i]);
    if (missing > cables)
        return fail(error, "%u cables cannot lack a plane: there are %zu", missing, cables);
    for (size_t i = 0; i < whole->link_count && cables; i++)
        if (leads_cable(whole, &whole->links[i]) &&
            add_lanes(generation, &whole->links[i], is_picked(generation, &missing, cables--),
                      error) < 0)
            return -1;
    return 0;
}

static int generate(const struct blueprint *blueprint, struct builder *builder, struct error *error)
{
    struct generation generation = {.builder = builder, .random = blueprint->seed};

    *builder = (struct builder){.source = fabric_shape_word(blueprint->shape)};
    int result = wiring_lay_out(&generation.wiring, blueprint, error);
    if (result == 0)
        result = add_all(&generation, error);
    if (result == 0 && blueprint->planes > 1) {
        struct builder whole = *builder;
        *builder = (struct builder){.source = whole.source};
        result = builder_check(&whole, error) < 0 ? -1 : add_planes(&generation, &whole, error);
        builder_free(&whole);
    }
    free(generation.wiring.wires);
    free(generation.ports);
    return result;
}

struct fabric *fabric_generate(const struct blueprint *blueprint, const struct settings *settings,
                               struct error *error)
{
    struct builder builder;
    struct fabric *fabric =
        generate(blueprint, &builder, error) < 0 ? NULL : builder_finish(&builder, settings, error);

    builder_free(&builder);
    return fabric;
}

char *fabric_generate_text(const struct blueprint *blueprint, struct error *error)
{
    struct builder builder;
    char *text = generate(blueprint, &builder, error) < 0 ? NULL : builder_write(&builder, error);

    builder_free(&builder);
    return text;
}
