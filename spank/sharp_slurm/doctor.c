/* Slurm's side of `sharp_cmd doctor`. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/finding.h"
#include "common/wire/seal.h"
#include "spank/controller.h"
#include "spank/plugin/plugin.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    CALL_TIMEOUT_MS = 5000
};

static json_object *findings;

/* The value of a "Key = value" line, or "". Newer releases number some, as Key[0]. */
static const char *value_of(const char *configuration, const char *key, const char *holding,
                            char value[PATH_MAX])
{
    *value = '\0';
    for (const char *line = configuration; (line = strchr(line, '\n')) && *++line;) {
        size_t length = strlen(key);
        const char *equals = line + strcspn(line, "=\n");
        if (strncmp(line, key, length) || !strchr(" [", line[length]) || *equals != '=' ||
            !equals[1])
            continue;
        snprintf(value, PATH_MAX, "%.*s", (int)strcspn(equals + 2, "\n"), equals + 2);
        if (!strcmp(value, "(null)"))
            *value = '\0';
        if (strstr(value, holding))
            break;
    }
    return value;
}

static bool names_steering(const char *configuration)
{
    char value[PATH_MAX];

    return strstr(value_of(configuration, "PluginDir", "", value), PACKAGE_NAME "/steer") != NULL;
}

static bool names_hook(const char *configuration, const char *key, char path[PATH_MAX])
{
    return strstr(basename(value_of(configuration, key, "sharp_", path)), "sharp_hook") != NULL;
}

/* The hooks are optional, but only sharp_hook runs the site's scripts of sharp_slurm.conf. */
static void check_hook(const char *configuration, const char *key, const char *setting,
                       const char *scripts)
{
    char path[PATH_MAX];
    bool is_ours = names_hook(configuration, key, path);

    if (is_ours && access(path, X_OK) < 0)
        finding_fault(findings, "hooks", "install it there, or correct slurm.conf",
                      "%s=%s cannot be run: %s", key, path, strerror(errno));
    else if (is_ours)
        finding_ok(findings, "hooks", "%s=%s", key, path);
    else if (scripts)
        finding_fault(findings, "hooks", "name your script in slurm.conf again, or name sharp_hook",
                      "nothing runs %s, since %s is not sharp_hook", setting, key);
    else if (strstr(basename(path), "sharp_slurm"))
        finding_warning(
            findings, "hooks", "name sharp_hook instead",
            "%s is sharp_slurm, which fails every job if it cannot load after an upgrade of Slurm",
            key);
}

static void check_slurm_settings(const char *configuration, const struct site *site)
{
    char value[PATH_MAX];

    check_hook(configuration, "PrologSlurmctld", "site_prolog", site->site_prolog);
    check_hook(configuration, "EpilogSlurmctld", "site_epilog", site->site_epilog);
    if (strstr(value_of(configuration, "PrologFlags", "", value), "RunInJob"))
        finding_warning(findings, "hooks", "leave the alert SharpEpilogsLost out",
                        "with PrologFlags=RunInJob, only the watcher sees a job end or shrink");
}

static void check_munge(const struct site *site)
{
    json_object *message = json_object_new_object();
    struct error error;
    struct sealer sealer = sealer_of_host(site->slurm_conf, site->munge_socket);
    json_object *sealed = seal_request(&sealer, message, geteuid(), &error);

    if (sealed && sealer.uses_sack)
        finding_ok(findings, "auth/slurm", "Slurm signs requests, and no munged is used");
    else if (sealed)
        finding_ok(findings, "munge", "munged answers");
    else if (sealer.uses_sack)
        finding_fault(findings, "auth/slurm", "start sackd, slurmd or slurmctld on this host", "%s",
                      error.text);
    else
        finding_fault(findings, "munge", "start munged, or set munge_socket", "%s", error.text);
    json_object_put(sealed);
    json_object_put(message);
}

static void check_address(const struct site *site)
{
    struct client client = site_client(site, NULL);
    struct error error;
    json_object *reply = client_call(&client, request_new("status"), CALL_TIMEOUT_MS, &error);

    if (!reply)
        finding_fault(
            findings, "am_address",
            "start sharp_am, open its port, give both hosts one key, or correct am_address", "%s",
            error.text);
    else if (strchr(client.address, '/'))
        finding_warning(findings, "am_address", "set am_address to HOST:PORT",
                        "%s is a Unix socket, which other hosts cannot reach", client.address);
    else
        finding_ok(findings, "am_address", "jobs here reach sharp_am at %s", client.address);
    json_object_put(reply);
}

/* Finds the mark that the plugin carries, since loading one of another release could crash. */
static int read_release(const char *path, char *release, size_t size, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    const char *mark = NULL;
    size_t capacity;

    if (!file)
        return fail(error, "%s", strerror(errno));
    while (!mark && getdelim(&text, &capacity, '\0', file) > 0)
        mark = strstr(text, PLUGIN_MARK);
    if (mark)
        snprintf(release, size, "%s", mark + strlen(PLUGIN_MARK));
    free(text);
    fclose(file);
    if (!mark)
        return fail(error, "it is not slurm-sharp's plugin");
    return 0;
}

static void check_file(const char *path, const char *slurm_version)
{
    static const char mend[] =
        "install the plugin for this Slurm release, and name it in plugstack.conf";
    struct error error;
    char release[16];

    if (*path != '/')
        finding_warning(findings, "plugin", "give its whole path in plugstack.conf",
                        "%s is left to Slurm's PluginDir, and was not checked", path);
    else if (read_release(path, release, sizeof release, &error) < 0)
        finding_fault(findings, "plugin", mend, "%s: %s", path, error.text);
    else if (strncmp(release, slurm_version, strlen(release)))
        finding_fault(findings, "plugin", mend, "%s is built for Slurm %s, and this is %s", path,
                      release, slurm_version);
    else
        finding_ok(findings, "plugin", "%s", path);
}

/* Finds our plugin as Slurm would, and checks it. Gives its arguments, which the caller frees. */
static void check_plugin(const char *plugstack_conf, const char *slurm_version,
                         struct strlist *arguments)
{
    struct strlist line = {0};

    site_find_plugin_line(plugstack_conf, &line);
    if (!line.count) {
        finding_fault(findings, "plugin", "add the line of slurm-conf/plugstack.conf to it",
                      "%s does not name spank_sharp.so", plugstack_conf);
        return;
    }
    check_file(line.items[1], slurm_version);
    if (strcmp(line.items[0], "optional"))
        finding_warning(findings, "plugin", "make it optional",
                        "it is %s, so after an upgrade of Slurm no job would start", line.items[0]);
    for (size_t i = 2; i < line.count; i++)
        strlist_add(arguments, line.items[i]);
    strlist_free(&line);
}

static void report_faults(const struct site *site)
{
    for (size_t i = 0; i < site->faults.count; i++)
        finding_fault(findings, "settings", "correct it; `sharp_slurm settings` lists all", "%s",
                      site->faults.items[i]);
}

/* The plugin's settings may differ from ours, and are what jobs live by. */
static void check_as_plugin(const char *configuration, const struct site *own)
{
    const char *slurm_conf = getenv("SLURM_CONF");
    char plugstack[PATH_MAX], version[PATH_MAX], beside[PATH_MAX];
    struct strlist arguments = {0};
    struct site site = {0};

    /* By default, plugstack.conf lies beside slurm.conf. */
    if (!*value_of(configuration, "PlugStackConfig", "", plugstack)) {
        if (!slurm_conf)
            slurm_conf = value_of(configuration, "SLURM_CONF", "", beside);
        snprintf(plugstack, sizeof plugstack, "%.*splugstack.conf",
                 (int)(basename(slurm_conf) - slurm_conf), slurm_conf);
    }
    check_plugin(plugstack, value_of(configuration, "SLURM_VERSION", "", version), &arguments);
    const struct site *in_force = own;
    if (arguments.count && site_load(&site, NULL, (int)arguments.count, arguments.items) == 0)
        in_force = &site;
    report_faults(&site);
    check_munge(in_force);
    check_address(in_force);
    site_free(&site);
    strlist_free(&arguments);
}

static void check_step(void)
{
    /* The plugin on a node takes srun's message out of the environment. */
    if (getenv(STEP_VERDICTS_VARIABLE))
        finding_fault(findings, "step",
                      "install the plugin on this node, name it in the node's plugstack.conf, and "
                      "restart slurmd",
                      "srun has the plugin and this node does not, so --sharp is ignored here");
    else if (getenv("SHARP_GRANT"))
        finding_ok(findings, "step", "the plugin ran here, and said %s", getenv("SHARP_GRANT"));
    else
        finding_warning(findings, "step", "run this under srun --sharp, where the mode is enforce",
                        "SHARP_GRANT is not set");
}

/* A licence that slurmdbd keeps shows in slurm.conf only as a TRES. */
static bool has_licence(const char *configuration)
{
    char value[PATH_MAX];
    struct strlist names = {0};

    strlist_split(&names, value_of(configuration, "Licenses", "", value), ",;:*");
    bool has = strlist_contains(&names, "sharp") ||
               strstr(value_of(configuration, "AccountingStorageTRES", "", value), "license/sharp");
    strlist_free(&names);
    return has;
}

/* Which steps of the roll-out have been taken on Slurm's side, by their names in --stage. */
static json_object *stages_json(const char *configuration)
{
    json_object *stages = json_object_new_object();
    char value[PATH_MAX];

    json_put_bool(stages, "hooks",
                  names_hook(configuration, "PrologSlurmctld", value) &&
                      names_hook(configuration, "EpilogSlurmctld", value));
    json_put_bool(stages, "licence",
                  has_licence(configuration) &&
                      strstr(value_of(configuration, "JobSubmitPlugins", "", value), "lua"));
    return stages;
}

/* `node` is the one that this runs on in a step, and otherwise NULL. */
static void describe_cluster(json_object *report, const struct site *site,
                             const char *configuration, const char *nodes, const char *node)
{
    struct buffer host_names = {0};
    char value[PATH_MAX];

    json_put_text(report, "cluster", value_of(configuration, "ClusterName", "", value));
    value_of(configuration, "AccountingStorageEnforce", "", value);
    json_put_bool(report, "any_account", !strstr(value, "associations"));
    json_put_text(report, "nodes", nodes);
    json_put_text(report, "node", node);
    json_put_bool(report, "names_steering", site->steer && names_steering(configuration));
    json_put(report, "stages", stages_json(configuration));
    controller_host_names(NULL, &host_names, NULL);
    json_put_text(report, "host_names", buffer_text(&host_names));
    buffer_free(&host_names);
}

/* In a step this checks the step's own node, and otherwise the whole cluster. */
static int check_cluster(json_object *report, const char *configuration, const struct site *site,
                         struct error *error)
{
    const char *node = getenv("SLURMD_NODENAME");

    if (node && getenv("SLURM_STEP_ID")) {
        describe_cluster(report, site, configuration, node, node);
        check_as_plugin(configuration, site);
        check_step();
        return 0;
    }
    char *nodes = controller_nodes(error);
    if (!nodes)
        return -1;
    describe_cluster(report, site, configuration, nodes, NULL);
    free(nodes);
    check_as_plugin(configuration, site);
    check_slurm_settings(configuration, site);
    return 0;
}

static void check_with_slurmctld(json_object *report, const struct site *site)
{
    struct error error;
    char *configuration = controller_configuration(&error);

    if (!configuration || check_cluster(report, configuration, site, &error) < 0) {
        finding_fault(findings, "slurm",
                      "start slurmctld and munged, or set slurm_conf; under PrivateData, run "
                      "this as root",
                      "%s", error.text);
        check_munge(site);
    }
    free(configuration);
}

static void check_readable(void)
{
    char buffer[PATH_MAX];
    const char *path = site_locate(NULL, buffer);
    struct stat status;

    if (!path)
        path = SITE_FILE_INSTALLED;
    if (stat(path, &status) == 0 && !(status.st_mode & S_IROTH))
        finding_fault(
            findings, "settings", "chmod 644 it; it holds no secret",
            "users and SlurmUser cannot read %s, so srun and the hooks ignore it, with site_prolog",
            path);
}

int run_doctor(const struct site *site)
{
    json_object *report = json_object_new_object();

    findings = json_object_new_array();
    report_faults(site);
    check_readable();
    controller_connect(site->slurm_conf);
    check_with_slurmctld(report, site);
    json_put(report, "findings", findings);
    const char *text = json_text(report);
    int status = EXIT_SUCCESS;
    if (!text || puts(text) < 0)
        status = EXIT_FAILURE;
    json_object_put(report);
    return status;
}
