/* The stored accounts and the running jobs, added up by cluster and tenant. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "am/report/views.h"

struct row {
    json_object *tenant; /* as JSON spells it, so that no two rows look alike */
    bool observed;
    int64_t since_us, jobs_now, trees_now;
    struct usage_sums sums;
    const char *cluster;
};

static struct row running_row(const struct grant *grant, int64_t now_us)
{
    const struct meter *meter = &grant->meter;

    return (struct row){
        .tenant = json_new_text(grant->job->run->tenant),
        .observed = grant->observed,
        .since_us = grant->since_us,
        .jobs_now = 1,
        .cluster = grant->cluster,
        .trees_now = meter->tree_count,
        .sums = {.tree_ms = usage_tree_ms(meter->tree_count, meter->since_ms, now_us / 1000),
                 .jobs = meter->id == meter->first_id},
    };
}

static size_t list_rows(const struct core *core, struct row *rows)
{
    int64_t now_us = core_time(core)->wall_us(core_time(core));
    size_t count = 0;

    for (const struct usage_account *at = core_usage(core)->accounts; at; at = at->hh.next)
        rows[count++] = (struct row){json_new_text(at->tenant), at->observed, at->since_us,
                                     .sums = at->sums, .cluster = at->cluster};
    CORE_EACH_GRANT(core, grant)
        if (grant->job && grant->job->run->state == RUN_GRANTED)
            rows[count++] = running_row(grant, now_us);
    return count;
}

static int by_account(const struct row *a, const struct row *b)
{
    int order = strcasecmp(json_as_text(a->tenant), json_as_text(b->tenant));

    if (!order)
        order = strcmp(a->cluster, b->cluster);
    return order ? order : a->observed - b->observed;
}

static int by_account_and_age(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = by_account(a, b);

    return order ? order : (a->since_us > b->since_us) - (a->since_us < b->since_us);
}

static void add_row(struct row *sum, const struct row *row)
{
    sum->jobs_now += row->jobs_now;
    sum->trees_now += row->trees_now;
    sum->sums.tree_ms += row->sums.tree_ms;
    sum->sums.jobs += row->sums.jobs;
    sum->sums.refusals += row->sums.refusals;
}

static json_object *row_json(const struct row *row)
{
    json_object *json = json_object_new_object();
    double hours = (double)row->sums.tree_ms / 3600000;
    char text[32];

    snprintf(text, sizeof text, "%.6f", hours);
    json_put(json, "tenant", json_object_get(row->tenant));
    json_put_text(json, "cluster", row->cluster);
    json_put_bool(json, "observed", row->observed);
    json_put(json, "tree_hours", json_object_new_double_s(hours, text));
    json_put_int(json, "tree_ms", row->sums.tree_ms);
    json_put_int(json, "grants", row->sums.jobs);
    json_put_int(json, "refusals", row->sums.refusals);
    json_put_int(json, "jobs", row->jobs_now);
    json_put_int(json, "trees", row->trees_now);
    json_put_int(json, "since", row->since_us / 1000000);
    return json;
}

static json_object *sums_json(struct row *rows, size_t count)
{
    json_object *list = json_object_new_array();

    qsort(rows, count, sizeof *rows, by_account_and_age);
    for (size_t i = 0; i < count;) {
        struct row sum = rows[i++];
        while (i < count && by_account(&sum, &rows[i]) == 0)
            add_row(&sum, &rows[i++]);
        json_push(list, row_json(&sum));
    }
    return list;
}

json_object *usage_json(const struct core *core)
{
    const struct grant *grants = core_next_grant(core, NULL);
    struct row *rows =
        calloc(HASH_COUNT(core_usage(core)->accounts) + HASH_COUNT(grants) + 1, sizeof *rows);
    size_t count = rows ? list_rows(core, rows) : 0;
    bool whole = rows != NULL;

    for (size_t i = 0; i < count; i++)
        whole = whole && rows[i].tenant;
    json_object *list = whole ? sums_json(rows, count) : NULL;
    for (size_t i = 0; i < count; i++)
        json_object_put(rows[i].tenant);
    free(rows);
    return list;
}

json_object *view_usage(const struct viewer *viewer, json_object *request, struct error *error)
{
    json_object *all = usage_json(viewer->core);
    json_object *seen = json_is_whole(all) ? json_object_new_array() : NULL;

    (void)request;
    for (size_t i = 0; seen && i < json_length(all); i++) {
        json_object *row = json_object_array_get_idx(all, i);
        if (viewer_sees_usage(viewer, json_get_text(row, "cluster", ""),
                              json_get_text(row, "tenant", "")))
            json_push(seen, json_object_get(row));
    }
    json_object_put(all);
    bool is_hidden = !viewer->sees_all && !json_length(seen);
    json_object *view = view_wrap("usage", seen, error);
    if (is_hidden)
        json_put_bool(view, "is_hidden", true);
    return view;
}
