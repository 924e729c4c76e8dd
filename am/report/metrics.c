#include "am/report/metrics.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define PREFIX "sharp_am_"

struct metric;
typedef void samples_fn(const struct metric *metric, json_object *snapshot, struct buffer *out);

/* A name that ends in _total is a counter's. */
struct metric {
    const char *name;
    samples_fn *samples;
    const char *key, *detail; /* in the snapshot; each samples_fn says how it reads them */
    const char *help;
};

static void put_label(struct buffer *out, const char *before, const char *name, const char *value)
{
    bool is_tenant = !strcmp(name, "tenant"); /* one series, however its jobs spell it */

    buffer_printf(out, "%s%s=\"", before, name);
    for (const char *at = value; *at; at++) {
        char letter = (char)(is_tenant ? tolower((unsigned char)*at) : *at);
        if (strchr("\\\"\n", letter))
            buffer_append(out, "\\", 1);
        buffer_append(out, letter == '\n' ? "n" : &letter, 1);
    }
    buffer_append(out, "\"", 1);
}

/* A member whose name ends in _ms is given in seconds. */
static void put_value(struct buffer *out, json_object *object, const char *key)
{
    int64_t value = json_object_get_int64(json_object_object_get(object, key));
    size_t length = strlen(key);

    if (length > 3 && !strcmp(key + length - 3, "_ms"))
        buffer_printf(out, " %" PRId64 ".%03d\n", value / 1000, (int)(value % 1000));
    else
        buffer_printf(out, " %" PRId64 "\n", value);
}

static void plain(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    if (!json_object_object_get(snapshot, metric->key))
        return;
    buffer_printf(out, PREFIX "%s", metric->name);
    put_value(out, snapshot, metric->key);
}

static void info(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    buffer_printf(out, PREFIX "%s", metric->name);
    put_label(out, "{", "version", json_get_text(snapshot, "version", ""));
    put_label(out, ",", "driver", json_get_text(snapshot, "driver", ""));
    put_label(out, ",", "mode", json_get_text(snapshot, "mode", ""));
    buffer_printf(out, "} 1\n");
}

/* The members whose names start with the key; the rest of each is the label `detail`. */
static void by_suffix(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    size_t length = strlen(metric->key);

    json_object_object_foreach(snapshot, key, value) {
        (void)value;
        if (strncmp(key, metric->key, length))
            continue;
        buffer_printf(out, PREFIX "%s", metric->name);
        put_label(out, "{", metric->detail, key + length);
        buffer_append(out, "}", 1);
        put_value(out, snapshot, key);
    }
}

static void put_mode(struct buffer *out, const char *before, bool observed)
{
    buffer_printf(out, "%smode=\"%s\"}", before, observed ? "observed" : "enforced");
}

/* The key is for enforced jobs, and the detail for observed ones. */
static void by_mode(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    for (int observed = 0; observed < 2; observed++) {
        buffer_printf(out, PREFIX "%s", metric->name);
        put_mode(out, "{", observed);
        put_value(out, snapshot, observed ? metric->detail : metric->key);
    }
}

static void by_reason(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    for (int observed = 0; observed < 2; observed++) {
        json_object *reasons =
            json_get(snapshot, observed ? metric->detail : metric->key, json_type_object);
        if (!reasons)
            continue;
        json_object_object_foreach(reasons, reason, count) {
            (void)count;
            buffer_printf(out, PREFIX "%s", metric->name);
            put_label(out, "{", "reason", reason);
            put_mode(out, ",", observed);
            put_value(out, reasons, reason);
        }
    }
}

/* The member `detail` of each row in the array. A limit of 0 is none, and has no sample. */
/* Only then do rows need their cluster as a label, so other sites' series keep their names. */
static bool has_several_clusters(json_object *rows)
{
    for (size_t i = 1; i < json_length(rows); i++)
        if (strcmp(json_get_text(json_object_array_get_idx(rows, i), "cluster", ""),
                   json_get_text(json_object_array_get_idx(rows, 0), "cluster", "")))
            return true;
    return false;
}

static void by_row(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    json_object *rows = json_get(snapshot, metric->key, json_type_array);
    const char *label = "tenant";

    if (!strcmp(metric->key, "watchers") || !strcmp(metric->key, "schedulers"))
        label = "cluster";
    if (!strcmp(metric->key, "reported_faults"))
        label = "place";
    bool names_cluster = !strcmp(label, "tenant") && has_several_clusters(rows);
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        if (!strncmp(metric->detail, "max_", 4) && json_get_int(row, metric->detail, 0) == 0)
            continue;
        buffer_printf(out, PREFIX "%s", metric->name);
        put_label(out, "{", label, json_get_text(row, label, ""));
        if (names_cluster)
            put_label(out, ",", "cluster", json_get_text(row, "cluster", ""));
        if (json_get(row, "observed", json_type_boolean))
            put_mode(out, ",", json_get_bool(row, "observed"));
        else
            buffer_append(out, "}", 1);
        put_value(out, row, metric->detail);
    }
}

static void histogram(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    json_object *times = json_get(snapshot, metric->key, json_type_object);
    json_object *buckets = json_get(times, "buckets", json_type_array);

    for (size_t i = 0; i < json_length(buckets); i++) {
        json_object *bucket = json_object_array_get_idx(buckets, i);
        buffer_printf(out, PREFIX "%s_bucket{le=\"%g\"}", metric->name,
                      (double)json_get_int(bucket, "within_ms", 0) / 1000);
        put_value(out, bucket, "count");
    }
    buffer_printf(out, PREFIX "%s_bucket{le=\"+Inf\"}", metric->name);
    put_value(out, times, "count");
    buffer_printf(out, PREFIX "%s_sum", metric->name);
    put_value(out, times, "sum_ms");
    buffer_printf(out, PREFIX "%s_count", metric->name);
    put_value(out, times, "count");
}

static void active(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    buffer_printf(out, PREFIX "%s %d\n", metric->name, !json_get_text(snapshot, "standby", NULL));
}

/* A member of "etcd". An array counts as its length. */
static void of_etcd(const struct metric *metric, json_object *snapshot, struct buffer *out)
{
    json_object *etcd = json_get(snapshot, "etcd", json_type_object);
    json_object *array = json_get(etcd, metric->key, json_type_array);

    if (array)
        buffer_printf(out, PREFIX "%s %zu\n", metric->name, json_length(array));
    else if (etcd)
        plain(metric, etcd, out);
}

/* All that a standby has. */
static const struct metric role_metrics[] = {
    {"active", active, NULL, NULL, "1 for the daemon that serves, and 0 for a standby."},
    {"standby_ready", plain, "standby_ready", NULL,
     "1 while this standby has proved that it could serve."},
};

static const struct metric metrics[] = {
    {"info", info, NULL, NULL, "The release, the driver and the mode."},
    {"start_time_seconds", plain, "history_starting_timestamp", NULL, "When the daemon started."},
    {"saving", plain, "saving", NULL, "0 while the state cannot be saved, and grants are refused."},
    {"ready_standbys", of_etcd, "standbys", NULL,
     "Standbys that have proved that they could serve."},
    {"unready_standbys", of_etcd, "unready", NULL, "Standbys that have not."},
    {"etcd_uncompacted", of_etcd, "uncompacted", NULL, "1 while nobody compacts etcd's history."},
    {"driver_answers", plain, "driver_answers", NULL, "0 while UFM or a sharp_an does not answer."},
    {"watcher_silent_seconds", by_row, "watchers", "silent_s",
     "Since a cluster's watcher was last heard."},
    {"scheduler_plugin_skipped", by_row, "schedulers", "plugin_skipped",
     "1 while slurmctld runs without the scheduler plugin that its PluginDir names."},
    {"nodes_without_plugin", plain, "nodes_without_plugin", NULL,
     "Nodes whose slurmd has not loaded the plugin."},
    {"active_jobs", plain, "active_jobs", NULL, "Jobs that hold a grant."},
    {"active_sat_jobs", plain, "active_sat_jobs", NULL, "Jobs that hold streaming trees."},
    {"active_trees", plain, "active_trees", NULL, "Trees that those jobs hold."},
    {"active_jobs_by_hcas", by_suffix, "active_jobs_num_hcas_histogram_bucket_", "up_to",
     "Jobs by their number of adapters; each is counted once."},
    {"active_jobs_by_tree_level", by_suffix, "trees_level_histogram_bucket_", "level",
     "Jobs by the height of their tallest tree; 0 is a single leaf."},
    {"observed_jobs", plain, "observed_jobs", NULL, "Observed jobs that would hold a grant."},
    {"waiting_jobs", plain, "waiting_jobs", NULL, "Jobs that wait for trees."},
    {"releasing_grants", plain, "releasing_grants", NULL, "Ended jobs' grants not yet removed."},
    {"stuck_grants", plain, "stuck_grants", NULL, "Those that the driver has failed to remove."},
    {"drained_places", plain, "drained_places", NULL, "Drained switches, cables and adapters."},
    {"reported_fault_time_seconds", by_row, "reported_faults", "time",
     "When NVIDIA's manager refused that adapter or, for the place all, did not answer."},
    {"fabric_age_seconds", plain, "fabric_age", NULL,
     "Since the fabric's file was written, or since the last good look."},
    {"fabric_stale", plain, "fabric_stale", NULL, "1 while nothing keeps the fabric up to date."},
    {"fabric_readable", plain, "fabric_readable", NULL,
     "0 while the fabric's file is damaged, or its discovery fails."},
    {"lost_leaves", plain, "lost_leaves", NULL, "Leaf switches that were seen, and are gone."},
    {"agg_nodes", plain, "agg_nodes", NULL, "Aggregation nodes in the fabric."},
    {"agg_nodes_in_invalid_state", plain, "agg_nodes_in_invalid_state", NULL,
     "Those that are kept out of trees."},
    {"grants_total", by_mode, "history_grants", "history_observed_grants", "Grants."},
    {"releases_total", by_mode, "history_releases", "history_observed_releases", "Releases."},
    {"refusals_total", by_reason, "history_refusals", "history_observed_refusals", "Refusals."},
    {"grant_uses_total", by_suffix, "history_use_", "outcome",
     "Granted jobs by what became of their trees, where that was reported."},
    {"stale_searches_total", plain, "history_stale_searches", NULL,
     "Searches for trees that were made again, since the ledger had changed meanwhile."},
    {"denied_reservations_total", plain, "history_denied_reservations", NULL,
     "Refused requests to make or change a reservation."},
    {"denied_jobs_by_reservations_total", plain, "history_denied_jobs_by_reservations", NULL,
     "Jobs refused as not_entitled."},
    {"denied_jobs_by_resource_limit_total", plain, "history_denied_jobs_by_resource_limit", NULL,
     "Jobs refused as tenant_limit, hca_limit, switch_full or no_links."},
    {"reclaimed_leaks_total", plain, "history_reclaimed_leaks", NULL,
     "Grants taken back from ended jobs that no epilog had released."},
    {"key_violations_total", plain, "history_key_violations", NULL,
     "Wrong keys shown to aggregation nodes."},
    {"trees_rebuilt_total", plain, "history_trees_rebuilt", NULL,
     "Trees rebuilt after the fabric changed."},
    {"trees_lost_total", plain, "history_trees_lost", NULL, "Trees that could not be rebuilt."},
    {"time_to_grant_seconds", histogram, "time_to_grant", NULL,
     "From a request's arrival to its grant, any wait for trees included."},
    {"tenant_jobs", by_row, "tenants", "jobs", "Jobs that count against a tenant's limit."},
    {"tenant_max_jobs", by_row, "tenants", "max_jobs", "That limit, where there is one."},
    {"tenant_trees", by_row, "tenants", "trees", "Trees that count against a tenant's limit."},
    {"tenant_max_trees", by_row, "tenants", "max_trees", "That limit, where there is one."},
    {"tenant_tree_seconds_total", by_row, "usage", "tree_ms",
     "Trees held, times how long. It survives restarts."},
    {"tenant_grants_total", by_row, "usage", "grants", "A tenant's grants, across restarts."},
    {"tenant_refusals_total", by_row, "usage", "refusals", "A tenant's refusals, across restarts."},
};

static const char *type_of(const struct metric *metric)
{
    const char *ending = strrchr(metric->name, '_');

    if (metric->samples == histogram)
        return "histogram";
    return ending && !strcmp(ending, "_total") ? "counter" : "gauge";
}

static void write_table(const struct metric *table, size_t count, json_object *snapshot,
                        struct buffer *out)
{
    for (const struct metric *metric = table; metric < table + count; metric++) {
        buffer_printf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", metric->name,
                      metric->help, metric->name, type_of(metric));
        metric->samples(metric, snapshot, out);
    }
}

void metrics_write(json_object *snapshot, struct buffer *out)
{
    write_table(role_metrics, COUNT_OF(role_metrics), snapshot, out);
    if (!json_get_text(snapshot, "standby", NULL))
        write_table(metrics, COUNT_OF(metrics), snapshot, out);
}
