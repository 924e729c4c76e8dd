#include "tests/unit/alloc/checker.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("a grant breaks the rule: %s", #condition);                                   \
    } while (0)

/* Of switch_capacities it reads only the first item, which is all that tests set. */
static void set_limits(struct checked_switch *limits, const struct fabric_switch *node,
                       char *override)
{
    bool large = node->device_id == 0xd2f2 || node->device_id == 0xd2f4;

    limits->id_limit = large ? 511 : 63;
    limits->stream_limit = large ? 9999 : node->device_id == 0xcf08 ? 0 : 1;
    if (override && strtol(override, &override, 0) == node->device_id) {
        limits->id_limit = (int)strtol(override + 1, &override, 10);
        limits->stream_limit = override[1] == 'c' ? 9999 : (int)strtol(override + 1, NULL, 10);
    }
    if (!node->has_aggregation_node)
        limits->id_limit = limits->stream_limit = 0;
}

void checker_init(struct checker *checker, const struct fabric *fabric,
                  const struct settings *settings)
{
    *checker = (struct checker){
        .fabric = fabric,
        .settings = settings,
        .switches = calloc(fabric->switch_count + 1, sizeof *checker->switches),
        .cable_streams = calloc(fabric->cable_count + 1, sizeof(int)),
        .adapters = calloc(fabric->adapter_count + 1, sizeof *checker->adapters),
    };
    require(checker->switches && checker->cable_streams && checker->adapters);
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        set_limits(&checker->switches[i], &fabric->switches[i], settings->switch_capacities);
}

void checker_free(struct checker *checker)
{
    free(checker->switches);
    free(checker->cable_streams);
    free(checker->adapters);
}

int checker_share(const struct checker *checker, enum tree_type type)
{
    return (int)(type == TREE_SAT ? checker->settings->per_prio_default_sat_quota
                                  : checker->settings->per_prio_default_quota);
}

static uint32_t cable_of(const struct fabric *fabric, const struct tree_link *link)
{
    uint32_t child = fabric_find_switch(fabric, link->child);

    for (uint32_t i = 0; child != FABRIC_NONE && i < fabric->switches[child].end_count; i++) {
        const struct fabric_end *end = &fabric->switches[child].ends[i];
        if (end->port == link->child_port && end->peer_port == link->parent_port &&
            fabric->switches[end->peer].guid == link->parent)
            return end->cable;
    }
    return FABRIC_NONE;
}

static bool aggregates(const struct fabric *fabric, uint64_t guid)
{
    uint32_t index = fabric_find_switch(fabric, guid);

    return index != FABRIC_NONE && fabric->switches[index].has_aggregation_node;
}

bool checker_is_intact(const struct checker *checker, const struct tree *tree)
{
    const struct fabric *fabric = checker->fabric;

    for (uint32_t i = 0; i < tree->link_count; i++)
        if (cable_of(fabric, &tree->links[i]) == FABRIC_NONE ||
            !aggregates(fabric, tree->links[i].child))
            return false;
    for (uint32_t i = 0; i < tree->member_count; i++) {
        uint32_t index = fabric_find_adapter(fabric, tree->members[i].guid);
        if (index == FABRIC_NONE || fabric->adapters[index].ignored ||
            fabric->adapters[index].switch_index !=
                fabric_find_switch(fabric, tree->members[i].switch_guid))
            return false;
    }
    return aggregates(fabric, tree->root);
}

static int depth_of(const struct tree *tree, uint64_t guid)
{
    int depth = 0;

    for (; guid != tree->root; depth++) {
        uint32_t i = 0;
        while (i < tree->link_count && tree->links[i].child != guid)
            i++;
        require(i < tree->link_count && depth < (int)tree->link_count);
        guid = tree->links[i].parent;
    }
    return depth;
}

int checker_height(const struct tree *tree)
{
    int height = 0;

    for (uint32_t i = 0; i < tree->member_count; i++) {
        int depth = depth_of(tree, tree->members[i].switch_guid);
        height = depth > height ? depth : height;
    }
    return height;
}

static void check_switch_is_needed(const struct tree *tree, uint64_t guid)
{
    unsigned members = 0, children = 0, parents = 0;

    for (uint32_t i = 0; i < tree->member_count; i++)
        members += tree->members[i].switch_guid == guid;
    for (uint32_t i = 0; i < tree->link_count; i++) {
        children += tree->links[i].parent == guid;
        parents += tree->links[i].child == guid;
    }
    require(parents == (guid != tree->root));
    require(members > 0 || children + parents >= 2);
    depth_of(tree, guid);
}

static void check_shape(const struct checker *checker, const struct tree *tree, enum tree_type type,
                        bool fresh)
{
    require(tree->member_count >= 2);
    require(checker_is_intact(checker, tree));
    check_switch_is_needed(tree, tree->root);
    for (uint32_t i = 0; i < tree->link_count; i++)
        check_switch_is_needed(tree, tree->links[i].child);
    int height = checker_height(tree), slack = (int)checker->settings->tree_height_slack;
    if (!fresh || height <= slack)
        return;
    struct members members = oracle_tree_members(checker->fabric, tree);
    int lowest = oracle_height(checker, members, type, ORACLE_IDLE);
    free(members.adapters);
    require(height <= lowest + slack);
}

static void count_switch(struct checker *checker, uint64_t guid, unsigned id, enum tree_type type,
                         int change)
{
    struct checked_switch *node = &checker->switches[fabric_find_switch(checker->fabric, guid)];

    require((int)id < node->id_limit);
    node->id_users[id] = (signed char)(node->id_users[id] + change);
    node->share += change * checker_share(checker, type);
    node->streams += type == TREE_SAT ? change : 0;
    require(node->id_users[id] <= 1);
    require(node->share <= 100);
    require(node->streams <= node->stream_limit);
}

static void count_tree(struct checker *checker, const struct tree *tree, enum tree_type type,
                       int change, int64_t job_limit)
{
    int streams = type == TREE_SAT ? change : 0;

    count_switch(checker, tree->root, tree->id, type, change);
    for (uint32_t i = 0; i < tree->link_count; i++) {
        int *cable = &checker->cable_streams[cable_of(checker->fabric, &tree->links[i])];
        count_switch(checker, tree->links[i].child, tree->id, type, change);
        *cable += streams;
        require(*cable <= 1);
    }
    for (uint32_t i = 0; i < tree->member_count; i++) {
        struct checked_adapter *adapter =
            &checker->adapters[fabric_find_adapter(checker->fabric, tree->members[i].guid)];
        adapter->jobs += change;
        adapter->streams += streams;
        require(adapter->streams <= 1);
        require(job_limit == 0 || adapter->jobs <= job_limit);
    }
}

void checker_add(struct checker *checker, const struct placement *placement, bool fresh)
{
    require(placement->type == TREE_SAT || placement->type == TREE_LLT);
    for (uint32_t i = 0; i < placement->tree_count; i++) {
        check_shape(checker, &placement->trees[i], placement->type, fresh);
        count_tree(checker, &placement->trees[i], placement->type, 1,
                   fresh ? checker->settings->reservation_max_jobs_per_hca : 0);
    }
}

void checker_remove(struct checker *checker, const struct placement *placement)
{
    for (uint32_t i = 0; i < placement->tree_count; i++)
        count_tree(checker, &placement->trees[i], placement->type, -1, 0);
}

static void match_tree(const struct fabric *fabric, const struct placement *placement,
                       uint32_t position, bool cyclic)
{
    const struct tree *tree = &placement->trees[position];

    require(tree->group == position / placement->rails &&
            tree->rail == position % placement->rails);
    require(tree->member_count * placement->groups == placement->hosts.count);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        const struct tree_member *member = &tree->members[i];
        const struct fabric_adapter *adapter =
            &fabric->adapters[fabric_find_adapter(fabric, member->guid)];
        char label[64];
        snprintf(label, sizeof label, "%s:%u", adapter->name, adapter->port);
        require(!strcmp(label, member->hca));
        require(member->host == (cyclic ? i * placement->groups + tree->group
                                        : tree->group * tree->member_count + i));
        require(adapter->host == fabric_find_host(fabric, placement->hosts.items[member->host]));
        for (const struct tree *other = tree - tree->rail; other < tree; other++)
            require(other->members[i].guid != member->guid);
    }
}

void checker_match_request(const struct checker *checker, const struct placement *placement,
                           const struct alloc_request *request)
{
    const struct shape *shape = &request->shape;

    require(shape->type == TREE_ANY || placement->type == shape->type);
    require(shape->rails == 0 || placement->rails == shape->rails);
    require(placement->groups == (shape->groups ? shape->groups : 1));
    require(placement->rails > 0 && placement->tree_count == placement->rails * placement->groups);
    for (size_t i = 0, next = 0; request->hosts && i < request->hosts->count; i++) {
        const char *name = request->hosts->items[i];
        if (next < placement->hosts.count && !strcmp(name, placement->hosts.items[next]))
            next++;
        else
            require(strlist_contains(&placement->hosts, name) ||
                    strlist_contains(&placement->spares, name));
    }
    for (uint32_t i = 0; request->hosts && i < placement->tree_count; i++)
        match_tree(checker->fabric, placement, i, shape->cyclic);
}
