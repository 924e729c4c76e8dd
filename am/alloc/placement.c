#include "am/alloc/placement.h"

#include <stdlib.h>

void tree_free(struct tree *tree)
{
    free(tree->members);
    free(tree->links);
    *tree = (struct tree){0};
}

void placement_free(struct placement *placement)
{
    for (uint32_t i = 0; i < placement->tree_count; i++)
        tree_free(&placement->trees[i]);
    free(placement->trees);
    strlist_free(&placement->hosts);
    *placement = (struct placement){0};
}

static json_object *link_json(const struct tree_link *link)
{
    json_object *json = json_object_new_object();

    json_put_guid(json, "child", link->child);
    json_put_int(json, "child_port", link->child_port);
    json_put_guid(json, "parent", link->parent);
    json_put_int(json, "parent_port", link->parent_port);
    return json;
}

json_object *placement_trees_json(const struct placement *placement)
{
    json_object *trees = json_object_new_array();

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        const struct tree *tree = &placement->trees[i];
        json_object *json = json_object_new_object();
        json_object *members = json_object_new_array(), *links = json_object_new_array();
        for (uint32_t j = 0; j < tree->member_count; j++)
            json_push(members, json_new_guid(tree->members[j].guid));
        for (uint32_t j = 0; j < tree->link_count; j++)
            json_push(links, link_json(&tree->links[j]));
        json_put_text(json, "type", tree_type_word(placement->type));
        json_put_int(json, "id", tree->id);
        json_put_int(json, "rail", tree->rail);
        json_put_int(json, "group", tree->group);
        json_put_guid(json, "root", tree->root);
        json_put(json, "members", members);
        json_put(json, "links", links);
        json_push(trees, json);
    }
    return trees;
}
