#include "model/fabric/without.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/builder.h"
#include "model/fabric/levels.h"

enum {
    PLACE_SIZE = 2 * (BUILDER_MAX_DESCRIPTION + 8)
};

/* Each array holds FABRIC_NONE for what goes, and in the end the new index of what stays. */
struct removal {
    struct fabric *fabric;
    uint32_t *switches, *cables, *adapters, *hosts;
};

/* A managed switch describes itself as MF0;NAME:MODEL/U1. */
static bool is_named(const struct fabric_switch *sw, const char *name)
{
    const char *inner = strchr(sw->name, ';');
    size_t length = strlen(name);

    return !strcasecmp(sw->name, name) ||
           (inner && !strncasecmp(inner + 1, name, length) && inner[1 + length] == ':');
}

/* Returns how many switches have that name or GUID. */
static uint32_t find_switch(const struct fabric *fabric, const char *name, uint32_t *index)
{
    uint32_t count = 0;
    uint64_t guid;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        if (is_named(&fabric->switches[i], name)) {
            *index = i;
            count++;
        }
    }
    if (count || !guid_parse(strncmp(name, "S-", 2) ? name : name + 2, &guid))
        return count;
    *index = fabric_find_switch(fabric, guid);
    return *index != FABRIC_NONE;
}

/* The same for SWITCH:PORT, of that length. */
static uint32_t find_port(const struct fabric *fabric, const char *place, size_t length,
                          uint32_t *index, int64_t *port)
{
    char name[PLACE_SIZE];

    snprintf(name, sizeof name, "%.*s", (int)length, place);
    char *colon = strrchr(name, ':');
    if (!colon || !number_parse(colon + 1, 1, BUILDER_MAX_PORT, port))
        return 0;
    *colon = '\0';
    return find_switch(fabric, name, index);
}

static const struct fabric_end *find_end(const struct fabric_switch *sw, int64_t port)
{
    for (uint32_t i = 0; i < sw->end_count; i++)
        if (sw->ends[i].port == port)
            return &sw->ends[i];
    return NULL;
}

static int mark_port(struct removal *removal, uint32_t index, int64_t port, struct error *error)
{
    const struct fabric *fabric = removal->fabric;
    const struct fabric_end *end = find_end(&fabric->switches[index], port);

    if (end) {
        removal->cables[end->cable] = FABRIC_NONE;
        return 0;
    }
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        if (fabric->adapters[i].switch_index == index && fabric->adapters[i].switch_port == port) {
            removal->adapters[i] = FABRIC_NONE;
            return 0;
        }
    }
    return fail(error, "that port has no cable to a host or to another switch");
}

/* Names have dashes of their own, so each dash is tried. */
static bool mark_cable(struct removal *removal, const char *place)
{
    const struct fabric *fabric = removal->fabric;

    for (const char *dash = place; (dash = strchr(dash + 1, '-'));) {
        uint32_t near, far;
        int64_t port, peer_port;
        if (find_port(fabric, place, (size_t)(dash - place), &near, &port) != 1 ||
            find_port(fabric, dash + 1, strlen(dash + 1), &far, &peer_port) != 1)
            continue;
        const struct fabric_end *end = find_end(&fabric->switches[near], port);
        if (end && end->peer == far && end->peer_port == peer_port)
            return mark_port(removal, near, port, NULL) == 0;
    }
    return false;
}

static bool mark_adapter(struct removal *removal, const char *place)
{
    const struct fabric *fabric = removal->fabric;
    size_t length = strcspn(place, "/");
    char name[PLACE_SIZE];
    bool found = false;

    snprintf(name, sizeof name, "%.*s", (int)length, place);
    uint32_t host = place[length] ? fabric_find_host(fabric, name) : FABRIC_NONE;
    for (uint32_t i = 0; host != FABRIC_NONE && i < fabric->hosts[host].adapter_count; i++) {
        uint32_t index = fabric->hosts[host].rails[i];
        if (!strcasecmp(fabric->adapters[index].name, place + length + 1)) {
            removal->adapters[index] = FABRIC_NONE;
            found = true;
        }
    }
    return found;
}

static int mark_place(struct removal *removal, const char *place, struct error *error)
{
    uint32_t index = 0, count = 0;
    int64_t port = 0;

    if (!*place || strlen(place) >= PLACE_SIZE)
        return fail(error, "expected a switch, SWITCH:PORT or HOST/ADAPTER");
    if (!(count = find_switch(removal->fabric, place, &index)))
        count = find_port(removal->fabric, place, strlen(place), &index, &port);
    if (count > 1)
        return fail(error, "%u switches have that name; give a GUID in its place", count);
    if (count && port)
        return mark_port(removal, index, port, error);
    if (count)
        removal->switches[index] = FABRIC_NONE;
    else if (!mark_cable(removal, place) && !mark_adapter(removal, place))
        return fail(error, "the fabric has no such switch, SWITCH:PORT or HOST/ADAPTER");
    return 0;
}

static uint32_t renumber(uint32_t *indexes, uint32_t count)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < count; i++)
        if (indexes[i] != FABRIC_NONE)
            indexes[i] = kept++;
    return kept;
}

static uint32_t new_index(const uint32_t *indexes, uint32_t old)
{
    return old == FABRIC_NONE ? old : indexes[old];
}

/* A switch takes its cables and adapters with it. */
static void mark_dependants(struct removal *removal)
{
    const struct fabric *fabric = removal->fabric;

    for (uint32_t i = 0; i < fabric->switch_count; i++)
        for (uint32_t j = 0;
             removal->switches[i] == FABRIC_NONE && j < fabric->switches[i].end_count; j++)
            removal->cables[fabric->switches[i].ends[j].cable] = FABRIC_NONE;
    for (uint32_t i = 0; i < fabric->host_count; i++)
        removal->hosts[i] = FABRIC_NONE;
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (adapter->switch_index != FABRIC_NONE &&
            removal->switches[adapter->switch_index] == FABRIC_NONE)
            removal->adapters[i] = FABRIC_NONE;
        if (removal->adapters[i] != FABRIC_NONE && adapter->host != FABRIC_NONE)
            removal->hosts[adapter->host] = 0;
    }
}

static void compact_switches(struct removal *removal)
{
    struct fabric *fabric = removal->fabric;
    uint32_t count = renumber(removal->switches, fabric->switch_count);

    fabric->cable_count = renumber(removal->cables, fabric->cable_count);
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        struct fabric_switch sw = fabric->switches[i];
        uint32_t kept = 0;
        if (removal->switches[i] == FABRIC_NONE) {
            fabric->looped_cable_count -= sw.looped_cable_count;
            free(sw.name);
            free(sw.ends);
            continue;
        }
        for (uint32_t j = 0; j < sw.end_count; j++) {
            struct fabric_end end = sw.ends[j];
            end.peer = removal->switches[end.peer];
            if ((end.cable = removal->cables[end.cable]) != FABRIC_NONE)
                sw.ends[kept++] = end;
        }
        sw.end_count = kept;
        sw.adapter_count = sw.level = 0;
        fabric->switches[removal->switches[i]] = sw;
    }
    fabric->switch_count = count;
}

static void compact_adapters(struct removal *removal)
{
    struct fabric *fabric = removal->fabric;
    uint32_t count = renumber(removal->adapters, fabric->adapter_count), ports = 0;

    renumber(removal->hosts, fabric->host_count);
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        struct fabric_adapter adapter = fabric->adapters[i];
        if (removal->adapters[i] == FABRIC_NONE) {
            free(adapter.name);
            continue;
        }
        adapter.host = new_index(removal->hosts, adapter.host);
        adapter.switch_index = new_index(removal->switches, adapter.switch_index);
        if (adapter.switch_index != FABRIC_NONE)
            fabric->switches[adapter.switch_index].adapter_count++;
        fabric->adapters[removal->adapters[i]] = adapter;
    }
    fabric->adapter_count = count;
    for (uint32_t i = 0; i < fabric->virtual_port_count; i++) {
        struct fabric_virtual_port port = fabric->virtual_ports[i];
        if ((port.adapter = removal->adapters[port.adapter]) != FABRIC_NONE)
            fabric->virtual_ports[ports++] = port;
    }
    fabric->virtual_port_count = ports;
}

static void compact_hosts(struct removal *removal)
{
    struct fabric *fabric = removal->fabric;
    uint32_t count = 0;

    for (uint32_t i = 0; i < fabric->host_count; i++) {
        struct fabric_host old = fabric->hosts[i];
        struct fabric_host host = {
            .name = old.name, .rails = old.rails, .usual_rails = old.usual_rails};
        for (uint32_t j = 0; j < old.adapter_count; j++) {
            if (removal->adapters[old.rails[j]] != FABRIC_NONE) {
                host.rails[host.adapter_count++] = removal->adapters[old.rails[j]];
                host.rail_count += j < old.rail_count;
            }
        }
        if (host.adapter_count) {
            fabric->hosts[count++] = host;
        } else {
            free(host.name);
            free(host.rails);
        }
    }
    fabric->host_count = count;
}

int fabric_remove_places(struct fabric *fabric, const char *const *places, size_t count,
                         struct error *error)
{
    if (!count)
        return 0;
    uint32_t *indexes = array_new((size_t)fabric->switch_count + fabric->cable_count +
                                      fabric->adapter_count + fabric->host_count,
                                  sizeof *indexes);
    if (!indexes)
        return fail_memory(error);
    struct removal removal = {.fabric = fabric, .switches = indexes};
    removal.cables = removal.switches + fabric->switch_count;
    removal.adapters = removal.cables + fabric->cable_count;
    removal.hosts = removal.adapters + fabric->adapter_count;
    for (size_t i = 0; i < count; i++) {
        struct error cause;
        if (mark_place(&removal, places[i], &cause) < 0) {
            free(indexes);
            return fail(error, "--without \"%.200s\": %s", places[i], cause.text);
        }
    }
    mark_dependants(&removal);
    compact_switches(&removal);
    compact_adapters(&removal);
    compact_hosts(&removal);
    free(indexes);
    return levels_assign(fabric) < 0 ? fail_memory(error) : 0;
}
