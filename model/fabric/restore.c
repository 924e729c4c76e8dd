#include "model/fabric/restore.h"

#include <string.h>

#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/builder.h"
#include "model/fabric/levels.h"
#include "model/fabric/names.h"
#include "model/fabric/repairs.h"
#include "model/fabric/usual_rails.h"

static uint32_t switch_of(const struct fabric *fabric, json_object *port, const char *key)
{
    uint64_t guid = 0;

    guid_parse(json_get_text(port, key, ""), &guid);
    return fabric_find_switch(fabric, guid);
}

/*
 * The wanted port if it is free. Otherwise the highest free one, which no other repair is likely
 * to want. Returns 0 if none is free.
 */
static uint8_t choose_port(const struct fabric *fabric, uint32_t index, int64_t wanted)
{
    const struct fabric_switch *sw = &fabric->switches[index];
    bool is_taken[UINT8_MAX + 1] = {0};
    uint8_t port = BUILDER_MAX_PORT;

    for (uint32_t i = 0; i < sw->end_count; i++)
        is_taken[sw->ends[i].port] = true;
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        if (fabric->adapters[i].switch_index == index)
            is_taken[fabric->adapters[i].switch_port] = true;
    if (wanted > 0 && wanted <= BUILDER_MAX_PORT && !is_taken[wanted])
        return (uint8_t)wanted;
    while (port > 0 && is_taken[port])
        port--;
    return port;
}

static int compare_ends(const void *left, const void *right)
{
    const struct fabric_end *a = left, *b = right;

    if (a->peer != b->peer)
        return order_of(a->peer, b->peer);
    return order_of(a->port, b->port);
}

static int add_end(struct fabric_switch *sw, struct fabric_end end)
{
    struct fabric_end *ends = reallocarray(sw->ends, sw->end_count + 1, sizeof *ends);

    if (!ends)
        return -1;
    sw->ends = ends;
    ends[sw->end_count++] = end;
    array_sort(ends, sw->end_count, sizeof *ends, compare_ends);
    return 0;
}

/* This and restore_adapters set *why if they cannot, and return -1 only when out of memory. */
static int restore_cables(struct fabric *fabric, json_object *ports, const char **why)
{
    for (size_t i = 0; i < json_length(ports); i++) {
        json_object *entry = json_object_array_get_idx(ports, i);
        uint32_t lower = switch_of(fabric, entry, "guid");
        uint32_t upper = switch_of(fabric, entry, "peer_guid");
        uint8_t port = choose_port(fabric, lower, json_get_int(entry, "port", 0));
        uint8_t peer_port = choose_port(fabric, upper, json_get_int(entry, "peer_port", 0));
        struct fabric_end up = {.peer = upper, .port = port, .peer_port = peer_port};
        struct fabric_end down = {.peer = lower, .port = peer_port, .peer_port = port};

        if (!port || !peer_port) {
            *why = "a switch has no free port for some of them";
            continue;
        }
        if (add_end(&fabric->switches[lower], up) < 0 ||
            add_end(&fabric->switches[upper], down) < 0)
            return -1;
    }
    return 0;
}

/* As a fabric that is read numbers them, so that the search breaks its ties in the same way. */
static void number_cables(struct fabric *fabric)
{
    fabric->cable_count = 0;
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        for (struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
            if (end->peer < i)
                continue;
            const struct fabric_switch *peer = &fabric->switches[end->peer];
            struct fabric_end key = {.peer = i, .port = end->peer_port};
            struct fabric_end *back =
                bsearch(&key, peer->ends, peer->end_count, sizeof key, compare_ends);
            end->cable = fabric->cable_count++;
            if (back)
                back->cable = end->cable;
        }
    }
}

static int compare_adapters(const struct fabric_adapter *a, const struct fabric_adapter *b)
{
    int order = name_compare(name_of(a->name), name_of(b->name));

    if (order)
        return order;
    return order_of(a->port, b->port);
}

static bool has_adapter_like(const struct fabric *fabric, const struct fabric_host *host,
                             const struct fabric_adapter *wanted)
{
    for (uint32_t i = 0; i < host->adapter_count; i++)
        if (!compare_adapters(&fabric->adapters[host->rails[i]], wanted))
            return true;
    return false;
}

/* Another host's rail of that name on that leaf, and on a port that this host lacks. */
static const struct fabric_adapter *find_model(const struct fabric *fabric, json_object *entry)
{
    uint32_t leaf = switch_of(fabric, entry, "guid");
    uint32_t host = fabric_find_host(fabric, json_get_text(entry, "host", ""));

    for (uint32_t i = 0; host != FABRIC_NONE && i < fabric->host_count; i++) {
        for (uint32_t j = 0; j < fabric->hosts[i].rail_count; j++) {
            const struct fabric_adapter *rail = &fabric->adapters[fabric->hosts[i].rails[j]];
            if (rail->switch_index == leaf && json_has_text(entry, "adapter", rail->name) &&
                !has_adapter_like(fabric, &fabric->hosts[host], rail))
                return rail;
        }
    }
    return NULL;
}

/* Rails are in order of name, and before the host's other adapters. */
static int add_rail(const struct fabric *fabric, struct fabric_host *host, uint32_t adapter)
{
    uint32_t *rails = reallocarray(host->rails, host->adapter_count + 1, sizeof *rails);
    uint32_t at = 0;

    if (!rails)
        return -1;
    host->rails = rails;
    while (at < host->rail_count &&
           compare_adapters(&fabric->adapters[rails[at]], &fabric->adapters[adapter]) < 0)
        at++;
    memmove(&rails[at + 1], &rails[at], (host->adapter_count - at) * sizeof *rails);
    rails[at] = adapter;
    host->rail_count++;
    host->adapter_count++;
    return 0;
}

/* Its GUID is above all others, which keeps the adapters sorted and their indexes valid. */
static int add_adapter(struct fabric *fabric, json_object *entry)
{
    const struct fabric_adapter *model = find_model(fabric, entry);

    if (!model)
        return 0;
    uint64_t guid = fabric->adapters[fabric->adapter_count - 1].guid + 1;
    struct fabric_adapter adapter = {
        .guid = guid,
        .node_guid = guid,
        .host = fabric_find_host(fabric, json_get_text(entry, "host", "")),
        .switch_index = model->switch_index,
        .switch_port = choose_port(fabric, model->switch_index, json_get_int(entry, "port", 0)),
        .port = model->port,
        .name = strdup(model->name),
        .rate = model->rate,
        .device_id = model->device_id,
    };
    if (!adapter.name)
        return -1;
    struct fabric_adapter *adapters =
        reallocarray(fabric->adapters, fabric->adapter_count + 1, sizeof *adapters);
    if (!adapters) {
        free(adapter.name);
        return -1;
    }
    fabric->adapters = adapters;
    adapters[fabric->adapter_count++] = adapter;
    fabric->switches[adapter.switch_index].adapter_count++;
    return add_rail(fabric, &fabric->hosts[adapter.host], fabric->adapter_count - 1);
}

static int restore_adapters(struct fabric *fabric, json_object *ports, const char **why)
{
    size_t count = json_length(ports);

    if (fabric->adapters[fabric->adapter_count - 1].guid > UINT64_MAX - count) {
        *why = "no GUID is free for the adapter";
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (!find_model(fabric, json_object_array_get_idx(ports, i))) {
            *why = "the host has that adapter, but cabled to another switch";
            return 0;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (add_adapter(fabric, json_object_array_get_idx(ports, i)) < 0)
            return -1;
    return 0;
}

static int restore(struct fabric *fabric, json_object *repair, bool needs_guids)
{
    json_object *ports = json_get(repair, "ports", json_type_array);
    bool is_of_adapters = json_has_text(repair, "kind", "missing_adapters");
    const char *why = NULL;
    int result = 0;

    if (json_has_text(repair, "kind", "missing_cables"))
        result = restore_cables(fabric, ports, &why);
    else if (is_of_adapters && needs_guids)
        why = "the adapter's GUID is unknown, and so are its partitions";
    else if (is_of_adapters)
        result = restore_adapters(fabric, ports, &why);
    else if (json_has_text(repair, "kind", "missing_switch"))
        why = "the fabric does not show all that was cabled to it";
    else
        why = "it carries trees as it is, and a replay knows no speeds";
    json_put_bool(repair, "modelled", !why);
    json_put_text(repair, "why", why);
    return result;
}

json_object *fabric_restore(struct fabric *fabric, bool needs_guids)
{
    struct shape_summary shape;

    if (shape_summarise(fabric, &shape) < 0)
        return NULL;
    json_object *repairs = repairs_list(fabric, &shape);
    if (!json_is_whole(repairs))
        goto fail;
    for (size_t i = 0; i < json_length(repairs); i++)
        if (restore(fabric, json_object_array_get_idx(repairs, i), needs_guids) < 0)
            goto fail;
    number_cables(fabric);
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        fabric->switches[i].level = 0;
    if (levels_assign(fabric) < 0 || usual_rails_assign(fabric) < 0 || !json_is_whole(repairs))
        goto fail;
    return repairs;
fail:
    json_object_put(repairs);
    return NULL;
}
