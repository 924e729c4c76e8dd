/* Reading a request against the fabric: all that does not depend on what other jobs hold. */
#include "am/alloc/order.h"

#include <stdlib.h>

#include "am/alloc/rails.h"
#include "common/number.h"

static bool by_hosts(const struct alloc_request *request)
{
    return request->hosts && request->hosts->count > 0;
}

static enum reason check_form(const struct alloc_request *request, struct error *error)
{
    if (by_hosts(request) == (request->guid_count > 0))
        return refuse_as(REASON_BAD_REQUEST, error, "a request names either hosts or port GUIDs");
    if (request->shape.hcas[0] && request->shape.rails)
        return refuse_as(REASON_BAD_REQUEST, error, "rails= contradicts hcas=; give one");
    if (request->shape.hcas[0] && !by_hosts(request))
        return refuse_as(REASON_BAD_REQUEST, error, "hcas= needs hosts, not port GUIDs");
    return REASON_NONE;
}

/* Lists the nodes once each. Returns the request's position of the first unknown one, or -1. */
static ptrdiff_t find_nodes(struct order *order, size_t count, size_t *unknown_count)
{
    const struct alloc_request *request = order->request;
    const struct fabric *fabric = order->allocator->fabric;
    bool *seen = order->allocator->seen;
    ptrdiff_t unknown = -1;

    for (size_t i = 0; i < count; i++) {
        const char *name = by_hosts(request) ? request->hosts->items[i] : NULL;
        uint32_t node = name ? host_index_find(&order->allocator->hosts, name)
                             : fabric_find_adapter(fabric, request->guids[i]);
        if (node == FABRIC_NONE) {
            unknown = (*unknown_count)++ ? unknown : (ptrdiff_t)i;
        } else if (!seen[node]) {
            seen[node] = true;
            order->names[order->width] = name;
            order->nodes[order->width++] = node;
        }
    }
    for (uint32_t i = 0; i < order->width; i++)
        seen[order->nodes[i]] = false;
    return unknown;
}

static enum reason refuse_unknown(const struct order *order, ptrdiff_t first, size_t count,
                                  struct error *error)
{
    const struct alloc_request *request = order->request;

    if (by_hosts(request))
        error_format(error, "%.100s", request->hosts->items[first]);
    else
        error_format(error, "port " GUID_FORMAT, request->guids[first]);
    if (by_hosts(request) &&
        fabric_host_is_ambiguous(order->allocator->fabric, request->hosts->items[first]))
        return refuse_as(REASON_UNKNOWN_HOST, error,
                         "%s is in several domains of the fabric; give its whole name",
                         error->text);
    if (count > 1)
        return refuse_as(REASON_UNKNOWN_HOST, error, "%s and %zu more are not in the fabric",
                         error->text, count - 1);
    return refuse_as(REASON_UNKNOWN_HOST, error, "%s is not in the fabric", error->text);
}

static enum reason read_nodes(struct order *order, struct error *error)
{
    const struct alloc_request *request = order->request;
    size_t count = by_hosts(request) ? request->hosts->count : request->guid_count, unknown = 0;
    const char *noun = by_hosts(request) ? "node" : "port";

    if (!(order->nodes = calloc(count, sizeof *order->nodes)) ||
        !(order->names = calloc(count, sizeof *order->names)))
        return refuse_for_memory(error);
    ptrdiff_t first_unknown = find_nodes(order, count, &unknown);
    count = order->width + unknown;
    if (count % order->groups)
        return refuse_as(REASON_BAD_REQUEST, error, "%zu %s%s cannot form %u equal groups", count,
                         noun, count == 1 ? "" : "s", order->groups);
    if (unknown)
        return refuse_unknown(order, first_unknown, unknown, error);
    if (count / order->groups < 2)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "a tree needs two members, and %s has one %s",
                         order->groups > 1 ? "each group" : "the job", noun);
    return REASON_NONE;
}

static enum reason take_ports_as_rail(struct order *order, struct error *error)
{
    const struct fabric_adapter *adapters = order->allocator->fabric->adapters;

    for (uint32_t i = 0; i < order->width; i++)
        if (adapters[order->nodes[i]].ignored)
            return refuse_as(REASON_TOO_FEW_HCAS, error,
                             "port " GUID_FORMAT " is one that trees leave out",
                             adapters[order->nodes[i]].guid);
    if (order->request->shape.rails > 1)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "port GUIDs form 1 rail, not %u",
                         order->request->shape.rails);
    if (!(order->adapters = calloc(order->width, sizeof *order->adapters)))
        return refuse_for_memory(error);
    memcpy(order->adapters, order->nodes, order->width * sizeof *order->adapters);
    order->rail_count = order->host_rails = 1;
    return REASON_NONE;
}

void demand_find_terminals(struct demand *demand, struct allocator *allocator)
{
    const struct fabric *fabric = allocator->fabric;
    bool *seen = allocator->seen; /* by index + 1, so that FABRIC_NONE has a place too */

    for (uint32_t i = 0; i < demand->member_count; i++) {
        uint32_t index = fabric->adapters[demand->members[i]].switch_index;
        if (!seen[(uint32_t)(index + 1)])
            demand->terminals[demand->terminal_count++] = index;
        seen[(uint32_t)(index + 1)] = true;
    }
    for (uint32_t i = 0; i < demand->terminal_count; i++)
        seen[(uint32_t)(demand->terminals[i] + 1)] = false;
}

static int make_demands(struct order *order)
{
    size_t count = (size_t)order->rail_count * order->groups;
    uint32_t size = order->width / order->groups;

    if (!(order->terminals = calloc(count * size, sizeof *order->terminals)) ||
        !(order->demands = calloc(count, sizeof *order->demands)) ||
        !(order->rails = calloc(order->rail_count, sizeof *order->rails)) ||
        !(order->choice.rails = calloc(order->rail_count, sizeof(struct rail *))))
        return -1;
    for (size_t i = 0; i < count; i++) {
        order->demands[i] = (struct demand){.members = order->adapters + i * size,
                                            .member_count = size,
                                            .terminals = order->terminals + i * size,
                                            .preferred_id = NO_ID};
        demand_find_terminals(&order->demands[i], order->allocator);
    }
    for (size_t i = 0; i < order->rail_count; i++)
        order->rails[i].demands = order->demands + i * order->groups;
    order->choice.groups = order->groups;
    return 0;
}

enum reason order_init(struct order *order, struct allocator *allocator,
                       const struct alloc_request *request, struct error *error)
{
    enum reason reason;

    *order = (struct order){.allocator = allocator, .request = request};
    order->groups = request->shape.groups ? request->shape.groups : 1;
    if ((reason = check_form(request, error)) || (reason = read_nodes(order, error)) ||
        (reason = by_hosts(request) ? rails_match(order, error) : take_ports_as_rail(order, error)))
        return reason;
    order->wanted = request->shape.rails ? request->shape.rails : order->rail_count;
    return make_demands(order) < 0 ? refuse_for_memory(error) : REASON_NONE;
}

void order_free(struct order *order)
{
    for (size_t i = 0; order->demands && i < (size_t)order->rail_count * order->groups; i++)
        demand_free(&order->demands[i]);
    free(order->nodes);
    free(order->names);
    free(order->adapters);
    free(order->terminals);
    free(order->demands);
    free(order->rails);
    free(order->choice.rails);
}
