#include "am/store/outline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/fabric/array.h"

enum {
    /* So many switches, and as many adapters, stand for a fabric. One in common will do. */
    MOST_SAMPLES = 128,
};

enum part_kind {
    PART_GUID = 1,
    PART_AGGREGATION_NODE,
    PART_ADAPTER_CABLE,
    PART_SWITCH_CABLE,
    PART_HOST_NAME,
};

struct outline {
    bool is_discovered, is_sorted;
    uint64_t digest;
    uint64_t samples[2 * MOST_SAMPLES];
    size_t sample_count;
    size_t part_count;
    uint64_t parts[]; /* a hash of each */
};

/* The last step of SplitMix64. Stored digests depend on it. */
static uint64_t mix(uint64_t hash, uint64_t fact)
{
    hash = (hash ^ fact) + 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
    return hash ^ (hash >> 31);
}

static uint64_t part(enum part_kind kind, uint64_t guid, uint64_t detail)
{
    return mix(mix(mix(0, kind), guid), detail);
}

static uint64_t switch_cable(uint64_t guid, uint64_t port, uint64_t peer, uint64_t peer_port)
{
    return mix(mix(part(PART_SWITCH_CABLE, guid, port), peer), peer_port);
}

static void add_part(struct outline *outline, uint64_t hash)
{
    outline->parts[outline->part_count++] = hash;
    outline->digest += hash;
}

static void add_guid(struct outline *outline, uint64_t guid, uint32_t index, uint32_t count)
{
    add_part(outline, part(PART_GUID, guid, 0));
    if (index % (count / MOST_SAMPLES + 1) == 0)
        outline->samples[outline->sample_count++] = guid;
}

static void add_switch(struct outline *outline, const struct fabric *fabric, uint32_t index)
{
    const struct fabric_switch *node = &fabric->switches[index];

    add_guid(outline, node->guid, index, fabric->switch_count);
    if (node->has_aggregation_node)
        add_part(outline, part(PART_AGGREGATION_NODE, node->guid, 0));
    for (uint32_t i = 0; i < node->end_count; i++) {
        const struct fabric_end *end = &node->ends[i];
        uint64_t peer = fabric->switches[end->peer].guid;
        add_part(outline, switch_cable(node->guid, end->port, peer, end->peer_port));
    }
}

static void add_adapter(struct outline *outline, const struct fabric *fabric, uint32_t index)
{
    const struct fabric_adapter *adapter = &fabric->adapters[index];
    uint64_t name = 0;

    add_guid(outline, adapter->guid, index, fabric->adapter_count);
    if (adapter->ignored || adapter->switch_index == FABRIC_NONE)
        return;
    uint64_t leaf = fabric->switches[adapter->switch_index].guid;
    add_part(outline, part(PART_ADAPTER_CABLE, adapter->guid, leaf));
    if (adapter->host == FABRIC_NONE)
        return;
    for (const char *at = fabric->hosts[adapter->host].name; *at; at++)
        name = mix(name, (unsigned char)*at);
    add_part(outline, part(PART_HOST_NAME, adapter->guid, name));
}

struct outline *outline_of(const struct fabric *fabric, bool is_discovered)
{
    size_t most = 3 * (size_t)fabric->adapter_count;

    for (uint32_t i = 0; i < fabric->switch_count; i++)
        most += 2 + fabric->switches[i].end_count;
    struct outline *outline = calloc(1, sizeof *outline + most * sizeof *outline->parts);
    if (!outline)
        return NULL;
    outline->is_discovered = is_discovered;
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        add_switch(outline, fabric, i);
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        add_adapter(outline, fabric, i);
    return outline;
}

void outline_free(struct outline *outline)
{
    free(outline);
}

uint64_t outline_digest(const struct outline *outline)
{
    return outline->digest;
}

void outline_put_json(const struct outline *outline, json_object *object)
{
    json_object *guids = json_object_new_array();

    for (size_t i = 0; i < outline->sample_count; i++)
        json_push(guids, json_new_guid(outline->samples[i]));
    json_put_guid(object, "digest", outline->digest);
    json_put(object, "guids", guids);
}

static int compare_parts(const void *left, const void *right)
{
    return order_of(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* It sorts only now, since the active daemon makes outlines on its loop and never searches them. */
static bool has_part(struct outline *outline, uint64_t hash)
{
    if (!outline->is_sorted)
        qsort(outline->parts, outline->part_count, sizeof hash, compare_parts);
    outline->is_sorted = true;
    return bsearch(&hash, outline->parts, outline->part_count, sizeof hash, compare_parts) != NULL;
}

/* Reads the numbers that start an item of an array of texts. Those that it lacks are 0. */
static void read_numbers(json_object *texts, size_t index, uint64_t *numbers, size_t count)
{
    const char *text = json_as_text(json_object_array_get_idx(texts, index));
    char *end;

    if (!text)
        text = "";
    for (size_t i = 0; i < count; i++) {
        numbers[i] = strtoull(text, &end, 0);
        text = end;
    }
}

enum likeness outline_compare(struct outline *outline, json_object *stored)
{
    json_object *guids = json_get(stored, "guids", json_type_array);
    const char *digest = json_get_text(stored, "digest", NULL);
    size_t known = 0;
    uint64_t guid;

    if (!guids || !digest)
        return FABRIC_UNTOLD;
    if (strtoull(digest, NULL, 0) == outline->digest)
        return FABRIC_SAME;
    for (size_t i = 0; i < json_length(guids); i++) {
        read_numbers(guids, i, &guid, 1);
        known += has_part(outline, part(PART_GUID, guid, 0));
    }
    if (!known && json_length(guids))
        return FABRIC_OTHER;
    /* A discovery is never out of date, but its host may see only a corner of the fabric. */
    if (outline->is_discovered && 2 * known >= json_length(guids))
        return FABRIC_SAME;
    return FABRIC_CHANGED;
}

struct tally {
    size_t members, known, missing;
};

static void tally_tree(struct outline *outline, json_object *tree, struct tally *tally)
{
    json_object *members = json_get(tree, "members", json_type_array);
    json_object *links = json_get(tree, "links", json_type_array);
    uint64_t root = strtoull(json_get_text(tree, "root", ""), NULL, 0);
    uint64_t facts[4];

    tally->missing += !has_part(outline, part(PART_AGGREGATION_NODE, root, 0));
    for (size_t i = 0; i < json_length(members); i++) {
        read_numbers(members, i, facts, 2);
        tally->members++;
        tally->known += has_part(outline, part(PART_GUID, facts[0], 0));
        tally->known += has_part(outline, part(PART_GUID, facts[1], 0));
        tally->missing += !has_part(outline, part(PART_ADAPTER_CABLE, facts[0], facts[1]));
    }
    for (size_t i = 0; i < json_length(links); i++) {
        read_numbers(links, i, facts, 4);
        tally->missing += !has_part(outline, switch_cable(facts[0], facts[1], facts[2], facts[3]));
    }
}

enum likeness outline_compare_grants(struct outline *outline, const struct row_list *grants,
                                     struct error *job)
{
    struct tally tally = {0};
    bool is_hurt = false;

    for (size_t i = 0; i < grants->count; i++) {
        const char *text = grants->rows[i].value;
        json_object *grant = json_parse_object(text, strlen(text), NULL);
        json_object *placement = json_get(grant, "placement", json_type_object);
        json_object *trees = json_get(placement, "trees", json_type_array);
        tally.missing = 0;
        for (size_t j = 0; j < json_length(trees); j++)
            tally_tree(outline, json_object_array_get_idx(trees, j), &tally);
        if (tally.missing && json_has_text(grant, "state", "granted")) {
            is_hurt = true;
            error_format(job, "%s/%s", json_get_text(grant, "cluster", ""),
                         json_get_text(grant, "job", ""));
        }
        json_object_put(grant);
    }
    if (!tally.members)
        return FABRIC_UNTOLD;
    if (!tally.known)
        return FABRIC_OTHER;
    if (is_hurt)
        return FABRIC_CHANGED;
    return FABRIC_SAME;
}
