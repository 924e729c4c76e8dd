#include "cmd/whatif/timeline.h"

#include <stdio.h>

enum {
    MOST_STEPS = 240
};

enum series {
    STREAMING_NODES,
    LOW_LATENCY_NODES,
    DENIED_NODES,
    TREES,
    DENIED_JOBS,
    SERIES_COUNT
};

static const char *const series_names[SERIES_COUNT] = {"streaming_nodes", "low_latency_nodes",
                                                       "denied_nodes", "trees", "denied_jobs"};

struct timeline {
    int64_t first, step, steps;
    double values[SERIES_COUNT][MOST_STEPS];
};

static void set_span(struct timeline *timeline, const struct trace *trace, const struct fate *fates)
{
    int64_t first = INT64_MAX, last = INT64_MIN;

    for (size_t i = 0; i < trace->count; i++) {
        /* A job of no length still starts within a step. */
        int64_t end = fates[i].start + (trace->jobs[i].duration ? trace->jobs[i].duration : 1);
        if (fates[i].too_large)
            continue;
        first = fates[i].start < first ? fates[i].start : first;
        last = end > last ? end : last;
    }
    int64_t span = first < last ? last - first : 1;
    timeline->first = first;
    timeline->step = (span + MOST_STEPS - 1) / MOST_STEPS;
    timeline->steps = (span + timeline->step - 1) / timeline->step;
}

static void add_job(struct timeline *timeline, const struct trace_job *job, const struct fate *fate)
{
    enum series nodes = fate->reason != REASON_NONE ? DENIED_NODES
                        : fate->type == TREE_SAT    ? STREAMING_NODES
                                                    : LOW_LATENCY_NODES;
    int64_t step = timeline->step, from = fate->start - timeline->first, end = from + job->duration;

    timeline->values[DENIED_JOBS][from / step] += nodes == DENIED_NODES;
    for (int64_t to; from < end; from = to) {
        int64_t at = from / step;
        to = (at + 1) * step < end ? (at + 1) * step : end;
        double part = (double)(to - from) / (double)step;
        timeline->values[nodes][at] += part * job->nodes;
        timeline->values[TREES][at] += part * fate->trees;
    }
}

static json_object *series_json(const double *values, int64_t count)
{
    json_object *list = json_object_new_array();
    char text[32];

    for (int64_t i = 0; i < count; i++) {
        snprintf(text, sizeof text, "%.6g", values[i]);
        json_push(list, json_object_new_double_s(values[i], text));
    }
    return list;
}

json_object *timeline_json(const struct trace *trace, const struct fate *fates)
{
    json_object *json = json_object_new_object();
    struct timeline timeline = {0};

    set_span(&timeline, trace, fates);
    for (size_t i = 0; i < trace->count; i++)
        if (!fates[i].too_large && fates[i].asked)
            add_job(&timeline, &trace->jobs[i], &fates[i]);
    json_put_int(json, "step_s", timeline.step);
    for (enum series i = 0; i < SERIES_COUNT; i++)
        json_put(json, series_names[i], series_json(timeline.values[i], timeline.steps));
    return json;
}
