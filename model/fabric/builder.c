#include "model/fabric/builder.h"

#include <string.h>

#include "common/buffer.h"
#include "common/number.h"
#include "model/fabric/array.h"

#define PORT_FORMAT "port %u of " GUID_FORMAT
#define PORT_OF(end) (end).port, (end).node_guid

void builder_locate(const struct builder *builder, unsigned line, struct error *error)
{
    if (error && line)
        error_format(error, "%s:%u: %s", builder->source, line, error->text);
    else if (error)
        error_format(error, "%s: %s", builder->source, error->text);
}

static bool nodes_agree(const struct node *a, const struct node *b)
{
    return a->guid == b->guid && a->kind == b->kind && a->device_id == b->device_id &&
           a->port_count == b->port_count && !strcmp(a->description, b->description);
}

int builder_add_node(struct builder *builder, const struct node *node, struct error *error)
{
    if (builder->node_count && nodes_agree(&builder->nodes[builder->node_count - 1], node))
        return 0;
    if (!node->guid)
        return builder_fail(builder, node->line, error, "a node's GUID cannot be 0");
    if (strlen(node->description) > BUILDER_MAX_DESCRIPTION)
        return builder_fail(builder, node->line, error, "the description is longer than %d bytes",
                            BUILDER_MAX_DESCRIPTION);
    if (builder->node_count == BUILDER_MAX_NODES)
        return builder_fail(builder, node->line, error, "more than %d nodes", BUILDER_MAX_NODES);
    struct node *nodes = array_make_room(builder->nodes, builder->node_count,
                                         &builder->node_capacity, sizeof *nodes);
    if (!nodes)
        return fail_memory(error);
    builder->nodes = nodes;
    char *description = strdup(node->description);
    if (!description)
        return fail_memory(error);
    builder->is_checked = false;
    nodes[builder->node_count] = *node;
    nodes[builder->node_count++].description = text_replace_controls(description);
    return 0;
}

static bool is_port(uint8_t port)
{
    return port >= 1 && port <= BUILDER_MAX_PORT;
}

int builder_add_link(struct builder *builder, const struct link *link, struct error *error)
{
    if (!is_port(link->near.port) || !is_port(link->far.port))
        return builder_fail(builder, link->line, error, "a cable's ports must be from 1 to %d",
                            BUILDER_MAX_PORT);
    if (link->near.node_guid == link->far.node_guid && link->near.port == link->far.port)
        return builder_fail(builder, link->line, error, PORT_FORMAT " is cabled to itself",
                            PORT_OF(link->near));
    if (builder->link_count == BUILDER_MAX_LINKS)
        return builder_fail(builder, link->line, error, "more than %d connected ports",
                            BUILDER_MAX_LINKS);
    struct link *links = array_make_room(builder->links, builder->link_count,
                                         &builder->link_capacity, sizeof *links);
    if (!links)
        return fail_memory(error);
    builder->links = links;
    builder->is_checked = false;
    links[builder->link_count++] = *link;
    return 0;
}

int builder_add_cable(struct builder *builder, const struct link *link, struct error *error)
{
    struct link back = {.near = link->far,
                        .far = link->near,
                        .line = link->line,
                        .lost_planes = link->lost_planes,
                        .rate = link->rate};

    if (builder_add_link(builder, link, error) < 0)
        return -1;
    return builder_add_link(builder, &back, error);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left, *b = right;

    return a->guid != b->guid ? order_of(a->guid, b->guid) : order_of(a->line, b->line);
}

static int compare_links(const void *left, const void *right)
{
    const struct link *a = left, *b = right;

    if (a->near.node_guid != b->near.node_guid)
        return order_of(a->near.node_guid, b->near.node_guid);
    return a->near.port != b->near.port ? a->near.port - b->near.port : order_of(a->line, b->line);
}

/* Links that follow each other in the builder, and are in order already. */
struct run {
    const struct link *first;
    size_t count;
};

static int compare_runs(const void *left, const void *right)
{
    return compare_links(((const struct run *)left)->first, ((const struct run *)right)->first);
}

static size_t find_runs(const struct builder *builder, struct run *runs)
{
    size_t count = 0;

    for (size_t i = 0; i < builder->link_count; i++) {
        const struct link *link = &builder->links[i];
        if (!count || link->near.node_guid != link[-1].near.node_guid ||
            link->near.port != link[-1].near.port + 1)
            runs[count++].first = link;
        runs[count - 1].count++;
    }
    return count;
}

/* Files list a node's ports together, so there are far fewer runs to sort than links. */
static int sort_links(struct builder *builder)
{
    struct run *runs = array_new(builder->link_count, sizeof *runs);
    struct link *links = runs ? array_new(builder->link_count, sizeof *links) : NULL;
    size_t run_count = links ? find_runs(builder, runs) : 0, count = 0;
    bool overlap = false;

    array_sort(runs, run_count, sizeof *runs, compare_runs);
    for (size_t i = 0; i < run_count; count += runs[i++].count) {
        overlap |= count && compare_links(&links[count - 1], runs[i].first) > 0;
        memcpy(links + count, runs[i].first, runs[i].count * sizeof *links);
    }
    free(runs);
    if (!links)
        return -1;
    if (overlap) /* a port is listed twice */
        array_sort(links, count, sizeof *links, compare_links);
    free(builder->links);
    builder->links = links;
    builder->link_capacity = count;
    return 0;
}

static int merge_repeated_nodes(struct builder *builder, struct error *error)
{
    struct node *nodes = builder->nodes;
    size_t kept = 0;

    for (size_t i = 1; i < builder->node_count; i++)
        if (nodes[i].guid == nodes[i - 1].guid && !nodes_agree(&nodes[i], &nodes[i - 1]))
            return builder_fail(builder, nodes[i].line, error,
                                "node " GUID_FORMAT " is described differently on line %u",
                                nodes[i].guid, nodes[i - 1].line);
    for (size_t i = 0; i < builder->node_count; i++) {
        if (kept && nodes[kept - 1].guid == nodes[i].guid)
            free(nodes[i].description);
        else
            nodes[kept++] = nodes[i];
    }
    builder->node_count = kept;
    return 0;
}

static uint32_t find_node(const struct builder *builder, uint64_t guid)
{
    return array_find_guid(builder->nodes, builder->node_count, sizeof *builder->nodes, guid);
}

/* Nodes and links are in the same order, so the cursor among the nodes only moves on. */
static int give_link_to_node(struct builder *builder, uint32_t index, uint32_t *cursor,
                             struct error *error)
{
    const struct link *link = &builder->links[index];

    while (*cursor + 1 < builder->node_count && builder->nodes[*cursor].guid < link->near.node_guid)
        ++*cursor;
    struct node *node = &builder->nodes[*cursor];
    if (node->guid != link->near.node_guid)
        return builder_fail(builder, link->line, error, "node " GUID_FORMAT " is never described",
                            link->near.node_guid);
    if (node->port_count && link->near.port > node->port_count)
        return builder_fail(builder, link->line, error,
                            "there is no " PORT_FORMAT ": line %u gives it %u ports",
                            PORT_OF(link->near), node->line, node->port_count);
    if (node->link_count && link[-1].near.port == link->near.port)
        return builder_fail(builder, link->line, error, PORT_FORMAT " is also listed on line %u",
                            PORT_OF(link->near), link[-1].line);
    if (node->kind == NODE_ADAPTER && !link->near.port_guid)
        return builder_fail(builder, link->line, error, PORT_FORMAT " has no port GUID",
                            PORT_OF(link->near));
    if (!node->link_count++)
        node->first_link = index;
    return 0;
}

static int compare_port_to_link(const void *port, const void *link)
{
    return *(const uint8_t *)port - ((const struct link *)link)->near.port;
}

struct node *builder_find_node(const struct builder *builder, uint64_t guid)
{
    uint32_t index = find_node(builder, guid);

    return index == FABRIC_NONE ? NULL : &builder->nodes[index];
}

struct link *builder_find_link(const struct builder *builder, uint64_t node_guid, uint8_t port)
{
    const struct node *node = builder_find_node(builder, node_guid);

    return node ? bsearch(&port, builder->links + node->first_link, node->link_count,
                          sizeof *builder->links, compare_port_to_link)
                : NULL;
}

bool node_is_aggregation_node(const struct node *node)
{
    return node->kind == NODE_ADAPTER && (node->device_id == DEVICE_AGGREGATION_NODE ||
                                          !strcmp(node->description, AGGREGATION_NODE_DESCRIPTION));
}

uint8_t builder_aggregation_port(const struct builder *builder, const struct node *node)
{
    for (uint32_t i = node->link_count; i-- > 0;) {
        const struct link *link = &builder->links[node->first_link + i];
        if (node_is_aggregation_node(&builder->nodes[link->far_node]))
            return link->near.port;
    }
    return 0;
}

static int check_far_end(const struct builder *builder, struct link *link, struct error *error)
{
    link->far_node = find_node(builder, link->far.node_guid);
    if (link->far_node == FABRIC_NONE)
        return builder_fail(builder, link->line, error,
                            PORT_FORMAT " leads to " GUID_FORMAT
                                        ", which is never described: is the file cut short?",
                            PORT_OF(link->near), link->far.node_guid);
    const struct node *node = &builder->nodes[link->far_node];
    const struct link *back = bsearch(&link->far.port, builder->links + node->first_link,
                                      node->link_count, sizeof *back, compare_port_to_link);
    if (!back)
        return builder_fail(builder, link->line, error,
                            PORT_FORMAT " leads to " PORT_FORMAT
                                        ", which lists no cable: is the file cut short?",
                            PORT_OF(link->near), PORT_OF(link->far));
    if (back->far.node_guid != link->near.node_guid || back->far.port != link->near.port)
        return builder_fail(
            builder, link->line, error,
            PORT_FORMAT " leads to " PORT_FORMAT ", but line %u cables that to " PORT_FORMAT,
            PORT_OF(link->near), PORT_OF(link->far), back->line, PORT_OF(back->far));
    if (link->far.kind != node->kind)
        return builder_fail(builder, link->line, error,
                            GUID_FORMAT " is another kind of node on line %u", node->guid,
                            node->line);
    if (node->kind == NODE_ADAPTER && link->far.port_guid &&
        link->far.port_guid != back->near.port_guid)
        return builder_fail(builder, link->line, error,
                            PORT_FORMAT " has another port GUID on line %u", PORT_OF(link->far),
                            back->line);
    return 0;
}

/* Of several faults, the one that comes first in the file is reported. */
static int check_far_ends(struct builder *builder, struct error *error)
{
    struct link *first_fault = NULL;

    for (size_t i = 0; i < builder->link_count; i++) {
        struct link *link = &builder->links[i];
        if ((!first_fault || link->line < first_fault->line) &&
            check_far_end(builder, link, NULL) < 0)
            first_fault = link;
    }
    return first_fault ? check_far_end(builder, first_fault, error) : 0;
}

int builder_check(struct builder *builder, struct error *error)
{
    if (builder->is_checked)
        return 0;
    if (!builder->node_count)
        return builder_fail(builder, 0, error, "it describes no nodes");
    array_sort(builder->nodes, builder->node_count, sizeof *builder->nodes, compare_nodes);
    if (sort_links(builder) < 0)
        return fail_memory(error);
    if (merge_repeated_nodes(builder, error) < 0)
        return -1;
    for (size_t i = 0; i < builder->node_count; i++)
        builder->nodes[i].first_link = builder->nodes[i].link_count = 0;
    for (uint32_t i = 0, cursor = 0; i < builder->link_count; i++)
        if (give_link_to_node(builder, i, &cursor, error) < 0)
            return -1;
    if (check_far_ends(builder, error) < 0)
        return -1;
    for (size_t i = 0; i < builder->node_count; i++)
        if (!builder->nodes[i].link_count && !builder->nodes[i].planes)
            return builder_fail(builder, builder->nodes[i].line, error,
                                "node " GUID_FORMAT " has no cables: is the file cut short?",
                                builder->nodes[i].guid);
    builder->is_checked = true;
    return 0;
}

int builder_drop_inactive(struct builder *builder, struct error *error)
{
    size_t nodes = 0, links = 0;

    if (builder_check(builder, error) < 0)
        return -1;
    for (const struct link *link = builder->links; link < builder->links + builder->link_count;
         link++)
        if (link->is_inactive)
            builder_find_link(builder, link->far.node_guid, link->far.port)->is_inactive = true;
    for (size_t i = 0; i < builder->node_count; i++) {
        struct node node = builder->nodes[i];
        size_t before = links;
        for (uint32_t j = node.first_link; j < node.first_link + node.link_count; j++)
            if (!builder->links[j].is_inactive)
                builder->links[links++] = builder->links[j];
        if (links > before)
            builder->nodes[nodes++] = node;
        else
            free(node.description);
    }
    builder->is_checked = links == builder->link_count;
    builder->node_count = nodes;
    builder->link_count = links;
    return 0;
}

void builder_free(struct builder *builder)
{
    for (size_t i = 0; i < builder->node_count; i++)
        free(builder->nodes[i].description);
    free(builder->nodes);
    free(builder->links);
    *builder = (struct builder){.source = builder->source};
}
