/*
 * Keeps each node's last report. When a cluster boots, all its nodes report at once, and verdicts
 * must not wait for them. So reports reach the fabric together, and the store a few at a time.
 */
#include "am/core/nodes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "am/core/presence.h"
#include "am/core/private.h"
#include "common/log.h"
#include "model/fabric/array.h"

enum {
    NAME_SIZE = JOB_MAX_NAME + PROTOCOL_MAX_NAME + 2,
    /* Few enough for one transaction in etcd, with room for the grants that share the commit. */
    REPORTS_PER_COMMIT = 40,
    QUIET_MS = 50,
    MOST_GATHERING_MS = 1000,
    /* A new fabric makes a search start again, so one that is under way gets this long to end. */
    MOST_SEARCH_WAIT_MS = 10000,
    /* After each new fabric, the loop is left free for this many times as long as that took. */
    REST_FACTOR = 4,
    RETRY_MS = 1000,
};

#define FORGET_AFTER_US (INT64_C(30) * 24 * 3600 * 1000 * 1000)
/* A node that is up repeats its report at least once a minute. */
#define SILENT_AFTER_US (INT64_C(150) * 1000 * 1000)

struct known_node {
    struct record record;
    struct core *core;
    struct testimony testimony;
    int64_t heard_us, alive_us;
    int64_t stray_since_us; /* since when it has described no host; 0 while it does */
    bool is_pending;        /* the fabric has yet to follow it */
    bool is_queued, is_marked, is_forgotten;
    struct completion *await_saved;
    struct known_node *prev, *next; /* in nodes.queue */
    UT_hash_handle hh;
    char name[]; /* CLUSTER/NODE */
};

static struct known_node *find(const struct core *core, const char *cluster, const char *name)
{
    struct known_node *node;
    char key[NAME_SIZE];

    snprintf(key, sizeof key, "%s/%s", cluster, name);
    HASH_FIND_STR(core->nodes.all, key, node);
    return node;
}

static struct known_node *add(struct core *core, const char *cluster, const char *name)
{
    size_t size = strlen(cluster) + strlen(name) + 2;
    struct known_node *node = calloc(1, sizeof *node + size);

    if (!node)
        return NULL;
    snprintf(node->name, size, "%s/%s", cluster, name);
    node->record = (struct record){.type = &node_record_type, .name = node->name};
    node->core = core;
    node->testimony.node = node->name + strlen(cluster) + 1;
    HASH_ADD_KEYPTR(hh, core->nodes.all, node->name, size - 1, node);
    if (node->hh.tbl)
        return node;
    free(node);
    return NULL;
}

static void remove_node(struct known_node *node)
{
    HASH_DEL(node->core->nodes.all, node);
    node_facts_free(&node->testimony.facts);
    free(node->testimony.was_rail);
    free(node);
}

static void queue_for_saving(struct known_node *node)
{
    if (!node->is_queued)
        DL_APPEND(node->core->nodes.queue, node);
    node->is_queued = true;
    core_wake(node->core);
}

/* A slurmd that starts afresh forgets them, so that a cable can be taken away for good. */
static void carry_over_rails(const struct testimony *old, const struct node_facts *facts,
                             bool *was_rail)
{
    if (old->facts.started != facts->started)
        return;
    for (uint32_t i = 0; i < old->facts.port_count; i++)
        for (uint32_t j = 0; old->was_rail[i] && j < facts->port_count; j++)
            if (facts->ports[j].guid == old->facts.ports[i].guid)
                was_rail[j] = true;
}

/* Takes over the facts, also on failure. Returns NULL when out of memory. */
static struct known_node *put_facts(struct core *core, const char *cluster, const char *name,
                                    struct node_facts *facts)
{
    bool *was_rail = array_new(facts->port_count, sizeof *was_rail);
    struct known_node *node = find(core, cluster, name);

    if (was_rail && !node)
        node = add(core, cluster, name);
    if (!was_rail || !node) {
        free(was_rail);
        node_facts_free(facts);
        return NULL;
    }
    struct testimony *testimony = &node->testimony;
    if (testimony->was_rail && node_facts_have_same_parts(&testimony->facts, facts))
        memcpy(was_rail, testimony->was_rail, facts->port_count * sizeof *was_rail);
    else if (testimony->was_rail)
        carry_over_rails(testimony, facts, was_rail);
    node_facts_free(&testimony->facts);
    free(testimony->was_rail);
    testimony->facts = *facts;
    testimony->was_rail = was_rail;
    return node;
}

/* Clears what a new slurmd no longer vouches for. Returns whether there was any. */
static bool forget_dead_rails(struct testimony *testimony)
{
    bool has_forgotten = false;

    for (uint32_t i = 0; i < testimony->facts.port_count; i++) {
        if (testimony->was_rail[i] && !testimony->facts.ports[i].is_active) {
            testimony->was_rail[i] = false;
            has_forgotten = true;
        }
    }
    return has_forgotten;
}

static void await_fabric(struct known_node *node)
{
    struct nodes *nodes = &node->core->nodes;

    nodes->last_change_ms = core_now(node->core);
    if (!nodes->is_stale)
        nodes->first_change_ms = nodes->last_change_ms;
    nodes->is_stale = true;
    node->is_pending = true;
}

int core_report_node(struct core *core, const char *cluster, const char *name, json_object *json,
                     struct error *error)
{
    struct known_node *node = find(core, cluster, name);
    int64_t now_us = core->time->wall_us(core->time);
    bool changes_fabric = true, is_new_slurmd = false;
    struct node_facts facts;

    if (node_facts_read(json, &facts, error) < 0)
        return -1;
    if (node && !node->is_forgotten) {
        const struct testimony *old = &node->testimony;
        if (node_facts_equal(&old->facts, &facts)) {
            node->heard_us = now_us;
            node_facts_free(&facts);
            return 0;
        }
        changes_fabric = old->is_outbid || !node_facts_have_same_parts(&old->facts, &facts);
        is_new_slurmd = old->facts.started != facts.started;
    }
    node = put_facts(core, cluster, name, &facts);
    if (!node)
        return fail_memory(error);
    if (is_new_slurmd && forget_dead_rails(&node->testimony))
        changes_fabric = true;
    /* The order of reports must hold even if the clock is put back. */
    core->nodes.latest_us++;
    if (now_us > core->nodes.latest_us)
        core->nodes.latest_us = now_us;
    node->testimony.came_us = core->nodes.latest_us;
    node->heard_us = now_us;
    node->is_forgotten = false;
    if (node->stray_since_us)
        node->stray_since_us = now_us;
    /* While others are pending, it is not known whether one of them claims this node's ports. */
    if (changes_fabric || core->nodes.is_stale)
        await_fabric(node);
    queue_for_saving(node);
    return 0;
}

bool core_find_report(const struct core *core, const char *cluster, const char *name,
                      struct node_report *report)
{
    const struct known_node *node = find(core, cluster, name);

    if (!node || node->is_forgotten)
        return false;
    *report = (struct node_report){&node->testimony.facts, node->testimony.came_us, node->heard_us,
                                   node->alive_us, !node->is_pending};
    return true;
}

void core_note_alive(struct core *core, const char *cluster, const char *name, int64_t alive_us)
{
    struct known_node *node = find(core, cluster, name);

    if (node)
        node->alive_us = alive_us;
}

bool core_await_report_saved(struct core *core, const char *cluster, const char *name,
                             struct completion *completion)
{
    struct known_node *node = find(core, cluster, name);

    if (!node || (!node->is_queued && !node->is_marked))
        return false;
    completion_join(completion, &node->await_saved);
    return true;
}

static bool is_port_named(const struct node_port *port, const char *text)
{
    char with_number[NODE_MAX_NAME + 8];

    snprintf(with_number, sizeof with_number, "%s:%u", port->name, port->port);
    return !strcasecmp(port->name, text) || !strcasecmp(with_number, text);
}

static void describe_port(const char *node, const struct node_port *port, struct place *place)
{
    *place = (struct place){.kind = PLACE_ADAPTER, .guid = port->guid};
    if (port->port > 1)
        snprintf(place->name, sizeof place->name, "%.80s/%.32s:%u", node, port->name, port->port);
    else
        snprintf(place->name, sizeof place->name, "%.80s/%.32s", node, port->name);
}

int nodes_find_ports(const struct core *core, const char *text,
                     struct place places[PLACE_MAX_MATCHES])
{
    const struct testimony *latest = NULL;
    size_t length = strcspn(text, "/");
    int count = 0;

    if (!text[length])
        return 0;
    for (const struct known_node *node = core->nodes.all; node; node = node->hh.next) {
        const struct testimony *testimony = &node->testimony;
        if (node->is_forgotten || strncasecmp(testimony->node, text, length) ||
            testimony->node[length])
            continue;
        if (!latest || testimony->came_us > latest->came_us)
            latest = testimony;
    }
    for (uint32_t i = 0; latest && i < latest->facts.port_count && count < PLACE_MAX_MATCHES; i++) {
        const struct node_port *port = &latest->facts.ports[i];
        if (!port->is_infiniband || !port->guid || !is_port_named(port, text + length + 1))
            continue;
        /* The fabric has it under another name, as when the card has moved to another node. */
        if (fabric_find_adapter(core->found_fabric, port->guid) != FABRIC_NONE)
            continue;
        describe_port(latest->node, port, &places[count++]);
    }
    return count;
}

/* The fabric */

int nodes_inform(struct core *core, const struct fabric *source, struct informed **informed,
                 struct error *error)
{
    uint32_t count = 0;

    *informed = NULL;
    if (!core->nodes.all)
        return 0;
    struct testimony **all = array_new(HASH_COUNT(core->nodes.all), sizeof(struct testimony *));
    if (!all)
        return fail_memory(error);
    for (struct known_node *node = core->nodes.all; node; node = node->hh.next)
        if (!node->is_forgotten)
            all[count++] = &node->testimony;
    *informed = informed_create(source, all, count, core->settings->rail_adapters, error);
    free(all);
    if (!*informed)
        return -1;
    return 0;
}

static void note_whether_stray(struct known_node *node, int64_t now_us)
{
    if (node->testimony.has_host) {
        if (!node->stray_since_us)
            return;
        node->stray_since_us = 0;
    } else if (!node->stray_since_us) {
        node->stray_since_us = now_us;
    } else if (now_us - node->stray_since_us > FORGET_AFTER_US &&
               now_us - node->heard_us > FORGET_AFTER_US) {
        node->is_forgotten = true;
    } else {
        return;
    }
    queue_for_saving(node);
}

void nodes_took_effect(struct core *core)
{
    core->nodes.is_stale = false;
    if (!core->nodes.all)
        return;
    int64_t now_us = core->time->wall_us(core->time);
    for (struct known_node *node = core->nodes.all; node; node = node->hh.next) {
        node->is_pending = false;
        if (!node->is_forgotten)
            note_whether_stray(node, now_us);
    }
    core_wake(core);
}

static bool is_searching(const struct core *core)
{
    for (size_t i = 0; i < MAX_SEARCHES_AT_ONCE; i++)
        if (core->lanes[i].search)
            return true;
    return false;
}

/* Returns when to try again, or INT64_MAX once the fabric has every report. */
static int64_t follow_reports(struct core *core)
{
    struct nodes *nodes = &core->nodes;
    int64_t now = core_now(core);
    int64_t due =
        earlier(nodes->last_change_ms + QUIET_MS, nodes->first_change_ms + MOST_GATHERING_MS);
    struct error error;

    if (due < nodes->rests_until_ms)
        due = nodes->rests_until_ms;
    if (now < due)
        return due;
    if (is_searching(core) && now < nodes->first_change_ms + MOST_SEARCH_WAIT_MS)
        return now + QUIET_MS;
    if (core_set_fabric(core, core->source_fabric, &error) < 0) {
        log_error("the fabric cannot follow the nodes' reports yet: %s", error.text);
        nodes->rests_until_ms = now + RETRY_MS;
        return nodes->rests_until_ms;
    }
    nodes->rests_until_ms = core_now(core) + REST_FACTOR * (core_now(core) - now);
    return INT64_MAX;
}

static void save_some(struct core *core)
{
    struct nodes *nodes = &core->nodes;

    while (nodes->queue && nodes->marked_count < REPORTS_PER_COMMIT) {
        struct known_node *node = nodes->queue;
        DL_DELETE(nodes->queue, node);
        node->is_queued = false;
        nodes->marked_count += !node->is_marked;
        node->is_marked = true;
        journal_mark(&core->journal, &node->record);
    }
}

int64_t nodes_poll(struct core *core)
{
    struct nodes *nodes = &core->nodes;
    int64_t next = INT64_MAX;

    if (nodes->is_stale)
        next = follow_reports(core);
    save_some(core);
    return next;
}

void nodes_free(struct core *core)
{
    struct known_node *node, *next;

    HASH_ITER(hh, core->nodes.all, node, next) {
        remove_node(node);
    }
}

static json_object *contradiction_json(const struct contradiction *contradiction, bool with_names)
{
    json_object *json = json_object_new_object();

    json_put_int(json, "count", contradiction->count);
    if (with_names)
        json_put(json, "examples", json_new_texts(&contradiction->examples));
    return json;
}

static json_object *bare_nodes_json(const struct core *core, bool with_names)
{
    struct contradiction bare = {0};
    struct strlist names = {0};
    json_object *json = NULL;

    if (core_list_bare_nodes(core, NULL, &names) == 0) {
        bare.count = (uint32_t)names.count;
        for (size_t i = 0; i < names.count && i < CONTRADICTION_EXAMPLES; i++)
            strlist_add(&bare.examples, names.items[i]);
        json = contradiction_json(&bare, with_names);
    }
    strlist_free(&bare.examples);
    strlist_free(&names);
    return json;
}

/* A node that is switched off leaves a live fabric, and its last report is no evidence of a fault.
 */
static json_object *lacking_ports_json(const struct core *core, bool with_names)
{
    int64_t now_us = core->time->wall_us(core->time);
    struct contradiction lacking = {0};
    int result = 0;

    for (const struct known_node *node = core->nodes.all; node; node = node->hh.next) {
        if (node->is_pending || now_us - node->heard_us > SILENT_AFTER_US)
            continue;
        if (testimony_add_lacking(&node->testimony, &lacking) < 0)
            result = -1;
    }
    json_object *json = NULL;
    if (result == 0)
        json = contradiction_json(&lacking, with_names);
    strlist_free(&lacking.examples);
    return json;
}

json_object *core_nodes_json(const struct core *core, bool with_names)
{
    static const struct informed uninformed;
    const struct informed *informed = core->informed;
    json_object *json = json_object_new_object();

    if (!informed)
        informed = &uninformed;
    json_put_int(json, "reports", HASH_COUNT(core->nodes.all));
    json_put_bool(json, "in_effect", !core->nodes.is_stale);
    json_put(json, "without_plugin", bare_nodes_json(core, with_names));
    json_put(json, "ports_down", contradiction_json(&informed->down, with_names));
    json_put(json, "ports_not_in_fabric", lacking_ports_json(core, with_names));
    return json;
}

/* The store */

static bool describe(struct record *record, json_object *value)
{
    const struct known_node *node = CONTAINER_OF(record, struct known_node, record);
    const struct testimony *testimony = &node->testimony;

    if (node->is_forgotten)
        return false;
    json_object *rails = json_object_new_array();
    for (uint32_t i = 0; i < testimony->facts.port_count; i++)
        if (testimony->was_rail[i])
            json_push(rails, json_object_new_int64(i));
    json_put_int(value, "came", testimony->came_us);
    json_put_int(value, "stray_since", node->stray_since_us);
    json_put(value, "rails", rails);
    json_put(value, "facts", node_facts_json(&testimony->facts));
    return true;
}

static void saved(struct record *record, const struct error *failure)
{
    struct known_node *node = CONTAINER_OF(record, struct known_node, record);

    if (failure) {
        completions_finish(&node->await_saved, failure);
        return;
    }
    node->is_marked = false;
    node->core->nodes.marked_count--;
    if (node->is_queued)
        return;
    completions_finish(&node->await_saved, NULL);
    if (node->is_forgotten)
        remove_node(node);
}

static int restore(struct core *core, const char *name, json_object *value, struct error *error)
{
    json_object *rails = json_get(value, "rails", json_type_array);
    int64_t came_us = 0, stray_since_us = 0;
    size_t length = strcspn(name, "/");
    char cluster[JOB_MAX_NAME + 1];
    struct node_facts facts;

    if (!name[length] || length > JOB_MAX_NAME || strlen(name) >= NAME_SIZE)
        return fail(error, "its name is not CLUSTER/NODE");
    snprintf(cluster, sizeof cluster, "%.*s", (int)length, name);
    if (json_read_int(value, "came", 0, INT64_MAX / 2, &came_us, error) < 0 ||
        json_read_int(value, "stray_since", 0, INT64_MAX / 2, &stray_since_us, error) < 0 ||
        node_facts_read(json_object_object_get(value, "facts"), &facts, error) < 0)
        return -1;
    struct known_node *node = put_facts(core, cluster, name + length + 1, &facts);
    if (!node)
        return fail_memory(error);
    node->testimony.came_us = node->heard_us = came_us;
    node->stray_since_us = stray_since_us;
    if (came_us > core->nodes.latest_us)
        core->nodes.latest_us = came_us;
    for (size_t i = 0; i < json_length(rails); i++) {
        int64_t port = json_object_get_int64(json_object_array_get_idx(rails, i));
        if (port < 0 || port >= node->testimony.facts.port_count)
            return fail(error, "\"rails\" names a port that it lacks");
        node->testimony.was_rail[port] = true;
    }
    return 0;
}

const struct record_type node_record_type = {
    .kind = "node",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};
