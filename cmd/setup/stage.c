#include "cmd/setup/stage.h"

#include <errno.h>
#include <glob.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/setup/edits.h"
#include "cmd/setup/faults.h"
#include "cmd/setup/files.h"
#include "cmd/setup/host.h"
#include "cmd/setup/slurm_conf.h"
#include "cmd/setup/text.h"
#include "common/number.h"
#include "common/site_file.h"
#include "common/wire/client.h"
#include "common/wire/protocol.h"

#define USUAL_SLURM_CONF "/etc/slurm/slurm.conf"
#define USUAL_SLURM_USER "slurm"
#define AM_PROGRAM SBIN_DIR "/" PROGRAM_PREFIX "sharp_am"
#define AM_FILE CONF_DIR "/sharp_am.cfg"
#define UDEV_RULE "70-slurm-sharp-umad.rules"
#define DROP_IN "/etc/systemd/system/" WATCH_UNIT ".service.d/sharp-setup.conf"
#define EXAMPLE_ADDRESS "localhost:6136"
#define COPIED_MARK SETUP_MARK ", from sharp_slurm.conf: edit that, and run setup again"

enum {
    MAX_INCLUDE_DEPTH = 8,
    /* Slurm would read the rest of a longer line as another line. */
    MAX_PLUGSTACK_LINE = 4094,
};

struct file {
    const char *name;
    const char *text;   /* as it is; NULL if absent */
    const char *wanted; /* as it is to be */
};

struct site {
    struct slurm_conf slurm;
    const struct controller *controller; /* this host */
    struct file am, settings, plugstack;
    const char *plugin_line; /* NULL on a new site */
    const char *am_address;  /* that the site has chosen, or NULL */
    bool has_daemon;         /* on this host */
};

static int open_file(struct file *file, const char *name, struct error *error)
{
    file->name = name;
    if (file_read(name, &file->text, error) < 0)
        return -1;
    file->wanted = file->text;
    return 0;
}

static int read_example(const char *name, const char **text, struct error *error)
{
    if (file_read(text_format(EXAMPLES_DIR "/%s", name), text, error) < 0)
        return -1;
    if (!*text)
        return fail(error, EXAMPLES_DIR "/%s is not installed", name);
    return 0;
}

/* A value that the site has set stands. */
static void fill_in(struct file *file, const char *key, const char *value)
{
    if (value && !setting_in(file->wanted, key))
        file->wanted = with_setting(file->wanted, key, value);
}

static const char *own_settings_file(void)
{
    char path[PATH_MAX];

    return text_format("%s", text_or(site_locate(NULL, path), SITE_FILE_INSTALLED));
}

static int read_slurm(struct site *site, struct error *error)
{
    const char *path = getenv("SLURM_CONF"), *settings;

    if (path && !*path)
        path = NULL;
    if (!path && file_read(own_settings_file(), &settings, NULL) == 0)
        path = setting_in(settings, "slurm_conf");
    if (!path && access(USUAL_SLURM_CONF, F_OK) == 0)
        path = USUAL_SLURM_CONF;
    if (!path)
        path = host_slurm_setting("SLURM_CONF");
    if (!path)
        return fail(error, "there is no " USUAL_SLURM_CONF ". Run setup on Slurm's controller, "
                           "with SLURM_CONF set if the file is elsewhere");
    if (*path != '/')
        path = text_format("%s/%s", path_resolve(path_directory(path)), basename(path));
    if (access(path, R_OK) < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    /* scontrol and doctor are to read the same file. */
    path = text_format("%s", path);
    setenv("SLURM_CONF", path, true);
    return slurm_conf_read(path, host_slurm_release(), &site->slurm, error);
}

static int describe_cluster(struct site *site, struct cluster *cluster, struct error *error)
{
    const struct slurm_conf *slurm = &site->slurm;
    int own = slurm_conf_own_index(slurm);
    struct buffer others = {0};

    if (own < 0 && slurm->controller_count == 1 && host_unit("slurmctld").is_active)
        own = 0;
    if (own < 0)
        return fail(error, "this host is not Slurm's controller: run setup on %s",
                    slurm->controllers[0].names);
    site->controller = &slurm->controllers[own];
    for (size_t i = 0; i < slurm->controller_count; i++) {
        if (i == (size_t)own)
            continue;
        if (others.length)
            buffer_printf(&others, ",");
        buffer_printf(&others, "%s", slurm->controllers[i].names);
    }
    *cluster = (struct cluster){.slurm_conf = slurm->path,
                                .release = slurm->release,
                                .own_index = own,
                                .is_configless = slurm_conf_is_configless(slurm),
                                .other_controllers = text_take(&others)};
    return 0;
}

static int find_plugin(struct site *site, const char *path, int depth, struct error *error);

static int follow_include(struct site *site, const char *pattern, int depth, struct error *error)
{
    glob_t files = {0};
    int result = 0;

    if (depth < MAX_INCLUDE_DEPTH && glob(pattern, 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc && result == 0 && !site->plugin_line; i++)
            result = find_plugin(site, text_format("%s", files.gl_pathv[i]), depth + 1, error);
    globfree(&files);
    return result;
}

/* Makes site->plugstack the file that loads our plugin, if one does. */
static int find_plugin(struct site *site, const char *path, int depth, struct error *error)
{
    struct file file;
    int result = open_file(&file, path, error);

    if (result == 0 && (site->plugin_line = plugin_line_in(file.text)))
        site->plugstack = file;
    for (struct line line = {0};
         result == 0 && !site->plugin_line && text_next_line(file.text, &line);) {
        struct strlist words = {0};
        plugin_line_words(line.start, &words);
        if (words.count >= 2 && !strcmp(words.items[0], "include"))
            result = follow_include(site, path_beside(path, words.items[1]), depth, error);
        strlist_free(&words);
    }
    return result;
}

static const char *host_of(const char *address)
{
    if (*address == '[')
        return text_part(address + 1, strchrnul(address, ']'));
    return text_part(address, strchrnul(address, ':'));
}

static bool names_this_host(const struct site *site, const char *addresses)
{
    char name[HOST_NAME_MAX + 1] = "";
    struct strlist list = {0};
    bool does = false;

    gethostname(name, sizeof name - 1);
    const char *own =
        text_format("%s,%s,%s,%s", site->controller->names, text_or(site->controller->address, ""),
                    name, text_part(name, strchrnul(name, '.')));
    strlist_split(&list, addresses, ", ");
    for (size_t i = 0; i < list.count; i++) {
        const char *host = host_of(list.items[i]);
        /* A backup controller that is meant to have a daemon goes by its name. */
        if (site->controller == site->slurm.controllers)
            does |= !strcmp(host, "localhost") || host_has_address(host);
        does |= *host == '/' || comma_list_contains(own, host) ||
                comma_list_contains(own, text_part(host, strchrnul(host, '.')));
    }
    strlist_free(&list);
    return does;
}

/* Two daemons that know nothing of each other would grant the same trees. */
static int place_daemon(struct site *site, const struct plan *plan, struct error *error)
{
    site->am_address = setting_in(site->settings.text, "am_address");
    if (!site->am_address || !strcmp(site->am_address, EXAMPLE_ADDRESS))
        site->am_address = plugin_argument(site->plugin_line, "am_address");
    if (!site->am_address && plan->cluster.own_index > 0)
        return fail(error,
                    "this is a backup controller. Run setup on %s first, and copy its %s here",
                    site->slurm.controllers[0].names, site->settings.name);
    site->has_daemon = !site->am_address || names_this_host(site, site->am_address) ||
                       host_unit(AM_UNIT).is_active;
    if (site->has_daemon && access(AM_PROGRAM, X_OK) < 0)
        return fail(error,
                    "sharp_am is not installed. Install it, or name the host that runs it as "
                    "am_address in %s",
                    site->settings.name);
    return 0;
}

static int read_site(struct site *site, struct plan *plan, struct error *error)
{
    if (read_slurm(site, error) < 0 || describe_cluster(site, &plan->cluster, error) < 0)
        return -1;
    const char *plugstack =
        path_beside(site->slurm.path, text_or(site->slurm.plugstack, "plugstack.conf"));
    if (open_file(&site->plugstack, plugstack, error) < 0 ||
        find_plugin(site, plugstack, 0, error) < 0)
        return -1;
    plan->cluster.hands_out_plugstack = plan->cluster.is_configless && !site->slurm.plugstack &&
                                        !strcmp(site->plugstack.name, plugstack);
    const char *settings = text_or(plugin_argument(site->plugin_line, "conf"), own_settings_file());
    if (open_file(&site->settings, settings, error) < 0 || place_daemon(site, plan, error) < 0)
        return -1;
    if (site->has_daemon)
        return open_file(&site->am, AM_FILE, error);
    return 0;
}

/* The running daemon knows best, since `sharp_cmd mode` outranks the file. */
static const char *present_stage(const struct site *site)
{
    const char *mode = host_daemon_says("mode");

    if (!mode && site->am.text)
        mode = text_or(setting_in(site->am.text, "mode"), "enforce");
    if (!mode || strcasecmp(mode, "enforce"))
        return "observe";
    if (names_steering(site->slurm.plugin_dir))
        return "steer";
    return "enforce";
}

static const char *slurm_user_of(const struct site *site)
{
    return text_or(site->slurm.slurm_user, "root");
}

/* MUNGE's own default needs no setting. */
static const char *munge_socket_of(const struct site *site)
{
    const char *socket = slurm_conf_munge_socket(&site->slurm);

    if (text_equal(socket, "/run/munge/munge.socket.2") ||
        text_equal(socket, "/var/run/munge/munge.socket.2"))
        return NULL;
    return socket;
}

static bool has_umad_device(void)
{
    glob_t devices = {0};
    bool has = glob("/sys/class/infiniband_mad/umad*", 0, NULL, &devices) == 0;

    globfree(&devices);
    return has;
}

static const char *mode_option(const struct site *site)
{
    return text_format("--mode=%s", text_or(setting_in(site->am.wanted, "mode"), "enforce"));
}

/* A daemon that runs has not read its file since it started. NULL if the file is sound. */
static const char *faults_in_daemons_file(const struct site *site)
{
    const char *argv[] = {AM_PROGRAM, "-O", AM_FILE, mode_option(site), "-c", "/dev/null", NULL};
    struct error verdict;

    if (!site->am.text || host_run(argv, NULL, &verdict) == 0)
        return NULL;
    /* Warnings of NVIDIA's keys come first. */
    const char *last_line = strrchr(verdict.text, '\n');
    if (last_line)
        return text_format("%s", last_line + 1);
    return text_format("%s", verdict.text);
}

/* Setup keeps what the site has set, so a fault in that would show only after the changes. */
static void check_settings(const struct site *site, struct plan *plan)
{
    const char *faults = faults_in_site_file(site->settings.name, site->settings.text);

    if (site->plugin_line && !strstr(site->plugin_line, COPIED_MARK))
        faults =
            text_join(faults, ". ", faults_in_plugin_line(site->plugstack.name, site->plugin_line));
    faults = text_join(faults, ". ", faults_in_daemons_file(site));
    if (faults)
        plan->obstacle = text_format("%s. Correct or delete those. After an upgrade, take the "
                                     "steps at the top of NEWS, which say what to move elsewhere",
                                     faults);
}

/* Has sharp_am check its settings as they are to be, and look for the fabric. */
static int check_daemon(const struct site *site, const char **output, struct error *error)
{
    const char *argv[12] = {AM_PROGRAM, "-O", "-" AM_FILE, "--check"};
    const char *topology = setting_in(site->am.wanted, "topology_file");
    size_t count = 4;

    argv[count++] = mode_option(site);
    if (topology)
        argv[count++] = text_format("--topology_file=%s", topology);
    /* Where the daemon may write says nothing to another user. The check writes nothing. */
    if (geteuid() != 0) {
        argv[count++] = "--persistent_dir=/tmp/" PACKAGE_NAME "-check";
        argv[count++] = "--log_file=";
    }
    return host_run(argv, output, error);
}

static const char *running_daemons_source(void)
{
    json_object *status = host_call_daemon(request_new("status"), NULL);
    const char *why =
        json_get_text(json_get(status, "fabric_source", json_type_object), "why", NULL);

    if (why)
        why = text_format("%s", why);
    json_object_put(status);
    return why;
}

/* Whoever can open a umad device can manage the fabric, so that is granted only as a last resort.
 */
static int plan_fabric(const struct site *site, struct plan *plan, struct error *error)
{
    struct error verdict;
    const char *output;
    struct file rule;
    struct unit unit = host_unit(AM_UNIT);

    /* A daemon that is not restarted keeps its fabric. */
    if (unit.is_active && !daemon_needs_restart(site->am.text, site->am.wanted)) {
        plan->fabric = running_daemons_source();
        return 0;
    }
    if (check_daemon(site, &output, &verdict) == 0) {
        const char *source = strstr(output, "the fabric is ");
        if (source)
            plan->fabric = text_part(source, strchrnul(source, '\n'));
        return 0;
    }
    bool has_no_source = strstr(output, "the fabric has no other source") ||
                         strstr(output, "only discovery reads PKeys");
    if (has_no_source && has_umad_device() && !setting_in(site->am.wanted, "ufm_url") &&
        !unit.is_active) {
        if (open_file(&rule, "/etc/udev/rules.d/" UDEV_RULE, error) < 0 ||
            (!rule.text && read_example(UDEV_RULE, &rule.wanted, error) < 0))
            return -1;
        plan_change(plan, FILE_UDEV_RULE, rule.name, rule.text, rule.wanted);
        plan->duties |= DUTY_UDEV;
        plan->fabric = "the fabric is to be discovered, for which the udev rule lets sharp_am "
                       "send management packets";
        return 0;
    }
    const char *problem = text_format("%s", verdict.text);
    if (has_no_source)
        problem = text_format("%s. Give --topology FILE, or set ufm_url and ufm_token_file in %s",
                              problem, site->am.name);
    /* Root's check runs as the user that the unit is shipped with. */
    if (geteuid() == 0 && !strcmp(text_or(unit.user, PACKAGE_NAME), PACKAGE_NAME))
        plan->obstacle = problem;
    else
        strlist_add(
            &plan->notes,
            text_format("The daemon's own user may fare better, but the check says: %s", problem));
    return 0;
}

static int plan_daemon(struct site *site, const char *topology, struct plan *plan,
                       struct error *error)
{
    struct file *am = &site->am;

    if (!am->text && read_example("sharp_am.cfg", &am->wanted, error) < 0)
        return -1;
    /* A daemon that has run with no file is not to fall back to the example's mode. */
    if (!am->text && strcmp(plan->stage, "observe"))
        am->wanted = with_setting(am->wanted, "mode", "enforce");
    const char *mode = text_or(setting_in(am->wanted, "mode"), "enforce");
    if (text_equal(plan->mode, "observe") &&
        !strcasecmp(text_or(setting_in(am->wanted, "driver"), ""), "ufm"))
        return fail(error, "%s has driver ufm, which cannot observe: give --stage enforce",
                    am->name);
    if (plan->mode && strcasecmp(mode, plan->mode))
        am->wanted = with_setting(am->wanted, "mode", plan->mode);
    if (topology)
        am->wanted = with_setting(am->wanted, "topology_file", topology);
    /* Root is trusted anyway. */
    if (!comma_list_contains("root," USUAL_SLURM_USER, slurm_user_of(site)))
        fill_in(am, "slurm_user", slurm_user_of(site));
    fill_in(am, "munge_socket", munge_socket_of(site));
    if (plan_fabric(site, plan, error) < 0)
        return -1;
    plan_change(plan, FILE_AM_SETTINGS, am->name, am->text, am->wanted);
    if (plan->mode && strcasecmp(mode, plan->mode) && strchr(text_or(site->am_address, ""), ','))
        strlist_add(&plan->notes, text_format("Set mode %s in the other sharp_am's file too, and "
                                              "reload it.",
                                              plan->mode));
    plan->am = (struct unit_goal){.is_set = true, .is_enabled = true, .is_active = true};
    return 0;
}

/* The nodes already reach slurmctld at this host's address in slurm.conf. */
static const char *own_address(const struct site *site)
{
    const char *host = setting_in(site->am.wanted, "smx_sock_address");
    char name[HOST_NAME_MAX + 1] = "";

    if (!host || comma_list_contains("0.0.0.0,::", host))
        host = text_or(site->controller->address, site->controller->names);
    /* An address that several hosts take turns at would leave the daemon behind. */
    if (strchr(site->controller->names, ',') && gethostname(name, sizeof name - 1) == 0)
        host = name;
    if (strchr(host, ':'))
        host = text_format("[%s]", host);
    return text_format("%s:%s", host,
                       text_or(setting_in(site->am.wanted, "smx_sock_port"), "6136"));
}

/* Other hosts may lack the daemon's user, or give it another uid, so they are told the number. */
static int name_daemons_user(struct site *site, struct plan *plan, struct error *error)
{
    struct file *settings = &site->settings;
    int64_t uid;

    fill_in(settings, "am_user", plugin_argument(site->plugin_line, "am_user"));
    if (setting_in(settings->wanted, "am_user"))
        return 0;
    if (!site->has_daemon) {
        strlist_add(&plan->notes, text_format("Unless sharp_am runs as root or SlurmUser, set "
                                              "am_user in %s to its uid on its own host.",
                                              settings->name));
        return 0;
    }
    const char *user = text_or(host_unit(AM_UNIT).user, PACKAGE_NAME);
    const struct passwd *entry = getpwnam(user);
    if (entry)
        uid = entry->pw_uid;
    else if (!number_parse(user, 0, UINT32_MAX, &uid))
        return fail(error, "the daemon's user %s does not exist: run systemd-sysusers", user);
    fill_in(settings, "am_user", text_format("%" PRId64, uid));
    if (strchr(text_or(site->am_address, ""), ','))
        strlist_add(&plan->notes,
                    text_format("The standby sharp_am must run as uid %" PRId64 " too.", uid));
    return 0;
}

static int plan_settings(struct site *site, struct plan *plan, struct error *error)
{
    struct file *settings = &site->settings;

    if (!settings->text && read_example("sharp_slurm.conf", &settings->wanted, error) < 0)
        return -1;
    if (site->am_address)
        settings->wanted = with_setting(settings->wanted, "am_address", site->am_address);
    else
        settings->wanted = with_setting(settings->wanted, "am_address", own_address(site));
    if (!settings->text && site->has_daemon)
        fill_in(settings, "controller_am_address",
                text_or(setting_in(site->am.wanted, "unix_socket"), PROTOCOL_DEFAULT_SOCKET));
    if (name_daemons_user(site, plan, error) < 0)
        return -1;
    fill_in(settings, "munge_socket", munge_socket_of(site));
    if (strcmp(site->slurm.path, USUAL_SLURM_CONF))
        fill_in(settings, "slurm_conf", site->slurm.path);
    plan_change(plan, FILE_SITE_SETTINGS, settings->name, settings->text, settings->wanted);
    return 0;
}

/* The unit runs the watcher as the usual SlurmUser. A user that the site has given it stands. */
static int plan_watcher(const struct site *site, struct plan *plan, struct error *error)
{
    const char *user = text_or(host_unit(WATCH_UNIT).user, USUAL_SLURM_USER);
    struct file drop_in;

    plan->watcher = (struct unit_goal){.is_set = true, .is_enabled = true, .is_active = true};
    if (strcmp(user, USUAL_SLURM_USER) || !strcmp(user, slurm_user_of(site)))
        return 0;
    if (open_file(&drop_in, DROP_IN, error) < 0)
        return -1;
    plan_change(plan, FILE_DROP_IN, drop_in.name, drop_in.text,
                text_format("[Service]\n# SlurmUser\nUser=%s\n", slurm_user_of(site)));
    return 0;
}

static bool is_only_for_controllers(const char *key)
{
    return comma_list_contains("controller_am_address,slurm_conf,site_prolog,site_epilog,log_file,"
                               "watch_interval,steer,steer_stale_after,preempt_for_trees",
                               key);
}

/* An argument cannot hold a blank. In the settings that are lists, a comma does as well. */
static int as_argument(const char *key, const char **value, struct error *error)
{
    struct strlist items = {0};

    if (strchr(*value, '#') || (**value == '/' && strpbrk(*value, " \t")))
        return fail(error, "plugstack.conf cannot carry %s %s to configless nodes", key, *value);
    strlist_split(&items, *value, ", \t");
    for (size_t i = 0; i < items.count; i++) {
        if (i == 0)
            *value = text_format("%s", items.items[i]);
        else
            *value = text_format("%s,%s", *value, items.items[i]);
    }
    strlist_free(&items);
    return 0;
}

/* Slurm hands out no file of ours, but it does hand out the plugin's line. */
static int carry_settings(const struct site *site, const struct strlist *keys, const char **line,
                          struct error *error)
{
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i], *value = setting_in(site->settings.wanted, key);
        if (!value || is_only_for_controllers(key) || plugin_argument(*line, key))
            continue;
        if (as_argument(key, &value, error) < 0)
            return -1;
        *line = with_plugin_argument(*line, key, value);
    }
    if (strlen(*line) > MAX_PLUGSTACK_LINE)
        return fail(error, "the settings of %s are too long for a line of plugstack.conf",
                    site->settings.name);
    return 0;
}

static int new_plugin_line(const struct site *site, const char **line, struct error *error)
{
    struct strlist words = {0};
    const char *example = site->plugin_line;

    if (!example && read_example("plugstack.conf", &example, error) < 0)
        return -1;
    plugin_line_words(text_or(plugin_line_in(example), ""), &words);
    bool is_installed = words.count >= 2 && access(words.items[1], R_OK) == 0;
    if (is_installed)
        *line = text_format("%s %s", words.items[0], words.items[1]);
    strlist_free(&words);
    if (!is_installed)
        return fail(error, "spank_sharp.so is not installed: install the plugin's package for "
                           "this release of Slurm");
    return 0;
}

/* Slurm passes over an optional plugin that is not there, and jobs then get no verdict. */
static void check_plugin_file(const struct site *site, struct plan *plan)
{
    struct strlist words = {0};

    plugin_line_words(text_or(site->plugin_line, ""), &words);
    bool is_missing =
        words.count >= 2 && *words.items[1] == '/' && access(words.items[1], F_OK) < 0;
    if (is_missing && !plan->obstacle)
        plan->obstacle =
            text_format("%s names %s, which is not there. Correct that line, or delete "
                        "it so that setup writes its own",
                        site->plugstack.name, words.items[1]);
    strlist_free(&words);
}

static int plan_plugin(const struct site *site, struct plan *plan, struct error *error)
{
    const char *line = site->plugin_line;
    bool is_copied = plan->cluster.is_configless && (!line || strstr(line, COPIED_MARK));
    struct strlist keys = {0};

    check_plugin_file(site, plan);
    if ((!line || is_copied) && new_plugin_line(site, &line, error) < 0)
        return -1;
    if (is_copied) {
        line = text_format("%s " COPIED_MARK, line);
        setting_keys_in(site->settings.wanted, &keys);
    } else if (plan->cluster.is_configless && !plugin_argument(line, "conf")) {
        strlist_split(&keys, "am_address am_user", " ");
    } else if (!site->plugin_line && strcmp(site->settings.name, SITE_FILE_INSTALLED)) {
        line = with_plugin_argument(line, "conf", site->settings.name);
    }
    int result = carry_settings(site, &keys, &line, error);
    strlist_free(&keys);
    if (result < 0)
        return -1;
    plan_change(plan, FILE_PLUGSTACK, site->plugstack.name, site->plugstack.text,
                with_plugin_line(site->plugstack.text, line));
    if (site->plugin_line || !plan->cluster.is_configless)
        return 0;
    if (!plan->cluster.hands_out_plugstack)
        strlist_add(&plan->notes, "Configless Slurm hands out no PlugStackConfig. Without that "
                                  "line, nothing would need copying.");
    strlist_add(&plan->notes, "On a login host with neither slurmd nor sackd, srun needs nothing, "
                              "but sharp_cmd needs a copy of sharp_slurm.conf.");
    return 0;
}

static int plan_steering(const struct site *site, struct plan *plan, struct error *error)
{
    const struct slurm_conf *slurm = &site->slurm;
    bool steers = !strcmp(plan->stage, "steer");
    struct file file;

    if (steers == names_steering(slurm->plugin_dir))
        return 0;
    if (open_file(&file, text_or(slurm->plugin_dir_file, slurm->path), error) < 0)
        return -1;
    if (!steers) {
        plan_change(plan, FILE_SLURM_CONF, file.name, file.text, without_steering(file.text));
        return 0;
    }
    if (access(STEER_DIR "/select_cons_tres.so", R_OK) < 0)
        return fail(error,
                    "the scheduler plugin is not in " STEER_DIR ": install " PACKAGE_NAME "-steer");
    if (!slurm_conf_selects_cons_tres(slurm))
        return fail(error, "the scheduler plugin needs SelectType=select/cons_tres");
    const char *stock = slurm->plugin_dir;
    if (!stock && host_check_slurm_conf(error) < 0)
        return -1;
    if (!stock && !(stock = host_slurm_setting("PluginDir")))
        return fail(error, "slurmctld does not answer, and only it knows Slurm's own PluginDir");
    plan_change(plan, FILE_SLURM_CONF, file.name, file.text, with_steering(file.text, stock));
    strlist_add(&plan->notes, "No Slurm command will work on a host that lacks " STEER_DIR
                              ". Our packages make that directory; elsewhere, make it first.");
    return 0;
}

static void note_pilot(struct plan *plan)
{
    if (*text_or(host_daemon_says("enforce_partitions"), "") ||
        *text_or(host_daemon_says("enforce_accounts"), ""))
        strlist_add(&plan->notes, "The pilot's jobs still get verdicts. To end that: sharp_cmd "
                                  "mode --partitions '' --accounts ''");
}

int stage_plan(const char *stage, const char *topology, struct plan *plan, struct error *error)
{
    struct site site = {0};

    if (read_site(&site, plan, error) < 0)
        return -1;
    if (!stage && !site.plugin_line && text_equal(host_daemon_says("mode"), "enforce"))
        return fail(error, "this cluster has no plugin yet, but sharp_am enforces, perhaps for "
                           "others. Give --stage: observe would end that for all of them");
    if (!stage && !site.plugin_line)
        stage = "observe";
    plan->stage = stage;
    if (!stage)
        plan->stage = present_stage(&site);
    else if (!strcmp(stage, "observe"))
        plan->mode = "observe";
    else
        plan->mode = "enforce";
    if (text_equal(stage, "observe"))
        note_pilot(plan);
    if (topology && !site.has_daemon)
        return fail(error, "--topology is for the host of sharp_am, which is %s", site.am_address);
    if (site.has_daemon && plan_daemon(&site, topology, plan, error) < 0)
        return -1;
    if (plan_settings(&site, plan, error) < 0 || plan_watcher(&site, plan, error) < 0 ||
        plan_plugin(&site, plan, error) < 0)
        return -1;
    check_settings(&site, plan);
    if (stage)
        return plan_steering(&site, plan, error);
    return 0;
}
