/* The operation by which a node reports its facts. */
#include <string.h>

#include "am/core/nodes.h"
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
