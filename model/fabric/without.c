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

bool place_locate(const struct fabric *fabric, const struct place *place, struct place_index *at)
{
    *at = (struct place_index){.switch_index = FABRIC_NONE, .adapter = FABRIC_NONE};
    if (place->kind == PLACE_FABRIC)
        return true;
    if (place->kind == PLACE_ADAPTER) {
        at->adapter = fabric_find_adapter(fabric, place->guid);
        return at->adapter != FABRIC_NONE;
    }
    at->switch_index = fabric_find_switch(fabric, place->guid);
    if (at->switch_index == FABRIC_NONE)
        return false;
    if (place->kind == PLACE_SWITCH)
        return true;
    at->end = find_end(&fabric->switches[at->switch_index], place->port);
    if (at->end)
        return true;
    for (uint32_t i = 0; i < fabric->adapter_count; i++) {
        const struct fabric_adapter *adapter = &fabric->adapters[i];
        if (adapter->switch_index == at->switch_index && adapter->switch_port == place->port) {
            at->adapter = i;
            return true;
        }
    }
    return false;
}

bool places_are_one(const struct fabric *fabric, const struct place *a, const struct place *b)
{
    struct place_index first, second;

    if (a->kind != b->kind || !place_locate(fabric, a, &first) || !place_locate(fabric, b, &second))
        return false;
    if (first.end && second.end)
        return first.end->cable == second.end->cable;
    return a->guid == b->guid && a->port == b->port;
}

bool place_goes_by(const struct place *place, const char *text)
{
    char other[2 * PLACE_NAME_SIZE];
    uint64_t guid;

    if (!strcasecmp(place->name, text))
        return true;
    if (place->kind == PLACE_ADAPTER) {
        size_t length = strlen(text);
        if (!strncasecmp(place->name, text, length) && place->name[length] == ':')
            return true; /* a further port of that adapter */
    }
    if (place->kind != PLACE_CABLE)
        return guid_parse(text, &guid) && guid == place->guid;
    snprintf(other, sizeof other, GUID_FORMAT ":%u", place->guid, place->port);
    if (!strcasecmp(other, text))
        return true;
    snprintf(other, sizeof other, "%s-%s", place->name, place->peer);
    if (!strcasecmp(other, text))
        return true;
    /* HOST/ADAPTER names the adapter, which can be drained apart from its cable. */
    return !strchr(text, '/') && !strcasecmp(place->peer, text);
}

static bool is_plain_word(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return *text != '\0';
}

/* Writes the switch's short name if that finds only this switch, and otherwise its GUID. */
static void name_switch(const struct fabric *fabric, uint32_t index, uint8_t port,
                        char name[PLACE_NAME_SIZE])
{
    const struct fabric_switch *sw = &fabric->switches[index];
    const char *inner = strchr(sw->name, ';');
    char word[80];
    uint32_t found;

    if (inner)
        snprintf(word, sizeof word, "%.*s", (int)strcspn(inner + 1, ":"), inner + 1);
    else
        snprintf(word, sizeof word, "%s", sw->name);
    if (!is_plain_word(word) || find_switch(fabric, word, &found) != 1 || found != index)
        snprintf(word, sizeof word, GUID_FORMAT, sw->guid);
    if (port)
        snprintf(name, PLACE_NAME_SIZE, "%s:%u", word, port);
    else
        snprintf(name, PLACE_NAME_SIZE, "%s", word);
}

static void name_adapter(const struct fabric *fabric, uint32_t index, char name[PLACE_NAME_SIZE])
{
    const struct fabric_adapter *adapter = &fabric->adapters[index];

    *name = '\0';
    if (adapter->host != FABRIC_NONE) {
        const char *host = fabric->hosts[adapter->host].name;
        if (adapter->port > 1)
            snprintf(name, PLACE_NAME_SIZE, "%.80s/%.32s:%u", host, adapter->name, adapter->port);
        else
            snprintf(name, PLACE_NAME_SIZE, "%.80s/%.32s", host, adapter->name);
    }
    if (!is_plain_word(name))
        snprintf(name, PLACE_NAME_SIZE, GUID_FORMAT, adapter->guid);
}

static void describe_adapter(const struct fabric *fabric, uint32_t index, struct place *place)
{
    *place = (struct place){.kind = PLACE_ADAPTER, .guid = fabric->adapters[index].guid};
    name_adapter(fabric, index, place->name);
}

/* Port 0 is the switch itself. */
static int describe_port(const struct fabric *fabric, uint32_t index, uint8_t port,
                         struct place *place, struct error *error)
{
    struct place_index at;

    *place = (struct place){.kind = PLACE_SWITCH, .guid = fabric->switches[index].guid};
    name_switch(fabric, index, port, place->name);
    if (!port)
        return 1;
    place->kind = PLACE_CABLE;
    place->port = port;
    if (!place_locate(fabric, place, &at))
        return fail(error, "that port has no cable to a host or to another switch");
    if (at.end)
        name_switch(fabric, at.end->peer, at.end->peer_port, place->peer);
    else
        name_adapter(fabric, at.adapter, place->peer);
    return 1;
}

bool place_rename(const struct fabric *fabric, struct place *place)
{
    struct place_index at;

    if (!place_locate(fabric, place, &at))
        return false;
    if (place->kind == PLACE_FABRIC)
        return true;
    if (place->kind == PLACE_ADAPTER) {
        name_adapter(fabric, at.adapter, place->name);
        return true;
    }
    uint64_t guid = place->guid;
    describe_port(fabric, at.switch_index, place->port, place, NULL);
    place->guid = guid;
    return true;
}

/* Finds SWITCH:PORT-SWITCH:PORT. Names have dashes of their own, so each dash is tried. */
static bool find_cable(const struct fabric *fabric, const char *text, uint32_t *near, int64_t *port)
{
    for (const char *dash = text; (dash = strchr(dash + 1, '-'));) {
        uint32_t far;
        int64_t peer_port;
        if (find_port(fabric, text, (size_t)(dash - text), near, port) != 1 ||
            find_port(fabric, dash + 1, strlen(dash + 1), &far, &peer_port) != 1)
            continue;
        const struct fabric_end *end = find_end(&fabric->switches[*near], *port);
        if (end && end->peer == far && end->peer_port == peer_port)
            return true;
    }
    return false;
}

/* Finds HOST/ADAPTER, HOST/ADAPTER:PORT or a port's GUID, and returns the number of ports. */
static int find_adapters(const struct fabric *fabric, const char *text,
                         struct place places[PLACE_MAX_MATCHES])
{
    size_t length = strcspn(text, "/");
    char name[PLACE_SIZE];
    uint64_t guid;
    int count = 0;

    if (!text[length]) {
        if (!guid_parse(text, &guid) || fabric_find_adapter(fabric, guid) == FABRIC_NONE)
            return 0;
        describe_adapter(fabric, fabric_find_adapter(fabric, guid), places);
        return 1;
    }
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    uint32_t host = fabric_find_host(fabric, name);
    if (host == FABRIC_NONE)
        return 0;
    for (uint32_t i = 0; i < fabric->hosts[host].adapter_count && count < PLACE_MAX_MATCHES; i++) {
        uint32_t index = fabric->hosts[host].rails[i];
        const struct fabric_adapter *adapter = &fabric->adapters[index];
        snprintf(name, sizeof name, "%s:%u", adapter->name, adapter->port);
        if (!strcasecmp(adapter->name, text + length + 1) || !strcasecmp(name, text + length + 1))
            describe_adapter(fabric, index, &places[count++]);
    }
    return count;
}

int fabric_find_places(const struct fabric *fabric, const char *text,
                       struct place places[PLACE_MAX_MATCHES], struct error *error)
{
    uint32_t index = 0;
    int64_t port = 0;

    if (!*text || strlen(text) >= PLACE_SIZE)
        return fail(error, "expected a switch, SWITCH:PORT or HOST/ADAPTER");
    uint32_t count = find_switch(fabric, text, &index);
    if (!count)
        count = find_port(fabric, text, strlen(text), &index, &port);
    if (count > 1)
        return fail(error, "%u switches have that name; give a GUID in its place", count);
    if (count || find_cable(fabric, text, &index, &port))
        return describe_port(fabric, index, (uint8_t)port, places, error);
    int ports = find_adapters(fabric, text, places);
    if (!ports)
        return fail(error, "the fabric has no such switch, SWITCH:PORT or HOST/ADAPTER");
    return ports;
}

static int mark_place(struct removal *removal, const char *text, struct error *error)
{
    struct place places[PLACE_MAX_MATCHES];
    int count = fabric_find_places(removal->fabric, text, places, error);

    if (count < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        struct place_index at;
        if (!place_locate(removal->fabric, &places[i], &at))
            continue;
        if (places[i].kind == PLACE_SWITCH)
            removal->switches[at.switch_index] = FABRIC_NONE;
        else if (at.end)
            removal->cables[at.end->cable] = FABRIC_NONE;
        else
            removal->adapters[at.adapter] = FABRIC_NONE;
    }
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
