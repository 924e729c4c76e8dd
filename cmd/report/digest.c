#include "cmd/report/digest.h"

#include <string.h>

#include "common/buffer.h"
#include "common/reason.h"

/* The members that tell rows apart, in the order in which they break ties. */
static const char *const names[] = {"tenant", "user", "cluster", "reason", "switch"};

/* For a reader who does not know the reasons' words. */
static const char *meaning_of(const char *word)
{
    switch (reason_from_word(word)) {
    case REASON_BAD_REQUEST:
        return "the request could not be met as written";
    case REASON_NO_PLUGIN:
        return "a node lacked slurm-sharp's plugin";
    case REASON_UNKNOWN_HOST:
        return "a node was not found in the network";
    case REASON_NOT_NEEDED:
        return "NVLink already joined the nodes";
    case REASON_TOO_FEW_HCAS:
        return "the job had too few nodes or working adapters";
    case REASON_NOT_ENTITLED:
        return "the job was not allowed to use SHARP";
    case REASON_TENANT_LIMIT:
        return "the tenant or user was at a limit";
    case REASON_HCA_LIMIT:
        return "another job was using a node's adapter";
    case REASON_NO_AGGREGATION_NODE:
        return "a switch on the way could not do SHARP";
    case REASON_SWITCH_FULL:
        return "a switch had no room for another tree";
    case REASON_NO_LINKS:
        return "the cables between switches were taken or missing";
    case REASON_DRIVER_ERROR:
        return "the trees could not be set up";
    case REASON_NO_ANSWER:
        return "no answer came in time";
    case REASON_NONE:
    case REASON_COUNT:
        break;
    }
    return word;
}

double digest_hours(json_object *sums, const char *key)
{
    return (double)json_get_int(sums, key, 0) / MS_PER_HOUR;
}

/* Enforced rows come before observed ones, and then the largest first. */
static int compare_rows(const void *left, const void *right)
{
    static const char *const sizes[] = {"tree_ms", "grants", "refusals", "count"};
    json_object *a = *(json_object *const *)left, *b = *(json_object *const *)right;
    int order = json_get_bool(a, "observed") - json_get_bool(b, "observed");

    for (size_t i = 0; !order && i < COUNT_OF(sizes); i++) {
        int64_t first = json_get_int(a, sizes[i], 0), second = json_get_int(b, sizes[i], 0);
        order = (first < second) - (first > second);
    }
    for (size_t i = 0; !order && i < COUNT_OF(names); i++)
        order = strcmp(json_get_text(a, names[i], ""), json_get_text(b, names[i], ""));
    return order;
}

static json_object *sorted(json_object *rows)
{
    if (json_length(rows) > 1)
        json_object_array_sort(rows, compare_rows);
    return rows;
}

/* The group of rows that agree with this one in the keys, made if need be. NULL without memory. */
static json_object *find_group(json_object *groups, json_object *row, const char *const *keys)
{
    struct buffer identity = {0};

    buffer_printf(&identity, "%d", json_get_bool(row, "observed"));
    for (const char *const *key = keys; *key; key++) {
        const char *text = json_get_text(row, *key, "");
        buffer_printf(&identity, " %zu:%s", strlen(text), text);
    }
    if (!identity.failed && !json_get(groups, identity.data, json_type_object)) {
        json_object *fresh = json_object_new_object();
        for (const char *const *key = keys; *key; key++)
            json_put_text(fresh, *key, json_get_text(row, *key, ""));
        json_put_bool(fresh, "observed", json_get_bool(row, "observed"));
        json_put(groups, identity.data, fresh);
    }
    json_object *group = NULL;
    if (!identity.failed)
        group = json_get(groups, identity.data, json_type_object);
    buffer_free(&identity);
    return group;
}

static void increase(json_object *group, const char *key, int64_t amount)
{
    json_put_int(group, key, json_get_int(group, key, 0) + amount);
}

static void add_use(json_object *group, json_object *row)
{
    static const char *const keys[] = {
        "tree_ms", "grants", "refusals",    "wait_node_ms", "pending_node_ms",
        "used",    "unused", "no_evidence", "jobs",         "trees"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        increase(group, keys[i], json_get_int(row, keys[i], 0));
}

static void add_count(json_object *group, json_object *row)
{
    increase(group, "count", json_get_int(row, "count", 0));
}

/* A user may be refused at hundreds of switches in a year, so only the commonest is kept. */
static void add_refusal(json_object *group, json_object *row)
{
    const char *name = json_get_text(row, "switch", NULL);
    int64_t count = json_get_int(row, "count", 0);

    add_count(group, row);
    if (!name || count <= json_get_int(group, "count_at_switch", 0))
        return;
    json_put_text(group, "switch", name);
    json_put_int(group, "count_at_switch", count);
}

/* Sums the rows by those keys, and leaves out the rows that lack the first. NULL without memory. */
static json_object *sum_by(json_object *rows, const char *const *keys,
                           void (*add)(json_object *group, json_object *row))
{
    json_object *groups = json_object_new_object();

    if (!groups)
        return NULL;
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        if (!json_get_text(row, keys[0], NULL))
            continue;
        json_object *group = find_group(groups, row, keys);
        if (!group) {
            json_object_put(groups);
            return NULL;
        }
        add(group, row);
    }
    json_object *sums = json_object_new_array();
    json_object_object_foreach(groups, identity, group) {
        (void)identity;
        json_push(sums, json_object_get(group));
    }
    json_object_put(groups);
    return sorted(sums);
}

static json_object *with_meanings(json_object *rows)
{
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        json_put_text(row, "meaning", meaning_of(json_get_text(row, "reason", "")));
    }
    return rows;
}

void digest_reply(json_object *reply)
{
    static const char *const by_tenant[] = {"tenant", "cluster", NULL};
    static const char *const by_user[] = {"user", "tenant", "cluster", "reason", NULL};
    static const char *const by_reason[] = {"reason", NULL};
    static const char *const by_switch[] = {"switch", NULL};
    json_object *users = sorted(json_get(reply, "users", json_type_array));
    json_object *refusals = json_get(reply, "refusals", json_type_array);
    json_object *refused = sum_by(refusals, by_user, add_refusal);

    json_put(reply, "tenants", sum_by(users, by_tenant, add_use));
    json_put(reply, "reasons", with_meanings(sum_by(refused, by_reason, add_count)));
    json_put(reply, "switches", sum_by(refusals, by_switch, add_count));
    json_put(reply, "refused_users", with_meanings(refused));
}
