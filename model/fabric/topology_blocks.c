#include "model/fabric/topology_blocks.h"

#include <stdio.h>

#include "model/fabric/array.h"

static void put_nodes(json_object *object, const char *key, const struct topology_nodes *nodes,
                      const char *const *names, size_t count)
{
    char *list = topology_nodes_join(nodes, names, count);

    if (list)
        json_put(object, key, json_new_text(list));
    else
        json_put(object, key, NULL);
    free(list);
}

/* Lists the nodes from `first` on that are in the domain, and returns how many they are. */
static uint32_t list_domain(const struct topology_nodes *nodes, uint32_t first, uint32_t domain,
                            const char **names)
{
    uint32_t count = 0;

    for (uint32_t i = first; i < nodes->count; i++)
        if (nodes->items[i].nvlink_domain == domain)
            names[count++] = nodes->items[i].name;
    return count;
}

/* Slurm joins neighbouring blocks for a larger job, so they go in the order of their nodes. */
static void put_blocks(json_object *reply, const struct topology_nodes *nodes, const char **names,
                       bool *is_written)
{
    json_object *blocks = json_object_new_array();
    uint32_t smallest = nodes->count;

    for (uint32_t i = 0; i < nodes->count; i++) {
        uint32_t domain = nodes->items[i].nvlink_domain;
        char name[32];
        if (!domain || is_written[domain])
            continue;
        is_written[domain] = true;
        uint32_t count = list_domain(nodes, i, domain, names);
        if (count < smallest)
            smallest = count;
        json_object *block = json_object_new_object();
        snprintf(name, sizeof name, "nvl%zu", json_length(blocks) + 1);
        json_put_text(block, "name", name);
        put_nodes(block, "nodes", nodes, names, count);
        json_push(blocks, block);
    }
    json_put(reply, "blocks", blocks);
    /* slurmctld does not start if a block is smaller than this. */
    json_put_int(reply, "block_size", smallest);
}

json_object *topology_blocks(const struct topology_nodes *nodes, struct error *error)
{
    uint32_t last_domain = 0;

    for (uint32_t i = 0; i < nodes->count; i++)
        if (nodes->items[i].nvlink_domain > last_domain)
            last_domain = nodes->items[i].nvlink_domain;
    if (!last_domain) {
        error_format(error, "none of the hosts has reported an NVLink domain; a fabric file has "
                            "no reports, and sharp_slurm facts shows what a node sends the daemon");
        return NULL;
    }
    const char **names = array_new(nodes->count + nodes->missing.count, sizeof *names);
    bool *is_written = calloc((size_t)last_domain + 1, sizeof *is_written);
    json_object *reply = NULL;

    if (names && is_written) {
        reply = json_object_new_object();
        put_blocks(reply, nodes, names, is_written);
        size_t count = list_domain(nodes, 0, 0, names);
        for (size_t i = 0; i < nodes->missing.count; i++)
            names[count++] = nodes->missing.items[i];
        put_nodes(reply, "without_domain", nodes, names, count);
    }
    free(names);
    free(is_written);
    if (reply && json_is_whole(reply))
        return reply;
    json_object_put(reply);
    error_format(error, "out of memory");
    return NULL;
}
