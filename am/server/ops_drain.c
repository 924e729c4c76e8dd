/* The operations that drain and resume places, and list them. */
#include "am/core/trials.h"
#include "am/report/drains.h"
#include "am/server/operations.h"

enum {
    MAX_PLACE_TEXT = 1024
};

int op_drain(struct call *call, struct error *error)
{
    const char *place, *reason = "";

    if (request_require_text(call->request, "place", MAX_PLACE_TEXT, &place, error) < 0 ||
        json_read_text(call->request, "reason", SIZE_MAX, &reason, error) < 0 ||
        core_drain(call->server->core, place, reason, call->uid, error) < 0)
        return -1;
    core_prune_faults(call->server->core);
    call_reply_when_saved(call);
    return 0;
}

int op_resume(struct call *call, struct error *error)
{
    const char *place;

    if (request_require_text(call->request, "place", MAX_PLACE_TEXT, &place, error) < 0 ||
        core_resume(call->server->core, place, call->uid, error) < 0)
        return -1;
    call_reply_when_saved(call);
    return 0;
}

int op_drains(struct call *call, struct error *error)
{
    const struct core *core = call->server->core;
    const char *place = NULL;

    if (json_read_text(call->request, "place", MAX_PLACE_TEXT, &place, error) < 0)
        return -1;
    json_object *reply = view_wrap("drains", drains_json(core, place), error);
    json_put_text(reply, "driver", core_driver(core)->name);
    call_reply(call, reply);
    return 0;
}
