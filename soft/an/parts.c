/* The trees that each node holds. It does its own counting, whatever sharp_am's ledger says. */
#include <stdio.h>
#include <stdlib.h>

#include "common/log.h"
#include "common/number.h"
#include "soft/an/group.h"

enum {
    WHOLE_SHARE = 100
};

static bool read_count(json_object *object, const char *key, int64_t max, unsigned *count)
{
    int64_t number = json_get_int(object, key, -1);

    *count = (unsigned)number;
    return number >= 0 && number <= max;
}

static bool read_text(json_object *object, const char *key, char *text, size_t size)
{
    int length = snprintf(text, size, "%s", json_get_text(object, key, ""));

    return length > 0 && (size_t)length < size;
}

static bool read_neighbour(json_object *json, struct neighbour *neighbour)
{
    unsigned port;
    bool has_port = read_count(json, "port", AN_MAX_PORTS - 1, &port);

    neighbour->port = (uint8_t)port;
    neighbour->is_switch = json_get_bool(json, "switch");
    return has_port && guid_parse(json_get_text(json, "guid", ""), &neighbour->guid);
}

/* The caller frees config->children, also after a failure. */
static int read_config(json_object *json, struct part_config *config, struct error *error)
{
    json_object *parent = json_get(json, "parent", json_type_object);
    json_object *children = json_get(json, "children", json_type_array);
    const char *address = json_get_text(parent, "address", NULL);

    config->streams = json_get_bool(json, "streams");
    config->has_parent = parent != NULL;
    if (!read_text(json, "tree", config->tree, sizeof config->tree) ||
        !read_text(json, "key", config->key, sizeof config->key) ||
        !guid_parse(json_get_text(json, "node", ""), &config->node) ||
        !read_count(json, "id", UINT16_MAX, &config->id) ||
        !read_count(json, "share", WHOLE_SHARE, &config->share) ||
        !read_count(json, "node_ids", UINT16_MAX, &config->node_ids) ||
        !read_count(json, "node_streams", UINT16_MAX, &config->node_streams) ||
        (parent && !read_neighbour(parent, &config->parent)) ||
        json_length(children) > AN_MAX_PORTS)
        return fail(error, "a tree's description lacks something, or is out of range");
    config->child_count = (unsigned)json_length(children);
    if (!(config->children = calloc(config->child_count + 1, sizeof *config->children)))
        return fail_memory(error);
    for (unsigned i = 0; i < config->child_count; i++)
        if (!read_neighbour(json_object_array_get_idx(children, i), &config->children[i]))
            return fail(error, "a tree's child has no GUID or port");
    return address ? endpoint_parse(address, false, &config->parent_endpoint, error) : 0;
}

static bool uses_port(const struct part_config *config, unsigned port)
{
    for (unsigned i = 0; i < config->child_count; i++)
        if (config->children[i].port == port)
            return true;
    return config->parent.port == port;
}

/* A port that both trees use, or 0. */
static unsigned shared_port(const struct part_config *a, const struct part_config *b)
{
    for (unsigned i = 0; i < a->child_count; i++)
        if (a->children[i].port && uses_port(b, a->children[i].port))
            return a->children[i].port;
    return uses_port(b, a->parent.port) ? a->parent.port : 0;
}

static int check_room(const struct an *an, const struct node *node,
                      const struct part_config *config, struct error *error)
{
    unsigned trees = 1, streams = config->streams, share = config->share, port;
    int64_t most = an->settings->max_trees_per_node;

    if (config->id >= config->node_ids)
        return fail(error, "it has no tree id %u", config->id);
    for (const struct part *part = node ? node->parts : NULL; part; part = part->next) {
        const struct part_config *other = &part->config;
        if (!strcmp(other->tree, config->tree))
            continue;
        if (other->id == config->id)
            return fail(error, "its tree id %u is in use", config->id);
        if (config->streams && other->streams && (port = shared_port(config, other)))
            return fail(error, "its port %u carries another streaming tree", port);
        trees++;
        streams += other->streams;
        share += other->share;
    }
    if (most && trees > most)
        return fail(error, "it is full (max_trees_per_node %" PRId64 ")", most);
    if (config->streams && streams > config->node_streams)
        return fail(error, "it carries at most %u streaming trees", config->node_streams);
    return share > WHOLE_SHARE ? fail(error, "its trees would take %u%% of it", share) : 0;
}

static struct node *find_node(const struct an *an, uint64_t guid)
{
    struct node *node;

    HASH_FIND(hh, an->nodes, &guid, sizeof guid, node);
    return node;
}

struct part *part_find(const struct an *an, uint64_t guid, const char *tree)
{
    struct node *node = find_node(an, guid);
    struct part *part = node ? node->parts : NULL;

    while (part && strcmp(part->config.tree, tree))
        part = part->next;
    return part;
}

const struct neighbour *part_find_child(const struct part_config *config, uint64_t guid)
{
    for (unsigned i = 0; i < config->child_count; i++)
        if (config->children[i].guid == guid)
            return &config->children[i];
    return NULL;
}

static struct part *part_add(struct an *an, uint64_t guid)
{
    struct node *node = find_node(an, guid);
    struct part *part = calloc(1, sizeof *part);

    if (part && !node && (node = calloc(1, sizeof *node))) {
        node->guid = guid;
        HASH_ADD(hh, an->nodes, guid, sizeof guid, node);
        if (!node->hh.tbl) {
            free(node);
            node = NULL;
        }
    }
    if (!part || !node) {
        free(part);
        return NULL;
    }
    part->node = node;
    DL_APPEND(node->parts, part);
    an->part_count++;
    return part;
}

/* A group goes on if it uses nothing that has changed. */
static bool survives(const struct group *group, const struct part_config *config)
{
    const struct part_config *old = &group->part->config;

    for (const struct link *child = group->children; child; child = child->next_child)
        if (!part_find_child(config, child->sender))
            return false;
    return !strcmp(old->key, config->key) && old->streams == config->streams &&
           old->has_parent == config->has_parent && old->parent.guid == config->parent.guid;
}

int part_set(struct an *an, json_object *operation, struct error *error)
{
    struct part_config config = {0};
    struct part *part = NULL;
    struct group *group, *next;
    int result = read_config(operation, &config, error);

    if (result == 0 && check_room(an, find_node(an, config.node), &config, error) < 0)
        result = fail(error, "the node of switch " GUID_FORMAT " refuses the tree: %s", config.node,
                      error->text);
    if (result == 0 && !(part = part_find(an, config.node, config.tree)) &&
        !(part = part_add(an, config.node)))
        error_format(error, "out of memory");
    if (!part) {
        free(config.children);
        return -1;
    }
    DL_FOREACH_SAFE(part->groups, group, next) {
        if (!survives(group, &config))
            group_end(group, CLOSE_LOST, "the tree was rebuilt");
    }
    free(part->config.children);
    part->config = config;
    part->session = an->control.session;
    log_debug("switch " GUID_FORMAT " holds tree %s", config.node, config.tree);
    return 0;
}

void part_drop(struct an *an, struct part *part)
{
    struct node *node = part->node;
    struct group *group, *next;

    log_debug("switch " GUID_FORMAT " drops tree %s", node->guid, part->config.tree);
    DL_FOREACH_SAFE(part->groups, group, next) {
        group_end(group, CLOSE_LOST, "the tree was removed");
    }
    DL_DELETE(node->parts, part);
    free(part->config.children);
    explicit_bzero(part->config.key, sizeof part->config.key);
    free(part);
    an->part_count--;
    if (!node->parts) {
        HASH_DEL(an->nodes, node);
        free(node);
    }
}

void parts_sweep(struct an *an, bool all)
{
    int64_t before = an->part_count;
    struct node *node, *next_node;
    struct part *part, *next;

    HASH_ITER(hh, an->nodes, node, next_node) {
        DL_FOREACH_SAFE(node->parts, part, next) {
            if (all || part->session != an->control.session)
                part_drop(an, part);
        }
    }
    if (!all && an->part_count < before)
        log_info("removed %" PRId64 " parts of trees that no grant holds", before - an->part_count);
}

void part_note_use(struct an *an, struct part *part, enum use_outcome outcome)
{
    if (part->reported_uses >> outcome & 1 || json_length(an->uses) >= AN_MAX_USES)
        return;
    part->reported_uses |= 1U << outcome;
    json_object *use = json_object_new_object();
    json_put(use, "grant",
             json_object_new_string_len(part->config.tree, (int)strcspn(part->config.tree, "/")));
    json_put_text(use, "outcome", use_outcome_name(outcome));
    if (!an->uses)
        an->uses = json_object_new_array();
    json_push(an->uses, use);
}
