/* A grant's trees, cut into what each switch's node must know. */
#include <stdlib.h>

#include "am/driver/soft/private.h"
#include "common/soft/frame.h"

static json_object *neighbour(uint64_t guid, unsigned port, bool is_switch)
{
    json_object *json = json_object_new_object();

    json_put_guid(json, "guid", guid);
    json_put_int(json, "port", port);
    if (is_switch)
        json_put_bool(json, "switch", true);
    return json;
}

static json_object *children_of(const struct fabric *fabric, const struct tree *tree, uint64_t node)
{
    json_object *children = json_object_new_array();

    for (uint32_t i = 0; i < tree->member_count; i++) {
        uint64_t guid = tree->members[i].guid;
        if (tree->members[i].switch_guid != node)
            continue;
        uint32_t adapter = fabric_find_adapter(fabric, guid);
        unsigned port = adapter == FABRIC_NONE ? 0 : fabric->adapters[adapter].switch_port;
        json_push(children, neighbour(guid, port, false));
    }
    for (uint32_t i = 0; i < tree->link_count; i++)
        if (tree->links[i].parent == node)
            json_push(children, neighbour(tree->links[i].child, tree->links[i].parent_port, true));
    return children;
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
                 streams ? soft->settings->per_prio_default_sat_quota
                         : soft->settings->per_prio_default_quota);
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
    struct tree_part part = {directory_find(soft, node), operation_on("set", name, node),
                             operation_on("drop", name, node)};
    json_put_text(part.set, "key", grant->key);
    json_put_int(part.set, "id", tree->id);
    put_quota(part.set, soft, node, grant->placement->type == TREE_SAT);
    json_put(part.set, "children", children_of(core_fabric(soft->driver.core), tree, node));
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
    *parts = (struct part_list){calloc(count, sizeof *parts->items), 0};
    bool whole = parts->items != NULL;
    for (const struct tree *tree = placement->trees; tree < end; tree++) {
        for (uint32_t i = 0; whole && i <= tree->link_count; i++) {
            struct tree_part *part = &parts->items[parts->count++];
            *part = describe(soft, grant, tree, i ? &tree->links[i - 1] : NULL);
            whole = json_is_whole(part->set) && json_is_whole(part->drop);
        }
    }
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
    for (const struct tree_part *at = parts->items; at < parts->items + parts->count; at++)
        if (agree_on(at, part, "node") && agree_on(at, part, "tree"))
            return agree_on(at, part, "id") && agree_on(at, part, "parent");
    return false;
}

void parts_free(struct part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        json_object_put(parts->items[i].set);
        json_object_put(parts->items[i].drop);
    }
    free(parts->items);
    *parts = (struct part_list){0};
}
