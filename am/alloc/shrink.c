/* Taking a host out of a grant. Nothing here allocates, so nothing can fail. */
#include <stdlib.h>
#include <strings.h>

#include "am/alloc/state.h"

static bool has_member_on(const struct tree *tree, uint64_t guid)
{
    for (uint32_t i = 0; i < tree->member_count; i++)
        if (tree->members[i].switch_guid == guid)
            return true;
    return false;
}

static uint32_t count_children(const struct tree *tree, uint64_t guid)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < tree->link_count; i++)
        count += tree->links[i].parent == guid;
    return count;
}

/* Removes the first link that has the switch at either end, and sets *guid to the other end. */
static bool cut_link(struct tree *tree, uint64_t *guid)
{
    for (uint32_t i = 0; i < tree->link_count; i++) {
        struct tree_link *link = &tree->links[i];
        if (link->child != *guid && link->parent != *guid)
            continue;
        *guid = link->child == *guid ? link->parent : link->child;
        memmove(link, link + 1, (--tree->link_count - i) * sizeof *link);
        return true;
    }
    return false;
}

/* Cuts back from a switch that has lost a member, and lowers a root that joins nothing. */
static void prune(struct tree *tree, uint64_t guid)
{
    while (guid != tree->root && !has_member_on(tree, guid) && count_children(tree, guid) == 0)
        if (!cut_link(tree, &guid))
            break;
    while (!has_member_on(tree, tree->root) && count_children(tree, tree->root) == 1)
        cut_link(tree, &tree->root);
}

/* Returns whether the tree had the host. Later hosts move up. */
static bool drop_member(struct tree *tree, uint32_t host)
{
    uint32_t kept = 0;
    uint64_t left = 0;

    for (uint32_t i = 0; i < tree->member_count; i++) {
        struct tree_member member = tree->members[i];
        if (member.host == host) {
            left = member.switch_guid;
            continue;
        }
        member.host -= member.host != PLACEMENT_NO_HOST && member.host > host;
        tree->members[kept++] = member;
    }
    if (kept == tree->member_count)
        return false;
    tree->member_count = kept;
    prune(tree, left);
    return true;
}

/* By spelling first: the fabric may no longer have the host. */
static uint32_t find_host(const struct fabric *fabric, const struct strlist *hosts,
                          const char *name)
{
    uint32_t index = fabric_find_host(fabric, name);

    for (uint32_t i = 0; i < hosts->count; i++)
        if (!strcasecmp(hosts->items[i], name))
            return i;
    for (uint32_t i = 0; i < hosts->count && index != FABRIC_NONE; i++)
        if (fabric_find_host(fabric, hosts->items[i]) == index)
            return i;
    return PLACEMENT_NO_HOST;
}

bool allocator_drop_host(struct allocator *allocator, struct holding *holding, const char *host)
{
    struct placement *placement = &holding->placement;
    struct strlist *hosts = &placement->hosts;
    uint32_t position = find_host(allocator->fabric, hosts, host);

    if (position == PLACEMENT_NO_HOST)
        return false;
    for (uint32_t i = placement->tree_count; i-- > 0;) {
        struct tree *tree = &placement->trees[i];
        if (!drop_member(tree, position))
            continue;
        if (tree->member_count < 2) {
            ledger_remove_tree(&allocator->ledger, holding, i);
        } else {
            ledger_unbook(&allocator->ledger, holding->bookings[i]);
            ledger_book_tree(&allocator->ledger, holding->bookings[i], tree);
        }
    }
    free(hosts->items[position]);
    memmove(hosts->items + position, hosts->items + position + 1,
            (--hosts->count - position) * sizeof *hosts->items);
    return true;
}
