/* A grant's trees, cut into what each switch's node must know. */
#include <stdlib.h>

#include "am/driver/soft/private.h"
#include "model/fabric/array.h"
#include "soft/protocol/frame.h"

static json_object *neighbour(uint64_t guid, unsigned port, bool is_switch)
{
    json_object *json = json_object_new_object();

    json_put_guid(json, "guid", guid);
    json_put_int(json, "port", port);
    if (is_switch)
        json_put_bool(json, "switch", true);
    return json;
}

static int compare_parts(const void *left, const void *right)
{
    const struct tree_part *a = left, *b = right;

    return a->group != b->group ? order_of(a->group, b->group)
           : a->rail != b->rail ? order_of(a->rail, b->rail)
                                : order_of(a->node, b->node);
}

static const struct tree_part *find_part(const struct part_list *parts, const struct tree_part *key)
{
    return bsearch(key, parts->sorted, parts->count, sizeof *key, compare_parts);
}

static void add_child(const struct part_list *parts, const struct tree *tree, uint64_t node,
                      json_object *child)
{
    const struct tree_part *part = find_part(
        parts, &(struct tree_part){.node = node, .group = tree->group, .rail = tree->rail});

    json_push(part ? json_get(part->set, "children", json_type_array) : NULL, child);
}

static void add_children(const struct part_list *parts, const struct fabric *fabric,
                         const struct tree *tree)
{
    for (uint32_t i = 0; i < tree->member_count; i++) {
        uint64_t guid = tree->members[i].guid;
        uint32_t adapter = fabric_find_adapter(fabric, guid);
        unsigned port = adapter == FABRIC_NONE ? 0 : fabric->adapters[adapter].switch_port;
        add_child(parts, tree, tree->members[i].switch_guid, neighbour(guid, port, false));
    }
    for (const struct tree_link *link = tree->links; link < tree->links + tree->link_count; link++)
        add_child(parts, tree, link->parent, neighbour(link->child, link->parent_port, true));
}

static json_object *operation_on(const char *verb, const char *tree, uint64_t node)
{
    json_object *operation = json_object_new_object();

    json_put_text(operation, "op", verb);
    json_put_text(operation, "tree", tree);
    json_put_guid(operation, "node", node);
    return operation;
}

static void put_quota(json_object *set, const struct soft *soft, uint64_t node, bool streams)
{
    const struct fabric *fabric = core_fabric(soft->driver.core);
    uint32_t index = fabric_find_switch(fabric, node);
    struct device device = device_table_find(
        &soft->devices, index == FABRIC_NONE ? 0 : fabric->switches[index].device_id);

    json_put_bool(set, "streams", streams);
    json_put_int(set, "share",
                 streams ? soft->settings->model.per_prio_default_sat_quota
                         : soft->settings->model.per_prio_default_quota);
    json_put_int(set, "node_ids", device.ids);
    json_put_int(set, "node_streams", device.streams);
}

/* The part at the child's end of the link; without a link, at the root. */
static struct tree_part describe(const struct soft *soft, const struct driver_grant *grant,
                                 const struct tree *tree, const struct tree_link *up)
{
    uint64_t node = up ? up->child : tree->root;
    char name[FRAME_TREE_NAME_SIZE];

    tree_name(name, grant->id, tree->group, tree->rail);
    struct tree_part part = {directory_find(soft, node),
                             operation_on("set", name, node),
                             operation_on("drop", name, node),
                             node,
                             tree->group,
                             tree->rail};
    json_put_text(part.set, "key", grant->key);
    json_put_int(part.set, "id", tree->id);
    put_quota(part.set, soft, node, grant->placement->type == TREE_SAT);
    json_put(part.set, "children", json_object_new_array());
    if (up) {
        const struct channel *above = directory_find(soft, up->parent);
        json_object *parent = neighbour(up->parent, up->child_port, true);
        json_put_text(parent, "address", above == part.channel ? NULL : above->endpoint.text);
        json_put(part.set, "parent", parent);
    }
    return part;
}

int parts_describe(const struct soft *soft, const struct driver_grant *grant,
                   struct part_list *parts)
{
    const struct placement *placement = grant->placement;
    const struct tree *end = placement->trees + placement->tree_count;
    size_t count = 1;

    for (const struct tree *tree = placement->trees; tree < end; tree++)
        count += tree->link_count + 1;
    *parts = (struct part_list){.items = calloc(count, sizeof *parts->items),
                                .sorted = calloc(count, sizeof *parts->sorted)};
    bool whole = parts->items && parts->sorted;
    for (const struct tree *tree = placement->trees; whole && tree < end; tree++)
        for (uint32_t i = 0; i <= tree->link_count; i++, parts->count++)
            parts->sorted[parts->count] = parts->items[parts->count] =
                describe(soft, grant, tree, i ? &tree->links[i - 1] : NULL);
    if (whole)
        array_sort(parts->sorted, parts->count, sizeof *parts->sorted, compare_parts);
    for (const struct tree *tree = placement->trees; whole && tree < end; tree++)
        add_children(parts, core_fabric(soft->driver.core), tree);
    for (const struct tree_part *at = parts->items; whole && at < parts->items + parts->count; at++)
        whole = json_is_whole(at->set) && json_is_whole(at->drop) &&
                json_is_whole(json_get(at->set, "children", json_type_array));
    if (!whole)
        parts_free(parts);
    return whole ? 0 : -1;
}

static bool agree_on(const struct tree_part *a, const struct tree_part *b, const char *key)
{
    return json_object_equal(json_object_object_get(a->set, key),
                             json_object_object_get(b->set, key));
}

bool parts_keep(const struct part_list *parts, const struct tree_part *part)
{
    const struct tree_part *twin = find_part(parts, part);

    return twin && agree_on(twin, part, "id") && agree_on(twin, part, "parent");
}

void parts_free(struct part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        json_object_put(parts->items[i].set);
        json_object_put(parts->items[i].drop);
    }
    free(parts->items);
    free(parts->sorted);
    *parts = (struct part_list){0};
}
