/*
 * ibnetdiscover -p: a line for each port, connected or not. It has no device ids, and an adapter
 * is known only by its port's GUID.
 *
 *     CA  88  1 0xb83fd20300da1138 4x HDR - SW  51 79 0x946dae0300630bf6 ( 'n1 mlx5_3' - 'leaf1' )
 *     SW  51 80 0x946dae0300630bf6 4x SDR                                  'leaf1'
 */
#include <string.h>

#include "common/number.h"
#include "model/fabric/rate.h"
#include "model/fabric/readers.h"
#include "model/fabric/scan.h"

static bool scan_kind(char **at, enum node_kind *kind)
{
    static const char *const words[] = {
        [NODE_SWITCH] = "SW", [NODE_ADAPTER] = "CA", [NODE_ROUTER] = "RT"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (scan_literal(at, words[i])) {
            *kind = (enum node_kind)i;
            return true;
        }
    }
    return false;
}

static bool scan_end(char **at, struct link_end *end)
{
    uint64_t lid;

    if (!scan_kind(at, &end->kind) || !scan_decimal(at, &lid) || !scan_port(at, 10, &end->port) ||
        !scan_hex(at, &end->port_guid))
        return false;
    end->node_guid = end->port_guid;
    return true;
}

static bool recognises(char *line)
{
    enum node_kind kind;
    uint64_t number;

    return scan_kind(&line, &kind) && scan_decimal(&line, &number) && scan_decimal(&line, &number);
}

/* Takes `( 'near' - 'far' )`, and returns the first. */
static char *cut_description(char *at)
{
    if (!scan_literal(&at, "(") || !scan_literal(&at, "'"))
        return NULL;
    char *end = strstr(at, "' - '");
    if (!end || !strchr(end + strlen("' - '"), '\''))
        return NULL;
    *end = '\0';
    return text_trim(at);
}

static int read_port(struct textfile *file, char *at, struct link *link, struct builder *builder,
                     struct error *error)
{
    struct node node = {.line = file->line};

    if (scan_end(&at, &link->near)) {
        link->rate = rate_parse(at, at + strspn(at, " \t0123456789xX"));
        at += strcspn(at, "-'(");
        bool is_unconnected = *at == '\'';
        if (is_unconnected && strchr(at + 1, '\''))
            return 0;
        if (scan_literal(&at, "-") && scan_end(&at, &link->far))
            node.description = cut_description(at);
    }
    if (!node.description)
        return textfile_fail(
            file, error, "expected a port as ibnetdiscover -p lists it: is the line cut short?");
    node.guid = link->near.node_guid;
    node.kind = link->near.kind;
    if (builder_add_node(builder, &node, error) < 0)
        return -1;
    return builder_add_link(builder, link, error);
}

/* ibnetdiscover lists all of a switch's ports together, from the highest down to 1. */
static bool has_more_ports(const struct link_end *end)
{
    return end->kind == NODE_SWITCH && end->port > 1;
}

static int read_ports(struct textfile *file, char *line, struct builder *builder,
                      struct error *error)
{
    struct link last = {0};
    bool is_in_order = true;

    for (; line; line = textfile_next(file)) {
        struct link link = {.line = file->line};
        if (!recognises(line))
            continue;
        if (read_port(file, line, &link, builder, error) < 0)
            return -1;
        if (link.near.node_guid == last.near.node_guid ? link.near.port > last.near.port
                                                       : has_more_ports(&last.near))
            is_in_order = false;
        last = link;
    }
    if (!builder->link_count && last.near.kind == NODE_ADAPTER)
        return builder_fail(builder, last.line, error, NO_LINK);
    /* A leaf and its hosts agree with each other even when its uplinks, and all else, are lost. */
    if (is_in_order && has_more_ports(&last.near))
        return builder_fail(builder, last.line, error,
                            "the ports of " GUID_FORMAT " stop at %u, not 1: the file is cut short",
                            last.near.node_guid, last.near.port);
    return 0;
}

const struct reader port_list_reader = {recognises, read_ports};
