/* A builder's nodes and links as ibnetdiscover prints them, and as ibsim reads them. */
#include <inttypes.h>

#include "common/buffer.h"
#include "model/fabric/builder.h"
#include "model/fabric/rate.h"

/* For links that have no rate. HDR is the fastest speed that every ibsim knows. */
#define DEFAULT_RATE "4xHDR"

static const char id_letters[] = {[NODE_SWITCH] = 'S', [NODE_ADAPTER] = 'H', [NODE_ROUTER] = 'R'};

static void write_heading(struct buffer *text, const struct node *node)
{
    buffer_printf(text, "\nvendid=0x2c9\ndevid=0x%x\nsysimgguid=0x%" PRIx64 "\n", node->device_id,
                  node->system_guid ? node->system_guid : node->guid);
    if (node->kind == NODE_SWITCH)
        buffer_printf(text, "switchguid=0x%" PRIx64 "(%" PRIx64 ")\nSwitch", node->guid,
                      node->guid);
    else if (node->kind == NODE_ADAPTER)
        buffer_printf(text, "caguid=0x%" PRIx64 "\nCa", node->guid);
    else
        buffer_printf(text, "rtguid=0x%" PRIx64 "\nRt", node->guid);
    buffer_printf(text, "\t%u \"%c-%016" PRIx64 "\"\t\t# \"%s\"%s\n",
                  node->port_count ? node->port_count : BUILDER_MAX_PORT, id_letters[node->kind],
                  node->guid, node->description,
                  node->kind == NODE_SWITCH ? " enhanced port 0 lid 0 lmc 0" : "");
}

static void write_port(struct buffer *text, const struct link_end *end)
{
    buffer_printf(text, "[%u]", end->port);
    if (end->kind != NODE_SWITCH && end->port_guid)
        buffer_printf(text, "(%" PRIx64 ") ", end->port_guid);
}

static void write_node(struct buffer *text, const struct builder *builder, const struct node *node)
{
    write_heading(text, node);
    for (uint32_t i = 0; i < node->link_count; i++) {
        const struct link *link = &builder->links[node->first_link + i];
        char rate[RATE_TEXT_SIZE] = DEFAULT_RATE;
        if (link->rate)
            rate_format(link->rate, rate);
        write_port(text, &link->near);
        buffer_printf(text, "\t\"%c-%016" PRIx64 "\"", id_letters[link->far.kind],
                      link->far.node_guid);
        write_port(text, &link->far);
        buffer_printf(text, "\t\t# %s\"%s\" lid 0 %s\n",
                      node->kind == NODE_SWITCH ? "" : "lid 0 lmc 0 ",
                      builder->nodes[link->far_node].description, rate);
    }
}

char *builder_write(struct builder *builder, struct error *error)
{
    struct buffer text = {0};

    if (builder_check(builder, error) < 0)
        return NULL;
    buffer_printf(&text, "#\n# Topology file: %s\n#\n", builder->source);
    for (enum node_kind kind = NODE_SWITCH; kind <= NODE_ROUTER; kind++)
        for (size_t i = 0; i < builder->node_count; i++)
            if (builder->nodes[i].kind == kind)
                write_node(&text, builder, &builder->nodes[i]);
    char *result = buffer_take(&text);
    if (!result)
        error_format(error, "out of memory");
    return result;
}
