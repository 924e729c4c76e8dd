/*
 * No plan of the cabling is at hand, but switches of one pod are cabled alike. So a switch is
 * compared with its siblings: those on its level that have most of its neighbours.
 */
#include "model/fabric/repairs.h"

#include <string.h>

#include "common/buffer.h"
#include "model/fabric/array.h"
#include "model/fabric/builder.h"
#include "model/fabric/names.h"
#include "model/fabric/peers.h"
#include "model/fabric/rate.h"

enum {
    PORTS = BUILDER_MAX_PORT + 2,
    UP = 1,
    DOWN = -1,
};

/* From the worst down. */
enum kind {
    MISSING_SWITCH,
    LOST_CHIPS,
    MISSING_CABLES,
    MISSING_ADAPTERS,
    LOST_PLANES,
    SLOW_LINK,
};

static const char *const kind_words[] = {"missing_switch",   "lost_chips",  "missing_cables",
                                         "missing_adapters", "lost_planes", "slow_link"};

struct repair {
    enum kind kind;
    double share;       /* of the whole that is missing */
    uint32_t unreached; /* neighbours to which no cable is left */
    size_t order;
    json_object *entry;
};

struct inspected {
    uint32_t adapter_at[PORTS]; /* the adapter on each port, plus one */
    bool is_taken[PORTS];       /* by a cable, or by one that is known to be missing */
    bool serves_compute;        /* or is above the leaves */
    bool is_whole, lacks_uplinks, has_told_gap[2];
    uint32_t uplinks, upper_peers;
    uint32_t tally; /* scratch, 0 between uses */
};

struct inspection {
    const struct fabric *fabric;
    const struct shape_summary *shape;
    struct inspected *switches;
    uint32_t *siblings, *candidates;
    struct repair *repairs;
    size_t count, capacity;
    bool failed;
};

/* Takes over the ports and the message. */
static void add_repair(struct inspection *inspection, struct repair repair, struct buffer *message,
                       uint32_t missing, json_object *ports)
{
    struct repair *repairs = array_make_room(inspection->repairs, inspection->count,
                                             &inspection->capacity, sizeof repair);

    repair.order = inspection->count;
    repair.entry = json_object_new_object();
    json_put_text(repair.entry, "kind", kind_words[repair.kind]);
    json_put_text(repair.entry, "message", buffer_text(message));
    json_put_int(repair.entry, "missing", missing);
    json_put(repair.entry, "ports", ports);
    inspection->failed |= !repairs || message->failed;
    buffer_free(message);
    if (!repairs) {
        json_object_put(repair.entry);
        return;
    }
    inspection->repairs = repairs;
    repairs[inspection->count++] = repair;
}

/* Port 0 is one that cannot be told. */
static json_object *new_port(const struct fabric_switch *sw, unsigned port)
{
    json_object *entry = json_object_new_object();

    json_put_text(entry, "switch", sw->name);
    json_put_guid(entry, "guid", sw->guid);
    if (port)
        json_put_int(entry, "port", port);
    return entry;
}

static json_object *new_cable(const struct fabric *fabric, uint32_t index, struct fabric_end end)
{
    json_object *entry = new_port(&fabric->switches[index], end.port);

    json_put_text(entry, "peer", fabric->switches[end.peer].name);
    json_put_guid(entry, "peer_guid", fabric->switches[end.peer].guid);
    if (end.peer_port)
        json_put_int(entry, "peer_port", end.peer_port);
    return entry;
}

static json_object *list_of(json_object *item)
{
    json_object *list = json_object_new_array();

    json_push(list, item);
    return list;
}

static bool lies(const struct fabric *fabric, uint32_t from, int direction, uint32_t to)
{
    return fabric->switches[to].level == fabric->switches[from].level + (uint32_t)direction;
}

/*
 * Lists the switches of this level that have three quarters of its neighbours in that direction.
 * Sets *are_twins if they all have just the same ones.
 */
static uint32_t find_siblings(struct inspection *inspection, uint32_t index, int direction,
                              bool *are_twins)
{
    const struct fabric *fabric = inspection->fabric;
    struct inspected *switches = inspection->switches;
    uint32_t peers = 0, found = 0, kept = 0;

    for (struct peer peer = peers_of(&fabric->switches[index]); peers_next(&peer);) {
        if (!lies(fabric, index, direction, peer.index))
            continue;
        peers++;
        for (struct peer other = peers_of(&fabric->switches[peer.index]); peers_next(&other);)
            if (other.index != index && lies(fabric, index, 0, other.index) &&
                !switches[other.index].tally++)
                inspection->siblings[found++] = other.index;
    }
    *are_twins = true;
    for (uint32_t i = 0; i < found; i++) {
        struct inspected *other = &switches[inspection->siblings[i]];
        if (4 * other->tally >=
                3 * (other->lacks_uplinks && direction == UP ? other->upper_peers : peers) &&
            other->serves_compute) {
            *are_twins &= other->tally == peers && other->upper_peers == peers &&
                          other->uplinks == switches[index].uplinks;
            inspection->siblings[kept++] = inspection->siblings[i];
        }
        other->tally = 0;
    }
    return kept;
}

/* The cables from one switch to another. They are next to each other among its ends. */
static uint32_t find_cables(const struct fabric_switch *sw, uint32_t peer,
                            const struct fabric_end **first)
{
    uint32_t low = 0, count = 0;

    for (uint32_t high = sw->end_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (sw->ends[middle].peer < peer)
            low = middle + 1;
        else
            high = middle;
    }
    while (low + count < sw->end_count && sw->ends[low + count].peer == peer)
        count++;
    *first = sw->ends + low;
    return count;
}

/* Takes the lowest free port that has more than half of the votes; 0 if there is none. */
static uint8_t take_usual_port(struct inspected *sw, const uint32_t votes[PORTS], uint32_t voters)
{
    for (unsigned port = 1; port <= BUILDER_MAX_PORT; port++) {
        if (2 * votes[port] > voters && !sw->is_taken[port]) {
            sw->is_taken[port] = true;
            return (uint8_t)port;
        }
    }
    return 0;
}

/* How many cables to `upper` more than half of the siblings have. Adds votes for their ports. */
static uint32_t usual_cables(const struct inspection *inspection, uint32_t upper,
                             uint32_t sibling_count, uint32_t votes[PORTS])
{
    uint32_t with_more_than[PORTS] = {0}, usual = 0;

    for (uint32_t i = 0; i < sibling_count; i++) {
        const struct fabric_end *cables;
        uint32_t count =
            find_cables(&inspection->fabric->switches[inspection->siblings[i]], upper, &cables);
        for (uint32_t j = 0; j < count; j++) {
            votes[cables[j].port]++;
            with_more_than[j]++;
        }
    }
    while (2 * with_more_than[usual] > sibling_count)
        usual++;
    return usual;
}

/*
 * Adds the cables to `upper` that most siblings have and this switch lacks, and returns how many.
 * Each is on the port that the siblings use for that switch, and comes in on the port that this
 * switch has on its other neighbours.
 */
static uint32_t list_missing_cables(struct inspection *inspection, uint32_t index, uint32_t upper,
                                    uint32_t sibling_count, json_object *ports)
{
    const struct fabric *fabric = inspection->fabric;
    const struct fabric_switch *sw = &fabric->switches[index];
    uint32_t votes[PORTS] = {0}, peer_votes[PORTS] = {0};
    const struct fabric_end *cables;
    uint32_t present = find_cables(sw, upper, &cables), missing = 0;

    for (uint32_t i = 0; i < sw->end_count; i++)
        peer_votes[sw->ends[i].peer_port] += lies(fabric, index, UP, sw->ends[i].peer);
    for (uint32_t usual = usual_cables(inspection, upper, sibling_count, votes);
         present + missing < usual; missing++) {
        struct fabric_end end = {.peer = upper};
        end.port = take_usual_port(&inspection->switches[index], votes, sibling_count);
        end.peer_port = take_usual_port(&inspection->switches[upper], peer_votes,
                                        inspection->switches[index].upper_peers);
        json_push(ports, new_cable(fabric, index, end));
    }
    return missing;
}

/* Lists the switches that the siblings usually have above them, and sums their usual cables. */
static uint32_t find_candidates(struct inspection *inspection, uint32_t sibling_count,
                                uint32_t *usual_uplinks)
{
    const struct fabric *fabric = inspection->fabric;
    uint32_t found = 0, kept = 0, votes[PORTS] = {0};

    for (uint32_t i = 0; i < sibling_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[inspection->siblings[i]];
        for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++)
            if (lies(fabric, inspection->siblings[i], UP, end->peer) &&
                !inspection->switches[end->peer].tally++)
                inspection->candidates[found++] = end->peer;
    }
    for (uint32_t i = 0; i < found; i++) {
        uint32_t upper = inspection->candidates[i], *cables = &inspection->switches[upper].tally;
        uint32_t usual =
            2 * *cables > sibling_count ? usual_cables(inspection, upper, sibling_count, votes) : 0;
        *cables = 0;
        *usual_uplinks += usual;
        if (usual)
            inspection->candidates[kept++] = upper;
    }
    return kept;
}

static void inspect_uplinks(struct inspection *inspection, uint32_t index)
{
    const struct fabric_switch *sw = &inspection->fabric->switches[index];
    bool are_twins;
    uint32_t sibling_count = find_siblings(inspection, index, UP, &are_twins), missing = 0,
             usual = 0;

    /* This spares a whole pod the search. */
    for (uint32_t i = 0; are_twins && i < sibling_count; i++)
        inspection->switches[inspection->siblings[i]].is_whole = true;
    uint32_t count = are_twins ? 0 : find_candidates(inspection, sibling_count, &usual);
    /* With as many uplinks as is usual, it is cabled in another way and lacks nothing. */
    if (inspection->switches[index].uplinks >= usual)
        return;
    inspection->switches[index].lacks_uplinks = true;
    struct repair repair = {.kind = MISSING_CABLES};
    json_object *ports = json_object_new_array();
    for (uint32_t i = 0; i < count; i++) {
        const struct fabric_end *cables;
        missing +=
            list_missing_cables(inspection, index, inspection->candidates[i], sibling_count, ports);
        repair.unreached += !find_cables(sw, inspection->candidates[i], &cables);
    }
    struct buffer message = {0};
    uint32_t expected = inspection->switches[index].uplinks + missing;
    repair.share = (double)missing / expected;
    buffer_printf(&message, "%s lacks %u of its %u uplinks", sw->name, missing, expected);
    add_repair(inspection, repair, &message, missing, ports);
}

/* Adds a vote for each free port that lies among the switch's cables in that direction. */
static void vote_for_gaps(const struct inspection *inspection, uint32_t index, int direction,
                          uint32_t votes[PORTS])
{
    const struct fabric_switch *sw = &inspection->fabric->switches[index];
    unsigned lowest = PORTS, highest = 0;

    for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
        if (lies(inspection->fabric, index, direction, end->peer)) {
            lowest = end->port < lowest ? end->port : lowest;
            highest = end->port > highest ? end->port : highest;
        }
    }
    for (unsigned port = lowest; port < highest; port++)
        votes[port] += !inspection->switches[index].is_taken[port];
}

/* How many cables most of its neighbours in that direction have. */
static uint32_t usual_parallel(const struct fabric *fabric, uint32_t index, int direction)
{
    uint32_t peers_with[PORTS] = {0}, usual = 1;
    const struct fabric_end *cables;

    for (struct peer peer = peers_of(&fabric->switches[index]); peers_next(&peer);) {
        uint32_t count = find_cables(&fabric->switches[index], peer.index, &cables);
        if (lies(fabric, index, direction, peer.index) && ++peers_with[count] > peers_with[usual])
            usual = count;
    }
    return usual;
}

static void add_missing_switch(struct inspection *inspection, uint32_t member_count, unsigned first,
                               unsigned count, uint32_t level)
{
    json_object *ports = json_object_new_array();
    struct buffer message = {0};

    for (uint32_t i = 0; i < member_count; i++)
        for (unsigned port = first; port < first + count; port++)
            json_push(ports,
                      new_port(&inspection->fabric->switches[inspection->siblings[i]], port));
    buffer_printf(&message, "A whole %s seems to be missing: ",
                  level == 0   ? "leaf"
                  : level == 1 ? "spine"
                               : "core");
    if (count > 1)
        buffer_printf(&message, "ports %u to %u are", first, first + count - 1);
    else
        buffer_printf(&message, "port %u is", first);
    buffer_printf(&message, " empty on all %u switches %s it", member_count,
                  inspection->fabric->switches[inspection->siblings[0]].level > level ? "above"
                                                                                      : "below");
    add_repair(inspection, (struct repair){.kind = MISSING_SWITCH}, &message, 1, ports);
}

static int compare_indices(const void *left, const void *right)
{
    return order_of(*(const uint32_t *)left, *(const uint32_t *)right);
}

/*
 * A switch that is gone leaves the same ports empty on all its neighbours. A gap that is wider
 * than the cables of a few switches is likelier to be room that was left on purpose.
 */
static void inspect_gaps(struct inspection *inspection, uint32_t index, int direction)
{
    enum {
        MOST_SWITCHES_IN_GAP = 2
    };
    const struct fabric *fabric = inspection->fabric;
    uint32_t votes[PORTS] = {0}, gaps = 0;
    bool are_twins;

    vote_for_gaps(inspection, index, direction, votes);
    for (unsigned port = 0; port < PORTS; port++)
        gaps += votes[port];
    if (!gaps || inspection->switches[index].has_told_gap[direction == UP])
        return;
    uint32_t count = find_siblings(inspection, index, direction, &are_twins);
    for (uint32_t i = 0; i < count; i++) {
        if (inspection->switches[inspection->siblings[i]].has_told_gap[direction == UP])
            return;
        vote_for_gaps(inspection, inspection->siblings[i], direction, votes);
    }
    inspection->siblings[count++] = index;
    array_sort(inspection->siblings, count, sizeof *inspection->siblings, compare_indices);
    uint32_t parallel = usual_parallel(fabric, index, direction);
    for (unsigned first = 1, end = 1; count > 1 && first < PORTS; first = ++end) {
        while (end < PORTS && votes[end] == count)
            end++;
        if ((end - first) % parallel || end - first > MOST_SWITCHES_IN_GAP * parallel)
            continue;
        for (unsigned port = first; port < end; port += parallel)
            add_missing_switch(inspection, count, port, parallel,
                               fabric->switches[index].level + (uint32_t)direction);
    }
    for (uint32_t i = 0; i < count; i++)
        inspection->switches[inspection->siblings[i]].has_told_gap[direction == UP] = true;
}

static const struct fabric_adapter *rail_of(const struct fabric *fabric,
                                            const struct fabric_host *host, uint32_t rail)
{
    return &fabric->adapters[host->rails[rail]];
}

/* The host's adapter, rail or not, that is on the same switch as this one and has its name. */
static const struct fabric_adapter *find_counterpart(const struct fabric *fabric,
                                                     const struct fabric_host *host,
                                                     const struct fabric_adapter *wanted)
{
    for (uint32_t i = 0; i < host->adapter_count; i++) {
        const struct fabric_adapter *adapter = rail_of(fabric, host, i);
        if (adapter->switch_index == wanted->switch_index && adapter->port == wanted->port &&
            !name_compare(name_of(adapter->name), name_of(wanted->name)))
            return adapter;
    }
    return NULL;
}

/* A host with all its rails, among which are those of this one. */
static const struct fabric_host *find_model(const struct inspection *inspection,
                                            const struct fabric_host *host)
{
    const struct fabric *fabric = inspection->fabric;
    const struct inspected *leaf = &inspection->switches[rail_of(fabric, host, 0)->switch_index];

    for (unsigned port = 1; port < PORTS; port++) {
        uint32_t at = leaf->adapter_at[port], shared = 0;
        if (!at || fabric->adapters[at - 1].host == FABRIC_NONE)
            continue;
        const struct fabric_host *other = &fabric->hosts[fabric->adapters[at - 1].host];
        while (shared < host->rail_count &&
               find_counterpart(fabric, other, rail_of(fabric, host, shared)))
            shared++;
        if (shared == host->rail_count && other->rail_count == inspection->shape->usual_rails)
            return other;
    }
    return NULL;
}

/* A missing adapter's port is as far from the model's as the host's first port is. */
static void inspect_host(struct inspection *inspection, const struct fabric_host *host)
{
    const struct fabric *fabric = inspection->fabric;
    const struct fabric_host *model = find_model(inspection, host);
    const struct fabric_adapter *own = rail_of(fabric, host, 0);
    const struct fabric_adapter *twin = model ? find_counterpart(fabric, model, own) : NULL;
    json_object *ports = NULL;
    uint32_t missing = 0;

    for (uint32_t i = 0; twin && i < model->rail_count; i++) {
        const struct fabric_adapter *wanted = rail_of(fabric, model, i);
        const struct inspected *leaf = &inspection->switches[wanted->switch_index];
        int port = wanted->switch_port + own->switch_port - twin->switch_port;
        port = port > 0 && port < PORTS ? port : 0;
        uint32_t there = leaf->adapter_at[port];
        /* An adapter that is there, but has no name yet, needs no cable. */
        if (find_counterpart(fabric, host, wanted) ||
            (there && fabric->adapters[there - 1].host == FABRIC_NONE))
            continue;
        json_object *entry = new_port(&fabric->switches[wanted->switch_index],
                                      leaf->is_taken[port] ? 0 : (unsigned)port);
        json_put_text(entry, "host", host->name);
        json_put_text(entry, "adapter", wanted->name);
        ports = missing++ ? ports : json_object_new_array();
        json_push(ports, entry);
    }
    if (!missing)
        return;
    struct buffer message = {0};
    buffer_printf(&message, "%s lacks %u of its %u rails", host->name, missing, model->rail_count);
    add_repair(
        inspection,
        (struct repair){.kind = MISSING_ADAPTERS, .share = (double)missing / model->rail_count},
        &message, missing, ports);
}

/* Takes over the port. */
static void add_lost_planes(struct inspection *inspection, enum kind kind, const char *subject,
                            const char *name, unsigned lost, json_object *port)
{
    struct buffer message = {0};

    buffer_printf(&message, "%s%s has lost %u of its %d planes", subject, name, lost,
                  FABRIC_PLANES);
    add_repair(inspection, (struct repair){.kind = kind, .share = lost}, &message, lost,
               list_of(port));
}

static void inspect_planes(struct inspection *inspection)
{
    const struct fabric *fabric = inspection->fabric;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        if (sw->lost_planes)
            add_lost_planes(inspection, LOST_CHIPS, "", sw->name, sw->lost_planes, new_port(sw, 0));
        if (sw->lost_aggregation_planes)
            add_lost_planes(inspection, LOST_CHIPS, "The aggregation node of ", sw->name,
                            sw->lost_aggregation_planes, new_port(sw, 0));
        for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++)
            if (end->lost_planes && end->peer > i)
                add_lost_planes(inspection, LOST_PLANES, "A cable of ", sw->name, end->lost_planes,
                                new_cable(fabric, i, *end));
    }
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (!adapter->lost_planes)
            continue;
        const char *host = adapter->host == FABRIC_NONE ? NULL : fabric->hosts[adapter->host].name;
        json_object *port =
            new_port(&fabric->switches[adapter->switch_index], adapter->switch_port);
        json_put_text(port, "host", host);
        json_put_text(port, "adapter", adapter->name);
        add_lost_planes(inspection, LOST_PLANES, "An adapter of ", host ? host : "no known host",
                        adapter->lost_planes, port);
    }
}

/* The rates of some links that should be alike. */
struct rate_votes {
    uint8_t count, by_rate[UINT8_MAX + 1], leader;
};

static void vote_for_rate(struct rate_votes *votes, uint8_t rate)
{
    if (!rate)
        return;
    votes->count++;
    if (++votes->by_rate[rate] > votes->by_rate[votes->leader])
        votes->leader = rate;
}

/* The rate that more than half of them have, or 0. */
static uint8_t usual_rate(const struct rate_votes *votes)
{
    if (2 * votes->by_rate[votes->leader] > votes->count)
        return votes->leader;
    return 0;
}

/* Among this switch's cables to switches of the peer's kind and level. */
static uint8_t usual_cable_rate(const struct fabric *fabric, uint32_t index, uint32_t peer)
{
    const struct fabric_switch *sw = &fabric->switches[index], *model = &fabric->switches[peer];
    struct rate_votes votes = {0};

    for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
        const struct fabric_switch *other = &fabric->switches[end->peer];
        if (other->device_id == model->device_id && other->level == model->level)
            vote_for_rate(&votes, end->rate);
    }
    return usual_rate(&votes);
}

/* An older adapter, or a login host's, may be slower by design. None has one lane by design. */
static bool should_be_as_fast(const struct inspection *inspection,
                              const struct fabric_adapter *adapter,
                              const struct fabric_adapter *other)
{
    if (rate_lanes(adapter->rate) == 1)
        return true;
    if (adapter->device_id != other->device_id)
        return false;
    if (!adapter->device_id && strcmp(adapter->name, other->name))
        return false;
    return shape_is_compute_adapter(inspection->fabric, inspection->shape, adapter) ==
           shape_is_compute_adapter(inspection->fabric, inspection->shape, other);
}

static uint8_t usual_adapter_rate(const struct inspection *inspection,
                                  const struct fabric_adapter *adapter)
{
    const uint32_t *adapter_at = inspection->switches[adapter->switch_index].adapter_at;
    struct rate_votes votes = {0};

    for (unsigned port = 1; port < PORTS; port++) {
        if (!adapter_at[port])
            continue;
        const struct fabric_adapter *other = &inspection->fabric->adapters[adapter_at[port] - 1];
        if (should_be_as_fast(inspection, adapter, other))
            vote_for_rate(&votes, other->rate);
    }
    return usual_rate(&votes);
}

/* Takes over the port. */
static void add_slow_link(struct inspection *inspection, const char *name, uint8_t rate,
                          uint8_t usual, json_object *port)
{
    struct repair repair = {.kind = SLOW_LINK, .share = rate_shortfall(rate, usual)};
    char rate_text[RATE_TEXT_SIZE], usual_text[RATE_TEXT_SIZE];
    struct buffer message = {0};

    buffer_printf(&message, "A link of %s runs at %s, and most like it at %s", name,
                  rate_format(rate, rate_text), rate_format(usual, usual_text));
    add_repair(inspection, repair, &message, 1, list_of(port));
}

static void inspect_cable_rates(struct inspection *inspection, uint32_t index)
{
    const struct fabric *fabric = inspection->fabric;
    const struct fabric_switch *sw = &fabric->switches[index];

    for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
        if (end->peer < index)
            continue;
        uint8_t usual = usual_cable_rate(fabric, index, end->peer);
        if (rate_shortfall(end->rate, usual) <= 0)
            usual = usual_cable_rate(fabric, end->peer, index);
        if (rate_shortfall(end->rate, usual) > 0)
            add_slow_link(inspection, sw->name, end->rate, usual, new_cable(fabric, index, *end));
    }
}

static void inspect_adapter_rate(struct inspection *inspection,
                                 const struct fabric_adapter *adapter)
{
    const struct fabric *fabric = inspection->fabric;

    if (adapter->switch_index == FABRIC_NONE)
        return;
    uint8_t usual = usual_adapter_rate(inspection, adapter);
    if (rate_shortfall(adapter->rate, usual) <= 0)
        return;
    json_object *port = new_port(&fabric->switches[adapter->switch_index], adapter->switch_port);
    const char *name = "no known host";
    if (adapter->host != FABRIC_NONE) {
        name = fabric->hosts[adapter->host].name;
        json_put_text(port, "host", name);
    }
    json_put_text(port, "adapter", adapter->name);
    add_slow_link(inspection, name, adapter->rate, usual, port);
}

/* A leaf for login or storage hosts, which have few rails, often has few uplinks on purpose. */
static void take_stock(struct inspection *inspection)
{
    const struct fabric *fabric = inspection->fabric;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        struct inspected *inspected = &inspection->switches[i];
        inspected->serves_compute = sw->level > 0;
        for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
            inspected->is_taken[end->port] = true;
            inspected->uplinks += lies(fabric, i, UP, end->peer);
        }
        for (struct peer peer = peers_of(sw); peers_next(&peer);)
            inspected->upper_peers += lies(fabric, i, UP, peer.index);
    }
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (adapter->switch_index == FABRIC_NONE)
            continue;
        struct inspected *inspected = &inspection->switches[adapter->switch_index];
        inspected->adapter_at[adapter->switch_port] = i + 1;
        inspected->is_taken[adapter->switch_port] = true;
        inspected->serves_compute |= shape_is_compute_adapter(fabric, inspection->shape, adapter);
    }
}

static void inspect(struct inspection *inspection)
{
    const struct fabric *fabric = inspection->fabric;
    uint32_t usual_rails = inspection->shape->usual_rails;
    uint32_t layered = inspection->shape->has_layers ? fabric->switch_count : 0;

    take_stock(inspection);
    for (uint32_t i = 0; i < layered; i++)
        if (inspection->switches[i].serves_compute && !inspection->switches[i].is_whole)
            inspect_uplinks(inspection, i);
    for (uint32_t i = 0; i < layered; i++) {
        /* One that lacks cables has too few neighbours to find all its siblings by. */
        if (inspection->switches[i].serves_compute && !inspection->switches[i].lacks_uplinks) {
            inspect_gaps(inspection, i, DOWN);
            inspect_gaps(inspection, i, UP);
        }
    }
    for (const struct fabric_host *host = fabric->hosts; host < fabric->hosts + fabric->host_count;
         host++)
        if (host->rail_count + host->rails_without_aggregation < usual_rails &&
            2 * host->rail_count >= usual_rails)
            inspect_host(inspection, host);
    inspect_planes(inspection);
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        inspect_cable_rates(inspection, i);
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        inspect_adapter_rate(inspection, &fabric->adapters[i]);
}

static int compare_repairs(const void *left, const void *right)
{
    const struct repair *a = left, *b = right;

    if (a->kind != b->kind)
        return order_of(a->kind, b->kind);
    if (a->share < b->share || a->share > b->share)
        return a->share < b->share ? 1 : -1;
    return a->unreached != b->unreached ? order_of(b->unreached, a->unreached)
                                        : order_of(a->order, b->order);
}

json_object *repairs_list(const struct fabric *fabric, const struct shape_summary *shape)
{
    struct inspection inspection = {
        .fabric = fabric,
        .shape = shape,
        .switches = array_new(fabric->switch_count, sizeof(struct inspected)),
        .siblings = array_new(fabric->switch_count, sizeof(uint32_t)),
        .candidates = array_new(fabric->switch_count, sizeof(uint32_t)),
    };
    bool has_room = inspection.switches && inspection.siblings && inspection.candidates;

    if (has_room)
        inspect(&inspection);
    json_object *list = has_room && !inspection.failed ? json_object_new_array() : NULL;
    array_sort(inspection.repairs, inspection.count, sizeof *inspection.repairs, compare_repairs);
    for (size_t i = 0; i < inspection.count; i++)
        json_push(list, inspection.repairs[i].entry);
    free(inspection.repairs);
    free(inspection.switches);
    free(inspection.siblings);
    free(inspection.candidates);
    return list;
}
