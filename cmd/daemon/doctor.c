/* sharp_cmd doctor and status. Slurm's facts come from sharp_slurm, which alone links libslurm. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/trial/print.h"
#include "common/child.h"
#include "common/finding.h"
#include "common/health.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/strlist.h"

enum {
    CALL_TIMEOUT_MS = 10000,
    /* Long enough for libslurm to give up on a dead slurmctld by itself, and say so. */
    SLURM_TIMEOUT_MS = 120000,
};

/*
 * Returns whether sharp_slurm succeeded. Both its streams are kept, since only the loader's message
 * shows that it was built for another Slurm release.
 */
static bool run_sharp_slurm(struct buffer *output)
{
    const char *argv[] = {SLURM_HELPER, "doctor", NULL};
    const struct child child = {.argv = argv,
                                .timeout_ms = SLURM_TIMEOUT_MS,
                                .cancel_fd = -1,
                                .output = output,
                                .errors = output};
    int status, problem = child_run(&child, &status);

    if (problem)
        buffer_free(output);
    if (problem == ETIMEDOUT)
        buffer_printf(output, "it did not finish within %d s", SLURM_TIMEOUT_MS / 1000);
    else if (problem)
        buffer_printf(output, "%s", strerror(problem));
    return !problem && status == 0;
}

static json_object *ask_slurm(json_object *findings)
{
    struct buffer output = {0};
    bool succeeded = run_sharp_slurm(&output);
    const char *text = buffer_text(&output), *json = strstr(text, "{\"");
    json_object *report =
        succeeded && json ? json_parse_object(json, strcspn(json, "\n"), NULL) : NULL;
    json_object *found = json_get(report, "findings", json_type_array);

    if (!report)
        finding_fault(findings, "slurm",
                      "install slurm-sharp's plugin for this Slurm release, and check slurm.conf",
                      SLURM_HELPER " does not run: %.*s", (int)strcspn(text, "\n"), text);
    for (size_t i = 0; i < json_length(found); i++)
        json_push(findings, json_object_get(json_object_array_get_idx(found, i)));
    buffer_free(&output);
    return report;
}

static void check_watcher(json_object *findings, json_object *status, const char *cluster)
{
    json_object *watchers = json_get(status, "watchers", json_type_array);

    for (size_t i = 0; i < json_length(watchers); i++) {
        json_object *watcher = json_object_array_get_idx(watchers, i);
        int64_t silent = json_get_int(watcher, "silent_s", 0);
        if (!json_has_text(watcher, "cluster", cluster))
            continue;
        if (json_get_bool(watcher, "awaited") && json_get_bool(watcher, "gone"))
            break;
        if (watcher_is_well(watcher))
            finding_ok(findings, "watcher", "it serves cluster %s", cluster);
        else if (json_get_bool(watcher, "gone"))
            finding_fault(findings, "watcher", watcher_mend,
                          "it has disconnected, and has not come back");
        else
            finding_fault(findings, "watcher", watcher_mend, "it has been silent for %" PRId64 " s",
                          silent);
        return;
    }
    finding_fault(findings, "watcher", watcher_mend,
                  "none has called for cluster %s, so nothing reserves trees for its jobs",
                  cluster);
}

/* Of several controllers, the one that was heard last. */
static json_object *find_steering(json_object *status, const char *cluster)
{
    json_object *all = json_get(status, "steering", json_type_array), *found = NULL;

    for (size_t i = 0; i < json_length(all); i++) {
        json_object *entry = json_object_array_get_idx(all, i);
        if (json_has_text(entry, "cluster", cluster) &&
            json_get_int(entry, "silent_s", 0) <
                json_get_int(found, "silent_s", WATCHER_SILENT_SECONDS))
            found = entry;
    }
    return found;
}

static bool is_plugin_skipped(json_object *status, const char *cluster)
{
    json_object *schedulers = json_get(status, "schedulers", json_type_array);

    for (size_t i = 0; i < json_length(schedulers); i++) {
        json_object *scheduler = json_object_array_get_idx(schedulers, i);
        if (json_has_text(scheduler, "cluster", cluster))
            return json_get_bool(scheduler, "plugin_skipped");
    }
    return false;
}

static void check_steering(json_object *findings, json_object *status, json_object *slurm)
{
    json_object *plugin = json_get(find_steering(status, json_get_text(slurm, "cluster", "")),
                                   "plugin", json_type_object);

    /* health_check has reported it already. */
    if (is_plugin_skipped(status, json_get_text(slurm, "cluster", "")))
        return;
    if (!plugin && json_get_bool(slurm, "names_steering"))
        finding_fault(
            findings, "steering", skipped_plugin_mend,
            "PluginDir names the scheduler plugin, but it is not loaded or cannot reach sharp_am");
    else if (plugin && !json_get_bool(plugin, "on"))
        finding_warning(findings, "steering", "set steer yes in sharp_slurm.conf",
                        "the scheduler plugin is switched off");
    else if (plugin && !json_get_bool(plugin, "current"))
        finding_fault(findings, "steering", "keep the watcher running; slurmctld's log has more",
                      "the scheduler plugin has no current snapshot: %s",
                      json_get_text(plugin, "trouble", "sharp_am has not heard from the watcher"));
    else if (plugin && !json_has_text(plugin, "version", json_get_text(status, "version", "")))
        finding_warning(findings, "steering", "upgrade both, and restart slurmctld",
                        "the scheduler plugin is of release %s, and sharp_am is not",
                        json_get_text(plugin, "version", ""));
    else if (plugin)
        finding_ok(findings, "steering", "the scheduler plugin is loaded in Slurm %s, and current",
                   json_get_text(plugin, "slurm", ""));
}

static void check_set_up(json_object *findings, json_object *status)
{
    json_object *exposed = json_get(status, "exposed_files", json_type_array);
    json_object *unknown = json_get(status, "unknown_names", json_type_array);

    for (size_t i = 0; i < json_length(unknown); i++) {
        json_object *name = json_object_array_get_idx(unknown, i);
        finding_warning(findings, "names", "correct its spelling, or remove it",
                        "%s names the %s %s, which Slurm does not know",
                        json_get_text(name, "setting", ""), json_get_text(name, "kind", ""),
                        json_get_text(name, "name", ""));
    }
    if (!json_has_text(status, "mode", "enforce"))
        finding_warning(findings, "mode", "when you are ready: sharp_cmd mode enforce",
                        "it is %s, so jobs may notice nothing", json_get_text(status, "mode", ""));
    for (size_t i = 0; i < json_length(exposed); i++)
        finding_fault(findings, "secrets", "chmod 600 it on sharp_am's host, and change the secret",
                      "others can read %s", json_as_text(json_object_array_get_idx(exposed, i)));
    if (exposed && json_length(exposed) == 0)
        finding_ok(findings, "secrets", "others cannot read them");
}

static void check_fabric(struct cli *cli, json_object *findings)
{
    json_object *fabric = client_call(&cli->daemon, request_new("fabric"), CALL_TIMEOUT_MS, NULL);
    int64_t unnamed = json_get_int(fabric, "unnamed", 0);

    if (unnamed)
        finding_warning(findings, "adapters",
                        "load the plugin on their nodes, or name them in host_map_file; "
                        "sharp_cmd fabric lists them",
                        "%" PRId64 " name no host, and serve no job", unnamed);
    if (json_get_int(fabric, "aggregation_nodes", 1) == 0)
        finding_fault(findings, "fabric", "enable SHARP in the subnet manager (sharp_enabled 2)",
                      "no switch has an aggregation node");
    json_object_put(fabric);
}

static void check_accounts(struct cli *cli, json_object *findings)
{
    json_object *tenants = client_call(&cli->daemon, request_new("tenants"), CALL_TIMEOUT_MS, NULL);

    if (json_has_text(tenants, "tenant_source", "account"))
        finding_warning(findings, "accounts",
                        "set AccountingStorageEnforce=associations, or tenant_source user",
                        "Slurm accepts any -A, so limits by account can be dodged");
    json_object_put(tenants);
}

static json_object *ask_for_missing(struct cli *cli, const char *hosts, struct error *error)
{
    json_object *request = request_new("topology");

    json_put_text(request, "hosts", hosts);
    json_put_bool(request, "allow_missing", true);
    return client_call(&cli->daemon, request, CALL_TIMEOUT_MS, error);
}

/* The nodes that the fabric does not know by their NodeHostName either. The caller frees the list.
 */
static char *still_missing(struct cli *cli, const char *missing, const char *host_names)
{
    struct strlist nodes = {0}, pairs = {0}, hosts = {0}, unknown = {0}, left = {0};
    json_object *host_of = json_object_new_object();

    hostlist_expand(missing, &nodes, NULL);
    strlist_split(&pairs, host_names, ";=");
    for (size_t i = 0; i + 1 < pairs.count; i += 2)
        json_put_text(host_of, pairs.items[i], pairs.items[i + 1]);
    for (size_t i = 0; i < nodes.count; i++)
        strlist_add(&hosts, json_get_text(host_of, nodes.items[i], nodes.items[i]));
    char *list = hostlist_compress((const char *const *)hosts.items, hosts.count);
    json_object *reply = list && *list ? ask_for_missing(cli, list, NULL) : NULL;
    hostlist_expand(json_get_text(reply, "missing", ""), &unknown, NULL);
    for (size_t i = 0; i < hosts.count; i++)
        if (!reply || strlist_contains(&unknown, hosts.items[i]))
            strlist_add(&left, nodes.items[i]);
    free(list);
    list = hostlist_compress((const char *const *)left.items, left.count);
    json_object_put(reply);
    json_object_put(host_of);
    struct strlist *lists[] = {&nodes, &pairs, &hosts, &unknown, &left};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strlist_free(lists[i]);
    return list;
}

static void check_nodes(struct cli *cli, json_object *findings, const char *nodes,
                        const char *host_names)
{
    static const char mend[] =
        "check their cables, renew topology_file, or name them in host_map_file";
    struct error error;
    json_object *reply = ask_for_missing(cli, nodes, &error);
    char *missing =
        reply ? still_missing(cli, json_get_text(reply, "missing", ""), host_names) : NULL;

    if (!reply && strstr(error.text, "may see the nodes"))
        finding_warning(findings, "nodes", "run doctor as root", "not checked: %s", error.text);
    else if (!reply)
        finding_fault(findings, "nodes", mend, "%s", error.text);
    else if (missing && *missing)
        finding_warning(findings, "nodes", mend, "Slurm has %s, which the fabric lacks", missing);
    else
        finding_ok(findings, "nodes", "the fabric has %.200s", nodes);
    free(missing);
    json_object_put(reply);
}

/* A node that reports no InfiniBand port is not expected in the fabric. */
static void check_infiniband_nodes(struct cli *cli, json_object *findings, json_object *slurm)
{
    const char *nodes = json_get_text(slurm, "nodes", "");
    json_object *request = request_new("infiniband_nodes");

    json_put_text(request, "cluster", json_get_text(slurm, "cluster", NULL));
    json_put_text(request, "hosts", nodes);
    json_object *reply = client_call(&cli->daemon, request, CALL_TIMEOUT_MS, NULL);
    const char *expected = json_get_text(reply, "hosts", nodes);
    if (*nodes && !*expected)
        finding_ok(findings, "nodes", "there is no InfiniBand on %.200s", nodes);
    else
        check_nodes(cli, findings, expected, json_get_text(slurm, "host_names", ""));
    json_object_put(reply);
}

/* Returns the daemon's status, which the caller frees, or NULL. */
static json_object *check_daemon(struct cli *cli, json_object *findings, json_object *slurm)
{
    const char *cluster = json_get_text(slurm, "cluster", NULL),
               *nodes = json_get_text(slurm, "nodes", NULL);
    struct error error;
    json_object *status = client_call(&cli->daemon, request_new("status"), CALL_TIMEOUT_MS, &error);

    if (!status && (strstr(error.text, "standby") || strstr(error.text, "it is not active"))) {
        finding_fault(
            findings, "sharp_am",
            "no daemon that answered is active: mend that cause, and list all in am_address", "%s",
            error.text);
        return NULL;
    }
    if (!status) {
        finding_fault(
            findings, "sharp_am",
            "systemctl start slurm-sharp-am; journalctl -u slurm-sharp-am says why it would not",
            "%s", error.text);
        return NULL;
    }
    finding_ok(findings, "sharp_am", "release %s, driver %s", json_get_text(status, "version", ""),
               json_get_text(status, "driver", ""));
    if (nodes)
        check_infiniband_nodes(cli, findings, slurm);
    if (!json_get_text(slurm, "node", NULL)) { /* the same from every node */
        check_set_up(findings, status);
        health_check(findings, status);
        check_fabric(cli, findings);
        if (json_get_bool(slurm, "any_account"))
            check_accounts(cli, findings);
        if (cluster)
            check_watcher(findings, status, cluster);
        check_steering(findings, status, slurm);
    }
    return status;
}

/* The stages of `sharp_cmd setup`, and the steps between them for a site that goes by hand. */
enum stage {
    STAGE_DAEMON,
    STAGE_WATCHER,
    STAGE_PLUGIN,
    STAGE_OBSERVE,
    STAGE_PILOT,
    STAGE_ENFORCE,
    STAGE_LICENCE,
    STAGE_HOOKS,
    STAGE_STEERING,
    STAGE_COUNT /* stands for no --stage */
};

static const struct {
    const char *name;
    const char *checks; /* that mean nothing before this stage */
    const char *aim, *mend;
} stages[STAGE_COUNT] = {
    {"daemon", "", "sharp_am runs, and knows the fabric", NULL},
    {"watcher", "watcher", "the watcher connects Slurm to sharp_am", NULL},
    {"plugin", "plugin,step", "jobs can ask with --sharp", NULL},
    {"observe", "", "jobs that ask, or switch SHARP on, are recorded", "sharp_cmd mode observe"},
    {"pilot", "", "some jobs get their verdicts", "sharp_cmd mode observe --partitions LIST"},
    {"enforce", "mode", "every job that asks gets its verdict", "sharp_cmd mode enforce"},
    {"licence", "", "Slurm has the licence sharp, and runs job_submit.lua",
     "set Licenses=sharp:N and JobSubmitPlugins=lua in slurm.conf, and restart slurmctld"},
    {"hooks", "", "trees are reserved before a job's first process starts",
     "set PrologSlurmctld and EpilogSlurmctld to sharp_hook, and restart slurmctld"},
    {"steer", "steering", "Slurm chooses nodes that have trees",
     "sharp_cmd setup --stage steer --apply, and leave steer on in sharp_slurm.conf"},
};

static bool is_for_later(json_object *finding, enum stage stage)
{
    for (enum stage later = stage + 1; later < STAGE_COUNT; later++)
        if (comma_list_contains(stages[later].checks, json_get_text(finding, "check", "")))
            return true;
    return false;
}

/* Whether the step has been taken. If one of the first three has not, its checks find a fault. */
static bool is_taken(enum stage stage, json_object *status, json_object *slurm)
{
    json_object *steering = find_steering(status, json_get_text(slurm, "cluster", ""));
    bool on_slurms_side =
        json_get_bool(json_get(slurm, "stages", json_type_object), stages[stage].name);
    bool enforces = json_has_text(status, "mode", "enforce"),
         observes = json_has_text(status, "mode", "observe");

    switch (stage) {
    case STAGE_HOOKS:
    case STAGE_LICENCE:
        return on_slurms_side;
    case STAGE_OBSERVE:
        return observes || enforces;
    case STAGE_PILOT:
        return enforces || (observes && (*json_get_text(status, "enforce_partitions", "") ||
                                         *json_get_text(status, "enforce_accounts", "")));
    case STAGE_ENFORCE:
        return enforces;
    case STAGE_STEERING:
        return json_get_bool(json_get(steering, "plugin", json_type_object), "on");
    default:
        return true;
    }
}

static int64_t count_faults(json_object *findings)
{
    int64_t faults = 0;

    for (size_t i = 0; i < json_length(findings); i++)
        faults += json_has_text(json_object_array_get_idx(findings, i), "status", "fault");
    return faults;
}

/* Drops the findings of later stages, and ends with one on this stage unless a fault says it all.
 */
static void check_stage(json_object *findings, enum stage stage, json_object *status,
                        json_object *slurm)
{
    for (size_t i = json_length(findings); i-- > 0;)
        if (is_for_later(json_object_array_get_idx(findings, i), stage))
            json_object_array_del_idx(findings, i, 1);
    if (count_faults(findings))
        return;
    if (is_taken(stage, status, slurm))
        finding_ok(findings, "stage", "%s: %s", stages[stage].name, stages[stage].aim);
    else
        finding_fault(findings, "stage", stages[stage].mend, "%s is not reached",
                      stages[stage].name);
}

static void print_findings(json_object *findings, const char *node)
{
    const char *after_node = *node ? ": " : "";

    for (size_t i = 0; i < json_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        printf("%s%s%-8s %-11s %s\n", node, after_node, json_get_text(finding, "status", ""),
               json_get_text(finding, "check", ""), json_get_text(finding, "detail", ""));
        if (json_get_text(finding, "mend", NULL))
            printf("%s%s%-8s %-11s %s\n", node, after_node, "",
                   "  to mend:", json_get_text(finding, "mend", ""));
    }
}

static void print_report(json_object *report)
{
    print_findings(json_get(report, "findings", json_type_array),
                   json_get_text(report, "node", ""));
}

static enum exit_status run_doctor(struct cli *cli)
{
    const char *name = cli_option(cli, "stage");
    enum stage stage = name ? STAGE_DAEMON : STAGE_COUNT;

    /* The stage also goes by the name of its check. */
    if (name && !strcmp(name, stages[STAGE_STEERING].checks))
        name = stages[STAGE_STEERING].name;
    while (stage < STAGE_COUNT && strcmp(name, stages[stage].name))
        stage++;
    if (name && stage == STAGE_COUNT)
        return cli_fail(EXIT_USAGE, "there is no stage \"%s\"; see sharp_cmd doctor --help", name);
    json_object *report = json_object_new_object(), *findings = json_object_new_array();
    /* The daemon's host need not have Slurm. */
    json_object *slurm = stage == STAGE_DAEMON ? NULL : ask_slurm(findings);
    json_object *daemon_status = check_daemon(cli, findings, slurm);
    if (name)
        check_stage(findings, stage, daemon_status, slurm);
    json_object_put(daemon_status);
    int64_t faults = count_faults(findings);
    json_put_text(report, "node", json_get_text(slurm, "node", NULL));
    json_put_int(report, "faults", faults);
    json_put(report, "findings", findings);
    json_object_put(slurm);
    enum exit_status status = cli_print(cli, report, print_report);
    return faults ? EXIT_REFUSED : status;
}

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "Check the installation, and say how to mend each fault",
    .details =
        "Run it as root on the controller, and then on the compute nodes:\n"
        "  srun --sharp -N NODES sharp_cmd doctor\n"
        "The exit status is 1 if there is a fault; warnings leave it 0.\n"
        "With --stage it checks all that this stage needs, and leaves out the later ones.\n"
        "STAGE is daemon, watcher, plugin, observe, pilot, enforce, licence, hooks or steer.",
    .options =
        (const struct cli_option[]){
            {"stage", "STAGE", "exit 0 if this stage is reached, and nothing is wrong"},
            {0},
        },
    .calls_daemon = true,
    .run = run_doctor,
};

static void print_fabric_source(json_object *source)
{
    int64_t age = json_get_int(source, "age", 0);
    const char *kind = json_get_text(source, "source", NULL);
    const char *unit = "s";

    if (!kind)
        return;
    if (age >= INT64_C(2) * 24 * 3600) {
        age /= INT64_C(24) * 3600;
        unit = "days";
    } else if (age >= INT64_C(2) * 3600) {
        age /= 3600;
        unit = "hours";
    } else if (age >= 120) {
        age /= 60;
        unit = "minutes";
    }
    if (!strcmp(kind, "file"))
        printf("The fabric is from topology_file, written");
    else if (!strcmp(kind, "opensm"))
        printf("The fabric is from OpenSM's file, written");
    else if (!strcmp(kind, "ufm"))
        printf("The fabric is from UFM, last read");
    else
        printf("The fabric is from discovery, last seen");
    printf(" %" PRId64 " %s ago.\n", age, unit);
}

static void print_status(json_object *status)
{
    json_object *watchers = json_object_new_array(), *findings = json_object_new_array();

    printf("sharp_am %s, driver %s, mode ", json_get_text(status, "version", ""),
           json_get_text(status, "driver", ""));
    print_mode(status);
    print_fabric_source(json_get(status, "fabric_source", json_type_object));
    print_drain_summary(status);
    print_last_trial(status);
    health_check_watchers(watchers, status);
    for (size_t i = 0; i < json_length(watchers); i++)
        puts(json_get_text(json_object_array_get_idx(watchers, i), "detail", ""));
    json_object_put(watchers);
    health_check(findings, status);
    print_findings(findings, "");
    json_object_put(findings);
}

static enum exit_status run_status(struct cli *cli)
{
    return call_and_print(cli, request_new("status"), print_status);
}

const struct verb status_verb = {
    .name = "status",
    .summary = "Show whether the daemon, its driver and its watchers are well",
    .calls_daemon = true,
    .run = run_status,
};
