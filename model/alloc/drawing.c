#include "model/alloc/drawing.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"

/* A switch of a tree, in the order of a walk from the root. */
struct visit {
    uint64_t guid;
    const struct tree_link *up;
    int depth;
};

static int by_parent(const void *left, const void *right)
{
    const struct tree_link *a = ((const struct visit *)left)->up;
    const struct tree_link *b = ((const struct visit *)right)->up;

    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    return a->parent_port - b->parent_port;
}

static size_t end_of_children(const struct visit *sorted, size_t count, uint64_t parent)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;
        if (sorted[middle].up->parent <= parent)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Returns the visits, which the caller frees, or NULL. It ends even if stored links form a ring. */
static struct visit *walk(const struct tree *tree, size_t *count)
{
    size_t size = (size_t)tree->link_count + 1, waiting = 1, seen = 1;
    struct visit *visits = calloc(3 * size, sizeof *visits);

    if (!visits)
        return NULL;
    struct visit *stack = visits + size, *sorted = stack + size;
    for (uint32_t i = 0; i < tree->link_count; i++)
        sorted[i] = (struct visit){tree->links[i].child, &tree->links[i], 0};
    qsort(sorted, tree->link_count, sizeof *sorted, by_parent);
    stack[0].guid = tree->root;
    for (*count = 0; waiting > 0;) {
        struct visit at = visits[(*count)++] = stack[--waiting];
        size_t i = end_of_children(sorted, tree->link_count, at.guid);
        for (; i-- > 0 && sorted[i].up->parent == at.guid && seen < size; seen++)
            stack[waiting++] = (struct visit){sorted[i].guid, sorted[i].up, at.depth + 1};
    }
    return visits;
}

static int deepest(const struct visit *visits, size_t count)
{
    int height = 0;

    for (size_t i = 0; i < count; i++)
        height = visits[i].depth > height ? visits[i].depth : height;
    return height;
}

int tree_height(const struct tree *tree)
{
    size_t count;
    struct visit *visits = walk(tree, &count);
    int height = visits ? deepest(visits, count) : -1;

    free(visits);
    return height;
}

static bool sit_together(const struct tree_member *a, const struct tree_member *b)
{
    return a->switch_guid == b->switch_guid && !strcmp(a->hca, b->hca);
}

struct sketch {
    const struct fabric *fabric;
    const struct placement *placement;
    const struct tree *tree;
    const char **names; /* room for one for each member */
    bool *listed;       /* by member */
};

/* That member, and the later ones on its switch whose adapters have its name. */
static json_object *company_json(struct sketch *sketch, uint32_t first)
{
    const struct tree_member *members = sketch->tree->members;
    json_object *json = json_object_new_object();
    size_t named = 0;
    int64_t count = 0;

    for (uint32_t i = first; i < sketch->tree->member_count; i++) {
        if (!sit_together(&members[first], &members[i]))
            continue;
        sketch->listed[i] = true;
        count++;
        if (members[i].host != PLACEMENT_NO_HOST)
            sketch->names[named++] = sketch->placement->hosts.items[members[i].host];
    }
    char *hosts = hostlist_compress(sketch->names, named);
    json_put_text(json, "hca", members[first].hca);
    json_put(json, "hosts", hosts ? json_new_text(hosts) : NULL);
    json_put_int(json, "count", count);
    free(hosts);
    return json;
}

static json_object *switch_json(struct sketch *sketch, const struct visit *visit)
{
    uint32_t index = fabric_find_switch(sketch->fabric, visit->guid);
    json_object *json = json_object_new_object(), *members = json_object_new_array();

    for (uint32_t i = 0; i < sketch->tree->member_count; i++)
        if (sketch->tree->members[i].switch_guid == visit->guid && !sketch->listed[i])
            json_push(members, company_json(sketch, i));
    json_put_guid(json, "guid", visit->guid);
    json_put_text(json, "name",
                  index == FABRIC_NONE ? "(not in the fabric)"
                                       : sketch->fabric->switches[index].name);
    json_put_int(json, "depth", visit->depth);
    if (visit->up) {
        json_put_int(json, "port", visit->up->child_port);
        json_put_int(json, "parent_port", visit->up->parent_port);
    }
    json_put(json, "members", members);
    return json;
}

static json_object *tree_json(const struct fabric *fabric, const struct placement *placement,
                              const struct tree *tree)
{
    struct sketch sketch = {fabric, placement, tree,
                            calloc(tree->member_count + 1, sizeof *sketch.names),
                            calloc(tree->member_count + 1, sizeof *sketch.listed)};
    size_t count;
    struct visit *visits = walk(tree, &count);
    json_object *json = NULL;

    if (visits && sketch.names && sketch.listed) {
        json_object *switches = json_object_new_array();
        for (size_t i = 0; i < count; i++)
            json_push(switches, switch_json(&sketch, &visits[i]));
        json = json_object_new_object();
        json_put_int(json, "id", tree->id);
        json_put_int(json, "rail", tree->rail);
        json_put_int(json, "group", tree->group);
        json_put_int(json, "height", deepest(visits, count));
        json_put(json, "switches", switches);
    }
    free(visits);
    free(sketch.names);
    free(sketch.listed);
    return json;
}

json_object *drawing_json(const struct fabric *fabric, const struct placement *placement)
{
    json_object *json = json_object_new_object(), *trees = json_object_new_array();

    for (uint32_t i = 0; i < placement->tree_count; i++)
        json_push(trees, tree_json(fabric, placement, &placement->trees[i]));
    json_put_text(json, "type", tree_type_word(placement->type));
    json_put_int(json, "groups", placement->groups);
    json_put(json, "trees", trees);
    return json;
}
