#include "am/live/change.h"

#include <stdio.h>
#include <string.h>

#include "common/number.h"

enum part {
    SWITCHES,
    AGGREGATION_NODES,
    CABLES,
    ADAPTERS,
    VIRTUAL_PORTS,
    PLANES,
    PART_COUNT
};

static const char *const nouns[PART_COUNT][2] = {
    {"switch", "switches"},  {"aggregation node", "aggregation nodes"}, {"cable", "cables"},
    {"adapter", "adapters"}, {"virtual port", "virtual ports"},         {"plane", "planes"},
};

enum {
    NAME_SIZE = 72,
    ITEM_SIZE = 2 * NAME_SIZE + 16,
};

/* What `one` has and `other` lacks. */
struct tally {
    const char *verb;
    const struct fabric *one, *other;
    void (*tell)(const char *verb, const char *item);
    unsigned counts[PART_COUNT];
    char examples[PART_COUNT][ITEM_SIZE];
};

static void count(struct tally *tally, enum part part, const char *name)
{
    char item[ITEM_SIZE + 32];

    if (tally->counts[part]++ == 0)
        snprintf(tally->examples[part], ITEM_SIZE, "%s", name);
    snprintf(item, sizeof item, "%s %s", nouns[part][0], name);
    if (tally->tell)
        tally->tell(tally->verb, item);
}

/* Switches often keep their factory's description, so one that is no plain word gives way. */
static const char *switch_name(const struct fabric_switch *sw, char name[NAME_SIZE])
{
    if (*sw->name && !strchr(sw->name, ' '))
        snprintf(name, NAME_SIZE, "%s", sw->name);
    else
        snprintf(name, NAME_SIZE, GUID_FORMAT, sw->guid);
    return name;
}

static const char *host_name(const struct fabric *fabric, const struct fabric_adapter *adapter)
{
    return adapter->host == FABRIC_NONE ? "" : fabric->hosts[adapter->host].name;
}

static const char *adapter_name(const struct fabric *fabric, const struct fabric_adapter *adapter,
                                char name[ITEM_SIZE])
{
    if (adapter->host == FABRIC_NONE)
        snprintf(name, ITEM_SIZE, GUID_FORMAT, adapter->guid);
    else
        snprintf(name, ITEM_SIZE, "%.64s %.64s", host_name(fabric, adapter), adapter->name);
    return name;
}

static void count_adapter(struct tally *tally, const struct fabric_adapter *adapter)
{
    char name[ITEM_SIZE];

    count(tally, ADAPTERS, adapter_name(tally->one, adapter, name));
}

/* For a part that both fabrics have, given how many planes it has lost in each. */
static void count_planes(struct tally *tally, unsigned in_one, unsigned in_other, const char *name)
{
    for (; in_one < in_other; in_one++)
        count(tally, PLANES, name);
}

static const struct fabric_end *find_cable(const struct fabric *fabric,
                                           const struct fabric_switch *sw,
                                           const struct fabric_end *end, uint64_t peer_guid)
{
    for (uint32_t i = 0; sw && i < sw->end_count; i++)
        if (sw->ends[i].port == end->port && sw->ends[i].peer_port == end->peer_port &&
            fabric->switches[sw->ends[i].peer].guid == peer_guid)
            return &sw->ends[i];
    return NULL;
}

static void count_switch(struct tally *tally, uint32_t index)
{
    const struct fabric_switch *sw = &tally->one->switches[index];
    uint32_t found = fabric_find_switch(tally->other, sw->guid);
    const struct fabric_switch *twin = found == FABRIC_NONE ? NULL : &tally->other->switches[found];
    char name[NAME_SIZE], peer_name[NAME_SIZE], cable[ITEM_SIZE];

    switch_name(sw, name);
    if (!twin)
        count(tally, SWITCHES, name);
    else if (sw->has_aggregation_node && !twin->has_aggregation_node)
        count(tally, AGGREGATION_NODES, name);
    if (twin)
        count_planes(tally, sw->lost_planes + sw->lost_aggregation_planes,
                     twin->lost_planes + twin->lost_aggregation_planes, name);
    for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
        if (end->peer < index)
            continue;
        const struct fabric_switch *peer = &tally->one->switches[end->peer];
        const struct fabric_end *same = find_cable(tally->other, twin, end, peer->guid);
        if (same && same->lost_planes <= end->lost_planes)
            continue;
        snprintf(cable, sizeof cable, "%s:%u-%s:%u", name, end->port, switch_name(peer, peer_name),
                 end->peer_port);
        if (same)
            count_planes(tally, end->lost_planes, same->lost_planes, cable);
        else
            count(tally, CABLES, cable);
    }
}

static void count_missing(struct tally *tally)
{
    const struct fabric *one = tally->one, *other = tally->other;
    char name[ITEM_SIZE];

    for (uint32_t i = 0; i < one->switch_count; i++)
        count_switch(tally, i);
    for (uint32_t i = 0; i < one->adapter_count; i++) {
        const struct fabric_adapter *adapter = &one->adapters[i];
        uint32_t found = fabric_find_adapter(other, adapter->guid);
        if (found == FABRIC_NONE)
            count_adapter(tally, adapter);
        else if (other->adapters[found].lost_planes)
            count_planes(tally, adapter->lost_planes, other->adapters[found].lost_planes,
                         adapter_name(one, adapter, name));
    }
    for (uint32_t i = 0; i < one->virtual_port_count; i++) {
        const struct fabric_virtual_port *port = &one->virtual_ports[i];
        uint32_t found = fabric_find_adapter(other, port->guid);
        if (found != FABRIC_NONE &&
            other->adapters[found].guid == one->adapters[port->adapter].guid)
            continue;
        snprintf(name, sizeof name, GUID_FORMAT, port->guid);
        count(tally, VIRTUAL_PORTS, name);
    }
}

static uint64_t switch_guid(const struct fabric *fabric, const struct fabric_adapter *adapter)
{
    return adapter->switch_index == FABRIC_NONE ? 0 : fabric->switches[adapter->switch_index].guid;
}

static void count_altered(struct tally *tally)
{
    const struct fabric *one = tally->one, *other = tally->other;

    for (const struct fabric_adapter *a = one->adapters; a < one->adapters + one->adapter_count;
         a++) {
        uint32_t found = fabric_find_adapter(other, a->guid);
        const struct fabric_adapter *b = found == FABRIC_NONE ? NULL : &other->adapters[found];
        if (b && (a->ignored != b->ignored || a->switch_port != b->switch_port ||
                  switch_guid(one, a) != switch_guid(other, b) || strcmp(a->name, b->name) ||
                  strcmp(host_name(one, a), host_name(other, b))))
            count_adapter(tally, a);
    }
}

static void summarise(const struct tally *tally, bool *is_first, struct buffer *summary)
{
    bool has_verb = false;

    for (enum part part = 0; part < PART_COUNT; part++) {
        unsigned number = tally->counts[part];
        if (!number)
            continue;
        buffer_printf(summary, "%s%s %u %s (%s%s)",
                      has_verb    ? ","
                      : *is_first ? ""
                                  : "; ",
                      has_verb ? "" : tally->verb, number, nouns[part][number > 1],
                      tally->examples[part], number > 1 ? ", ..." : "");
        has_verb = true;
        *is_first = false;
    }
}

void fabric_describe_change(const struct fabric *before, const struct fabric *after,
                            struct buffer *summary,
                            void (*tell)(const char *verb, const char *item))
{
    struct tally lost = {"lost", before, after, .tell = tell};
    struct tally gained = {"gained", after, before, .tell = tell};
    struct tally altered = {"updated", after, before, .tell = tell};
    bool is_first = true;

    count_missing(&lost);
    count_missing(&gained);
    count_altered(&altered);
    summarise(&lost, &is_first, summary);
    summarise(&gained, &is_first, summary);
    summarise(&altered, &is_first, summary);
}
