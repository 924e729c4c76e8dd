/* The operations by which a node reports its facts, and the watcher what Slurm knows of it. */
#include <string.h>

#include "am/core/nodes.h"
#include "am/core/presence.h"
#include "am/server/operations.h"
#include "common/hostlist.h"

static void stop_waiting(struct call *call)
{
    completion_cancel(&call->completion);
}

static void report_saved(struct completion *completion, const struct error *failure)
{
    struct call *call = CONTAINER_OF(completion, struct call, completion);

    if (failure)
        call_fail(call, "unsaved", "it is in force, but not yet saved: %s", failure->text);
    else
        call_reply(call, json_object_new_object());
}

int op_report_node(struct call *call, struct error *error)
{
    json_object *facts = json_object_object_get(call->request, "facts");
    struct core *core = call->server->core;
    const char *cluster, *node;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        request_read_name(call->request, "node", &node, error) < 0)
        return -1;
    if (strpbrk(node, "[],=#"))
        return fail(error, "\"node\" must be one node's name");
    if (core_report_node(core, cluster, node, facts, error) < 0)
        return -1;
    core_note_alive(core, cluster, node, json_get_int(call->request, "now", 0));
    if (!core_is_saving(core)) {
        call_fail(call, "unsaved", "it is in force, but the state cannot be saved");
        return 0;
    }
    /* A node does not repeat a report that was accepted, so a crash must not lose one. */
    call->completion = (struct completion){.done = report_saved};
    call->cancel = stop_waiting;
    if (!core_await_report_saved(core, cluster, node, &call->completion))
        call_reply(call, json_object_new_object());
    return 0;
}

static bool may_have_infiniband(const struct core *core, const char *cluster, const char *node)
{
    struct node_report report;

    if (!core_find_report(core, cluster, node, &report))
        return true;
    for (uint32_t i = 0; i < report.facts->port_count; i++)
        if (report.facts->ports[i].is_infiniband)
            return true;
    return false;
}

int op_infiniband_nodes(struct call *call, struct error *error)
{
    struct strlist nodes = {0}, kept = {0};
    const char *cluster;
    int result = 0;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        hostlist_expand(json_get_text(call->request, "hosts", ""), &nodes, error) < 0)
        return -1;
    for (size_t i = 0; result == 0 && i < nodes.count; i++)
        if (may_have_infiniband(call->server->core, cluster, nodes.items[i]))
            result = strlist_add(&kept, nodes.items[i]);
    char *list = hostlist_compress((const char *const *)kept.items, kept.count);
    if (result == 0 && list) {
        json_object *reply = json_object_new_object();
        json_put_text(reply, "hosts", list);
        call_reply(call, reply);
    } else {
        result = fail_memory(error);
    }
    free(list);
    strlist_free(&nodes);
    strlist_free(&kept);
    return result;
}

int op_set_nodes(struct call *call, struct error *error)
{
    json_object *nodes = json_get(call->request, "nodes", json_type_array);
    const char *cluster;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0)
        return -1;
    if (!nodes)
        return fail(error, "\"nodes\" must be an array");
    for (size_t i = 0; i < json_length(nodes); i++) {
        json_object *entry = json_object_array_get_idx(nodes, i);
        struct slurm_node node = {.host_name = "", .is_asleep = json_get_bool(entry, "asleep")};
        if (request_require_text(entry, "name", PROTOCOL_MAX_NAME, &node.name, error) < 0 ||
            json_read_text(entry, "host", PROTOCOL_MAX_NAME, &node.host_name, error) < 0 ||
            json_read_int(entry, "started", 0, INT64_MAX / 1000000, &node.started, error) < 0)
            return -1;
        if (core_set_slurm_node(call->server->core, cluster, &node) < 0)
            return fail_memory(error);
    }
    json_object *reply = json_object_new_object();
    json_put_int(reply, "start", call->server->opened_us);
    call_reply(call, reply);
    return 0;
}
