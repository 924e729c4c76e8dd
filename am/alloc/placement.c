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

static json_object *member_json(const struct tree_member *member)
{
    return json_new_guid(member->guid);
}

void tree_put_json(json_object *json, const struct tree *tree,
                   json_object *(*write_member)(const struct tree_member *),
                   json_object *(*write_link)(const struct tree_link *))
{
    json_object *members = json_object_new_array(), *links = json_object_new_array();

    for (uint32_t i = 0; i < tree->member_count; i++)
        json_push(members, write_member(&tree->members[i]));
    for (uint32_t i = 0; i < tree->link_count; i++)
        json_push(links, write_link(&tree->links[i]));
    json_put_int(json, "id", tree->id);
    json_put_int(json, "rail", tree->rail);
    json_put_int(json, "group", tree->group);
    json_put_guid(json, "root", tree->root);
    json_put(json, "members", members);
    json_put(json, "links", links);
}

json_object *placement_trees_json(const struct placement *placement)
{
    json_object *trees = json_object_new_array();

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        json_object *json = json_object_new_object();
        json_put_text(json, "type", tree_type_word(placement->type));
        tree_put_json(json, &placement->trees[i], member_json, link_json);
        json_push(trees, json);
    }
    return trees;
}
