/*
 * A fabric as ibsim needs it. ibsim gives an adapter's port the node's GUID plus the port's number,
 * whatever the file says; trees name ports, so it is the node's GUID that gives way.
 */
#include <stdio.h>
#include <string.h>

#include "model/fabric/builder.h"
#include "model/fabric/rate.h"

enum {
    DESCRIPTION_SIZE = 64,
    USUAL_ADAPTER_PORTS = 2,
};

static struct link_end end_for_ibsim(struct link_end end)
{
    if (end.kind != NODE_SWITCH && end.port_guid)
        end.node_guid = end.port_guid - end.port;
    return end;
}

static int copy_link(const struct builder *from, const struct link *link, struct builder *to,
                     struct error *error)
{
    const struct link *back = builder_find_link(from, link->far.node_guid, link->far.port);
    struct link copy = {
        .near = end_for_ibsim(link->near), .far = end_for_ibsim(back->near), .line = link->line};
    struct node node = *builder_find_node(from, link->near.node_guid);
    char description[DESCRIPTION_SIZE];

    /* Not every ibsim knows two lanes, or the later speeds. */
    if (rate_lanes(link->rate) != 2 && rate_speed(link->rate) != SPEED_UNKNOWN &&
        rate_speed(link->rate) <= SPEED_HDR)
        copy.rate = link->rate;
    snprintf(description, sizeof description, "%s", node.description);
    for (char *at = description; (at = strpbrk(at, "\"=")); at++)
        *at = '_'; /* ibsim takes these for its own syntax */
    node.description = description;
    node.guid = copy.near.node_guid;
    if (!node.port_count && node.kind != NODE_SWITCH)
        node.port_count =
            copy.near.port > USUAL_ADAPTER_PORTS ? copy.near.port : USUAL_ADAPTER_PORTS;
    return builder_add_node(to, &node, error) < 0 ? -1 : builder_add_link(to, &copy, error);
}

char *fabric_file_for_ibsim(const char *path, struct error *error)
{
    struct builder builder = {.source = path}, copy = {.source = "for ibsim"};
    struct textfile file;
    int result = textfile_open(&file, path, error) < 0 || builder_read(&builder, &file, error) < 0
                     ? -1
                     : builder_check(&builder, error);

    for (size_t i = 0; i < builder.link_count && result == 0; i++)
        result = copy_link(&builder, &builder.links[i], &copy, error);
    char *text = result < 0 ? NULL : builder_write(&copy, error);
    builder_free(&builder);
    builder_free(&copy);
    return text;
}
