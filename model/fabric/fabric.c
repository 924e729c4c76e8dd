#include "model/fabric/fabric.h"

#include "model/fabric/array.h"
#include "model/fabric/names.h"

void fabric_free_hosts(struct fabric *fabric)
{
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        free(fabric->adapters[i].name);
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        free(fabric->hosts[i].name);
        free(fabric->hosts[i].rails);
        free(fabric->hosts[i].gpus);
    }
    free(fabric->adapters);
    free(fabric->hosts);
}

void fabric_free(struct fabric *fabric)
{
    if (!fabric)
        return;
    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        free(fabric->switches[i].name);
        free(fabric->switches[i].ends);
    }
    free(fabric->switches);
    fabric_free_hosts(fabric);
    free(fabric->virtual_ports);
    free(fabric->aliases);
    free(fabric);
}

uint64_t fabric_whole_guid(const struct fabric *fabric, uint64_t guid)
{
    uint32_t index =
        array_find_guid(fabric->aliases, fabric->alias_count, sizeof *fabric->aliases, guid);

    return index == FABRIC_NONE ? guid : fabric->aliases[index].whole;
}

uint32_t fabric_find_switch(const struct fabric *fabric, uint64_t guid)
{
    return array_find_guid(fabric->switches, fabric->switch_count, sizeof *fabric->switches,
                           fabric_whole_guid(fabric, guid));
}

uint32_t fabric_find_adapter(const struct fabric *fabric, uint64_t port_guid)
{
    uint32_t index =
        array_find_guid(fabric->adapters, fabric->adapter_count, sizeof *fabric->adapters,
                        fabric_whole_guid(fabric, port_guid));

    if (index != FABRIC_NONE)
        return index;
    index = array_find_guid(fabric->virtual_ports, fabric->virtual_port_count,
                            sizeof *fabric->virtual_ports, port_guid);
    return index == FABRIC_NONE ? index : fabric->virtual_ports[index].adapter;
}

static struct naming host_naming(const struct fabric *fabric, uint32_t index)
{
    return naming_of_host(name_of(fabric->hosts[index].name));
}

/* The index of the first host that is not before the one wanted. */
static uint32_t lower_bound(const struct fabric *fabric, struct name host, struct name domain)
{
    uint32_t low = 0, high = fabric->host_count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        struct naming found = host_naming(fabric, middle);
        int order = name_compare(found.host, host);
        if ((order ? order : name_compare(found.domain, domain)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_short_name(const struct fabric *fabric, uint32_t index, struct name host)
{
    return index < fabric->host_count && !name_compare(host_naming(fabric, index).host, host);
}

uint32_t fabric_find_host(const struct fabric *fabric, const char *name)
{
    struct naming wanted = naming_of_host(name_of(name));
    uint32_t index = lower_bound(fabric, wanted.host, name_of(""));

    if (!has_short_name(fabric, index, wanted.host))
        return FABRIC_NONE;
    if (!host_naming(fabric, index).domain.length &&
        !has_short_name(fabric, index + 1, wanted.host))
        return index;
    /* The name is in several domains, so only the whole of it will do. */
    index = lower_bound(fabric, wanted.host, wanted.domain);
    bool is_exact = wanted.domain.length && has_short_name(fabric, index, wanted.host) &&
                    !name_compare(host_naming(fabric, index).domain, wanted.domain);
    return is_exact ? index : FABRIC_NONE;
}

bool fabric_host_is_ambiguous(const struct fabric *fabric, const char *name)
{
    struct name host = naming_of_host(name_of(name)).host;

    return fabric_find_host(fabric, name) == FABRIC_NONE &&
           has_short_name(fabric, lower_bound(fabric, host, name_of("")), host);
}
