#include "model/fabric/hosts.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "model/fabric/array.h"
#include "model/fabric/names.h"
#include "model/fabric/rail_patterns.h"

/* An adapter that has a host; or a line of the host map whose adapter is not in the fabric. */
struct claim {
    struct naming naming;
    uint64_t card;    /* the GUID by which it was named */
    uint32_t adapter; /* FABRIC_NONE if it is absent */
    uint8_t port;
    char *name; /* its new name, until it replaces the description that naming borrows */
};

struct gathering {
    struct fabric *fabric;
    struct claim *claims;
    size_t claim_count;
    struct strlist rail_patterns;
};

static const struct guid_entry *find_entry(const struct guid_file *host_map,
                                           const struct fabric_adapter *adapter)
{
    const struct guid_entry *entry = guid_file_find(host_map, adapter->guid);

    return entry ? entry : guid_file_find(host_map, adapter->node_guid);
}

static void claim_adapter(struct gathering *gathering, uint32_t index,
                          const struct guid_file *host_map)
{
    struct fabric_adapter *adapter = &gathering->fabric->adapters[index];
    const struct guid_entry *entry = find_entry(host_map, adapter);
    struct claim claim = {naming_of_description(adapter->name), adapter->node_guid, index,
                          adapter->port, NULL};

    struct naming mapped = naming_of_map_entry(entry ? entry->name : "");
    adapter->is_misnamed = entry && !mapped.host.length;
    if (entry && mapped.host.length) {
        adapter->is_host_mapped = true;
        adapter->is_name_mapped = mapped.adapter.length > 0;
        if (!mapped.adapter.length)
            mapped.adapter = claim.naming.adapter;
        claim.naming = mapped;
        claim.card = entry->guid;
    }
    if (claim.naming.host.length)
        gathering->claims[gathering->claim_count++] = claim;
}

/* The map's lines hold their places, so that one adapter going down renames no other. */
static void claim_places(struct gathering *gathering, const struct guid_file *host_map)
{
    for (size_t i = 0; i < host_map->count; i++) {
        struct claim claim = {naming_of_map_entry(host_map->entries[i].name),
                              host_map->entries[i].guid, FABRIC_NONE, 0, NULL};
        if (claim.naming.host.length)
            gathering->claims[gathering->claim_count++] = claim;
    }
}

static int compare_by_host(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = name_compare(a->naming.host, b->naming.host);

    return order ? order : name_compare(a->naming.domain, b->naming.domain);
}

static int compare_by_card(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return a->card != b->card ? order_of(a->card, b->card) : order_of(a->adapter, b->adapter);
}

/* Absent adapters, which have no name, come last. */
static int compare_by_name(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    if (!a->name || !b->name)
        return !a->name - !b->name;
    int order = name_compare(name_of(a->name), name_of(b->name));
    return order                ? order
           : a->port != b->port ? a->port - b->port
                                : order_of(a->adapter, b->adapter);
}

/* Adapters that nothing names are hca0, hca1 and so on, in order of GUID. */
static int name_adapters(struct claim *claims, size_t count)
{
    unsigned place = 0;

    array_sort(claims, count, sizeof *claims, compare_by_card);
    for (size_t i = 0; i < count; i++) {
        struct name name = claims[i].naming.adapter;
        char numbered[16];
        place += i > 0 && claims[i].card != claims[i - 1].card;
        if (claims[i].adapter == FABRIC_NONE)
            continue;
        snprintf(numbered, sizeof numbered, "hca%u", place);
        if (!(claims[i].name = name.length ? strndup(name.text, name.length) : strdup(numbered)))
            return -1;
    }
    array_sort(claims, count, sizeof *claims, compare_by_name);
    return 0;
}

/* Two ports of one name and number mean two machines of one name: neither can be believed. */
static void mark_namesakes(struct fabric *fabric, const struct claim *claims, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct fabric_adapter *a = &fabric->adapters[claims[i - 1].adapter];
        struct fabric_adapter *b = &fabric->adapters[claims[i].adapter];
        if (a->port == b->port && !a->ignored && !b->ignored &&
            !name_compare(name_of(claims[i - 1].name), name_of(claims[i].name)))
            a->has_namesake = b->has_namesake = true;
    }
}

/* Of several spellings the one in lower case wins, whatever the file's order. */
static char *host_name(const struct claim *claims, size_t count, bool with_domain)
{
    const struct naming *best = &claims[0].naming;

    for (size_t i = 1; i < count; i++)
        if (memcmp(claims[i].naming.host.text, best->host.text, best->host.length) > 0)
            best = &claims[i].naming;
    size_t domain_length = with_domain && best->domain.length ? 1 + best->domain.length : 0;
    return strndup(best->host.text, best->host.length + domain_length);
}

/* An adapter that the site names as a rail is one, whatever its leaf can do today. */
static void add_rail(const struct gathering *gathering, struct fabric_host *host, uint32_t adapter)
{
    struct fabric *fabric = gathering->fabric;

    host->rails[host->rail_count++] = adapter;
    if (gathering->rail_patterns.count)
        fabric->switches[fabric->adapters[adapter].switch_index].should_aggregate = true;
}

static int add_host(struct gathering *gathering, struct claim *claims, size_t count,
                    bool with_domain)
{
    struct fabric *fabric = gathering->fabric;

    if (name_adapters(claims, count) < 0)
        return -1;
    while (count && claims[count - 1].adapter == FABRIC_NONE)
        count--;
    if (!count)
        return 0;
    struct fabric_host *host = &fabric->hosts[fabric->host_count++];
    host->name = host_name(claims, count, with_domain);
    host->rails = array_new(count, sizeof *host->rails);
    if (!host->name || !host->rails)
        return -1;
    mark_namesakes(fabric, claims, count);
    host->adapter_count = (uint32_t)count;
    for (size_t i = 0, last_other = count; i < count; i++) {
        struct fabric_adapter *adapter = &fabric->adapters[claims[i].adapter];
        adapter->host = fabric->host_count - 1;
        if (!adapter->ignored && !adapter->has_namesake && adapter->switch_index != FABRIC_NONE &&
            rail_patterns_match(&gathering->rail_patterns, claims[i].name, adapter->port))
            add_rail(gathering, host, claims[i].adapter);
        else
            host->rails[--last_other] = claims[i].adapter;
    }
    return 0;
}

/* Claims with one short name are one host, unless they give two domains. */
static int add_hosts_of_short_name(struct gathering *gathering, struct claim *claims, size_t count)
{
    size_t first_domain = 0;

    while (first_domain < count - 1 && !claims[first_domain].naming.domain.length)
        first_domain++;
    if (!compare_by_host(&claims[first_domain], &claims[count - 1]))
        return add_host(gathering, claims, count, false);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !compare_by_host(&claims[start], &claims[end]))
            end++;
        if (add_host(gathering, claims + start, end - start, true) < 0)
            return -1;
    }
    return 0;
}

static int add_hosts(struct gathering *gathering, const struct guid_file *host_map)
{
    struct claim *claims = gathering->claims;

    for (uint32_t i = 0; i < gathering->fabric->adapter_count; i++)
        claim_adapter(gathering, i, host_map);
    claim_places(gathering, host_map);
    size_t count = gathering->claim_count;
    array_sort(claims, count, sizeof *claims, compare_by_host);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && !name_compare(claims[start].naming.host, claims[end].naming.host))
            end++;
        if (add_hosts_of_short_name(gathering, claims + start, end - start) < 0)
            return -1;
    }
    return 0;
}

static void replace_descriptions(const struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->claim_count; i++) {
        const struct claim *claim = &gathering->claims[i];
        if (claim->name) {
            free(gathering->fabric->adapters[claim->adapter].name);
            gathering->fabric->adapters[claim->adapter].name = claim->name;
        }
    }
}

static bool is_some_rail(const struct fabric *fabric, char *name)
{
    struct strlist only = {.items = &name, .count = 1};

    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        if (rail_patterns_match(&only, fabric->adapters[i].name, fabric->adapters[i].port))
            return true;
    return false;
}

/*
 * Plain names are one rail each, even if that rail is down everywhere. But names that all exist,
 * and never on one host, are what different hosts call the same rails.
 */
static uint32_t count_named_rails(const struct fabric *fabric, const struct strlist *patterns)
{
    uint32_t names = 0, most = 0;
    bool all_exist = true;

    for (size_t i = 0; i < patterns->count; i++) {
        size_t first = 0;
        if (strpbrk(patterns->items[i], "*?["))
            return 0;
        while (strcasecmp(patterns->items[first], patterns->items[i]))
            first++;
        names += first == i;
        all_exist &= is_some_rail(fabric, patterns->items[i]);
    }
    for (uint32_t i = 0; i < fabric->host_count; i++)
        most = fabric->hosts[i].rail_count > most ? fabric->hosts[i].rail_count : most;
    return all_exist && names ? most : names;
}

/* Of "r1 gpu01 mlx5_0" the host would be r1. A switch's name may have any number of words. */
static int refuse_surplus(const struct fabric *fabric, const struct guid_file *host_map,
                          struct error *error)
{
    for (uint32_t i = 0; host_map->count && i < fabric->adapter_count; i++) {
        const struct guid_entry *entry = find_entry(host_map, &fabric->adapters[i]);
        if (entry && entry->has_surplus && naming_of_map_entry(entry->name).host.length)
            return fail(
                error,
                "%s:%u: \"%s\" is more than a host and an adapter: start the file with a heading "
                "that names its columns, as guid,rack,host,adapter, or put a # before the rest",
                host_map->text.name, entry->line, entry->name);
    }
    return 0;
}

int hosts_gather(struct fabric *fabric, const struct guid_file *host_map, const char *rail_adapters,
                 struct error *error)
{
    struct gathering gathering = {.fabric = fabric};

    if (refuse_surplus(fabric, host_map, error) < 0)
        return -1;
    int result = rail_patterns_parse(&gathering.rail_patterns, rail_adapters, error);

    gathering.claims = array_new(fabric->adapter_count + host_map->count, sizeof(struct claim));
    fabric->hosts = array_new(fabric->adapter_count, sizeof *fabric->hosts);
    if (result == 0 && (!gathering.claims || !fabric->hosts || add_hosts(&gathering, host_map) < 0))
        result = fail_memory(error);
    if (gathering.claims)
        replace_descriptions(&gathering);
    if (result == 0)
        fabric->configured_rails = count_named_rails(fabric, &gathering.rail_patterns);
    free(gathering.claims);
    strlist_free(&gathering.rail_patterns);
    return result;
}
