/* Taking hosts out of a grant, in time that grows with the grant and not with their number. */
#include <stdlib.h>
#include <strings.h>

#include "model/alloc/state.h"

/* A switch of a tree. */
struct vertex {
    uint64_t guid;
    uint32_t link;     /* the one to its parent; NO_LINK at the root */
    uint32_t children; /* the links to it that stay */
    bool has_member, stays;
};

#define NO_LINK UINT32_MAX

static int by_guid(const void *left, const void *right)
{
    const struct vertex *a = left, *b = right;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

static struct vertex *find_vertex(const struct tree *tree, struct vertex *vertices, uint64_t guid)
{
    struct vertex key = {.guid = guid};

    return bsearch(&key, vertices, tree->link_count + 1, sizeof key, by_guid);
}

/* Keeps the switches between a member and the root, and lowers a root that joins nothing. */
static void prune(struct tree *tree, struct vertex *vertices)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < tree->link_count; i++)
        vertices[i] = (struct vertex){.guid = tree->links[i].child, .link = i};
    vertices[tree->link_count] = (struct vertex){.guid = tree->root, .link = NO_LINK};
    qsort(vertices, tree->link_count + 1, sizeof *vertices, by_guid);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        struct vertex *vertex = find_vertex(tree, vertices, tree->members[i].switch_guid);
        for (vertex->has_member = true; !vertex->stays && vertex->link != NO_LINK;
             vertex->children++) {
            vertex->stays = true;
            vertex = find_vertex(tree, vertices, tree->links[vertex->link].parent);
        }
    }
    for (struct vertex *root = find_vertex(tree, vertices, tree->root);
         !root->has_member && root->children == 1;) {
        for (root = vertices; !root->stays || tree->links[root->link].parent != tree->root;)
            root++;
        root->stays = false;
        tree->root = root->guid;
    }
    for (uint32_t i = 0; i < tree->link_count; i++)
        if (find_vertex(tree, vertices, tree->links[i].child)->stays)
            tree->links[kept++] = tree->links[i];
    tree->link_count = kept;
}

/* `renumbered` has each host's new index, or PLACEMENT_NO_HOST. Returns whether a member left. */
static bool drop_members(struct tree *tree, const uint32_t *renumbered)
{
    uint32_t before = tree->member_count;

    tree->member_count = 0;
    for (uint32_t i = 0; i < before; i++) {
        struct tree_member member = tree->members[i];
        if ((member.host = renumbered[member.host]) != PLACEMENT_NO_HOST)
            tree->members[tree->member_count++] = member;
    }
    return tree->member_count < before;
}

static int by_name(const void *left, const void *right)
{
    return strcasecmp(*(const char *const *)left, *(const char *const *)right);
}

/* The hosts that leave. The fabric may no longer have one, so they are also known by spelling. */
struct leavers {
    struct allocator *allocator; /* its `seen` marks those that the fabric has */
    const char **names;          /* sorted */
    size_t count;
};

static void mark_leavers(const struct leavers *leavers, bool mark)
{
    for (size_t i = 0; i < leavers->count; i++) {
        uint32_t index = host_index_find(&leavers->allocator->hosts, leavers->names[i]);
        if (index != FABRIC_NONE)
            leavers->allocator->seen[index] = mark;
    }
}

/* Returns how many left the list. */
static size_t drop_names(struct strlist *hosts, const struct leavers *leavers, uint32_t *renumbered)
{
    size_t before = hosts->count;

    hosts->count = 0;
    for (size_t i = 0; i < before; i++) {
        char *name = hosts->items[i];
        uint32_t index = host_index_find(&leavers->allocator->hosts, name);
        bool leaves = index != FABRIC_NONE ? leavers->allocator->seen[index]
                                           : bsearch(&name, leavers->names, leavers->count,
                                                     sizeof name, by_name) != NULL;
        if (renumbered)
            renumbered[i] = leaves ? PLACEMENT_NO_HOST : (uint32_t)hosts->count;
        if (leaves)
            free(name);
        else
            hosts->items[hosts->count++] = name;
    }
    return before - hosts->count;
}

static void drop_roles(struct strlist *roles, const uint32_t *renumbered)
{
    size_t before = roles->count;

    roles->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (renumbered[i] == PLACEMENT_NO_HOST)
            free(roles->items[i]);
        else
            roles->items[roles->count++] = roles->items[i];
    }
}

static void shrink_trees(struct allocator *allocator, struct holding *holding,
                         const uint32_t *renumbered, struct vertex *vertices)
{
    for (uint32_t i = 0; i < holding->placement.tree_count; i++) {
        struct tree *tree = &holding->placement.trees[i];
        if (!drop_members(tree, renumbered))
            continue;
        ledger_unbook(&allocator->ledger, holding->bookings[i]);
        if (tree->member_count < 2)
            continue;
        prune(tree, vertices);
        booking_follow_tree(holding->bookings[i], &allocator->graph, tree);
        ledger_book(&allocator->ledger, holding->bookings[i]);
    }
    holding_remove_unbooked(holding);
    ledger_touch(&allocator->ledger, holding);
}

ptrdiff_t allocator_drop_hosts(struct allocator *allocator, struct holding *holding,
                               const struct strlist *hosts)
{
    struct placement *placement = &holding->placement;
    struct leavers leavers = {allocator, calloc(hosts->count + 1, sizeof(char *)), hosts->count};
    uint32_t *renumbered = calloc(placement->hosts.count + 1, sizeof *renumbered), most_links = 0;
    ptrdiff_t dropped = -1;

    for (uint32_t i = 0; i < placement->tree_count; i++)
        if (placement->trees[i].link_count > most_links)
            most_links = placement->trees[i].link_count;
    struct vertex *vertices = calloc((size_t)most_links + 1, sizeof *vertices);
    if (leavers.names && renumbered && vertices) {
        for (size_t i = 0; i < hosts->count; i++)
            leavers.names[i] = hosts->items[i];
        qsort(leavers.names, leavers.count, sizeof *leavers.names, by_name);
        mark_leavers(&leavers, true);
        size_t members = drop_names(&placement->hosts, &leavers, renumbered);
        dropped = (ptrdiff_t)(members + drop_names(&placement->spares, &leavers, NULL));
        drop_roles(&placement->nvlink_roles, renumbered);
        mark_leavers(&leavers, false);
        if (members)
            shrink_trees(allocator, holding, renumbered, vertices);
    }
    free(leavers.names);
    free(renumbered);
    free(vertices);
    return dropped;
}
