#include "model/fabric/oddities.h"

#include <fnmatch.h>

#include "common/buffer.h"
#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/names.h"
#include "model/fabric/peers.h"
#include "model/fabric/switch_kind.h"

struct survey {
    const struct fabric *fabric;
    const struct shape_summary *shape;
    uint32_t *missed_leaves, *island_of;
    uint32_t main_island;
};

static bool is_unnamed(const struct survey *survey, uint32_t index)
{
    const struct fabric_adapter *adapter = &survey->fabric->adapters[index];

    return adapter->host == FABRIC_NONE && !adapter->ignored;
}

static bool is_misnamed(const struct survey *survey, uint32_t index)
{
    return survey->fabric->adapters[index].is_misnamed;
}

static bool is_down(const struct survey *survey, uint32_t index)
{
    return survey->fabric->adapters[index].is_down;
}

static bool has_namesake(const struct survey *survey, uint32_t index)
{
    return survey->fabric->adapters[index].has_namesake;
}

/* Applications cannot open the device through which an XDR adapter's planes are managed. */
static bool has_smi_name(const struct survey *survey, uint32_t index)
{
    const struct fabric_adapter *adapter = &survey->fabric->adapters[index];

    return adapter->host != FABRIC_NONE && !adapter->ignored &&
           !fnmatch("smi[0-9]*", adapter->name, 0);
}

static bool has_no_switch(const struct survey *survey, uint32_t index)
{
    return survey->fabric->adapters[index].switch_index == FABRIC_NONE;
}

static bool is_above_leaves(const struct survey *survey, uint32_t index)
{
    const struct fabric_adapter *adapter = &survey->fabric->adapters[index];

    return !adapter->ignored && adapter->switch_index != FABRIC_NONE &&
           survey->fabric->switches[adapter->switch_index].level > 0;
}

static bool lacks_aggregation_node(const struct survey *survey, uint32_t index)
{
    return !survey->fabric->switches[index].has_aggregation_node;
}

static bool is_of_unknown_kind(const struct survey *survey, uint32_t index)
{
    const struct fabric_switch *sw = &survey->fabric->switches[index];

    return sw->has_aggregation_node && !switch_kind_by_device(sw->device_id);
}

static bool misses_leaves(const struct survey *survey, uint32_t index)
{
    return survey->missed_leaves[index] > 0;
}

static bool is_cut_off(const struct survey *survey, uint32_t index)
{
    return survey->island_of[index] != survey->main_island;
}

static bool has_looped_cable(const struct survey *survey, uint32_t index)
{
    return survey->fabric->switches[index].has_looped_cable;
}

static bool is_ambiguous(const struct survey *survey, uint32_t index)
{
    return naming_of_host(name_of(survey->fabric->hosts[index].name)).domain.length > 0;
}

/* A host that was left out on purpose is not odd. */
static bool lacks_rails(const struct survey *survey, uint32_t index)
{
    const struct fabric_host *host = &survey->fabric->hosts[index];

    if (host->has_report)
        return host->rail_count < host->usual_rails;
    for (uint32_t i = host->rail_count; i < host->adapter_count; i++)
        if (survey->fabric->adapters[host->rails[i]].ignored)
            return false;
    return !host->rail_count || host->rail_count < survey->shape->usual_rails;
}

static const struct oddity {
    const char *kind;
    enum subject {
        OF_ADAPTERS,
        OF_SWITCHES,
        OF_HOSTS
    } subject;
    bool (*applies)(const struct survey *survey, uint32_t index);
    const char *message;
} oddities[] = {
    {"unnamed_adapters", OF_ADAPTERS, is_unnamed,
     "Adapters that name no host, and so serve no job; await their nodes' reports, or "
     "name them in host_map_file"},
    {"misnamed_adapters", OF_ADAPTERS, is_misnamed,
     "Adapters whose line in host_map_file is passed over; it needs a host, as \"n1 mlx5_0\""},
    {"namesake_adapters", OF_ADAPTERS, has_namesake,
     "Adapters with another's host and name, which are no rails; name them in host_map_file"},
    {"smi_adapters", OF_ADAPTERS, has_smi_name,
     "Adapters that go by their smi device, which no job can use; name them in host_map_file"},
    {"adapters_down", OF_ADAPTERS, is_down, "Adapters that are down, as their nodes report"},
    {"ambiguous_hosts", OF_HOSTS, is_ambiguous,
     "Hosts that share a short name, and are found only with their domains"},
    {"hosts_lacking_rails", OF_HOSTS, lacks_rails, "Hosts with fewer rails than is usual, or none"},
    {"adapters_without_switch", OF_ADAPTERS, has_no_switch,
     "Adapters that are not cabled to a switch"},
    {"adapters_above_leaves", OF_ADAPTERS, is_above_leaves, "Adapters on a spine or a core"},
    {"missing_aggregation_nodes", OF_SWITCHES, lacks_aggregation_node,
     "Switches with no aggregation node, which carry no tree"},
    {"unknown_switch_kinds", OF_SWITCHES, is_of_unknown_kind,
     "Switches with an aggregation node but of no known kind; see default_switch_kind"},
    {"roots_missing_leaves", OF_SWITCHES, misses_leaves, "Roots that do not reach every leaf"},
    {"cut_off_switches", OF_SWITCHES, is_cut_off, "Switches with no path to the rest"},
    {"looped_cables", OF_SWITCHES, has_looped_cable, "Switches cabled to themselves"},
};

static json_object *describe(const struct fabric *fabric, enum subject subject, uint32_t index)
{
    struct buffer text = {0};

    if (subject == OF_HOSTS) {
        buffer_printf(&text, "%s", fabric->hosts[index].name);
    } else if (subject == OF_SWITCHES) {
        buffer_printf(&text, GUID_FORMAT " %s", fabric->switches[index].guid,
                      fabric->switches[index].name);
    } else {
        const struct fabric_adapter *adapter = &fabric->adapters[index];
        buffer_printf(&text, GUID_FORMAT " ", adapter->guid);
        if (adapter->host != FABRIC_NONE)
            buffer_printf(&text, "%s ", fabric->hosts[adapter->host].name);
        buffer_printf(&text, "%s", adapter->name);
    }
    json_object *example = text.failed ? NULL : json_new_text(buffer_text(&text));
    buffer_free(&text);
    return example;
}

static void add_oddity(json_object *list, const struct survey *survey, const struct oddity *oddity)
{
    const struct fabric *fabric = survey->fabric;
    const uint32_t totals[] = {[OF_ADAPTERS] = fabric->adapter_count,
                               [OF_SWITCHES] = fabric->switch_count,
                               [OF_HOSTS] = fabric->host_count};
    json_object *examples = json_object_new_array();
    uint32_t count = 0;

    for (uint32_t i = 0; i < totals[oddity->subject]; i++) {
        if (oddity->applies(survey, i)) {
            json_push(examples, describe(fabric, oddity->subject, i));
            count++;
        }
    }
    if (!count) {
        json_object_put(examples);
        return;
    }
    json_object *entry = json_object_new_object();
    json_put_text(entry, "kind", oddity->kind);
    json_put_int(entry, "count", count);
    json_put_text(entry, "message", oddity->message);
    json_put(entry, "examples", examples);
    json_push(list, entry);
}

static int find_main_island(struct survey *survey)
{
    int count = peers_find_islands(survey->fabric, FABRIC_NONE, survey->island_of);
    uint32_t *sizes = count < 0 ? NULL : array_new((size_t)count, sizeof *sizes);

    if (!sizes)
        return -1;
    for (uint32_t i = 0; i < survey->fabric->switch_count; i++)
        if (++sizes[survey->island_of[i]] > sizes[survey->main_island])
            survey->main_island = survey->island_of[i];
    free(sizes);
    return 0;
}

json_object *oddities_list(const struct fabric *fabric, const struct shape_summary *shape)
{
    struct survey survey = {fabric, shape, array_new(fabric->switch_count, sizeof(uint32_t)),
                            array_new(fabric->switch_count, sizeof(uint32_t)), 0};
    json_object *list = NULL;

    if (survey.missed_leaves && survey.island_of && find_main_island(&survey) == 0 &&
        (!shape->is_tree || shape_count_missed_leaves(fabric, shape, survey.missed_leaves) == 0))
        list = json_object_new_array();
    for (size_t i = 0; list && i < COUNT_OF(oddities); i++)
        add_oddity(list, &survey, &oddities[i]);
    free(survey.missed_leaves);
    free(survey.island_of);
    return list;
}
