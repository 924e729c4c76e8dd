/* The telemetry as one JSON object: NVIDIA's fields under their names, then ours. */
#include <limits.h>
#include <unistd.h>

#include "am/core/presence.h"
#include "am/report/trials.h"
#include "am/report/views.h"
#include "model/alloc/drawing.h"

static const int64_t hca_bounds[] = {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
static const int64_t height_bounds[] = {0, 1, 2, 3};

/* Each job is in one bucket: the first whose bound it does not pass, or the one after the last. */
struct census {
    int64_t jobs, streaming, trees, observed, releasing, stuck;
    int64_t by_hcas[COUNT_OF(hca_bounds) + 1], by_height[COUNT_OF(height_bounds) + 1];
    bool failed;
};

static size_t bucket_of(int64_t value, const int64_t *bounds, size_t count)
{
    size_t bucket = 0;

    while (bucket < count && value > bounds[bucket])
        bucket++;
    return bucket;
}

static void count_job(struct census *census, const struct placement *placement)
{
    int64_t hcas = 0;
    int tallest = 0;

    for (uint32_t i = 0; i < placement->tree_count; i++) {
        int height = tree_height(&placement->trees[i]);
        census->failed |= height < 0;
        tallest = height > tallest ? height : tallest;
        hcas += placement->trees[i].member_count;
    }
    census->jobs++;
    census->streaming += placement->type == TREE_SAT;
    census->trees += placement->tree_count;
    census->by_hcas[bucket_of(hcas, hca_bounds, COUNT_OF(hca_bounds))]++;
    census->by_height[bucket_of(tallest, height_bounds, COUNT_OF(height_bounds))]++;
}

static struct census take_census(const struct core *core)
{
    struct census census = {0};

    CORE_EACH_GRANT(core, grant) {
        bool live = grant->job && grant->state == GRANT_LIVE;
        if (live && !grant->observed)
            count_job(&census, grant->shared.placement);
        census.observed += live && grant->observed;
        census.releasing += grant->holding && !grant->job;
        census.stuck += grant->holding && grant->retry_ms;
    }
    return census;
}

static void put_buckets(json_object *snapshot, const char *name, const int64_t *bounds,
                        size_t count, const int64_t *jobs)
{
    char key[80];

    for (size_t i = 0; i < count; i++) {
        snprintf(key, sizeof key, "%s_histogram_bucket_%d", name, (int)bounds[i]);
        json_put_int(snapshot, key, jobs[i]);
    }
    snprintf(key, sizeof key, "%s_histogram_bucket_infinity", name);
    json_put_int(snapshot, key, jobs[count]);
}

static void put_jobs(json_object *snapshot, const struct core *core)
{
    struct census census = take_census(core);
    int64_t waiting = 0;

    for (const struct job *job = NULL; (job = core_next_waiting(core, job));)
        waiting++;
    json_put(snapshot, "active_jobs", census.failed ? NULL : json_object_new_int64(census.jobs));
    json_put_int(snapshot, "active_sat_jobs", census.streaming);
    put_buckets(snapshot, "active_jobs_num_hcas", hca_bounds, COUNT_OF(hca_bounds), census.by_hcas);
    put_buckets(snapshot, "trees_level", height_bounds, COUNT_OF(height_bounds), census.by_height);
    json_put_int(snapshot, "active_trees", census.trees);
    json_put_int(snapshot, "observed_jobs", census.observed);
    json_put_int(snapshot, "waiting_jobs", waiting);
    json_put_int(snapshot, "releasing_grants", census.releasing);
    json_put_int(snapshot, "stuck_grants", census.stuck);
}

static void put_fabric(json_object *snapshot, const struct core *core)
{
    int64_t found = 0, working = 0;

    for (uint32_t i = 0; i < core_fabric(core)->switch_count; i++) {
        found += core_found_fabric(core)->switches[i].has_aggregation_node;
        working += core_fabric(core)->switches[i].has_aggregation_node;
    }
    json_put_int(snapshot, "drained_places", (int64_t)json_length(core_policy(core)->drains));
    json_put_int(snapshot, "agg_nodes", found);
    json_put_int(snapshot, "agg_nodes_in_invalid_state", found - working);
    json_put_int(snapshot, "nodes_without_plugin", core_count_bare_nodes(core));
}

static json_object *refusals_json(const struct verdict_counts *counts)
{
    json_object *json = json_object_new_object();

    /* no_answer is a client's word for our silence, so we never give it. */
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (reason != REASON_NO_ANSWER)
            json_put_int(json, reason_word(reason), counts->refusals[reason]);
    return json;
}

static json_object *time_to_grant_json(const struct counters *counters)
{
    json_object *json = json_object_new_object(), *buckets = json_object_new_array();

    for (size_t i = 0; i < GRANT_TIME_BOUNDS; i++) {
        json_object *bucket = json_object_new_object();
        json_put_int(bucket, "within_ms", grant_time_bounds[i]);
        json_put_int(bucket, "count", counters->granted_within[i]);
        json_push(buckets, bucket);
    }
    json_put_int(json, "count", counters->enforced.grants);
    json_put_int(json, "sum_ms", counters->grant_ms);
    json_put(json, "buckets", buckets);
    return json;
}

static void put_counters(json_object *snapshot, const struct counters *counters)
{
    const int64_t *refusals = counters->enforced.refusals;

    json_put_int(snapshot, "history_denied_reservations", counters->denied_reservations);
    json_put_int(snapshot, "history_denied_jobs_by_reservations", refusals[REASON_NOT_ENTITLED]);
    json_put_int(snapshot, "history_denied_jobs_by_resource_limit",
                 refusals[REASON_TENANT_LIMIT] + refusals[REASON_HCA_LIMIT] +
                     refusals[REASON_SWITCH_FULL] + refusals[REASON_NO_LINKS]);
    json_put_int(snapshot, "history_grants", counters->enforced.grants);
    json_put_int(snapshot, "history_releases", counters->enforced.releases);
    json_put(snapshot, "history_refusals", refusals_json(&counters->enforced));
    json_put_int(snapshot, "history_observed_grants", counters->observed.grants);
    json_put_int(snapshot, "history_observed_releases", counters->observed.releases);
    json_put(snapshot, "history_observed_refusals", refusals_json(&counters->observed));
    json_put_int(snapshot, "history_reclaimed_leaks", counters->reclaimed);
    json_put_int(snapshot, "history_trees_rebuilt", counters->trees_rebuilt);
    json_put_int(snapshot, "history_trees_lost", counters->trees_lost);
    for (enum use_outcome outcome = USE_OFF; outcome < USE_OUTCOME_COUNT; outcome++) {
        char key[48];
        snprintf(key, sizeof key, "history_use_%s", use_outcome_name(outcome));
        json_put_int(snapshot, key, counters->uses[outcome]);
    }
    json_put_int(snapshot, "history_use_unused", counters->measured_unused);
    json_put_int(snapshot, "history_stale_searches", counters->stale_searches);
    json_put(snapshot, "time_to_grant", time_to_grant_json(counters));
}

/* What only some drivers can know is left out under the others: a 0 would be a claim. */
static void put_driver(json_object *snapshot, json_object *status)
{
    json_object *violators = json_get(status, "key_violations", json_type_array);
    json_object *processes = json_get(status, "sharp_an", json_type_array);
    json_object *ufm = json_get(status, "ufm", json_type_object);
    bool answers = !ufm || json_get_bool(ufm, "answers");
    int64_t violations = 0;

    for (size_t i = 0; i < json_length(violators); i++)
        violations += json_get_int(json_object_array_get_idx(violators, i), "count", 0);
    if (violators)
        json_put_int(snapshot, "history_key_violations", violations);
    for (size_t i = 0; i < json_length(processes); i++)
        answers =
            answers && json_has_text(json_object_array_get_idx(processes, i), "state", "answering");
    if (ufm || processes)
        json_put_bool(snapshot, "driver_answers", answers);
}

static void put_source(json_object *snapshot, json_object *source)
{
    if (!source)
        return;
    json_put_int(snapshot, "fabric_age", json_get_int(source, "age", 0));
    json_put_bool(snapshot, "fabric_stale", json_get_text(source, "stale", NULL) != NULL);
    json_put_bool(snapshot, "fabric_readable", !json_get_text(source, "error", NULL));
    json_put_int(snapshot, "lost_leaves", json_get_int(source, "lost_leaves", 0));
}

static void copy_member(json_object *to, json_object *from, const char *key)
{
    json_put(to, key,
             json_is_whole(from) ? json_object_get(json_object_object_get(from, key)) : NULL);
}

static void put_status(json_object *snapshot, const struct reporter *reporter)
{
    static const char *const copied[] = {"version", "driver",   "mode",
                                         "saving",  "watchers", "schedulers"};
    const struct viewer viewer = {.core = reporter->core, .sees_all = true};
    json_object *status = report_status(reporter, false),
                *tenants = view_tenants(&viewer, NULL, NULL);

    for (size_t i = 0; i < COUNT_OF(copied); i++)
        copy_member(snapshot, status, copied[i]);
    if (json_get(status, "etcd", json_type_object))
        copy_member(snapshot, status, "etcd");
    put_driver(snapshot, status);
    put_source(snapshot, json_get(status, "fabric_source", json_type_object));
    copy_member(snapshot, tenants, "default_max_jobs");
    copy_member(snapshot, tenants, "default_max_trees");
    copy_member(snapshot, tenants, "tenants");
    json_object_put(tenants);
    json_object_put(status);
}

static json_object *report_standby(const struct reporter *reporter)
{
    json_object *snapshot = json_object_new_object();

    reporter->add_status(reporter, snapshot, false);
    return snapshot;
}

json_object *report_telemetry(const struct reporter *reporter)
{
    if (!reporter->core)
        return report_standby(reporter);
    const struct core *core = reporter->core;
    int64_t now_us = core_time(core)->wall_us(core_time(core));
    json_object *snapshot = json_object_new_object();
    char host[HOST_NAME_MAX + 1] = "";

    json_put_text(snapshot, "metadata_host", gethostname(host, sizeof host - 1) < 0 ? "" : host);
    json_put_int(snapshot, "metadata_timestamp", now_us / 1000000);
    json_put_int(snapshot, "timestamp", now_us / 1000);
    put_jobs(snapshot, core);
    put_fabric(snapshot, core);
    json_put_int(snapshot, "history_starting_timestamp", reporter->start_time);
    put_counters(snapshot, core_counters(core));
    put_status(snapshot, reporter);
    trials_put_telemetry(snapshot, core);
    json_put(snapshot, "usage", usage_json(core));
    return snapshot;
}
