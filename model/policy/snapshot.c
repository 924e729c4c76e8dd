#include "model/policy/snapshot.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "common/base64.h"
#include "model/policy/accounts.h"
#include "model/policy/reservations.h"

enum {
    /* The allocator's tables grow with the square of this. */
    MAX_SWITCHES = 32768,
    MAX_LEVEL = 255,
    MAX_TEXT = 1024,
};

/* The settings that policy and allocator read. */
static const char rule_names[] =
    "driver mode enforce_partitions enforce_accounts tenant_source tenant_entitled "
    "reservation_mode default_type "
    "tenant_max_jobs app_resources_default_limit reservation_max_jobs_per_hca "
    "dynamic_tree_allocation dynamic_tree_algorithm max_trees_to_build tree_height_slack "
    "per_prio_default_quota per_prio_default_sat_quota tree_search_budget switch_capacities";

static void put(struct buffer *out, uint64_t number, size_t bytes)
{
    number = htole64(number);
    buffer_append(out, (const char *)&number, bytes);
}

static void put_text(struct buffer *out, const char *text)
{
    buffer_append(out, text ? text : "", text ? strnlen(text, MAX_TEXT) : 0);
    put(out, 0, 1);
}

/* Frees the bytes. */
static json_object *encode(struct buffer *bytes)
{
    json_object *json = bytes->failed ? NULL : json_new_base64(buffer_text(bytes), bytes->length);

    buffer_free(bytes);
    return json;
}

/* After a fault it gives zeros and empty texts, so a reader need check only once, at its end. */
struct input {
    unsigned char *bytes;
    size_t at, length;
    bool is_bad;
};

static struct input decode(const char *text)
{
    struct input in = {0};

    in.bytes = (unsigned char *)base64_decode(text, &in.length);
    in.is_bad = !in.bytes;
    return in;
}

static bool require(struct input *in, bool holds)
{
    in->is_bad |= !holds;
    return !in->is_bad;
}

static uint64_t take(struct input *in, size_t bytes)
{
    uint64_t number = 0;

    if (require(in, in->length - in->at >= bytes)) {
        memcpy(&number, in->bytes + in->at, bytes);
        in->at += bytes;
    }
    return le64toh(number);
}

static uint32_t take_below(struct input *in, size_t bytes, uint64_t limit)
{
    uint64_t number = take(in, bytes);

    return require(in, number < limit) ? (uint32_t)number : 0;
}

/* An index below the count, or FABRIC_NONE. */
static uint32_t take_index(struct input *in, uint32_t count)
{
    return take_below(in, 4, (uint64_t)count + 1) - 1;
}

/* A count of things that each take at least so many bytes, so that no count can exhaust memory. */
static uint32_t take_count(struct input *in, size_t bytes_each)
{
    return take_below(in, 4, (in->length - in->at) / bytes_each + 1);
}

static const char *take_text(struct input *in)
{
    const char *text = in->is_bad ? "" : (const char *)in->bytes + in->at;
    size_t length = in->is_bad ? 0 : strnlen(text, in->length - in->at);

    if (!require(in, length < in->length - in->at && length <= MAX_TEXT))
        return "";
    in->at += length + 1;
    return text;
}

/* Zeroed. The count becomes 0 if memory is short. */
static void *make_array(struct input *in, uint32_t *count, size_t size)
{
    void *array = calloc((size_t)*count + 1, size);

    *count = require(in, array != NULL) ? *count : 0;
    return array;
}

static char *copy_text(struct input *in)
{
    char *copy = strdup(take_text(in));

    require(in, copy != NULL);
    return copy;
}

static int conclude(struct input *in, const char *what, struct error *error)
{
    return require(in, in->at == in->length)
               ? 0
               : fail(error, "the snapshot's %s is damaged, or memory is short", what);
}

json_object *snapshot_write_fabric(const struct fabric *fabric)
{
    struct buffer out = {0};

    put(&out, fabric->configured_rails, 4);
    put(&out, fabric->cable_count, 4);
    put(&out, fabric->switch_count, 4);
    put(&out, fabric->adapter_count, 4);
    put(&out, fabric->host_count, 4);
    for (const struct fabric_switch *at = fabric->switches;
         at < fabric->switches + fabric->switch_count; at++) {
        put(&out, at->guid, 8);
        put_text(&out, at->name);
        put(&out, at->device_id, 2);
        put(&out, at->has_aggregation_node, 1);
        put(&out, at->level < MAX_LEVEL ? at->level : MAX_LEVEL, 1);
        put(&out, at->end_count, 4);
        for (const struct fabric_end *end = at->ends; end < at->ends + at->end_count; end++) {
            put(&out, end->peer, 4);
            put(&out, end->cable, 4);
            put(&out, end->port | end->peer_port << 8, 2);
        }
    }
    for (const struct fabric_adapter *at = fabric->adapters;
         at < fabric->adapters + fabric->adapter_count; at++) {
        put(&out, at->guid, 8);
        put_text(&out, at->name);
        put(&out, at->switch_index + 1, 4);
        put(&out, at->switch_port | at->port << 8 | at->ignored << 16, 3);
    }
    for (const struct fabric_host *at = fabric->hosts; at < fabric->hosts + fabric->host_count;
         at++) {
        put_text(&out, at->name);
        put(&out, at->adapter_count, 4);
        put(&out, at->rail_count, 4);
        put(&out, at->usual_rails, 4);
        for (uint32_t i = 0; i < at->adapter_count; i++)
            put(&out, at->rails[i], 4);
    }
    return encode(&out);
}

static void read_switch(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_switch *at = &fabric->switches[index];

    at->guid = take(in, 8);
    require(in, index == 0 || at->guid > at[-1].guid);
    at->name = copy_text(in);
    at->device_id = (uint16_t)take(in, 2);
    at->has_aggregation_node = take(in, 1);
    at->level = (uint32_t)take(in, 1);
    at->end_count = take_count(in, 10);
    at->ends = make_array(in, &at->end_count, sizeof *at->ends);
    for (uint32_t i = 0; i < at->end_count; i++) {
        struct fabric_end *end = &at->ends[i];
        end->peer = take_below(in, 4, fabric->switch_count);
        end->cable = take_below(in, 4, fabric->cable_count);
        end->port = (uint8_t)take(in, 1);
        end->peer_port = (uint8_t)take(in, 1);
        require(in,
                end->peer != index && (i == 0 || end->peer > end[-1].peer ||
                                       (end->peer == end[-1].peer && end->port > end[-1].port)));
    }
}

/* Every cable must have exactly two ends, which agree. */
static void check_cables(struct input *in, const struct fabric *fabric)
{
    uint32_t count = fabric->cable_count;
    struct seen_end {
        const struct fabric_end *end;
        uint32_t at, times;
    } *seen = make_array(in, &count, sizeof *seen);

    for (uint32_t i = 0; !in->is_bad && i < fabric->switch_count; i++) {
        for (uint32_t e = 0; e < fabric->switches[i].end_count; e++) {
            const struct fabric_end *end = &fabric->switches[i].ends[e];
            struct seen_end *other = &seen[end->cable];
            require(in, !other->times || (other->at == end->peer && other->end->peer == i &&
                                          other->end->port == end->peer_port &&
                                          other->end->peer_port == end->port));
            *other = (struct seen_end){end, i, other->times + 1};
        }
    }
    for (uint32_t i = 0; i < count; i++)
        require(in, seen[i].times == 2);
    free(seen);
}

static void read_adapter(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_adapter *at = &fabric->adapters[index];

    at->guid = take(in, 8);
    require(in, index == 0 || at->guid > at[-1].guid);
    at->name = copy_text(in);
    at->host = FABRIC_NONE;
    at->switch_index = take_index(in, fabric->switch_count);
    at->switch_port = (uint8_t)take(in, 1);
    at->port = (uint8_t)take(in, 1);
    at->ignored = take(in, 1);
    if (!in->is_bad && at->switch_index != FABRIC_NONE)
        fabric->switches[at->switch_index].adapter_count++;
}

static void read_host(struct input *in, struct fabric *fabric, uint32_t index)
{
    struct fabric_host *at = &fabric->hosts[index];

    at->name = copy_text(in);
    at->adapter_count = take_count(in, 4);
    at->rail_count = take_below(in, 4, (uint64_t)at->adapter_count + 1);
    at->usual_rails = take_below(in, 4, (uint64_t)at->rail_count + WORDS_MAX_RAILS + 1);
    require(in, at->usual_rails >= at->rail_count);
    at->rails = make_array(in, &at->adapter_count, sizeof *at->rails);
    for (uint32_t i = 0; i < at->adapter_count; i++) {
        at->rails[i] = take_below(in, 4, fabric->adapter_count);
        if (!in->is_bad && require(in, fabric->adapters[at->rails[i]].host == FABRIC_NONE))
            fabric->adapters[at->rails[i]].host = index;
    }
}

struct fabric *snapshot_read_fabric(const char *text, struct error *error)
{
    struct input in = decode(text);
    struct fabric *fabric = calloc(1, sizeof *fabric);

    if (require(&in, fabric != NULL)) {
        fabric->configured_rails = take_below(&in, 4, WORDS_MAX_RAILS + 1);
        fabric->cable_count = take_count(&in, 20);
        fabric->switch_count = take_count(&in, 17);
        fabric->adapter_count = take_count(&in, 16);
        fabric->host_count = take_count(&in, 9);
        require(&in, fabric->switch_count <= MAX_SWITCHES);
        fabric->switches = make_array(&in, &fabric->switch_count, sizeof *fabric->switches);
        fabric->adapters = make_array(&in, &fabric->adapter_count, sizeof *fabric->adapters);
        fabric->hosts = make_array(&in, &fabric->host_count, sizeof *fabric->hosts);
        for (uint32_t i = 0; !in.is_bad && i < fabric->switch_count; i++)
            read_switch(&in, fabric, i);
        for (uint32_t i = 0; !in.is_bad && i < fabric->adapter_count; i++)
            read_adapter(&in, fabric, i);
        for (uint32_t i = 0; !in.is_bad && i < fabric->host_count; i++)
            read_host(&in, fabric, i);
        check_cables(&in, fabric);
    }
    free(in.bytes);
    if (conclude(&in, "fabric", error) == 0)
        return fabric;
    fabric_free(fabric);
    return NULL;
}

static json_object *settings_json(const struct settings *settings)
{
    json_object *json = json_object_new_object();
    char key[MAX_TEXT];

    for (const struct setting *row = settings_table.rows;
         row < settings_table.rows + settings_table.count; row++) {
        const struct tenant_limit *limit = (const void *)((const char *)settings + row->offset);
        struct buffer value = {0};
        if (!comma_list_contains(rule_names, row->name))
            continue;
        setting_get(&settings_table, settings, row->name, &value, NULL);
        json_put(json, row->name, value.failed ? NULL : json_new_text(buffer_text(&value)));
        buffer_free(&value);
        for (size_t i = 0; row->type == SETTING_LIMIT && i < limit->override_count; i++) {
            snprintf(key, sizeof key, "%s.%s", row->name, limit->overrides[i].tenant);
            json_put_int(json, key, limit->overrides[i].limit);
        }
    }
    return json;
}

static json_object *tenancy_json(const struct tenancy *tenancy)
{
    const struct pkey_table *table = tenancy_table(tenancy);
    size_t partitions = tenancy->settings->tenant_source == TENANT_BY_PKEY ? table->count : 0;
    struct buffer out = {0};

    put(&out, partitions, 4);
    for (const struct partition *at = table->partitions; partitions-- > 0; at++) {
        put(&out, at->pkey | (uint64_t)at->sharp_off << 16 | (uint64_t)at->everyone << 24, 4);
        put(&out, at->member_count, 4);
        for (size_t i = 0; i < at->member_count; i++) {
            put(&out, at->members[i].guid, 8);
            put(&out, at->members[i].full, 1);
        }
    }
    put(&out, HASH_COUNT(tenancy->reservations), 4);
    for (const struct reservation *at = tenancy->reservations; at; at = at->hh.next) {
        put_text(&out, at->id);
        put(&out, at->pkey, 2);
        put(&out, (uint64_t)at->max_trees, 4);
        put(&out, at->port_count, 4);
        for (size_t i = 0; i < at->port_count; i++)
            put(&out, at->ports[i].guid, 8);
    }
    return encode(&out);
}

json_object *snapshot_write_rules(const struct policy *policy)
{
    json_object *json = json_object_new_object();

    json_put(json, "settings", settings_json(policy->settings));
    json_put(json, "tenancy", tenancy_json(policy->tenancy));
    if (policy->accounts)
        json_put(json, "accounts", json_object_get(policy->accounts));
    return json;
}

static void read_partitions(struct input *in, struct tenancy *tenancy)
{
    struct pkey_table table = {0};

    for (uint32_t left = take_count(in, 8); left > 0 && !in->is_bad; left--) {
        struct partition *partition =
            pkey_table_add(&table, (uint16_t)take_below(in, 2, PKEY_DEFAULT + 1));
        if (!partition) {
            in->is_bad = true;
            break;
        }
        partition->sharp_off = take(in, 1);
        partition->everyone = take_below(in, 1, MEMBER_FULL + 1);
        for (uint32_t count = take_count(in, 9); count > 0; count--) {
            struct pkey_member member = {.guid = take(in, 8)};
            member.full = take(in, 1);
            require(in, partition_join(partition, member) == 0);
        }
    }
    require(in, tenancy_replace(tenancy, pkey_source_of(tenancy->settings), &table) == 0);
}

static void read_reservations(struct input *in, struct tenancy *tenancy)
{
    for (uint32_t left = take_count(in, 11); left > 0 && !in->is_bad; left--) {
        struct reservation_terms terms = {.id = take_text(in)};
        terms.pkey = (uint16_t)take(in, 2);
        terms.max_trees = (int64_t)take(in, 4);
        uint32_t count = take_count(in, 8);
        uint64_t *guids = make_array(in, &count, sizeof *guids);
        for (terms.guids = guids; terms.guid_count < count; terms.guid_count++)
            guids[terms.guid_count] = take(in, 8);
        require(in, !in->is_bad && reservation_put(tenancy, &terms, NULL) == 0);
        free(guids);
    }
}

int snapshot_read_rules(json_object *json, struct rules_copy *rules, struct error *error)
{
    json_object *values = json_get(json, "settings", json_type_object);

    *rules = (struct rules_copy){.tenancy = {.settings = &rules->settings},
                                 .accounts =
                                     json_object_get(json_get(json, "accounts", json_type_object))};
    if (settings_init(&rules->settings, error) < 0)
        return -1;
    if (!values)
        return fail(error, "the snapshot has no settings");
    json_object_object_foreach(values, key, value)
        if (!value || setting_set(&settings_table, &rules->settings, key,
                                  json_object_get_string(value), error) != 0)
            return fail(error, "the snapshot's setting %.100s is not understood", key);
    if (rules->accounts) {
        json_object_object_foreach(rules->accounts, cluster, accounts)
            if (!json_object_is_type(accounts, json_type_object) ||
                accounts_check(accounts, NULL) < 0)
                return fail(error, "the snapshot's accounts of %.100s are damaged", cluster);
    }
    struct input in = decode(json_get_text(json, "tenancy", ""));
    read_partitions(&in, &rules->tenancy);
    read_reservations(&in, &rules->tenancy);
    free(in.bytes);
    return conclude(&in, "list of PKeys", error);
}

void rules_copy_free(struct rules_copy *rules)
{
    tenancy_free(&rules->tenancy);
    settings_free(&rules->settings);
    json_object_put(rules->accounts);
}

void snapshot_add_holding(struct buffer *list, const struct holding *holding, bool whole)
{
    const struct holder *holder = holding_holder(holding);
    const struct placement *placement = holding_placement(holding);
    const char *texts[] = {holder->cluster, holder->job,       holder->tenant, holder->user,
                           holder->account, holder->partition, holder->qos};

    put(list, holding_serial(holding), 8);
    put(list, whole ? placement->type : TREE_ANY, 1);
    if (!whole)
        return;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_text(list, texts[i]);
    put(list, placement->tree_count, 4);
    for (const struct tree *tree = placement->trees;
         tree < placement->trees + placement->tree_count; tree++) {
        put(list, tree->id, 2);
        put(list, tree->root, 8);
        put(list, tree->member_count, 4);
        for (uint32_t i = 0; i < tree->member_count; i++) {
            put(list, tree->members[i].guid, 8);
            put(list, tree->members[i].switch_guid, 8);
        }
        put(list, tree->link_count, 4);
        for (uint32_t i = 0; i < tree->link_count; i++) {
            put(list, tree->links[i].child, 8);
            put(list, tree->links[i].parent, 8);
            put(list, tree->links[i].child_port | tree->links[i].parent_port << 8, 2);
        }
    }
}

json_object *snapshot_write_holdings(struct buffer *list)
{
    return encode(list);
}

static void read_tree(struct input *in, struct tree *tree)
{
    tree->id = take_below(in, 2, PLACEMENT_MAX_IDS);
    tree->root = take(in, 8);
    tree->member_count = take_count(in, 16);
    tree->members = make_array(in, &tree->member_count, sizeof *tree->members);
    for (uint32_t i = 0; i < tree->member_count; i++) {
        tree->members[i].guid = take(in, 8);
        tree->members[i].switch_guid = take(in, 8);
        tree->members[i].host = PLACEMENT_NO_HOST;
    }
    tree->link_count = take_count(in, 18);
    tree->links = make_array(in, &tree->link_count, sizeof *tree->links);
    for (uint32_t i = 0; i < tree->link_count; i++) {
        tree->links[i].child = take(in, 8);
        tree->links[i].parent = take(in, 8);
        tree->links[i].child_port = (uint8_t)take(in, 1);
        tree->links[i].parent_port = (uint8_t)take(in, 1);
    }
    require(in, !in->is_bad && tree->member_count >= 2 && tree_check_shape(tree, NULL) == 0);
}

static void read_holding(struct input *in, struct holding_copy *copy)
{
    struct holder *holder = &copy->holder;
    struct placement *placement = &copy->placement;
    const char **texts[] = {&holder->cluster, &holder->job,       &holder->tenant, &holder->user,
                            &holder->account, &holder->partition, &holder->qos};

    *copy = (struct holding_copy){.serial = take(in, 8)};
    placement->type = take_below(in, 1, TREE_LLT + 1);
    if (!(copy->is_whole = placement->type != TREE_ANY))
        return;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = take_text(in);
    placement->tree_count = take_count(in, 50);
    placement->trees = make_array(in, &placement->tree_count, sizeof *placement->trees);
    for (uint32_t i = 0; !in->is_bad && i < placement->tree_count; i++)
        read_tree(in, &placement->trees[i]);
}

int snapshot_read_holdings(const char *text, struct holding_copies *copies, struct error *error)
{
    struct input in = decode(text);

    *copies = (struct holding_copies){.bytes = in.bytes};
    for (size_t room = 0; !in.is_bad && in.at < in.length;) {
        struct holding_copy *items = copies->items;
        if (copies->count == room)
            items = reallocarray(items, room = 2 * room + 16, sizeof *items);
        if (!require(&in, items != NULL))
            break;
        copies->items = items;
        read_holding(&in, &items[copies->count++]);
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
