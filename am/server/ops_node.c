/* The operations by which a node reports its facts, and the watcher what Slurm knows of it. */
#include <string.h>

#include "am/core/nodes.h"
#include "am/core/presence.h"
#include "am/server/operations.h"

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
