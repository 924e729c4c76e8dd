/* The fabric as the status page draws it: each switch's level, rail and use. */
#include <stdlib.h>

#include "am/report/views.h"
#include "model/alloc/devices.h"
#include "model/fabric/shape.h"

/* A switch's rail is one more than its number, or one of these. */
#define RAIL_NONE 0
#define RAIL_SEVERAL UINT32_MAX

struct place {
    uint32_t rail;
    uint32_t trees, streams, share, owned_cables;
};

static void join_rail(uint32_t *rail, uint32_t other)
{
    if (other != RAIL_NONE)
        *rail = *rail == RAIL_NONE || *rail == other ? other : RAIL_SEVERAL;
}

/* A leaf is on the rail of most of its adapters, so that one miscabled host does not move it. */
static int find_leaf_rails(const struct fabric *fabric, uint32_t rails, struct place *places)
{
    uint32_t *votes = calloc((size_t)fabric->switch_count * rails + 1, sizeof *votes);

    if (!votes)
        return -1;
    for (const struct fabric_host *host = fabric->hosts; host < fabric->hosts + fabric->host_count;
         host++)
        for (uint32_t rail = 0; host->rail_count == rails && rail < rails; rail++)
            votes[(size_t)fabric->adapters[host->rails[rail]].switch_index * rails + rail]++;
    for (size_t i = 0; i < fabric->switch_count; i++) {
        uint32_t all = 0, *own = votes + i * rails, best = 0;
        for (uint32_t rail = 0; rail < rails; rail++) {
            all += own[rail];
            best = own[rail] > own[best] ? rail : best;
        }
        places[i].rail = !all ? RAIL_NONE : 2 * own[best] > all ? best + 1 : RAIL_SEVERAL;
    }
    free(votes);
    return 0;
}

static int find_rails(const struct fabric *fabric, const struct shape_summary *shape,
                      struct place *places)
{
    if (!shape->is_rail_optimised)
        return 0;
    if (find_leaf_rails(fabric, shape->usual_rails, places) < 0)
        return -1;
    for (uint32_t level = 1; level < shape->levels; level++) {
        for (uint32_t i = 0; i < fabric->switch_count; i++) {
            const struct fabric_switch *above = &fabric->switches[i];
            for (uint32_t j = 0; above->level == level && j < above->end_count; j++)
                if (fabric->switches[above->ends[j].peer].level < level)
                    join_rail(&places[i].rail, places[above->ends[j].peer].rail);
        }
    }
    return 0;
}

/* A switch that the fabric has lost is counted in a spare place, after the last. */
static struct place *place_of(const struct fabric *fabric, struct place *places, uint64_t guid)
{
    uint32_t index = fabric_find_switch(fabric, guid);

    return &places[index == FABRIC_NONE ? fabric->switch_count : index];
}

static void count_tree(const struct core *core, const struct tree *tree, bool streams,
                       struct place *places)
{
    int64_t share = streams ? core_settings(core)->per_prio_default_sat_quota
                            : core_settings(core)->per_prio_default_quota;

    for (uint32_t i = 0; i <= tree->link_count; i++) {
        const struct tree_link *link = i < tree->link_count ? &tree->links[i] : NULL;
        struct place *place = place_of(core_fabric(core), places, link ? link->child : tree->root);
        place->trees++;
        place->streams += streams;
        place->share += (uint32_t)share;
        if (link && streams) {
            place->owned_cables++;
            place_of(core_fabric(core), places, link->parent)->owned_cables++;
        }
    }
}

static uint32_t at_least(uint32_t percent, uint32_t used, uint32_t limit)
{
    uint32_t other = limit ? used * 100 / limit : 0;

    other += used && !other;
    return other > percent ? other : percent;
}

/* The percentage taken of whatever the switch has least left of. */
static uint32_t use_of(const struct fabric_switch *node, const struct place *place,
                       struct device device)
{
    uint32_t percent = at_least(place->share, place->trees, device.ids);

    percent = at_least(percent, place->streams, device.streams);
    percent = at_least(percent, place->owned_cables, node->end_count);
    return percent < 100 ? percent : 100;
}

static json_object *switch_json(const struct core *core, uint32_t index, const struct place *place,
                                const struct device_table *devices)
{
    const struct fabric_switch *node = &core_fabric(core)->switches[index];
    bool was_found = core_found_fabric(core)->switches[index].has_aggregation_node;
    json_object *json = json_object_new_object();

    json_put_guid(json, "guid", node->guid);
    json_put_text(json, "name", node->name);
    json_put_int(json, "level", node->level);
    if (place->rail != RAIL_NONE && place->rail != RAIL_SEVERAL)
        json_put_int(json, "rail", place->rail - 1);
    json_put_text(json, "aggregation_node",
                  node->has_aggregation_node ? "working"
                  : was_found                ? "set_aside"
                                             : "none");
    json_put_int(json, "adapters", node->adapter_count);
    json_put_int(json, "cables", node->end_count);
    json_put_int(json, "streaming_cables", place->owned_cables);
    json_put_int(json, "trees", place->trees);
    json_put_int(json, "streaming_trees", place->streams);
    json_put_int(json, "use", use_of(node, place, device_table_find(devices, node->device_id)));
    return json;
}

/* What the first of the usual hosts calls its rails. */
static json_object *rails_json(const struct fabric *fabric, const struct shape_summary *shape)
{
    json_object *names = json_object_new_array();
    const struct fabric_host *host = fabric->hosts;

    if (!shape->is_rail_optimised)
        return names;
    while (host->rail_count != shape->usual_rails)
        host++;
    for (uint32_t i = 0; i < host->rail_count; i++)
        json_push(names, json_new_text(fabric->adapters[host->rails[i]].name));
    return names;
}

static json_object *switches_json(const struct core *core, struct place *places,
                                  const struct device_table *devices)
{
    json_object *list = json_object_new_array();

    CORE_EACH_GRANT(core, grant) {
        const struct placement *placement = grant->shared.placement;
        for (uint32_t i = 0; grant->holding && i < placement->tree_count; i++)
            count_tree(core, &placement->trees[i], placement->type == TREE_SAT, places);
    }
    for (uint32_t i = 0; i < core_fabric(core)->switch_count; i++)
        json_push(list, switch_json(core, i, &places[i], devices));
    return list;
}

json_object *view_switches(const struct viewer *viewer, json_object *request, struct error *error)
{
    const struct core *core = viewer->core;
    struct place *places = calloc(core_fabric(core)->switch_count + 1, sizeof *places);
    struct device_table devices;
    struct shape_summary shape;
    json_object *view = NULL;

    (void)request;
    if (!places || shape_summarise(core_fabric(core), &shape) < 0 ||
        find_rails(core_fabric(core), &shape, places) < 0) {
        error_format(error, "out of memory");
    } else if (device_table_init(&devices, core_settings(core)->switch_capacities, error) == 0) {
        view = view_wrap("switches", switches_json(core, places, &devices), error);
        json_put(view, "rails", rails_json(core_fabric(core), &shape));
        json_put_text(view, "shape", shape.word);
        json_put_int(view, "hosts", core_fabric(core)->host_count);
    }
    free(places);
    return view;
}
