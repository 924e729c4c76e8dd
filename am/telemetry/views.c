/* Usage and drawings, cut down to what their reader may see. */
#include <string.h>

#include "am/telemetry/drawing.h"
#include "am/telemetry/telemetry.h"
#include "am/telemetry/usage_view.h"

json_object *view_usage(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *all = usage_json(viewer->core);
    json_object *seen = json_is_whole(all) ? json_object_new_array() : NULL;

    (void)request;
    for (size_t i = 0; seen && i < json_length(all); i++) {
        json_object *row = json_object_array_get_idx(all, i);
        if (viewer_sees(viewer, json_get_text(row, "tenant", "")))
            json_push(seen, json_object_get(row));
    }
    json_object_put(all);
    return view_wrap("usage", seen, error);
}

static json_object *grant_drawing(const struct core *core, const struct grant *grant)
{
    json_object *drawing = drawing_json(core->fabric, grant->shared.placement);

    json_put_text(drawing, "job", grant->job_id);
    json_put_text(drawing, "cluster", grant->cluster);
    json_put_text(drawing, "tenant", grant->shared.tenant);
    json_put_text(drawing, "driver", core->driver->name);
    return drawing;
}

json_object *view_drawing(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *drawings;
    const char *job, *cluster = NULL;

    if (read_name(request, "job", &job, error) < 0 ||
        json_read_text(request, "cluster", JOB_MAX_NAME, &cluster, error) < 0)
        return NULL;
    drawings = json_object_new_array();
    for (const struct grant *grant = viewer->core->grants; grant; grant = grant->hh.next)
        if (grant->job && !strcmp(grant->job_id, job) &&
            (!cluster || !strcmp(grant->cluster, cluster)) &&
            viewer_sees(viewer, grant->shared.tenant))
            json_push(drawings, grant_drawing(viewer->core, grant));
    return view_wrap("drawings", drawings, error);
}
