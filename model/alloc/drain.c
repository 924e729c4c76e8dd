#include "model/alloc/drain.h"

#include <stdio.h>
#include <string.h>

#include "common/number.h"

static const char *const kind_words[] = {[PLACE_ADAPTER] = "adapter",
                                         [PLACE_SWITCH] = "switch",
                                         [PLACE_CABLE] = "cable",
                                         [PLACE_FABRIC] = "fabric"};

const char *place_kind_word(enum place_kind kind)
{
    return kind_words[kind];
}

void drain_put_json(json_object *object, const struct drain *drain)
{
    const struct place *place = &drain->place;

    json_put_text(object, "place", place->name);
    json_put_text(object, "kind", place_kind_word(place->kind));
    json_put_guid(object, "guid", place->guid);
    if (place->kind == PLACE_CABLE) {
        json_put_int(object, "port", place->port);
        json_put_text(object, "peer", place->peer);
    }
    json_put_text(object, "reason", drain->reason);
}

int drain_from_json(json_object *object, struct drain *drain, struct error *error)
{
    struct place *place = &drain->place;
    const char *name = "", *peer = "", *reason = "";
    size_t kind = 0;
    int64_t port = 0;

    *drain = (struct drain){0};
    while (kind < COUNT_OF(kind_words) && !json_has_text(object, "kind", kind_words[kind]))
        kind++;
    if (kind == COUNT_OF(kind_words) ||
        !guid_parse(json_get_text(object, "guid", ""), &place->guid))
        return fail(error, "a drain needs a \"kind\" and a \"guid\"");
    if (json_read_text(object, "place", sizeof place->name - 1, &name, error) < 0 ||
        json_read_text(object, "peer", sizeof place->peer - 1, &peer, error) < 0 ||
        json_read_text(object, "reason", DRAIN_MAX_REASON, &reason, error) < 0 ||
        json_read_int(object, "port", 1, UINT8_MAX, &port, error) < 0)
        return -1;
    place->kind = (enum place_kind)kind;
    place->port = (uint8_t)port;
    snprintf(place->name, sizeof place->name, "%s", name);
    snprintf(place->peer, sizeof place->peer, "%s", peer);
    snprintf(drain->reason, sizeof drain->reason, "%s", reason);
    return 0;
}

static bool has_member(const struct tree *tree, uint64_t guid)
{
    for (uint32_t i = 0; i < tree->member_count; i++)
        if (tree->members[i].guid == guid)
            return true;
    return false;
}

static bool has_switch(const struct tree *tree, uint64_t guid)
{
    for (uint32_t i = 0; i < tree->link_count; i++)
        if (tree->links[i].child == guid)
            return true;
    return tree->root == guid;
}

static bool has_cable(const struct tree *tree, const struct fabric *fabric,
                      const struct place *place)
{
    for (uint32_t i = 0; i < tree->link_count; i++) {
        const struct tree_link *link = &tree->links[i];
        if (link->child == place->guid && link->child_port == place->port)
            return true;
        if (link->parent == place->guid && link->parent_port == place->port)
            return true;
    }
    for (uint32_t i = 0; i < tree->member_count; i++) {
        if (tree->members[i].switch_guid != place->guid)
            continue;
        uint32_t adapter = fabric_find_adapter(fabric, tree->members[i].guid);
        if (adapter != FABRIC_NONE && fabric->adapters[adapter].switch_port == place->port)
            return true;
    }
    return false;
}

bool placement_uses(const struct placement *placement, const struct fabric *fabric,
                    const struct place *place)
{
    for (uint32_t i = 0; i < placement->tree_count; i++) {
        const struct tree *tree = &placement->trees[i];
        if (place->kind == PLACE_FABRIC)
            return true;
        if (place->kind == PLACE_ADAPTER && has_member(tree, place->guid))
            return true;
        if (place->kind == PLACE_SWITCH && has_switch(tree, place->guid))
            return true;
        if (place->kind == PLACE_CABLE && has_cable(tree, fabric, place))
            return true;
    }
    return false;
}
