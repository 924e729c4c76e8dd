#include "model/fabric/topology_nodes.h"

#include <string.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "model/fabric/array.h"
#include "model/fabric/names.h"

enum {
    MAX_HOSTS_TEXT = 1 << 20
};

static int list_guids(struct strlist *names, json_object *guids, struct error *error)
{
    if (!json_length(guids) || json_length(guids) > HOSTLIST_MAX_HOSTS)
        return fail(error, "guids must be a list of 1 to %d GUIDs", HOSTLIST_MAX_HOSTS);
    for (size_t i = 0; i < json_length(guids); i++) {
        const char *text = json_as_text(json_object_array_get_idx(guids, i));
        uint64_t guid;
        if (!text || !guid_parse(text, &guid))
            return fail(error, "item %zu of guids is not a GUID", i + 1);
        if (strlist_add(names, text) < 0)
            return fail_memory(error);
    }
    return 0;
}

static int list_names(struct topology_nodes *nodes, const struct fabric *fabric,
                      json_object *request, struct error *error)
{
    const char *hosts = NULL;
    json_object *guids;

    nodes->are_guids = json_object_object_get_ex(request, "guids", &guids);
    if (json_read_text(request, "hosts", MAX_HOSTS_TEXT, &hosts, error) < 0)
        return -1;
    if (hosts && nodes->are_guids)
        return fail(error, "give hosts or GUIDs, not both");
    if (nodes->are_guids)
        return list_guids(&nodes->names, guids, error);
    if (hosts)
        return hostlist_expand(hosts, &nodes->names, error);
    for (uint32_t i = 0; i < fabric->host_count; i++)
        if (strlist_add(&nodes->names, fabric->hosts[i].name) < 0)
            return fail_memory(error);
    return 0;
}

static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int order = name_compare(name_of(a), name_of(b));

    return order ? order : strcmp(a, b);
}

static void find_port(struct topology_node *node, const struct fabric *fabric)
{
    uint64_t guid;

    node->adapter = guid_parse(node->name, &guid) ? fabric_find_adapter(fabric, guid) : FABRIC_NONE;
    node->adapter_count = node->adapter != FABRIC_NONE;
}

/* Slurm must be told of a host with no rails too, so its other adapters place it. */
static void use_host(struct topology_node *node, const struct fabric *fabric, uint32_t index)
{
    if (index == FABRIC_NONE)
        return;
    const struct fabric_host *host = &fabric->hosts[index];
    node->adapters = host->rails;
    node->nvlink_domain = host->nvlink_domain;
    node->adapter_count = host->rail_count ? host->rail_count : host->adapter_count;
}

static int find_nodes(struct topology_nodes *nodes, const struct fabric *fabric, bool all_hosts,
                      struct error *error)
{
    char **names = nodes->names.items;

    for (uint32_t i = 0; i < nodes->names.count; i++) {
        struct topology_node node = {.name = names[i]};
        if (i > 0 && !strcmp(names[i], names[i - 1]))
            continue;
        if (nodes->are_guids)
            find_port(&node, fabric);
        else
            use_host(&node, fabric, all_hosts ? i : fabric_find_host(fabric, node.name));
        if (node.adapter_count)
            nodes->items[nodes->count++] = node;
        else if (!nodes->are_guids && fabric_host_is_ambiguous(fabric, node.name))
            return fail(error, "several domains have a host %s: give its whole name", node.name);
        else if (strlist_add(&nodes->missing, node.name) < 0)
            return fail_memory(error);
    }
    return 0;
}

static int refuse_missing(const struct topology_nodes *nodes, struct error *error)
{
    char *list =
        topology_nodes_join(nodes, (const char *const *)nodes->missing.items, nodes->missing.count);

    if (!list)
        return fail_memory(error);
    error_format(error, "not in the fabric%s: %s",
                 nodes->count ? " (--allow-missing lists them apart)" : "", list);
    free(list);
    return -1;
}

int topology_nodes_choose(struct topology_nodes *nodes, const struct fabric *fabric,
                          json_object *request, struct error *error)
{
    *nodes = (struct topology_nodes){0};
    if (list_names(nodes, fabric, request, error) < 0)
        return -1;
    bool all_hosts = !nodes->are_guids && !json_get_text(request, "hosts", NULL);
    if (!nodes->names.count)
        return fail(error, all_hosts ? "no adapter names its host: set host_map_file"
                                     : "the host list is empty");
    if (!(nodes->items = array_new(nodes->names.count, sizeof *nodes->items)))
        return fail_memory(error);
    if (!all_hosts)
        array_sort(nodes->names.items, nodes->names.count, sizeof(char *), compare_names);
    if (find_nodes(nodes, fabric, all_hosts, error) < 0)
        return -1;
    if (nodes->missing.count && !(nodes->count && json_get_bool(request, "allow_missing")))
        return refuse_missing(nodes, error);
    return 0;
}

char *topology_nodes_join(const struct topology_nodes *nodes, const char *const *names,
                          size_t count)
{
    struct buffer list = {0};

    /* Scripts swap the GUIDs for names, so each must stand whole. */
    if (!nodes->are_guids)
        return hostlist_compress(names, count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", names[i]);
    return buffer_take(&list);
}

void topology_nodes_free(struct topology_nodes *nodes)
{
    free(nodes->items);
    strlist_free(&nodes->names);
    strlist_free(&nodes->missing);
}
