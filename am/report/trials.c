#include "am/report/trials.h"

#include <string.h>

#include "am/core/trials.h"
#include "model/fabric/without.h"

/* Until a watcher has reported Slurm's PrivateData, the nodes count as private. */
static bool are_nodes_private(const struct core *core)
{
    const struct privacy *privacy = core_policy(core)->privacy;

    return privacy->count == 0 || (privacy_of_any(privacy) & PRIVATE_NODES);
}

static json_object *public_fault(json_object *fault, bool names_nodes)
{
    json_object *entry = json_object_new_object();

    if (names_nodes || json_has_text(fault, "place", PLACE_ALL))
        json_put_text(entry, "place", json_get_text(fault, "place", ""));
    json_put_int(entry, "time", json_get_int(fault, "time", 0));
    json_put_bool(entry, "trial", json_get_bool(fault, "trial"));
    return entry;
}

static json_object *public_faults(const struct core *core, bool names_nodes)
{
    json_object *faults = core_faults(core);
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < json_length(faults); i++)
        json_push(list, public_fault(json_object_array_get_idx(faults, i), names_nodes));
    json_object_put(faults);
    return list;
}

static json_object *without_hosts(json_object *trial)
{
    json_object *copy = json_object_new_object();

    json_object_object_foreach(trial, key, value) {
        if (strcmp(key, "hosts"))
            json_put(copy, key, json_object_get(value));
    }
    return copy;
}

void trials_put_status(json_object *status, const struct core *core, bool for_trusted)
{
    bool names_nodes = for_trusted || !are_nodes_private(core);
    json_object *last = core_last_trial(core);
    json_object *faults;

    if (last && names_nodes)
        json_put(status, "last_trial", json_object_get(last));
    else if (last)
        json_put(status, "last_trial", without_hosts(last));
    if (for_trusted)
        faults = core_faults(core);
    else
        faults = public_faults(core, names_nodes);
    if (json_length(faults))
        json_put(status, "reported_faults", faults);
    else
        json_object_put(faults);
}

void trials_put_telemetry(json_object *snapshot, const struct core *core)
{
    json_put(snapshot, "reported_faults", public_faults(core, true));
}
