#include "common/health.h"

#include <inttypes.h>

#include "common/buffer.h"
#include "common/finding.h"
#include "common/remedy.h"

const char watcher_mend[] =
    "on the controller: systemctl enable --now slurm-sharp-watch; it must run as SlurmUser, "
    "who must be sharp_am's slurm_user";

const char skipped_plugin_mend[] =
    "after an upgrade of Slurm, run packaging/build-steer in slurm-sharp's source, install its "
    "package, and restart slurmctld; otherwise see slurmctld's log";

bool watcher_is_well(json_object *watcher)
{
    return json_get_int(watcher, "silent_s", 0) < WATCHER_SILENT_SECONDS &&
           !json_get_bool(watcher, "gone");
}

void health_check_watchers(json_object *findings, json_object *status)
{
    static const char heard[] = "The watcher of cluster %s was last heard %" PRId64 " s ago.";
    json_object *watchers = json_get(status, "watchers", json_type_array);

    if (json_length(watchers) == 0)
        finding_fault(findings, "watcher", watcher_mend,
                      "No watcher has called, so nothing reserves trees for jobs.");
    for (size_t i = 0; i < json_length(watchers); i++) {
        json_object *watcher = json_object_array_get_idx(watchers, i);
        const char *cluster = json_get_text(watcher, "cluster", "");
        int64_t silent = json_get_int(watcher, "silent_s", 0);
        if (json_get_bool(watcher, "awaited") && !watcher_is_well(watcher))
            finding_fault(findings, "watcher", watcher_mend,
                          "The watcher of cluster %s has not reported its running jobs since "
                          "sharp_am started, so their trees may count as free.",
                          cluster);
        else if (json_get_bool(watcher, "awaited"))
            finding_warning(findings, "watcher", "if this lasts, see the watcher's log",
                            "The watcher of cluster %s has yet to report its running jobs, so "
                            "its new jobs get no trees.",
                            cluster);
        else if (watcher_is_well(watcher))
            finding_ok(findings, "watcher", heard, cluster, silent);
        else if (json_get_bool(watcher, "gone"))
            finding_fault(findings, "watcher", watcher_mend,
                          "The watcher of cluster %s has disconnected, and has not come back.",
                          cluster);
        else
            finding_fault(findings, "watcher", watcher_mend, heard, cluster, silent);
    }
}

static void check_driver(json_object *findings, json_object *status)
{
    json_object *ufm = json_get(status, "ufm", json_type_object);
    json_object *processes = json_get(status, "sharp_an", json_type_array);

    if (ufm && json_get_bool(ufm, "answers"))
        finding_ok(findings, "ufm", "%s answers", json_get_text(ufm, "url", ""));
    else if (ufm)
        finding_fault(findings, "ufm", "check ufm_url, ufm_token_file and ufm_ca_file", "%s",
                      json_get_text(ufm, "last_error", "it has not answered yet"));
    const char *sign = json_get_text(ufm, "takes_no_reservations", NULL);
    if (sign && !json_has_text(ufm, "flow", "pkey"))
        finding_fault(findings, "ufm_flow", "set ufm_flow to auto or pkey, and set ufm_pkey_pool",
                      "%s", sign);
    else if (sign && !json_get_bool(ufm, "has_pkey_pool"))
        finding_warning(findings, "ufm_flow",
                        "set ufm_pkey_pool, unless all hosts are in tenants' PKeys",
                        "%s, so hosts that are in no PKey are refused", sign);
    else if (sign)
        finding_ok(findings, "ufm_flow", "%s, so jobs get PKeys", sign);
    for (size_t i = 0; i < json_length(processes); i++) {
        json_object *process = json_object_array_get_idx(processes, i);
        if (!json_has_text(process, "state", "answering"))
            finding_fault(findings, "sharp_an", "start it, with the same am_key", "%s is %s",
                          json_get_text(process, "address", ""),
                          json_get_text(process, "state", ""));
    }
}

static void check_rest(json_object *findings, json_object *status)
{
    json_object *rest = json_get(status, "rest", json_type_object);
    const char *tokens_error = json_get_text(rest, "tokens_error", NULL);
    const char *tls_error = json_get_text(rest, "tls_error", NULL);

    if (tokens_error)
        finding_fault(findings, "rest", "mend the file; only its sound lines admit anyone", "%s",
                      tokens_error);
    if (tls_error)
        finding_fault(findings, "rest", "mend the files; the last sound pair is still served", "%s",
                      tls_error);
}

static void check_standby(json_object *findings, json_object *status)
{
    json_object *etcd = json_get(status, "etcd", json_type_object);
    json_object *standbys = json_get(etcd, "standbys", json_type_array);
    json_object *unready = json_get(etcd, "unready", json_type_array);

    if (json_get_bool(etcd, "uncompacted"))
        finding_warning(findings, "etcd",
                        "start etcd with --auto-compaction-mode revision "
                        "--auto-compaction-retention 1000",
                        "nobody has compacted its history of late, so it may fill its quota");
    for (size_t i = 0; i < json_length(unready); i++) {
        json_object *standby = json_object_array_get_idx(unready, i);
        finding_fault(findings, "standby", "give both hosts the same settings and fabric files",
                      "%s is not ready: %s", json_get_text(standby, "name", ""),
                      json_get_text(standby, "problem", ""));
    }
    if (json_length(standbys))
        finding_ok(findings, "standby", "%s is active, and %s stands by",
                   json_get_text(etcd, "active", ""),
                   json_object_get_string(json_object_array_get_idx(standbys, 0)));
    else if (etcd && !json_length(unready))
        finding_warning(findings, "standby", "start sharp_am on a second host",
                        "%s is active, and no daemon stands by", json_get_text(etcd, "active", ""));
}

static void check_schedulers(json_object *findings, json_object *status)
{
    json_object *schedulers = json_get(status, "schedulers", json_type_array);

    for (size_t i = 0; i < json_length(schedulers); i++) {
        json_object *scheduler = json_object_array_get_idx(schedulers, i);
        if (!json_get_bool(scheduler, "plugin_skipped"))
            continue;
        finding_fault(findings, "steering", skipped_plugin_mend,
                      "slurmctld of cluster %s has skipped the scheduler plugin, or the plugin "
                      "cannot reach sharp_am, so nodes are chosen with no regard to trees",
                      json_get_text(scheduler, "cluster", ""));
    }
}

static void check_contradiction(json_object *findings, json_object *status, const char *topic,
                                const char *kind, const char *what, const char *mend)
{
    json_object *found =
        json_get(json_get(status, "nodes", json_type_object), kind, json_type_object);
    json_object *examples = json_get(found, "examples", json_type_array);
    int64_t count = json_get_int(found, "count", 0);
    struct buffer names = {0};
    size_t named = 0;

    for (; named < json_length(examples) && named < 8; named++)
        buffer_printf(&names, "%s%s", named ? ", " : ": ",
                      json_object_get_string(json_object_array_get_idx(examples, named)));
    if (named && (int64_t)named < count)
        buffer_printf(&names, ", ...");
    if (count)
        finding_warning(findings, topic, mend, "%s (%" PRId64 ")%s", what, count,
                        buffer_text(&names));
    buffer_free(&names);
}

static void check_fabric_source(json_object *findings, json_object *source)
{
    const char *stale = json_get_text(source, "stale", NULL);
    int64_t lost_leaves = json_get_int(source, "lost_leaves", 0);

    if (stale)
        finding_warning(findings, "fabric",
                        "restart sharp_am with no topology_file, so that it finds a live source",
                        "the fabric is stale: %s", stale);
    if (lost_leaves)
        finding_warning(findings, "fabric",
                        "sharp_cmd history names them; if they are gone for good, restart sharp_am",
                        "leaf switches are lost: %" PRId64, lost_leaves);
}

void health_check(json_object *findings, json_object *status)
{
    const char *source =
        json_get_text(json_get(status, "fabric_source", json_type_object), "error", NULL);
    const char *telemetry =
        json_get_text(json_get(status, "telemetry", json_type_object), "error", NULL);
    json_object *etcd = json_get(status, "etcd", json_type_object);

    if (!json_get_bool(status, "saving") && etcd)
        finding_fault(findings, "state", "mend etcd; the daemon then saves again by itself",
                      "The state cannot be saved, so new grants are refused: %s",
                      json_get_text(etcd, "save_error", "the log has the cause"));
    else if (!json_get_bool(status, "saving"))
        finding_fault(findings, "state", "make room in persistent_dir; the log has the cause",
                      "The state cannot be saved, so new grants are refused");
    if (source)
        finding_warning(findings, "fabric", "correct that, then: sharp_cmd fabric --refresh",
                        "changes go unseen: %s", source);
    check_fabric_source(findings, json_get(status, "fabric_source", json_type_object));
    if (telemetry)
        finding_warning(findings, "telemetry",
                        "correct telemetry_file_path; its unit lets sharp_am write only in "
                        "/var/log/slurm-sharp",
                        "%s", telemetry);
    if (json_get_int(status, "log_lines_dropped", 0))
        finding_warning(findings, "log", "see to whatever reads it",
                        "%" PRId64 " lines were dropped since the start",
                        json_get_int(status, "log_lines_dropped", 0));
    check_contradiction(findings, status, "ports", "ports_down",
                        "down on their nodes, but up in the fabric's source",
                        "check their cables, or renew topology_file; no job gets them meanwhile");
    check_contradiction(findings, status, "ports", "ports_not_in_fabric",
                        "active beside a GPU, but not in the fabric's source",
                        "renew topology_file, unless they are on another fabric");
    check_contradiction(findings, status, "nodes", "without_plugin",
                        "without the plugin, so their jobs get no SHARP",
                        "install or upgrade the plugin there, and restart slurmd; if that is done, "
                        "the node's syslog says why it cannot report");
    remedy_check_faults(findings, status);
    check_driver(findings, status);
    check_rest(findings, status);
    check_standby(findings, status);
    check_schedulers(findings, status);
}
