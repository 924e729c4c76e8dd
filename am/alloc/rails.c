#include "am/alloc/rails.h"

#include <stdlib.h>
#include <strings.h>

static const struct fabric_host *host_at(const struct order *order, uint32_t node)
{
    return &order->allocator->fabric->hosts[order->nodes[node]];
}

static const char *label(const struct order *order, uint32_t adapter)
{
    return order->allocator->graph.labels[adapter];
}

/* `name` may lack the port, and then means the lowest. It is usually at position `guess`. */
static uint32_t find_rail(const struct order *order, const struct fabric_host *host,
                          const char *name, uint32_t guess)
{
    if (guess < host->rail_count && !strcmp(label(order, host->rails[guess]), name))
        return host->rails[guess];
    size_t length = strlen(name);
    for (uint32_t i = 0; i < host->rail_count; i++) {
        const char *text = label(order, host->rails[i]);
        if (!strncasecmp(text, name, length) && (!text[length] || text[length] == ':'))
            return host->rails[i];
    }
    return FABRIC_NONE;
}

/* Writes the next rail without counting it. Returns a node that lacks the name, or the width. */
static uint32_t draft_rail(struct order *order, const char *name, uint32_t guess)
{
    uint32_t *rail = order->adapters + (size_t)order->rail_count * order->width, node = 0;

    while (node < order->width &&
           (rail[node] = find_rail(order, host_at(order, node), name, guess)) != FABRIC_NONE)
        node++;
    return node;
}

static bool draft_repeats_an_adapter(const struct order *order)
{
    size_t drafted = (size_t)order->rail_count * order->width;

    for (size_t i = 0; i < drafted; i++)
        if (order->adapters[i] == order->adapters[drafted + i % order->width])
            return true;
    return false;
}

static enum reason match_named(struct order *order, struct error *error)
{
    char names[WORDS_MAX_HCAS_TEXT];

    memcpy(names, order->request->shape.hcas, sizeof names);
    for (char *rest = names, *name; (name = strsep(&rest, "+"));) {
        uint32_t lacking = draft_rail(order, name, 0);
        if (lacking < order->width)
            return refuse_as(REASON_TOO_FEW_HCAS, error, "%.64s has no rail %.40s",
                             order->names[lacking], name);
        order->rail_count += !draft_repeats_an_adapter(order);
    }
    return REASON_NONE;
}

static bool has_every_name(const struct order *order, const struct fabric_host *host)
{
    for (uint32_t node = 0; node < order->width; node++) {
        const struct fabric_host *other = host_at(order, node);
        for (uint32_t i = 0; i < other->rail_count; i++)
            if (find_rail(order, host, label(order, other->rails[i]), i) == FABRIC_NONE)
                return false;
    }
    return true;
}

/*
 * Hosts with equally many rails and only some names in common either name them differently, or each
 * have another adapter down. In the second case some healthy host has all the names.
 */
static bool named_differently(const struct order *order, unsigned fewest)
{
    const struct fabric *fabric = order->allocator->fabric;

    if (order->rail_count == 0)
        return true;
    if (order->rail_count == fewest || fewest != order->host_rails)
        return false;
    for (uint32_t i = 0; i < fabric->host_count; i++)
        if (fabric->hosts[i].rail_count > fewest && has_every_name(order, &fabric->hosts[i]))
            return false;
    return true;
}

/* A host may call two adapters the same: then the second is no rail by name. */
static bool repeats_a_name(const struct order *order, const struct fabric_host *host, uint32_t rail)
{
    return rail > 0 &&
           !strcasecmp(label(order, host->rails[rail]), label(order, host->rails[rail - 1]));
}

static void match_all(struct order *order, unsigned fewest)
{
    const struct fabric_host *first = host_at(order, 0);

    for (uint32_t i = 0; i < first->rail_count; i++)
        if (!repeats_a_name(order, first, i))
            order->rail_count +=
                draft_rail(order, label(order, first->rails[i]), i) == order->width;
    if (!named_differently(order, fewest))
        return;
    order->rail_count = fewest;
    for (unsigned rail = 0; rail < fewest; rail++)
        for (uint32_t node = 0; node < order->width; node++)
            order->adapters[(size_t)rail * order->width + node] = host_at(order, node)->rails[rail];
}

enum reason rails_match(struct order *order, struct error *error)
{
    const struct shape *shape = &order->request->shape;
    uint32_t poorest = 0;

    for (uint32_t node = 0; node < order->width; node++) {
        uint32_t count = host_at(order, node)->rail_count;
        poorest = count < host_at(order, poorest)->rail_count ? node : poorest;
        order->host_rails = count > order->host_rails ? count : order->host_rails;
    }
    unsigned fewest = host_at(order, poorest)->rail_count;
    if (fewest == 0)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "%.64s has no adapter that is a rail",
                         order->names[poorest]);
    if (fewest < shape->rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "%.64s has %u rail%s, not %u",
                         order->names[poorest], fewest, fewest == 1 ? "" : "s", shape->rails);
    order->adapters = calloc((size_t)(order->host_rails + 1) * order->width + 1, sizeof(uint32_t));
    if (!order->adapters)
        return refuse_for_memory(error);
    if (shape->hcas[0])
        return match_named(order, error);
    match_all(order, fewest);
    if (order->rail_count < shape->rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "the hosts have %u rail%s in common, not %u",
                         order->rail_count, order->rail_count == 1 ? "" : "s", shape->rails);
    return REASON_NONE;
}
