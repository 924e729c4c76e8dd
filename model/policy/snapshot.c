#include "model/policy/snapshot.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base64.h"
#include "model/policy/accounts.h"
#include "model/policy/reservations.h"

enum {
    /* The allocator's tables grow with the square of the switch count, so the reader caps it. */
    MAX_SWITCHES = 32768,
    MAX_LEVEL = 255,
    MAX_TEXT = 1024,
};

/* Lower bounds on the packed size of each kind of record, in bytes, for take_count(). */
enum {
    PACKED_CABLE_END = 10,
    PACKED_CABLE = 2 * PACKED_CABLE_END,
    PACKED_SWITCH = 17,
    PACKED_ADAPTER = 16,
    PACKED_HOST = 9,
    PACKED_RAIL = 4,
    PACKED_GPU = 1,
    PACKED_PARTITION = 8,
    PACKED_PKEY_MEMBER = 9,
    PACKED_RESERVATION = 11,
    PACKED_GUID = 8,
    PACKED_TREE = 50,
    PACKED_TREE_MEMBER = 16,
    PACKED_TREE_LINK = 18,
};

/* The snapshot carries only these settings, which are those that the policy and allocator read. */
static const char rule_names[] =
    "driver mode enforce_partitions enforce_accounts tenant_source tenant_entitled "
    "reservation_mode default_type "
    "tenant_max_jobs app_resources_default_limit reservation_max_jobs_per_hca "
    "dynamic_tree_allocation dynamic_tree_algorithm max_trees_to_build tree_height_slack "
    "per_prio_default_quota per_prio_default_sat_quota tree_search_budget switch_capacities";

/* Packing and unpacking */

/* Appends the low `bytes` bytes of the number. The buffer records a failure for encode(). */
static void put(struct buffer *out, uint64_t number, size_t bytes)
{
    number = htole64(number);
    buffer_append(out, (const char *)&number, bytes);
}

/* Appends at most MAX_TEXT bytes and a NUL. A NULL text is written as an empty one. */
static void put_text(struct buffer *out, const char *text)
{
    if (!text)
        text = "";
    buffer_append(out, text, strnlen(text, MAX_TEXT));
    put(out, 0, 1);
}

/* Returns the bytes as a base64 string, or NULL if memory ran out. Frees the buffer. */
static json_object *encode(struct buffer *bytes)
{
    json_object *json = NULL;

    if (!bytes->failed)
        json = json_new_base64(buffer_text(bytes), bytes->length);
    buffer_free(bytes);
    return json;
}

/*
 * Packed bytes that are being read. The first failure sets is_bad, and from then on the take
 * functions return zeros and empty strings. A reader therefore checks only once, in conclude().
 */
struct input {
    unsigned char *bytes;
    size_t length;
    size_t at; /* the offset of the next byte to read */
    bool is_bad;
};

/* The caller frees the input's bytes. */
static struct input decode(const char *text)
{
    struct input in = {0};

    in.bytes = (unsigned char *)base64_decode(text, &in.length);
    in.is_bad = !in.bytes;
    return in;
}

/* Marks the input as bad unless the condition holds. Returns whether the input is still good. */
static bool require(struct input *in, bool condition)
{
    if (!condition)
        in->is_bad = true;
    return !in->is_bad;
}

static size_t bytes_left(const struct input *in)
{
    return in->length - in->at;
}

static uint64_t take(struct input *in, size_t bytes)
{
    uint64_t number = 0;

    if (require(in, bytes_left(in) >= bytes)) {
        memcpy(&number, in->bytes + in->at, bytes);
        in->at += bytes;
    }
    return le64toh(number);
}

static uint32_t take_below(struct input *in, size_t bytes, uint64_t limit)
{
    uint64_t number = take(in, bytes);

    if (!require(in, number < limit))
        return 0;
    return (uint32_t)number;
}

/* Reads an index below `count`, or FABRIC_NONE. The writer adds 1, so FABRIC_NONE is 0. */
static uint32_t take_index(struct input *in, uint32_t count)
{
    return take_below(in, 4, (uint64_t)count + 1) - 1;
}

/*
 * Reads a count of records. It rejects more records than the rest of the input could hold, so that
 * a damaged count cannot cause a huge allocation.
 */
static uint32_t take_count(struct input *in, size_t bytes_each)
{
    return take_below(in, 4, bytes_left(in) / bytes_each + 1);
}

/* Returns a string that points into the input. */
static const char *take_text(struct input *in)
{
    if (in->is_bad)
        return "";

    const char *text = (const char *)in->bytes + in->at;
    size_t length = strnlen(text, bytes_left(in));
    if (!require(in, length < bytes_left(in) && length <= MAX_TEXT))
        return "";
    in->at += length + 1;
    return text;
}

/*
 * Allocates a zeroed array. If that fails or the input is bad, it sets *count to 0, so that the
 * caller's loop over the array does nothing.
 */
static void *make_array(struct input *in, uint32_t *count, size_t size)
{
    void *array = calloc((size_t)*count + 1, size);

    if (!require(in, array != NULL))
        *count = 0;
    return array;
}

static char *copy_text(struct input *in)
{
    char *copy = strdup(take_text(in));

    require(in, copy != NULL);
    return copy;
}

/* Fails if any read has failed, or if bytes are left over. */
static int conclude(struct input *in, const char *what, struct error *error)
{
    if (!require(in, bytes_left(in) == 0))
        return fail(error, "the snapshot's %s is damaged, or memory is short", what);
    return 0;
}

/* The fabric */

static void write_switch(struct buffer *out, const struct fabric_switch *sw)
{
    put(out, sw->guid, 8);
    put_text(out, sw->name);
    put(out, sw->device_id, 2);
    put(out, sw->has_aggregation_node, 1);
    put(out, MIN(sw->level, MAX_LEVEL), 1);
    put(out, sw->end_count, 4);
    for (uint32_t i = 0; i < sw->end_count; i++) {
        const struct fabric_end *end = &sw->ends[i];

        put(out, end->peer, 4);
        put(out, end->cable, 4);
        put(out, end->port | end->peer_port << 8, 2);
    }
}

static void write_adapter(struct buffer *out, const struct fabric_adapter *adapter)
{
    put(out, adapter->guid, 8);
    put_text(out, adapter->name);
    put(out, adapter->switch_index + 1, 4); /* see take_index() */
    put(out, adapter->switch_port | adapter->port << 8 | adapter->ignored << 16, 3);
}

static void write_node_facts(struct buffer *out, const struct fabric_host *host)
{
    put(out, host->has_report, 1);
    if (!host->has_report)
        return;
    put(out, host->has_other_ports, 1);
    put(out, host->nvlink_domain, 4);
    put(out, host->gpu_count, 4);
    for (uint32_t i = 0; i < host->gpu_count; i++) {
        put(out, host->gpus[i].rail_count, 1);
        for (uint32_t j = 0; j < host->gpus[i].rail_count; j++)
            put(out, host->gpus[i].rails[j], 4);
    }
}

static void write_host(struct buffer *out, const struct fabric_host *host)
{
    put_text(out, host->name);
    put(out, host->adapter_count, 4);
    put(out, host->rail_count, 4);
    put(out, host->usual_rails, 4);
    for (uint32_t i = 0; i < host->adapter_count; i++)
        put(out, host->rails[i], 4);
    write_node_facts(out, host);
}

json_object *snapshot_write_fabric(const struct fabric *fabric)
{
    struct buffer out = {0};

    put(&out, fabric->configured_rails, 4);
    put(&out, fabric->cable_count, 4);
    put(&out, fabric->switch_count, 4);
    put(&out, fabric->adapter_count, 4);
    put(&out, fabric->host_count, 4);
    for (uint32_t i = 0; i < fabric->switch_count; i++)
        write_switch(&out, &fabric->switches[i]);
    for (uint32_t i = 0; i < fabric->adapter_count; i++)
        write_adapter(&out, &fabric->adapters[i]);
    for (uint32_t i = 0; i < fabric->host_count; i++)
        write_host(&out, &fabric->hosts[i]);
    return encode(&out);
}

/* A switch's cable ends must be sorted by peer, and then by port. */
static bool ends_are_in_order(const struct fabric_end *earlier, const struct fabric_end *later)
{
    if (earlier->peer != later->peer)
        return earlier->peer < later->peer;
    return earlier->port < later->port;
}

static void read_switch(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_switch *sw = &fabric->switches[index];

    sw->guid = take(in, 8);
    if (index > 0) /* A fabric keeps its switches sorted by GUID. */
        require(in, sw->guid > fabric->switches[index - 1].guid);
    sw->name = copy_text(in);
    sw->device_id = (uint16_t)take(in, 2);
    sw->has_aggregation_node = take(in, 1);
    sw->level = (uint32_t)take(in, 1);
    sw->end_count = take_count(in, PACKED_CABLE_END);
    sw->ends = make_array(in, &sw->end_count, sizeof *sw->ends);
    for (uint32_t i = 0; i < sw->end_count; i++) {
        struct fabric_end *end = &sw->ends[i];

        end->peer = take_below(in, 4, fabric->switch_count);
        end->cable = take_below(in, 4, fabric->cable_count);
        end->port = (uint8_t)take(in, 1);
        end->peer_port = (uint8_t)take(in, 1);
        require(in, end->peer != index);
        if (i > 0)
            require(in, ends_are_in_order(&sw->ends[i - 1], end));
    }
}

/* What check_cables() has seen of one cable so far. */
struct seen_cable {
    const struct fabric_end *end; /* the end that was seen last */
    uint32_t switch_index;        /* the switch of that end */
    uint32_t end_count;
};

/* Checks that every cable has exactly two ends, and that each end names the other as its peer. */
static void check_cables(struct input *in, const struct fabric *fabric)
{
    uint32_t count = fabric->cable_count;
    struct seen_cable *cables = make_array(in, &count, sizeof *cables);

    for (uint32_t i = 0; !in->is_bad && i < fabric->switch_count; i++) {
        for (uint32_t e = 0; e < fabric->switches[i].end_count; e++) {
            const struct fabric_end *end = &fabric->switches[i].ends[e];
            struct seen_cable *seen = &cables[end->cable];

            if (seen->end_count > 0) {
                require(in, seen->switch_index == end->peer && seen->end->peer == i);
                require(in, seen->end->port == end->peer_port && seen->end->peer_port == end->port);
            }
            seen->end = end;
            seen->switch_index = i;
            seen->end_count++;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        require(in, cables[i].end_count == 2);
    free(cables);
}

static void read_adapter(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_adapter *adapter = &fabric->adapters[index];

    adapter->guid = take(in, 8);
    if (index > 0) /* A fabric keeps its adapters sorted by GUID. */
        require(in, adapter->guid > fabric->adapters[index - 1].guid);
    adapter->name = copy_text(in);
    adapter->host = FABRIC_NONE; /* until read_host() sets it */
    adapter->switch_index = take_index(in, fabric->switch_count);
    adapter->switch_port = (uint8_t)take(in, 1);
    adapter->port = (uint8_t)take(in, 1);
    adapter->ignored = take(in, 1);
    if (!in->is_bad && adapter->switch_index != FABRIC_NONE)
        fabric->switches[adapter->switch_index].adapter_count++;
}

static void read_node_facts(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_host *host = &fabric->hosts[index];

    host->has_report = take(in, 1);
    if (!host->has_report)
        return;
    host->has_other_ports = take(in, 1);
    host->nvlink_domain = take_below(in, 4, (uint64_t)fabric->host_count + 1);
    host->gpu_count = take_count(in, PACKED_GPU);
    host->gpus = make_array(in, &host->gpu_count, sizeof *host->gpus);
    for (uint32_t i = 0; i < host->gpu_count; i++) {
        struct fabric_gpu *gpu = &host->gpus[i];

        gpu->rail_count = take_below(in, 1, FABRIC_GPU_RAILS + 1);
        for (uint32_t j = 0; j < gpu->rail_count; j++) {
            gpu->rails[j] = take_below(in, 4, fabric->adapter_count);
            if (!in->is_bad)
                require(in, fabric->adapters[gpu->rails[j]].host == index);
        }
    }
}

static void read_host(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_host *host = &fabric->hosts[index];

    host->name = copy_text(in);
    host->adapter_count = take_count(in, PACKED_RAIL);
    host->rail_count = take_below(in, 4, (uint64_t)host->adapter_count + 1);
    host->usual_rails = take_below(in, 4, (uint64_t)host->rail_count + WORDS_MAX_RAILS + 1);
    require(in, host->usual_rails >= host->rail_count);
    host->rails = make_array(in, &host->adapter_count, sizeof *host->rails);
    for (uint32_t i = 0; i < host->adapter_count; i++) {
        host->rails[i] = take_below(in, 4, fabric->adapter_count);
        if (in->is_bad)
            return;

        /* An adapter belongs to one host at most. */
        struct fabric_adapter *adapter = &fabric->adapters[host->rails[i]];
        if (!require(in, adapter->host == FABRIC_NONE))
            return;
        adapter->host = index;
    }
    read_node_facts(in, fabric, index);
}

static void read_fabric(struct input *in, struct fabric *fabric)
{
    fabric->configured_rails = take_below(in, 4, WORDS_MAX_RAILS + 1);
    fabric->cable_count = take_count(in, PACKED_CABLE);
    fabric->switch_count = take_count(in, PACKED_SWITCH);
    fabric->adapter_count = take_count(in, PACKED_ADAPTER);
    fabric->host_count = take_count(in, PACKED_HOST);
    require(in, fabric->switch_count <= MAX_SWITCHES);

    fabric->switches = make_array(in, &fabric->switch_count, sizeof *fabric->switches);
    fabric->adapters = make_array(in, &fabric->adapter_count, sizeof *fabric->adapters);
    fabric->hosts = make_array(in, &fabric->host_count, sizeof *fabric->hosts);
    for (uint32_t i = 0; !in->is_bad && i < fabric->switch_count; i++)
        read_switch(in, fabric, i);
    for (uint32_t i = 0; !in->is_bad && i < fabric->adapter_count; i++)
        read_adapter(in, fabric, i);
    for (uint32_t i = 0; !in->is_bad && i < fabric->host_count; i++)
        read_host(in, fabric, i);
    check_cables(in, fabric);
}

struct fabric *snapshot_read_fabric(const char *text, struct error *error)
{
    struct input in = decode(text);
    struct fabric *fabric = calloc(1, sizeof *fabric);

    if (require(&in, fabric != NULL))
        read_fabric(&in, fabric);
    free(in.bytes);
    if (conclude(&in, "fabric", error) < 0) {
        fabric_free(fabric);
        return NULL;
    }
    return fabric;
}

/* The rules: settings, PKeys, reservations and accounts */

/* Adds a member "NAME.TENANT" for each tenant that has its own value of the limit. */
static void put_overrides(json_object *json, const char *name, const struct tenant_limit *limit)
{
    char key[MAX_TEXT];

    for (size_t i = 0; i < limit->override_count; i++) {
        snprintf(key, sizeof key, "%s.%s", name, limit->overrides[i].tenant);
        json_put_int(json, key, limit->overrides[i].limit);
    }
}

static json_object *settings_json(const struct settings *settings)
{
    json_object *json = json_object_new_object();

    for (const struct setting *row = settings_table.rows;
         row < settings_table.rows + settings_table.count; row++) {
        const struct tenant_limit *limit = (const void *)((const char *)settings + row->offset);
        struct buffer value = {0};

        if (!comma_list_contains(rule_names, row->name))
            continue;
        setting_get(&settings_table, settings, row->name, &value, NULL);
        json_put(json, row->name, value.failed ? NULL : json_new_text(buffer_text(&value)));
        buffer_free(&value);
        if (row->type == SETTING_LIMIT)
            put_overrides(json, row->name, limit);
    }
    return json;
}

static void write_partition(struct buffer *out, const struct partition *partition)
{
    put(out, partition->pkey, 2);
    put(out, partition->sharp_off, 1);
    put(out, partition->everyone, 1);
    put(out, partition->member_count, 4);
    for (size_t i = 0; i < partition->member_count; i++) {
        put(out, partition->members[i].guid, 8);
        put(out, partition->members[i].full, 1);
    }
}

static void write_reservation(struct buffer *out, const struct reservation *reservation)
{
    put_text(out, reservation->id);
    put(out, reservation->pkey, 2);
    put(out, (uint64_t)reservation->max_trees, 4);
    put(out, reservation->port_count, 4);
    for (size_t i = 0; i < reservation->port_count; i++)
        put(out, reservation->ports[i].guid, 8);
}

static json_object *tenancy_json(const struct tenancy *tenancy)
{
    const struct pkey_table *table = tenancy_table(tenancy);
    /* The policy reads the partitions only where tenants are PKeys. */
    size_t partitions = tenancy->settings->tenant_source == TENANT_BY_PKEY ? table->count : 0;
    struct buffer out = {0};

    put(&out, partitions, 4);
    for (size_t i = 0; i < partitions; i++)
        write_partition(&out, &table->partitions[i]);
    put(&out, HASH_COUNT(tenancy->reservations), 4);
    for (const struct reservation *at = tenancy->reservations; at; at = at->hh.next)
        write_reservation(&out, at);
    return encode(&out);
}

json_object *snapshot_write_rules(const struct policy *policy)
{
    json_object *json = json_object_new_object();

    json_put(json, "settings", settings_json(policy->settings));
    json_put(json, "tenancy", tenancy_json(policy->tenancy));
    if (policy->drains)
        json_put(json, "drains", json_object_get(policy->drains));
    if (policy->accounts)
        json_put(json, "accounts", accounts_rules(policy->accounts));
    return json;
}

static void read_partition(struct input *in, struct pkey_table *table)
{
    uint16_t pkey = (uint16_t)take_below(in, 2, PKEY_DEFAULT + 1);
    struct partition *partition = pkey_table_add(table, pkey);

    if (!partition) {
        in->is_bad = true;
        return;
    }
    partition->sharp_off = take(in, 1);
    partition->everyone = take_below(in, 1, MEMBER_FULL + 1);

    uint32_t count = take_count(in, PACKED_PKEY_MEMBER);
    for (uint32_t i = 0; i < count; i++) {
        struct pkey_member member = {0};

        member.guid = take(in, 8);
        member.full = take(in, 1);
        if (partition_join(partition, member) != 0)
            in->is_bad = true;
    }
}

static void read_partitions(struct input *in, struct tenancy *tenancy)
{
    struct pkey_table table = {0};
    uint32_t count = take_count(in, PACKED_PARTITION);

    for (uint32_t i = 0; !in->is_bad && i < count; i++)
        read_partition(in, &table);
    /* This call also frees the table, so it is made even if the input is bad. */
    if (tenancy_replace(tenancy, pkey_source_of(tenancy->settings), &table) < 0)
        in->is_bad = true;
}

static void read_reservation(struct input *in, struct tenancy *tenancy)
{
    struct reservation_terms terms = {0};

    terms.id = take_text(in);
    terms.pkey = (uint16_t)take(in, 2);
    terms.max_trees = (int64_t)take(in, 4);

    uint32_t count = take_count(in, PACKED_GUID);
    uint64_t *guids = make_array(in, &count, sizeof *guids);
    for (uint32_t i = 0; i < count; i++)
        guids[i] = take(in, 8);
    terms.guids = guids;
    terms.guid_count = count;

    if (!in->is_bad && reservation_put(tenancy, &terms, NULL) < 0)
        in->is_bad = true;
    free(guids);
}

static int read_tenancy(const char *text, struct tenancy *tenancy, struct error *error)
{
    struct input in = decode(text);

    read_partitions(&in, tenancy);

    uint32_t count = take_count(&in, PACKED_RESERVATION);
    for (uint32_t i = 0; !in.is_bad && i < count; i++)
        read_reservation(&in, tenancy);
    free(in.bytes);
    return conclude(&in, "list of PKeys", error);
}

static int check_clusters(json_object *clusters, struct error *error)
{
    if (!clusters)
        return 0;
    json_object_object_foreach(clusters, cluster, accounts) {
        if (!json_object_is_type(accounts, json_type_object) || accounts_check(accounts, NULL) < 0)
            return fail(error, "the snapshot's accounts of %.100s are damaged", cluster);
    }
    return 0;
}

int snapshot_read_rules(json_object *json, struct rules_copy *rules, struct error *error)
{
    json_object *values = json_get(json, "settings", json_type_object);
    json_object *clusters = json_get(json, "accounts", json_type_object);

    *rules = (struct rules_copy){
        .tenancy = {.settings = &rules->settings},
        .accounts = json_object_get(clusters),
    };
    if (settings_init(&rules->settings, error) < 0)
        return -1;
    if (!values)
        return fail(error, "the snapshot has no settings");
    json_object_object_foreach(values, key, value)
        if (!value || setting_set(&settings_table, &rules->settings, key,
                                  json_object_get_string(value), error) != 0)
            return fail(error, "the snapshot's setting %.100s is not understood", key);
    if (check_clusters(clusters, error) < 0)
        return -1;
    return read_tenancy(json_get_text(json, "tenancy", ""), &rules->tenancy, error);
}

void rules_copy_free(struct rules_copy *rules)
{
    tenancy_free(&rules->tenancy);
    settings_free(&rules->settings);
    json_object_put(rules->accounts);
}

/* The ledger */

static void write_tree(struct buffer *out, const struct tree *tree)
{
    put(out, tree->id, 2);
    put(out, tree->root, 8);
    put(out, tree->member_count, 4);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        put(out, tree->members[i].guid, 8);
        put(out, tree->members[i].switch_guid, 8);
    }
    put(out, tree->link_count, 4);
    for (uint32_t i = 0; i < tree->link_count; i++) {
        put(out, tree->links[i].child, 8);
        put(out, tree->links[i].parent, 8);
        put(out, tree->links[i].child_port | tree->links[i].parent_port << 8, 2);
    }
}

void snapshot_add_holding(struct buffer *list, const struct holding *holding, bool whole)
{
    const struct holder *holder = holding_holder(holding);
    const struct placement *placement = holding_placement(holding);
    const char *texts[] = {holder->cluster, holder->job,       holder->tenant, holder->user,
                           holder->account, holder->partition, holder->qos,    holder->alias};

    put(list, holding_serial(holding), 8);
    if (!whole) {
        /* No placement has the type TREE_ANY, so it tells the reader that nothing follows. */
        put(list, TREE_ANY, 1);
        return;
    }
    put(list, placement->type, 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_text(list, texts[i]);
    put(list, placement->tree_count, 4);
    for (uint32_t i = 0; i < placement->tree_count; i++)
        write_tree(list, &placement->trees[i]);
}

json_object *snapshot_write_holdings(struct buffer *list)
{
    return encode(list);
}

static void read_tree(struct input *in, struct tree *tree)
{
    tree->id = take_below(in, 2, PLACEMENT_MAX_IDS);
    tree->root = take(in, 8);
    tree->member_count = take_count(in, PACKED_TREE_MEMBER);
    tree->members = make_array(in, &tree->member_count, sizeof *tree->members);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        tree->members[i].guid = take(in, 8);
        tree->members[i].switch_guid = take(in, 8);
        tree->members[i].host = PLACEMENT_NO_HOST;
    }
    tree->link_count = take_count(in, PACKED_TREE_LINK);
    tree->links = make_array(in, &tree->link_count, sizeof *tree->links);
    for (uint32_t i = 0; i < tree->link_count; i++) {
        tree->links[i].child = take(in, 8);
        tree->links[i].parent = take(in, 8);
        tree->links[i].child_port = (uint8_t)take(in, 1);
        tree->links[i].parent_port = (uint8_t)take(in, 1);
    }
    if (!require(in, tree->member_count >= 2))
        return;
    if (tree_check_shape(tree, NULL) != 0)
        in->is_bad = true;
}

static void read_holding(struct input *in, struct holding_copy *copy)
{
    struct holder *holder = &copy->holder;
    struct placement *placement = &copy->placement;
    const char **texts[] = {&holder->cluster, &holder->job,       &holder->tenant, &holder->user,
                            &holder->account, &holder->partition, &holder->qos,    &holder->alias};

    *copy = (struct holding_copy){.serial = take(in, 8)};
    placement->type = take_below(in, 1, TREE_LLT + 1);
    copy->is_whole = placement->type != TREE_ANY;
    if (!copy->is_whole)
        return;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = take_text(in);
    placement->tree_count = take_count(in, PACKED_TREE);
    placement->trees = make_array(in, &placement->tree_count, sizeof *placement->trees);
    for (uint32_t i = 0; !in->is_bad && i < placement->tree_count; i++)
        read_tree(in, &placement->trees[i]);
}

int snapshot_read_holdings(const char *text, struct holding_copies *copies, struct error *error)
{
    struct input in = decode(text);
    size_t capacity = 0;

    *copies = (struct holding_copies){.bytes = in.bytes};
    while (!in.is_bad && bytes_left(&in) > 0) {
        if (copies->count == capacity) {
            capacity = 2 * capacity + 16;

            struct holding_copy *items = reallocarray(copies->items, capacity, sizeof *items);
            if (!require(&in, items != NULL))
                break;
            copies->items = items;
        }
        read_holding(&in, &copies->items[copies->count]);
        copies->count++;
    }
    return conclude(&in, "list of grants", error);
}

void holding_copies_free(struct holding_copies *copies)
{
    for (size_t i = 0; i < copies->count; i++)
        placement_free(&copies->items[i].placement);
    free(copies->items);
    free(copies->bytes);
    *copies = (struct holding_copies){0};
}
