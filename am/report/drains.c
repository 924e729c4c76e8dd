#include "am/report/drains.h"

static json_object *jobs_json(const struct core *core, const struct place *place)
{
    json_object *jobs = json_object_new_array();

    CORE_EACH_GRANT(core, grant) {
        if (!grant->holding || !placement_uses(grant->shared.placement, core_fabric(core), place))
            continue;
        json_object *job = json_object_new_object();
        json_put_text(job, "job", grant->job_id);
        json_put_text(job, "cluster", grant->cluster);
        json_put_bool(job, "observed", grant->observed);
        if (grant->job && *grant->job->run->facts.alias)
            json_put_text(job, "alias", grant->job->run->facts.alias);
        json_push(jobs, job);
    }
    return jobs;
}

/* The switch itself, both ends of a cable, or an adapter's leaf. */
static json_object *switches_json(const struct fabric *fabric, const struct place *place)
{
    json_object *guids = json_object_new_array();
    struct place_index at;

    if (place->kind == PLACE_FABRIC || !place_locate(fabric, place, &at))
        return guids;
    if (at.switch_index == FABRIC_NONE)
        at.switch_index = fabric->adapters[at.adapter].switch_index;
    json_push(guids, json_new_guid(fabric->switches[at.switch_index].guid));
    if (at.end)
        json_push(guids, json_new_guid(fabric->switches[at.end->peer].guid));
    return guids;
}

static json_object *drain_json(const struct core *core, json_object *stored, bool with_jobs)
{
    struct drain drain;

    if (drain_from_json(stored, &drain, NULL) < 0)
        return NULL;
    bool is_present = place_rename(core_fabric(core), &drain.place);
    json_object *entry = json_object_new_object();
    drain_put_json(entry, &drain);
    json_put_int(entry, "uid", json_get_int(stored, "uid", 0));
    json_put_int(entry, "since", json_get_int(stored, "since", 0));
    json_put_bool(entry, "present", is_present);
    json_put(entry, "switches", switches_json(core_fabric(core), &drain.place));
    if (with_jobs)
        json_put(entry, "jobs", jobs_json(core, &drain.place));
    return entry;
}

json_object *drains_json(const struct core *core, const char *place)
{
    json_object *drains = core_drains(core);
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < json_length(drains); i++) {
        json_object *stored = json_object_array_get_idx(drains, i);
        if (!place || core_names_drain(core, place, stored))
            json_push(list, drain_json(core, stored, true));
    }
    return list;
}

void drains_put_summary(json_object *report, const struct core *core)
{
    json_object *drains = core_drains(core);

    if (!json_length(drains))
        return;
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < json_length(drains); i++)
        json_push(list, drain_json(core, json_object_array_get_idx(drains, i), false));
    json_put(report, "drains", list);
}
