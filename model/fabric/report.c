/* The fabric in figures. */
#include <string.h>

#include "common/buffer.h"
#include "model/fabric/array.h"
#include "model/fabric/oddities.h"
#include "model/fabric/repairs.h"
#include "model/fabric/switch_kind.h"

/* Hosts whose rails have the same names. */
struct rail_set {
    char *names;
    uint32_t rails, hosts;
};

static void put_counts(json_object *report, const struct fabric *fabric)
{
    uint32_t aggregation_nodes = 0, unnamed = 0, ignored = 0;

    for (uint32_t i = 0; i < fabric->switch_count; i++)
        aggregation_nodes += fabric->switches[i].has_aggregation_node;
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        unnamed += fabric->adapters[i].host == FABRIC_NONE;
        ignored += fabric->adapters[i].ignored && !fabric->adapters[i].is_down;
    }
    json_put_int(report, "switches", fabric->switch_count);
    json_put_int(report, "aggregation_nodes", aggregation_nodes);
    json_put_int(report, "adapters", fabric->adapter_count);
    json_put_int(report, "links", fabric->cable_count + fabric->looped_cable_count);
    json_put_int(report, "hosts", fabric->host_count);
    json_put_int(report, "unnamed", unnamed);
    json_put_int(report, "ignored", ignored);
    json_put_int(report, "virtual_ports", fabric->virtual_port_count);
}

static void put_switch_notes(json_object *report, const struct fabric *fabric)
{
    uint32_t with_planes = 0, assumed = 0;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        with_planes += fabric->switches[i].has_planes;
        assumed += fabric->switches[i].is_kind_assumed;
    }
    json_put_int(report, "switches_with_planes", with_planes);
    json_put_int(report, "switches_of_assumed_kind", assumed);
}

static json_object *switches_by_level(const struct fabric *fabric, uint32_t levels)
{
    uint32_t *counts = array_new(levels, sizeof *counts);
    json_object *list = counts ? json_object_new_array() : NULL;

    for (uint32_t i = 0; list && i < fabric->switch_count; i++)
        counts[fabric->switches[i].level]++;
    for (uint32_t i = 0; list && i < levels; i++)
        json_push(list, json_object_new_int64(counts[i]));
    free(counts);
    return list;
}

static json_object *switches_by_kind(const struct fabric *fabric)
{
    json_object *counts = json_object_new_object();

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct switch_kind *kind = switch_kind_by_device(fabric->switches[i].device_id);
        const char *word = kind ? kind->word : "other";
        json_put_int(counts, word, json_get_int(counts, word, 0) + 1);
    }
    return counts;
}

static json_object *ignored_adapters(const struct fabric *fabric)
{
    json_object *list = json_object_new_array();

    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (!adapter->ignored || adapter->is_down)
            continue;
        json_object *entry = json_object_new_object();
        json_put_guid(entry, "guid", adapter->guid);
        json_put_text(entry, "host",
                      adapter->host == FABRIC_NONE ? NULL : fabric->hosts[adapter->host].name);
        json_put_text(entry, "adapter", adapter->name);
        json_push(list, entry);
    }
    return list;
}

static char *rail_names(const struct fabric *fabric, const struct fabric_host *host)
{
    struct buffer names = {0};

    for (uint32_t i = 0; i < host->rail_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        buffer_printf(&names, "%s%s", i ? "," : "", adapter->name);
        if (adapter->port > 1)
            buffer_printf(&names, ":%u", adapter->port);
    }
    return buffer_take(&names);
}

/* The most hosts first. */
static int compare_rail_sets(const void *left, const void *right)
{
    const struct rail_set *a = left, *b = right;

    return a->hosts != b->hosts ? order_of(b->hosts, a->hosts) : strcmp(a->names, b->names);
}

static json_object *list_rail_sets(struct rail_set *sets, uint32_t count)
{
    json_object *list = json_object_new_array();

    array_sort(sets, count, sizeof *sets, compare_rail_sets);
    for (uint32_t i = 0, first = 0; i < count; i++) {
        first = strcmp(sets[first].names, sets[i].names) ? i : first;
        sets[first].hosts++;
    }
    array_sort(sets, count, sizeof *sets, compare_rail_sets);
    for (uint32_t i = 0; i < count && sets[i].hosts; i++) {
        json_object *entry = json_object_new_object();
        json_put_int(entry, "hosts", sets[i].hosts);
        json_put_int(entry, "rails", sets[i].rails);
        json_put_text(entry, "adapters", sets[i].names);
        json_push(list, entry);
    }
    return list;
}

static json_object *rail_sets(const struct fabric *fabric)
{
    struct rail_set *sets = array_new(fabric->host_count, sizeof *sets);
    uint32_t count = 0;

    while (sets && count < fabric->host_count &&
           (sets[count].names = rail_names(fabric, &fabric->hosts[count]))) {
        sets[count].rails = fabric->hosts[count].rail_count;
        count++;
    }
    json_object *list = sets && count == fabric->host_count ? list_rail_sets(sets, count) : NULL;
    while (count > 0)
        free(sets[--count].names);
    free(sets);
    return list;
}

json_object *fabric_report(const struct fabric *fabric)
{
    struct shape_summary shape;

    if (shape_summarise(fabric, &shape) < 0)
        return NULL;
    json_object *report = json_object_new_object();
    put_counts(report, fabric);
    json_put_text(report, "shape", shape.word);
    json_put(report, "switches_by_level", switches_by_level(fabric, shape.levels));
    json_put(report, "switches_by_kind", switches_by_kind(fabric));
    json_put_int(report, "rails", shape.usual_rails);
    json_put_bool(report, "rail_optimised", shape.is_rail_optimised);
    json_put(report, "rail_sets", rail_sets(fabric));
    json_put(report, "ignored_adapters", ignored_adapters(fabric));
    json_put(report, "oddities", oddities_list(fabric, &shape));
    json_put(report, "repairs", repairs_list(fabric, &shape));
    put_switch_notes(report, fabric);
    return report;
}
