/* From a builder's checked nodes and links to the fabric that the settings make of them. */
#include <string.h>

#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/builder.h"
#include "model/fabric/hosts.h"
#include "model/fabric/levels.h"
#include "model/fabric/planes.h"
#include "model/fabric/switch_kind.h"
#include "model/fabric/usual_rails.h"
#include "model/fabric/virtual_ports.h"

/* The choices of assume_aggregation_nodes and default_switch_kind, in their order. */
static const uint16_t assumed_devices[] = {0, DEVICE_QUANTUM, DEVICE_QUANTUM2};
static const uint16_t default_devices[] = {0, DEVICE_SWITCH_IB2, DEVICE_QUANTUM, DEVICE_QUANTUM2,
                                           DEVICE_QUANTUM3};

struct assembly {
    const struct builder *builder;
    const struct settings *settings;
    struct fabric *fabric;
    struct guid_file host_map, ignored;
    struct folding folding;
    uint32_t *switch_of_node;
};

static void set_kind(const struct assembly *assembly, const struct node *node,
                     struct fabric_switch *sw)
{
    uint16_t assumed = assumed_devices[assembly->settings->assume_aggregation_nodes];
    uint8_t port = builder_aggregation_port(assembly->builder, node);
    const struct switch_kind *by_port = switch_kind_by_aggregation_port(port);

    sw->has_aggregation_node = assumed || port || node->aggregating_planes;
    sw->should_aggregate = sw->has_aggregation_node;
    sw->device_id = assumed ? assumed : node->device_id;
    if (!sw->device_id)
        sw->device_id = default_devices[assembly->settings->default_switch_kind];
    sw->is_kind_assumed = !sw->device_id && (by_port || node->planes);
    if (sw->is_kind_assumed)
        sw->device_id = by_port ? by_port->device_id : DEVICE_QUANTUM3;
    if ((sw->has_planes = node->planes > 0))
        sw->lost_planes = (uint8_t)(FABRIC_PLANES - node->planes);
    if (node->aggregating_planes)
        sw->lost_aggregation_planes = (uint8_t)(node->planes - node->aggregating_planes);
}

static int compare_ends(const void *left, const void *right)
{
    const struct fabric_end *a = left, *b = right;

    return a->peer != b->peer ? order_of(a->peer, b->peer) : a->port - b->port;
}

/* Switches are added in order, so the lower of a cable's two has already numbered it. */
static uint32_t cable_number(struct fabric *fabric, uint32_t index, const struct fabric_end *end)
{
    if (end->peer > index)
        return fabric->cable_count++;
    const struct fabric_switch *peer = &fabric->switches[end->peer];
    struct fabric_end key = {.peer = index, .port = end->peer_port};
    const struct fabric_end *back =
        bsearch(&key, peer->ends, peer->end_count, sizeof key, compare_ends);
    return back->cable;
}

static int add_switch(struct assembly *assembly, const struct node *node)
{
    struct fabric *fabric = assembly->fabric;
    uint32_t index = fabric->switch_count++;
    struct fabric_switch *sw = &fabric->switches[index];
    const struct guid_entry *mapped = guid_file_find(&assembly->host_map, node->guid);

    sw->guid = node->guid;
    sw->name = strdup(mapped ? mapped->name : node->description);
    sw->ends = array_new(node->link_count, sizeof *sw->ends);
    if (!sw->name || !sw->ends)
        return -1;
    set_kind(assembly, node, sw);
    for (uint32_t i = 0; i < node->link_count; i++) {
        const struct link *link = &assembly->builder->links[node->first_link + i];
        struct fabric_end end = {assembly->switch_of_node[link->far_node],
                                 0,
                                 link->near.port,
                                 link->far.port,
                                 link->lost_planes,
                                 link->rate};
        if (end.peer == index) {
            sw->has_looped_cable = true;
            sw->looped_cable_count += end.port < end.peer_port;
            fabric->looped_cable_count += end.port < end.peer_port;
        } else if (end.peer != FABRIC_NONE) {
            end.cable = cable_number(fabric, index, &end);
            sw->ends[sw->end_count++] = end;
        }
    }
    array_sort(sw->ends, sw->end_count, sizeof *sw->ends, compare_ends);
    return 0;
}

static int add_adapters(struct assembly *assembly, const struct node *node)
{
    for (uint32_t i = 0; i < node->link_count; i++) {
        const struct link *link = &assembly->builder->links[node->first_link + i];
        struct fabric_adapter adapter = {
            .guid = link->near.port_guid,
            .node_guid = node->guid,
            .host = FABRIC_NONE,
            .switch_index = assembly->switch_of_node[link->far_node],
            .switch_port = link->far.port,
            .port = link->near.port,
            .name = strdup(node->description),
            .ignored = guid_file_find(&assembly->ignored, link->near.port_guid) ||
                       guid_file_find(&assembly->ignored, node->guid) ||
                       (link->near.runs_subnet_manager && assembly->settings->ignore_sm_guids),
            .lost_planes = link->lost_planes,
            .rate = link->rate,
            .device_id = node->device_id,
        };
        if (!adapter.name)
            return -1;
        assembly->fabric->adapters[assembly->fabric->adapter_count++] = adapter;
        if (adapter.switch_index != FABRIC_NONE)
            assembly->fabric->switches[adapter.switch_index].adapter_count++;
    }
    return 0;
}

static int add_nodes(struct assembly *assembly)
{
    const struct builder *builder = assembly->builder;
    struct fabric *fabric = assembly->fabric;
    uint32_t switches = 0, ports = 0;

    for (size_t i = 0; i < builder->node_count; i++) {
        const struct node *node = &builder->nodes[i];
        assembly->switch_of_node[i] = node->kind == NODE_SWITCH ? switches++ : FABRIC_NONE;
        ports += node->kind == NODE_ADAPTER ? node->link_count : 0;
    }
    fabric->switches = array_new(switches, sizeof *fabric->switches);
    fabric->adapters = array_new(ports, sizeof *fabric->adapters);
    if (!fabric->switches || !fabric->adapters)
        return -1;
    for (size_t i = 0; i < builder->node_count; i++) {
        const struct node *node = &builder->nodes[i];
        if (node->kind == NODE_SWITCH && add_switch(assembly, node) < 0)
            return -1;
        if (node->kind == NODE_ADAPTER && !node_is_aggregation_node(node) &&
            add_adapters(assembly, node) < 0)
            return -1;
    }
    return 0;
}

static int compare_adapters(const void *left, const void *right)
{
    return order_of(((const struct fabric_adapter *)left)->guid,
                    ((const struct fabric_adapter *)right)->guid);
}

static int refuse_shared_guid(const struct builder *builder, uint64_t guid, struct error *error)
{
    unsigned first = UINT32_MAX, last = 0;

    for (size_t i = 0; i < builder->link_count; i++) {
        const struct link *link = &builder->links[i];
        if (link->near.port_guid == guid) {
            first = link->line < first ? link->line : first;
            last = link->line > last ? link->line : last;
        }
    }
    return builder_fail(builder, last, error,
                        "port GUID " GUID_FORMAT
                        " belongs to another port on line %u; only the planes "
                        "of an XDR adapter, on the chips of one Quantum-3 switch, may share one",
                        guid, first);
}

static int assemble(struct assembly *assembly, struct error *error)
{
    const struct settings *settings = assembly->settings;
    struct fabric *fabric = assembly->fabric;

    if (!fabric || !assembly->switch_of_node)
        return fail_memory(error);
    if (planes_fold(assembly->builder, &assembly->folding, error) < 0)
        return -1;
    if (assembly->folding.builder.node_count)
        assembly->builder = &assembly->folding.builder;
    fabric->aliases = assembly->folding.aliases;
    fabric->alias_count = (uint32_t)assembly->folding.alias_count;
    assembly->folding.aliases = NULL;
    if (guid_file_read(&assembly->host_map, settings->host_map_file, true, error) < 0 ||
        guid_file_read(&assembly->ignored, settings->ignore_host_guids_file, false, error) < 0)
        return -1;
    guid_file_resolve(&assembly->host_map, fabric);
    guid_file_resolve(&assembly->ignored, fabric);
    if (add_nodes(assembly) < 0)
        return fail_memory(error);
    array_sort(fabric->adapters, fabric->adapter_count, sizeof *fabric->adapters, compare_adapters);
    for (uint32_t i = 1; i < fabric->adapter_count; i++)
        if (fabric->adapters[i].guid == fabric->adapters[i - 1].guid)
            return refuse_shared_guid(assembly->builder, fabric->adapters[i].guid, error);
    if (hosts_gather(fabric, &assembly->host_map, settings->rail_adapters, error) < 0 ||
        virtual_ports_load(fabric, settings->fabric_virt_file, error) < 0)
        return -1;
    if (settings->rails_per_host)
        fabric->configured_rails = (uint32_t)settings->rails_per_host;
    if (usual_rails_set_apart(fabric) < 0 || usual_rails_assign(fabric) < 0 ||
        levels_assign(fabric) < 0)
        return fail_memory(error);
    return 0;
}

static struct fabric *finish_with(const struct builder *builder, const struct settings *settings,
                                  struct error *error)
{
    struct assembly assembly = {
        .builder = builder,
        .settings = settings,
        .fabric = calloc(1, sizeof(struct fabric)),
        .switch_of_node = array_new(builder->node_count, sizeof(uint32_t)),
    };

    if (assemble(&assembly, error) < 0) {
        fabric_free(assembly.fabric);
        assembly.fabric = NULL;
    }
    guid_file_free(&assembly.host_map);
    guid_file_free(&assembly.ignored);
    folding_free(&assembly.folding);
    free(assembly.switch_of_node);
    return assembly.fabric;
}

struct fabric *builder_finish(struct builder *builder, const struct settings *settings,
                              struct error *error)
{
    struct settings defaults;

    if (builder_check(builder, error) < 0)
        return NULL;
    if (settings)
        return finish_with(builder, settings, error);
    struct fabric *fabric =
        settings_init(&defaults, error) < 0 ? NULL : finish_with(builder, &defaults, error);
    settings_free(&defaults);
    return fabric;
}
