/* Reading a request against the fabric, finding its trees, and writing them down. */
#include "model/alloc/order.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/number.h"
#include "model/alloc/nvlink.h"
#include "model/fabric/usual_rails.h"

/* Sets the error, and has the reason as its value. */
#define refuse_as(reason, error, ...) (error_format(error, __VA_ARGS__), reason)
#define refuse_for_memory(error) refuse_as(REASON_DRIVER_ERROR, error, "out of memory")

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
    if (request->shape.spare && !by_hosts(request))
        return refuse_as(REASON_BAD_REQUEST, error, "spare= needs hosts, not port GUIDs");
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
            order->listed[order->width] = (struct listed_node){node, (uint32_t)i};
            order->width++;
        }
    }
    for (uint32_t i = 0; i < order->width; i++)
        seen[order->listed[i].node] = false;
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

/* The nodes that are no spares, whether or not they are in a tree. */
static uint32_t working_nodes(const struct order *order)
{
    if (order->division)
        return order->division->width;
    return order->width;
}

/* The groups of groups=, each of which is one communicator. */
static unsigned asked_groups(const struct order *order)
{
    if (order->division)
        return order->division->groups;
    return order->groups;
}

/* The place in the job of the node that has this place in order.nodes. */
static uint32_t rank_of(const struct order *order, uint32_t node)
{
    unsigned groups = asked_groups(order);
    uint32_t size = working_nodes(order) / groups;

    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no group is empty */
    return order->request->shape.cyclic ? node % size * groups + node / size : node;
}

static const char *name_of_rank(const struct order *order, uint32_t rank)
{
    const struct alloc_request *request = order->request;

    return (request->spellings ? request->spellings : request->hosts)
        ->items[order->listed[rank].position];
}

static const char *name_of(const struct order *order, uint32_t node)
{
    return name_of_rank(order, rank_of(order, node));
}

static enum reason read_nodes(struct order *order, struct error *error)
{
    const struct alloc_request *request = order->request;
    size_t count = by_hosts(request) ? request->hosts->count : request->guid_count, unknown = 0;
    const char *noun = by_hosts(request) ? "node" : "port";
    unsigned spare = request->shape.spare;

    if (!(order->nodes = calloc(count, sizeof *order->nodes)) ||
        !(order->listed = calloc(count, sizeof *order->listed)))
        return refuse_for_memory(error);
    ptrdiff_t first_unknown = find_nodes(order, count, &unknown);
    count = order->width + unknown;
    enum reason reason = shape_check_nodes(&request->shape, count, noun, error);
    if (reason == REASON_BAD_REQUEST)
        return reason;
    if (unknown)
        return refuse_unknown(order, first_unknown, unknown, error);
    if (reason)
        return reason;
    order->width -= spare;
    for (uint32_t i = 0; i < order->width; i++)
        order->nodes[i] = order->listed[rank_of(order, i)].node;
    return REASON_NONE;
}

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
                             name_of(order, lacking), name);
        order->rail_count += !draft_repeats_an_adapter(order);
    }
    return REASON_NONE;
}

/* NULL if the job has all of that host's adapters. */
static const char *own_hcas(const struct order *order, uint32_t node)
{
    if (!order->request->host_hcas)
        return NULL;
    return order->request->host_hcas[order->listed[rank_of(order, node)].position];
}

static uint32_t *adapter_at(const struct order *order, unsigned rail, uint32_t node)
{
    return &order->adapters[(size_t)rail * order->width + node];
}

static bool has_adapter(const struct order *order, unsigned rails, uint32_t node, uint32_t adapter)
{
    for (unsigned i = 0; i < rails; i++)
        if (*adapter_at(order, i, node) == adapter)
            return true;
    return false;
}

/*
 * Writes one node's adapters, and sets *rails to their number. One that is down keeps its place, as
 * FABRIC_NONE, so that those after it stay paired with the other nodes'.
 */
static enum reason list_own_rails(struct order *order, uint32_t node, unsigned *rails,
                                  struct error *error)
{
    const struct fabric_host *host = host_at(order, node);
    const char *own = own_hcas(order, node);
    char names[WORDS_MAX_HCAS_TEXT];
    unsigned may_be_down = 0;

    *rails = 0;
    if (!own) {
        for (; *rails < host->rail_count; ++*rails)
            *adapter_at(order, *rails, node) = host->rails[*rails];
        return REASON_NONE;
    }
    if (!order->request->shape.needs_usual_rails)
        may_be_down = host->usual_rails - host->rail_count;
    snprintf(names, sizeof names, "%s", own);
    for (char *rest = names, *name; (name = strsep(&rest, "+"));) {
        uint32_t adapter = find_rail(order, host, name, *rails);
        if (adapter == FABRIC_NONE && !may_be_down)
            return refuse_as(REASON_TOO_FEW_HCAS, error, "%.64s has no rail %.40s",
                             name_of(order, node), name);
        if (adapter == FABRIC_NONE)
            may_be_down--;
        else if (has_adapter(order, *rails, node, adapter))
            continue;
        *adapter_at(order, (*rails)++, node) = adapter;
    }
    return REASON_NONE;
}

static enum reason drop_rails_that_are_down(struct order *order, struct error *error)
{
    unsigned kept = 0;
    uint32_t lacking = 0;

    for (unsigned rail = 0; rail < order->rail_count; rail++) {
        uint32_t node = 0;
        while (node < order->width && *adapter_at(order, rail, node) != FABRIC_NONE)
            node++;
        if (node < order->width)
            lacking = node;
        else
            memmove(adapter_at(order, kept++, 0), adapter_at(order, rail, 0),
                    order->width * sizeof *order->adapters);
    }
    order->rail_count = kept;
    if (kept == 0 || kept < order->request->shape.rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "one of the job's rails is down on %.64s",
                         name_of(order, lacking));
    return REASON_NONE;
}

/*
 * Each host brings its own list of adapters, and a rail is the adapters at one place in those
 * lists, which is how NCCL pairs them. The shortest list decides how many rails there are.
 */
static enum reason match_by_host(struct order *order, struct error *error)
{
    order->rail_count = UINT_MAX;
    for (uint32_t node = 0; node < order->width; node++) {
        unsigned rails;
        enum reason reason = list_own_rails(order, node, &rails, error);
        if (reason)
            return reason;
        if (rails < order->request->shape.rails)
            return refuse_as(REASON_TOO_FEW_HCAS, error, "the job has %u rail%s on %.64s, not %u",
                             rails, rails == 1 ? "" : "s", name_of(order, node),
                             order->request->shape.rails);
        if (rails < order->rail_count)
            order->rail_count = rails;
    }
    return drop_rails_that_are_down(order, error);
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

/*
 * Fewer rails confine all of a job's traffic to them. By NCCL's own estimate, SHARP makes a rail's
 * sums about 1.5 times as fast, and nothing else. So two thirds of the rails only break even.
 */
bool order_fewer_rails_pay(unsigned fewer, unsigned all)
{
    return 4 * fewer >= 3 * all;
}

/*
 * Hosts of different kinds have fewer rails in common than the larger has, which is no fault. So a
 * host that lacks a rail is refused only if the job would otherwise have had more.
 */
static enum reason check_usual_rails(const struct order *order, struct error *error)
{
    uint32_t usual = UINT32_MAX, fewest = UINT32_MAX, lacking = FABRIC_NONE;

    if (!order->request->shape.needs_usual_rails)
        return REASON_NONE;
    for (uint32_t node = 0; node < order->width; node++) {
        const struct fabric_host *host = host_at(order, node);
        if (host->usual_rails < usual)
            usual = host->usual_rails;
        if (host->rail_count < fewest)
            fewest = host->rail_count;
        /* A list of the job's own adapters has been checked name by name. */
        if (host->rail_count < host->usual_rails && !own_hcas(order, node))
            lacking = node;
    }
    if (lacking == FABRIC_NONE || order->rail_count >= usual)
        return REASON_NONE;
    /* Without SHARP, the job would be as fast as its poorest host. */
    char offer[48] = "";
    if (order_fewer_rails_pay(order->rail_count, fewest))
        snprintf(offer, sizeof offer, " (rails=%u asks for what is left)", order->rail_count);
    error_format(error, "%.64s has %u of its usual %u rails%s", name_of(order, lacking),
                 host_at(order, lacking)->rail_count, host_at(order, lacking)->usual_rails, offer);
    usual_rails_add_cause(order->allocator->fabric, host_at(order, lacking), error);
    return REASON_TOO_FEW_HCAS;
}

static enum reason match_rails(struct order *order, struct error *error)
{
    const struct shape *shape = &order->request->shape;
    uint32_t poorest = 0;
    size_t room = 0;

    for (uint32_t node = 0; node < order->width; node++) {
        uint32_t count = host_at(order, node)->rail_count;
        poorest = count < host_at(order, poorest)->rail_count ? node : poorest;
        order->host_rails = count > order->host_rails ? count : order->host_rails;
        if (host_at(order, node)->usual_rails > room)
            room = host_at(order, node)->usual_rails;
    }
    unsigned fewest = host_at(order, poorest)->rail_count;
    if (fewest == 0) {
        error_format(error, "%.64s has no adapter that is a rail", name_of(order, poorest));
        usual_rails_add_cause(order->allocator->fabric, host_at(order, poorest), error);
        return REASON_TOO_FEW_HCAS;
    }
    if (fewest < shape->rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "%.64s has %u rail%s, not %u",
                         name_of(order, poorest), fewest, fewest == 1 ? "" : "s", shape->rails);
    order->adapters = calloc((room + 1) * order->width + 1, sizeof(uint32_t));
    if (!order->adapters)
        return refuse_for_memory(error);
    enum reason reason = REASON_NONE;
    if (shape->hcas[0])
        reason = match_named(order, error);
    else if (order->request->host_hcas)
        reason = match_by_host(order, error);
    else
        match_all(order, fewest);
    if (reason)
        return reason;
    if (order->rail_count < shape->rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "the hosts have %u rail%s in common, not %u",
                         order->rail_count, order->rail_count == 1 ? "" : "s", shape->rails);
    return check_usual_rails(order, error);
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
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): an order has members */
    if (!(order->adapters = calloc(order->width, sizeof *order->adapters)))
        return refuse_for_memory(error);
    memcpy(order->adapters, order->nodes, order->width * sizeof *order->adapters);
    order->rail_count = order->host_rails = 1;
    return REASON_NONE;
}

static bool is_rail_drained(const struct order *order, unsigned rail)
{
    for (uint32_t node = 0; node < order->width; node++)
        if (bitset_has(order->allocator->graph.drained_adapters, *adapter_at(order, rail, node)))
            return true;
    return false;
}

/* A rail with a drained adapter or leaf is left out where one that is down would be. */
static enum reason drop_drained_rails(struct order *order, struct error *error)
{
    const struct shape *shape = &order->request->shape;
    bool names_rails = shape->hcas[0] && !order->request->chose_no_rails;
    unsigned kept = 0;

    if (!order->allocator->heeds_drains)
        return REASON_NONE;
    for (unsigned rail = 0; rail < order->rail_count; rail++)
        if (!is_rail_drained(order, rail))
            memmove(adapter_at(order, kept++, 0), adapter_at(order, rail, 0),
                    order->width * sizeof *order->adapters);
    if (kept == order->rail_count)
        return REASON_NONE;
    if (kept == 0 || kept < shape->rails || names_rails || shape->needs_usual_rails)
        return refuse_as(REASON_TOO_FEW_HCAS, error, "one of the job's rails is drained");
    order->rail_count = kept;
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

static bool follows_nvlink(const struct order *order)
{
    return by_hosts(order->request) && nvlink_applies(&order->request->shape);
}

/* This comes before the rails are matched, since such a job does not care which are down. */
static enum reason check_trees_are_needed(const struct order *order, struct error *error)
{
    uint32_t size = order->width / order->groups;

    if (!follows_nvlink(order))
        return REASON_NONE;
    for (uint32_t first = 0; first < order->width; first += size)
        if (!nvlink_joins_all(order->allocator->fabric, order->nodes + first, size))
            return REASON_NONE;
    if (order->groups > 1)
        return refuse_as(REASON_NOT_NEEDED, error,
                         "each group is within one NVLink domain, where NCCL uses no SHARP tree");
    return refuse_as(REASON_NOT_NEEDED, error,
                     "the job is within one NVLink domain, where NCCL uses no SHARP tree");
}

static void division_free(struct division *division)
{
    if (!division)
        return;
    free(division->adapters);
    free(division->group_of);
    free(division->starts);
    free(division->members);
    free(division);
}

/* Fills in the division's lists. Returns the number of groups, or -1 when out of memory. */
static int list_members(const struct order *order, struct division *division)
{
    uint32_t size = order->width / order->groups, member_count = 0, total = 0;

    for (uint32_t first = 0; first < order->width; first += size) {
        int groups = nvlink_divide(order->allocator->fabric, order->nodes + first, size,
                                   order->wanted, division->group_of + first);
        if (groups < 0)
            return -1;
        for (uint32_t group = 0; group < (uint32_t)groups; group++) {
            for (uint32_t node = first; node < first + size; node++)
                if (division->group_of[node] == group)
                    division->members[member_count++] = node;
            division->starts[++total] = member_count;
        }
    }
    return (int)total;
}

/* Leaves in the rails only the members' adapters, group by group. */
static int keep_only_members(struct order *order, unsigned groups)
{
    struct division *division = order->division;
    uint32_t width = division->starts[groups];
    uint32_t *adapters = calloc((size_t)order->rail_count * width + 1, sizeof *adapters);

    if (!adapters)
        return -1;
    for (unsigned rail = 0; rail < order->rail_count; rail++)
        for (uint32_t i = 0; i < width; i++)
            adapters[(size_t)rail * width + i] = *adapter_at(order, rail, division->members[i]);
    division->adapters = order->adapters;
    order->adapters = adapters;
    order->width = width;
    order->groups = groups;
    return 0;
}

static bool has_nvlink_host(const struct order *order)
{
    for (uint32_t node = 0; node < order->width; node++)
        if (host_at(order, node)->nvlink_domain)
            return true;
    return false;
}

/* Replaces the job's groups by those that NCCL opens, if they differ. -1 when out of memory. */
static int divide_by_nvlink(struct order *order)
{
    if (!follows_nvlink(order) || !has_nvlink_host(order))
        return 0;
    struct division *division = malloc(sizeof *division);
    if (!division)
        return -1;
    *division = (struct division){.width = order->width,
                                  .groups = order->groups,
                                  .group_of = calloc(order->width + 1, sizeof(uint32_t)),
                                  .starts = calloc(order->width + 1, sizeof(uint32_t)),
                                  .members = calloc(order->width + 1, sizeof(uint32_t))};
    order->division = division;
    if (!division->group_of || !division->starts || !division->members)
        return -1;
    int groups = list_members(order, division);
    if (groups < 0)
        return -1;
    if ((unsigned)groups != order->groups || division->starts[groups] != order->width)
        return keep_only_members(order, (unsigned)groups);
    division_free(division);
    order->division = NULL;
    return 0;
}

/* Where the group's members begin in a rail. The group after the last begins at the end. */
static uint32_t group_start(const struct order *order, unsigned group)
{
    if (order->division)
        return order->division->starts[group];
    return group * (order->width / order->groups);
}

static uint32_t rank_of_member(const struct order *order, uint32_t place)
{
    if (order->division)
        return rank_of(order, order->division->members[place]);
    return rank_of(order, place);
}

static int make_demands(struct order *order)
{
    size_t count = (size_t)order->rail_count * order->groups;
    size_t members = (size_t)order->rail_count * order->width;

    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): an order has rails */
    if (!(order->terminals = calloc(members, sizeof *order->terminals)) ||
        !(order->demands = calloc(count, sizeof *order->demands)) ||
        !(order->rails = calloc(order->rail_count, sizeof *order->rails)) ||
        !(order->choice.rails = calloc(order->rail_count, sizeof(struct rail *))))
        return -1;
    for (size_t i = 0; i < count; i++) {
        unsigned group = i % order->groups;
        size_t first = i / order->groups * order->width + group_start(order, group);
        uint32_t size = group_start(order, group + 1) - group_start(order, group);
        order->demands[i] = (struct demand){.members = order->adapters + first,
                                            .member_count = size,
                                            .terminals = order->terminals + first,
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
        (reason = check_trees_are_needed(order, error)) ||
        (reason = by_hosts(request) ? match_rails(order, error) : take_ports_as_rail(order, error)))
        return reason;
    reason = drop_drained_rails(order, error);
    if (reason)
        return reason;
    order->wanted = request->shape.rails ? request->shape.rails : order->rail_count;
    if (divide_by_nvlink(order) < 0 || make_demands(order) < 0)
        return refuse_for_memory(error);
    return REASON_NONE;
}

void order_free(struct order *order)
{
    for (size_t i = 0; order->demands && i < (size_t)order->rail_count * order->groups; i++)
        demand_free(&order->demands[i]);
    free(order->nodes);
    free(order->listed);
    free(order->adapters);
    free(order->terminals);
    free(order->demands);
    free(order->rails);
    free(order->choice.rails);
    division_free(order->division);
}

const struct fabric_host *order_whole_host(const struct order *order, uint32_t adapter)
{
    const struct fabric *fabric = order->allocator->fabric;

    if (!order->allocator->rules.whole_hosts || fabric->adapters[adapter].host == FABRIC_NONE)
        return NULL;
    return &fabric->hosts[fabric->adapters[adapter].host];
}

bool order_adapter_is_full(const struct order *order, uint32_t adapter)
{
    const struct fabric_host *host = order_whole_host(order, adapter);
    int64_t limit = order->allocator->rules.jobs_per_hca;

    for (uint32_t i = 0; host && i < host->adapter_count; i++)
        if (order->allocator->ledger.adapters[host->rails[i]].jobs)
            return true;
    return limit > 0 && order->allocator->ledger.adapters[adapter].jobs >= limit;
}

static bool adapters_are_free(const struct order *order, unsigned rail)
{
    const struct allocator *allocator = order->allocator;
    const uint32_t *adapters = order->adapters + (size_t)rail * order->width;

    for (uint32_t i = 0; i < order->width; i++)
        if (order_adapter_is_full(order, adapters[i]) ||
            (allocator->search.needs_free_cables &&
             allocator->ledger.adapters[adapters[i]].streams))
            return false;
    return true;
}

static uint32_t rail_height(const struct rail *rail, unsigned groups)
{
    uint32_t height = 0;

    for (unsigned i = 0; i < groups; i++)
        height = rail->demands[i].lowest > height ? rail->demands[i].lowest : height;
    return height;
}

/* Keeps the choice sorted: lower trees first, and otherwise in the hosts' order. */
static void shortlist_rail(struct choice *choice, struct rail *rail)
{
    uint32_t height = rail_height(rail, choice->groups);
    unsigned at = choice->count;

    if (height == NO_HEIGHT)
        return;
    for (; at > 0 && rail_height(choice->rails[at - 1], choice->groups) > height; at--)
        choice->rails[at] = choice->rails[at - 1];
    choice->rails[at] = rail;
    choice->count++;
}

int order_shortlist(struct order *order, enum tree_type type, enum view view)
{
    struct allocator *allocator = order->allocator;
    struct search *search = &allocator->search;

    search->type = type;
    search->capacity = view == VIEW_IDLE ? &allocator->idle : &allocator->ledger.capacity;
    search->needs_free_cables = type == TREE_SAT && view != VIEW_ANY_CABLE;
    if (order->measured != type && (order->measured == TREE_ANY || !allocator->graph.all_stream)) {
        order->measured = TREE_ANY;
        for (size_t i = 0; i < (size_t)order->rail_count * order->groups; i++)
            if (search_is_interrupted(search) || search_measure(search, &order->demands[i]) < 0)
                return -1;
        order->measured = type;
    }
    order->choice.count = 0;
    for (unsigned i = 0; i < order->rail_count; i++) {
        order->rails[i].chosen = false;
        if (view == VIEW_IDLE || adapters_are_free(order, i))
            shortlist_rail(&order->choice, &order->rails[i]);
    }
    return 0;
}

enum search_result order_solve(struct order *order, enum tree_type type, enum view view)
{
    if (order_shortlist(order, type, view) < 0)
        return SEARCH_NO_MEMORY;
    return choose_rails(&order->allocator->search, &order->choice, order->wanted,
                        order->allocator->rules.budget);
}

int tree_follow_route(struct tree *tree, const struct fabric *fabric, const struct route *route)
{
    struct tree_link *links = calloc(route->count, sizeof *links);

    if (!links)
        return -1;
    for (uint32_t i = 1; i < route->count; i++) {
        const struct hop *hop = &route->hops[i];
        links[i - 1] = (struct tree_link){fabric->switches[hop->index].guid,
                                          fabric->switches[hop->up->peer].guid, hop->up->port,
                                          hop->up->peer_port};
    }
    free(tree->links);
    tree->links = links;
    tree->link_count = route->count - 1;
    tree->id = route->id;
    tree->root = fabric->switches[route->hops[0].index].guid;
    return 0;
}

static int write_tree(const struct order *order, const struct demand *demand, struct tree *tree)
{
    const struct fabric *fabric = order->allocator->fabric;

    if (!(tree->members = reallocarray(NULL, demand->member_count, sizeof *tree->members)))
        return -1;
    tree->member_count = demand->member_count;
    for (uint32_t i = 0; i < demand->member_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[demand->members[i]];
        struct tree_member *member = &tree->members[i];
        member->guid = adapter->guid;
        member->switch_guid = fabric->switches[adapter->switch_index].guid;
        member->host = by_hosts(order->request)
                           ? rank_of_member(order, group_start(order, tree->group) + i)
                           : PLACEMENT_NO_HOST;
        memcpy(member->hca, order->allocator->graph.labels[demand->members[i]], sizeof member->hca);
    }
    return tree_follow_route(tree, fabric, &demand->route);
}

static int write_trees(const struct order *order, struct placement *placement)
{
    if (!(placement->trees = calloc((size_t)order->wanted * order->groups, sizeof(struct tree))))
        return -1;
    for (unsigned group = 0; group < order->groups; group++) {
        for (unsigned rail = 0, granted = 0; rail < order->rail_count; rail++) {
            if (!order->rails[rail].chosen)
                continue;
            struct tree *tree = &placement->trees[placement->tree_count++];
            *tree = (struct tree){.rail = granted++, .group = group};
            if (write_tree(order, &order->rails[rail].demands[group], tree) < 0)
                return -1;
        }
    }
    return 0;
}

static void describe_role(const struct order *order, uint32_t node, struct buffer *role)
{
    const struct division *division = order->division;
    char separator = ' ';

    buffer_printf(role, "%u", node / (division->width / division->groups));
    if (division->group_of[node] != NVLINK_NO_GROUP)
        return;
    for (unsigned rail = 0; rail < order->rail_count; rail++) {
        if (!order->rails[rail].chosen)
            continue;
        uint32_t adapter = division->adapters[(size_t)rail * division->width + node];
        buffer_printf(role, "%c%s", separator, label(order, adapter));
        separator = ',';
    }
}

static int write_roles(const struct order *order, struct strlist *roles)
{
    unsigned groups = order->division->groups;
    uint32_t size = order->division->width / groups;
    int result = 0;

    for (uint32_t rank = 0; result == 0 && rank < order->division->width; rank++) {
        struct buffer role = {0};
        uint32_t node = rank;
        if (order->request->shape.cyclic)
            node = rank % groups * size + rank / groups;
        describe_role(order, node, &role);
        if (role.failed)
            result = -1;
        else
            result = strlist_add(roles, buffer_text(&role));
        buffer_free(&role);
    }
    return result;
}

int order_placement(const struct order *order, enum tree_type type, struct placement *placement)
{
    *placement = (struct placement){.type = type,
                                    .rails = order->wanted,
                                    .groups = order->groups,
                                    .host_rails = order->host_rails};
    int result = write_trees(order, placement);
    uint32_t working = working_nodes(order);
    uint32_t hosts = by_hosts(order->request) ? working + order->request->shape.spare : 0;
    for (uint32_t rank = 0; result == 0 && rank < hosts; rank++)
        result = strlist_add(rank < working ? &placement->hosts : &placement->spares,
                             name_of_rank(order, rank));
    if (result == 0 && order->division)
        result = write_roles(order, &placement->nvlink_roles);
    if (result < 0)
        placement_free(placement);
    return result;
}
