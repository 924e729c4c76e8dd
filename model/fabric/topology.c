#include "model/fabric/topology.h"

#include <stdio.h>

#include "common/hostlist.h"
#include "model/fabric/array.h"
#include "model/fabric/cluster.h"
#include "model/fabric/peers.h"
#include "model/fabric/topology_blocks.h"

enum {
    MAX_POD_LEVEL = 3,
    SWITCH_NAME_SIZE = 16,
};

/* A node, or one of Slurm's switches, that has no parent yet. */
struct branch {
    const char *name;
    uint32_t parent; /* its number in the tier being made */
    uint32_t order;
};

/* Built from the nodes upwards, a tier of Slurm's switches at a time. */
struct tree {
    const struct fabric *fabric;
    struct topology_nodes nodes;
    uint32_t *branch_of_node;
    struct branch *branches;
    uint32_t branch_count;
    /* Room to work in. */
    struct cluster_item *items;
    uint32_t *places, *island_of;
    const char **names;
    char (*switch_names)[SWITCH_NAME_SIZE];
    json_object *switches;
    uint32_t switch_count;
};

static int allocate(struct tree *tree)
{
    size_t nodes = tree->nodes.count, adapters = 0;

    for (size_t i = 0; i < nodes; i++)
        adapters += tree->nodes.items[i].adapter_count;
    tree->branch_of_node = array_new(nodes, sizeof *tree->branch_of_node);
    tree->branches = array_new(nodes + 1, sizeof *tree->branches);
    tree->items = array_new(nodes, sizeof *tree->items);
    tree->places = array_new(adapters, sizeof *tree->places);
    tree->island_of = array_new(tree->fabric->switch_count, sizeof *tree->island_of);
    tree->names = array_new(nodes + 1, sizeof *tree->names);
    tree->switch_names = array_new((MAX_POD_LEVEL + 2) * (nodes + 1), SWITCH_NAME_SIZE);
    tree->switches = json_object_new_array();
    return tree->branch_of_node && tree->branches && tree->items && tree->places &&
                   tree->island_of && tree->names && tree->switch_names && tree->switches
               ? 0
               : -1;
}

static void release(struct tree *tree)
{
    topology_nodes_free(&tree->nodes);
    free(tree->branch_of_node);
    free(tree->branches);
    free(tree->items);
    free(tree->places);
    free(tree->island_of);
    free(tree->names);
    free(tree->switch_names);
    json_object_put(tree->switches);
}

/* Gives each branch the islands that its nodes' adapters are on. */
static void gather_places(struct tree *tree)
{
    uint32_t *next = tree->places;

    for (uint32_t i = 0; i < tree->branch_count; i++)
        tree->items[i].place_count = 0;
    for (uint32_t i = 0; i < tree->nodes.count; i++)
        tree->items[tree->branch_of_node[i]].place_count += tree->nodes.items[i].adapter_count;
    for (uint32_t i = 0; i < tree->branch_count; i++) {
        uint32_t room = tree->items[i].place_count;
        tree->items[i] = (struct cluster_item){.places = next};
        next += room;
    }
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct topology_node *node = &tree->nodes.items[i];
        struct cluster_item *item = &tree->items[tree->branch_of_node[i]];
        for (uint32_t j = 0; j < node->adapter_count; j++) {
            uint32_t adapter = node->adapters ? node->adapters[j] : node->adapter;
            uint32_t sw = tree->fabric->adapters[adapter].switch_index;
            if (sw != FABRIC_NONE)
                item->places[item->place_count++] = tree->island_of[sw];
        }
    }
}

/* Returns the new switch's name. Running out of memory spoils tree->switches. */
static const char *add_switch(struct tree *tree, bool of_nodes, const char *const *children,
                              size_t count)
{
    char *name = tree->switch_names[tree->switch_count++];
    char *list = of_nodes ? topology_nodes_join(&tree->nodes, children, count)
                          : hostlist_compress(children, count);
    json_object *entry = json_object_new_object();

    snprintf(name, SWITCH_NAME_SIZE, "ibsw%u", tree->switch_count);
    json_put_text(entry, "name", name);
    json_put(entry, of_nodes ? "nodes" : "switches", list ? json_new_text(list) : NULL);
    json_push(tree->switches, entry);
    free(list);
    return name;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;

    return a->parent != b->parent ? order_of(a->parent, b->parent) : order_of(a->order, b->order);
}

/* Puts a switch above each group of branches. Those switches are then the branches. */
static void add_parents(struct tree *tree, uint32_t count, bool of_nodes)
{
    uint32_t parents = 0;

    array_sort(tree->branches, count, sizeof *tree->branches, compare_branches);
    for (uint32_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && tree->branches[end].parent == tree->branches[start].parent; end++)
            tree->names[end - start] = tree->branches[end].name;
        tree->branches[parents++].name = add_switch(tree, of_nodes, tree->names, end - start);
    }
    tree->branch_count = parents;
}

/* Groups the branches by the islands up to the level; at FABRIC_NONE, the roots are made. */
static int add_tier(struct tree *tree, uint32_t level)
{
    int islands = peers_find_islands(tree->fabric, level, tree->island_of);
    uint32_t count = tree->branch_count;
    const struct strlist *missing = &tree->nodes.missing;
    bool adopts_missing = level == FABRIC_NONE && missing->count;

    if (islands < 0)
        return -1;
    gather_places(tree);
    int groups = cluster_items(tree->items, count, (uint32_t)islands);
    if (groups < 0)
        return -1;
    /* A tier that joins nothing is not needed, and one that joins everything is the root. */
    bool is_needless = (uint32_t)groups == count || (groups == 1 && level != FABRIC_NONE);
    if (level > 0 && is_needless && !adopts_missing)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        tree->branches[i] = (struct branch){tree->branches[i].name, tree->items[i].group, i};
    for (uint32_t i = 0; i < tree->nodes.count; i++)
        tree->branch_of_node[i] = tree->items[tree->branch_of_node[i]].group;
    if (adopts_missing) {
        const char *name =
            add_switch(tree, true, (const char *const *)missing->items, missing->count);
        tree->branches[count] = (struct branch){name, 0, count};
        count++;
    }
    add_parents(tree, count, level == 0);
    return 0;
}

static int grow(struct tree *tree)
{
    if (allocate(tree) < 0)
        return -1;
    tree->branch_count = tree->nodes.count;
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        tree->branches[i].name = tree->nodes.items[i].name;
        tree->branch_of_node[i] = i;
    }
    for (uint32_t level = 0; level <= MAX_POD_LEVEL; level++)
        if (add_tier(tree, level) < 0)
            return -1;
    return add_tier(tree, FABRIC_NONE);
}

static json_object *make_reply(const struct tree *tree)
{
    const struct strlist *missing = &tree->nodes.missing;
    char *list =
        topology_nodes_join(&tree->nodes, (const char *const *)missing->items, missing->count);
    json_object *reply = json_object_new_object();
    uint32_t unnamed = 0;

    for (uint32_t i = 0; !tree->nodes.are_guids && i < tree->fabric->adapter_count; i++)
        unnamed += tree->fabric->adapters[i].host == FABRIC_NONE;
    json_put(reply, "switches", json_object_get(tree->switches));
    json_put(reply, "missing", list ? json_new_text(list) : NULL);
    json_put_int(reply, "unnamed", unnamed);
    free(list);
    if (json_is_whole(reply))
        return reply;
    json_object_put(reply);
    return NULL;
}

json_object *fabric_topology(const struct fabric *fabric, json_object *request, struct error *error)
{
    struct tree tree = {.fabric = fabric};
    json_object *reply = NULL;

    if (topology_nodes_choose(&tree.nodes, fabric, request, error) == 0) {
        if (json_get_bool(request, "blocks"))
            reply = topology_blocks(&tree.nodes, error);
        else if (grow(&tree) < 0 || !(reply = make_reply(&tree)))
            error_format(error, "out of memory");
    }
    release(&tree);
    return reply;
}
