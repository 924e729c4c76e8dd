/*
 * OpenSM's subnet.lst: a line for each end of a cable, with every number in hexadecimal.
 *
 *     { CA-SM Ports:01 SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:101B Rev:..
 *       {n1 mlx5_0} LID:0001 PN:01 } { SW Ports:29 ... PN:0A } PHY=4x LOG=ACT
 */
#include <string.h>

#include "model/fabric/planes.h"
#include "model/fabric/rate.h"
#include "model/fabric/readers.h"
#include "model/fabric/scan.h"
#include "model/fabric/switch_kind.h"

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
        !scan_port(at, 16, &node->port_count) ||
        !scan_field(at, "SystemGUID:", &node->system_guid) ||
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

/* What follows the two ends, as `PHY=4x LOG=ACT SPD=25`. */
static bool scan_state(char *rest, bool *is_inactive)
{
    char *state = strstr(rest, "LOG=");

    if (!state || scan_literal(&state, "LOG=ACT"))
        return true;
    *is_inactive = true;
    return scan_literal(&state, "LOG=INI") || scan_literal(&state, "LOG=ARM") ||
           scan_literal(&state, "LOG=DWN");
}

/* Old versions give no speed. */
static uint8_t find_rate(const char *rest)
{
    const char *width = strstr(rest, "PHY="), *speed = strstr(rest, "SPD=");

    if (!width)
        return 0;
    if (!speed)
        return rate_parse(width + strlen("PHY="), "");
    return rate_parse(width + strlen("PHY="), speed + strlen("SPD="));
}

static bool recognises(char *line)
{
    struct link_end end;

    return scan_kind(&line, &end);
}

/*
 * The format has no end mark. If the last ports of a switch lead to nodes that come after it, a
 * cut before those ports leaves a file that agrees with itself. What gives it away is that the
 * aggregation node, which is on the highest port, has gone; or all other hosts; or OpenSM itself.
 */
static bool is_stump(const struct builder *builder)
{
    const struct node *last = &builder->nodes[builder->node_count - 1];
    bool is_only_switch = true, has_aggregation_nodes = false, has_manager = false;

    if (last->kind != NODE_SWITCH)
        return false;
    for (size_t i = 0; i < builder->link_count; i++) {
        const struct link_end *end = &builder->links[i].near;
        if (end->node_guid == last->guid &&
            (end->port == last->port_count ||
             (last->device_id == DEVICE_QUANTUM3 && end->port > PLANES_MAX_CABLE_PORT)))
            return false;
        is_only_switch &= end->kind != NODE_SWITCH || end->node_guid == last->guid;
        has_manager |= end->runs_subnet_manager;
    }
    for (size_t i = 0; i < builder->node_count; i++)
        has_aggregation_nodes |= builder->nodes[i].device_id == DEVICE_AGGREGATION_NODE;
    if (switch_kind_by_device(last->device_id) && (has_aggregation_nodes || is_only_switch))
        return true;
    return is_only_switch && (!has_manager || builder->link_count == 2);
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
        if (!scan_end(&line, &link.near, &near) || !scan_end(&line, &link.far, &far) ||
            !scan_state(line, &link.is_inactive))
            return textfile_fail(file, error,
                                 "expected a cable as subnet.lst lists it: is the line cut short?");
        link.rate = find_rate(line);
        if (builder_add_node(builder, &near, error) < 0 ||
            builder_add_link(builder, &link, error) < 0)
            return -1;
    }
    unsigned last_line = builder->links[builder->link_count - 1].line;
    if (is_stump(builder))
        return builder_fail(
            builder, last_line, error,
            "the file ends before this switch's last port, as if cut short; if it is "
            "whole, use ibnetdiscover's output instead");
    if (builder_drop_inactive(builder, error) < 0)
        return -1;
    return builder->link_count ? 0 : builder_fail(builder, last_line, error, NO_ACTIVE_LINK);
}

const struct reader subnet_lst_reader = {recognises, read_cables};
