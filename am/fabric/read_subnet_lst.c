/*
 * OpenSM's subnet.lst: a line for each end of a cable, with every number in hexadecimal.
 *
 *     { CA-SM Ports:01 SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:101B Rev:..
 *       {n1 mlx5_0} LID:0001 PN:01 } { SW Ports:29 ... PN:0A } PHY=4x LOG=ACT
 */
#include <string.h>

#include "am/fabric/readers.h"
#include "am/fabric/scan.h"

static bool scan_kind(char **at, struct link_end *end)
{
    if (!scan_literal(at, "{"))
        return false;
    if (scan_literal(at, "SW"))
        end->kind = NODE_SWITCH;
    else if (scan_literal(at, "CA"))
        end->kind = NODE_ADAPTER;
    else if (scan_literal(at, "Rt") || scan_literal(at, "RT"))
        end->kind = NODE_ROUTER;
    else
        return false;
    end->runs_subnet_manager = scan_literal(at, "-SM");
    return true;
}

static bool scan_field(char **at, const char *key, uint64_t *value)
{
    return scan_literal(at, key) && scan_hex(at, value);
}

static bool scan_description(char **at, char **description)
{
    if (!scan_literal(at, "{"))
        return false;
    char *end = strstr(*at, "} LID:");
    if (!end)
        return false;
    *end = '\0';
    *description = text_trim(*at);
    *at = end + 1;
    return true;
}

static bool scan_end(char **at, struct link_end *end, struct node *node)
{
    uint64_t unused, device_id;

    if (!scan_kind(at, end) || !scan_literal(at, "Ports:") ||
        !scan_port(at, 16, &node->port_count) || !scan_field(at, "SystemGUID:", &unused) ||
        !scan_field(at, "NodeGUID:", &end->node_guid) ||
        !scan_field(at, "PortGUID:", &end->port_guid) || !scan_field(at, "VenID:", &unused) ||
        !scan_field(at, "DevID:", &device_id) || !scan_field(at, "Rev:", &unused) ||
        !scan_description(at, &node->description) || !scan_field(at, "LID:", &unused) ||
        !scan_literal(at, "PN:") || !scan_port(at, 16, &end->port) || !scan_literal(at, "}"))
        return false;
    node->guid = end->node_guid;
    node->kind = end->kind;
    /* OpenSM prints some device ids with four zeros after them. */
    node->device_id = (uint16_t)(device_id > UINT16_MAX ? device_id >> 16 : device_id);
    return true;
}

static bool recognises(char *line)
{
    struct link_end end;

    return scan_kind(&line, &end);
}

/*
 * The format has no end mark, and the first hosts of a file agree with the first lines of their
 * leaf. What gives such a stump away is a lone host, or the lack of a subnet manager to write it.
 */
static int refuse_stump(const struct builder *builder, struct error *error)
{
    const struct link *last = &builder->links[builder->link_count - 1];
    bool has_manager = false;

    for (size_t i = 0; i < builder->link_count; i++) {
        const struct link_end *end = &builder->links[i].near;
        if (end->kind == NODE_SWITCH && end->node_guid != last->near.node_guid)
            return 0;
        has_manager |= end->runs_subnet_manager;
    }
    if (last->near.kind != NODE_SWITCH ||
        last->near.port == builder->nodes[builder->node_count - 1].port_count ||
        (has_manager && builder->link_count > 2))
        return 0;
    return builder_fail(builder, last->line, error,
                        "the file ends among the ports of its first switch: it is cut short");
}

static int read_cables(struct textfile *file, char *line, struct builder *builder,
                       struct error *error)
{
    for (; line; line = textfile_next(file)) {
        /* Old versions leave the far node's device id out, so only a node's own lines count. */
        struct node near = {.line = file->line}, far;
        struct link link = {.line = file->line};
        if (*line != '{')
            continue;
        if (!scan_end(&line, &link.near, &near) || !scan_end(&line, &link.far, &far))
            return textfile_fail(file, error,
                                 "expected a cable as subnet.lst lists it: is the line cut short?");
        if (builder_add_node(builder, &near, error) < 0 ||
            builder_add_link(builder, &link, error) < 0)
            return -1;
    }
    return refuse_stump(builder, error);
}

const struct reader subnet_lst_reader = {recognises, read_cables};
