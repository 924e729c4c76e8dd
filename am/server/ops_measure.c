/* A node passes on what NCCL's profiler plugin has counted for one of its steps. */
#include "am/core/measure.h"
#include "am/server/operations.h"

int op_measured(struct call *call, struct error *error)
{
    json_object *request = call->request;
    json_object *evidence = json_get(request, "evidence", json_type_object);
    struct measure_report report = {.source = -1};

    if (request_require_text(request, "grant", PROTOCOL_MAX_NAME, &report.grant, error) < 0 ||
        request_require_text(request, "key", PROTOCOL_MAX_NAME, &report.key, error) < 0 ||
        json_read_int(request, "source", 0, INT64_MAX, &report.source, error) < 0)
        return -1;
    if (report.source < 0)
        return fail(error, "\"source\" is missing");
    if (!evidence)
        return fail(error, "\"evidence\" must be an object");
    if (measured_from_json(evidence, &report.use, error) < 0)
        return -1;
    enum measure_result result = core_record_measure(call->server->core, &report);
    if (result == MEASURE_WRONG_KEY) {
        call_fail(call, "wrong_key", "the key is wrong, or the grant ended long ago");
        return 0;
    }
    json_object *reply = json_object_new_object();
    json_put_bool(reply, "saved", result == MEASURE_SAVED);
    call_reply(call, reply);
    return 0;
}
