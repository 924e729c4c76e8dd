/* Puts the daemon's parts together, runs them, and takes them apart. */
#include "am/daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "am/core/nodes.h"
#include "am/daemon/readiness.h"
#include "am/daemon/runtime.h"
#include "am/driver/driver.h"
#include "am/loop/file_watch.h"
#include "am/loop/log_writer.h"
#include "am/loop/timer.h"
#include "am/report/telemetry_file.h"
#include "am/rest/rest.h"
#include "am/server/operations.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/notify.h"
#include "model/fabric/partitions_conf.h"

enum {
    /* On the way out, how long changes may take to reach the disk. */
    DRAIN_MS = 2000,
    UNPROVEN_BATCH = 256,
    ELECTION_TICK_MS = 50,
};

struct daemon {
    const struct settings_source *source;
    struct am_settings *settings;
    int signal_fd;
    struct event_base *base;
    struct live *live;
    struct driver *driver;
    struct runtime runtime;
    struct reporter reporter;
    struct server server;
    struct rest *rest;
    struct telemetry *telemetry;
    struct file_watch partitions_watch;
    struct pkey_table loaded_partitions;
    struct event *signals, *watchdog;
    struct backup backup;
    struct archive archive;
    /* With store etcd. */
    struct election *election;
    struct event *election_tick;
    struct error why_standby;
    const struct fabric *outlined; /* the last that the election was told of; only to compare */
    bool is_unproven;              /* it was elected for a fabric that it no longer has */
    bool is_active, is_stopping;
};

static void signalled(evutil_socket_t fd, short events, void *argument)
{
    struct daemon *daemon = argument;
    struct signalfd_siginfo arrived;

    (void)events;
    if (read(fd, &arrived, sizeof arrived) != sizeof arrived)
        return;
    int number = (int)arrived.ssi_signo;
    if (number != SIGHUP) {
        log_info("stopping on SIG%s; running jobs keep their grants",
                 number == SIGTERM ? "TERM" : "INT");
        notify_service_manager("STOPPING=1");
        daemon->is_stopping = true;
        event_base_loopbreak(daemon->base);
    } else if (daemon->is_active) {
        settings_reload(daemon->source, daemon->settings, daemon->runtime.core);
    } else {
        settings_open_log(daemon->settings, NULL);
    }
}

int daemon_hold_signals(struct error *error)
{
    sigset_t held;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then a full disk */
    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, NULL);
    int fd = signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? fail(error, "cannot wait for signals: %s", strerror(errno)) : fd;
}

static int catch_signals(struct daemon *daemon, struct error *error)
{
    daemon->signals =
        event_new(daemon->base, daemon->signal_fd, EV_READ | EV_PERSIST, signalled, daemon);
    return daemon->signals && event_add(daemon->signals, NULL) == 0 ? 0 : fail_memory(error);
}

static void pat_watchdog(evutil_socket_t fd, short events, void *unused)
{
    (void)fd;
    (void)events;
    (void)unused;
    notify_service_manager("WATCHDOG=1");
}

/* From the loop, so that systemd notices when the loop hangs. */
static int start_watchdog(struct daemon *daemon, struct error *error)
{
    struct timeval interval = timeval_of_ms(notify_watchdog_ms());

    if (!notify_watchdog_ms())
        return 0;
    daemon->watchdog = event_new(daemon->base, -1, EV_PERSIST, pat_watchdog, NULL);
    return daemon->watchdog && event_add(daemon->watchdog, &interval) == 0 ? 0 : fail_memory(error);
}

/* After every few callbacks for unproven clients, the loop looks for more urgent work. */
static struct event_base *new_loop(void)
{
    struct event_config *config = event_config_new();
    struct event_base *base = NULL;

    if (!config)
        return NULL;
    if (event_config_set_max_dispatch_interval(config, NULL, UNPROVEN_BATCH, PRIORITY_UNPROVEN) ==
        0)
        base = event_base_new_with_config(config);
    event_config_free(config);
    if (base && event_base_priority_init(base, PRIORITY_COUNT) < 0) {
        event_base_free(base);
        return NULL;
    }
    return base;
}

static int load_partitions(struct file_watch *watch, struct error *error)
{
    struct daemon *daemon = CONTAINER_OF(watch, struct daemon, partitions_watch);

    return partitions_load(watch->paths[0], &daemon->loaded_partitions, error);
}

static int apply_partitions(struct file_watch *watch, struct error *error)
{
    struct daemon *daemon = CONTAINER_OF(watch, struct daemon, partitions_watch);

    return core_set_pkeys(daemon->runtime.core, PKEYS_FROM_FILE, &daemon->loaded_partitions, error);
}

static int watch_partitions(struct daemon *daemon, struct error *error)
{
    if (pkey_source_of(&daemon->settings->model) != PKEYS_FROM_FILE)
        return 0;
    daemon->partitions_watch =
        (struct file_watch){.paths = {daemon->settings->model.partitions_file},
                            .load = load_partitions,
                            .apply = apply_partitions};
    return file_watch_start(&daemon->partitions_watch, daemon->base, error);
}

static void add_status(const struct reporter *reporter, json_object *status, bool for_trusted)
{
    const struct daemon *daemon = CONTAINER_OF(reporter, struct daemon, reporter);

    json_put(status, "watchers", watchers_json(&daemon->server));
    json_put(status, "schedulers", expectations_json(&daemon->server));
    if (daemon->election) {
        json_object *election = json_object_new_object();
        election_put_json(daemon->election, election);
        json_put(status, "etcd", election);
    }
    if (log_writer_dropped())
        json_put_int(status, "log_lines_dropped", log_writer_dropped());
    if (daemon->server.steerings)
        json_put(status, "steering", steerings_json(&daemon->server));
    telemetry_add_status(daemon->telemetry, status);
    json_put(status, "nodes", core_nodes_json(daemon->runtime.core, for_trusted));
    live_add_status(daemon->live, status);
    if (daemon->rest)
        rest_add_status(daemon->rest, status);
    if (for_trusted)
        json_put(status, "exposed_files", settings_exposed_files(daemon->source, daemon->settings));
}

static void make_backup(const struct backup *backup, struct completion *completion)
{
    runtime_back_up(&CONTAINER_OF(backup, struct daemon, backup)->runtime, completion);
}

static int scan_charges(const struct archive *archive, const struct charge_scan *scan,
                        struct error *error)
{
    const struct daemon *daemon = CONTAINER_OF(archive, struct daemon, archive);

    return state_scan_charges(daemon->runtime.state, scan, error);
}

/* As tenancy_check_settings, and also warns of what is useless without the REST API. */
static int check_tenancy(const struct am_settings *settings, struct error *error)
{
    const struct settings *model = &settings->model;

    if (tenancy_check_settings(model, error) < 0)
        return -1;
    if (settings->rest_port)
        return 0;
    if (model->tenant_source == TENANT_BY_PKEY && pkey_source_of(model) == PKEYS_FROM_REST)
        log_warning("tenants are PKeys, but nothing can set any: set partitions_file or rest_port");
    if (reservations_apply(model))
        log_warning("reservation_mode is on, but nothing can make a reservation: set rest_port");
    return 0;
}

/* The files may have changed between the standby's last proof and its election. */
static int check_proof(struct daemon *daemon, struct error *error)
{
    if (!daemon->settings->model.topology_file)
        return 0;
    struct outline *outline = readiness_outline(daemon->settings, daemon->live);
    if (!outline)
        return fail_memory(error);
    bool is_same = outline_digest(outline) == election_proven_digest(daemon->election);
    outline_free(outline);
    if (!is_same)
        return fail(error, "its fabric has just changed");
    return 0;
}

static int open_fabric(struct daemon *daemon, struct error *error)
{
    daemon->live = live_open(daemon->settings, error);
    if (daemon->live && (!daemon->election || check_proof(daemon, error) == 0))
        return 0;
    daemon->is_unproven = daemon->election != NULL;
    return -1;
}

/* What can fail for a bad setting comes first, while nothing has been changed in the fabric. */
static int open_parts(struct daemon *daemon, struct error *error)
{
    struct am_settings *settings = daemon->settings;
    struct event_base *base = daemon->base;

    if (!(daemon->runtime.state = state_open(settings, daemon->election, error)) ||
        open_fabric(daemon, error) < 0 ||
        !(daemon->driver = driver_create(settings, base, error)) ||
        runtime_open(&daemon->runtime, base, settings, live_fabric(daemon->live), daemon->driver,
                     error) < 0)
        return -1;
    daemon->reporter = (struct reporter){.core = daemon->runtime.core,
                                         .start_time = clock_wall_us() / 1000000,
                                         .add_status = add_status};
    if (check_tenancy(settings, error) < 0 || watch_partitions(daemon, error) < 0 ||
        live_attach(daemon->live, base, daemon->runtime.core, error) < 0 ||
        rest_open(&daemon->rest, base, settings, &daemon->reporter, error) < 0 ||
        runtime_restore(&daemon->runtime, base, error) < 0)
        return -1;
    daemon->backup = (struct backup){make_backup, daemon->runtime.care.path};
    daemon->archive = (struct archive){scan_charges};
    daemon->server = (struct server){.base = base,
                                     .settings = settings,
                                     .reporter = &daemon->reporter,
                                     .core = daemon->runtime.core,
                                     .live = daemon->live,
                                     .backup = &daemon->backup,
                                     .archive = &daemon->archive};
    return server_open(&daemon->server, error);
}

static bool has_lost_election(const struct daemon *daemon)
{
    return daemon->election && election_term(daemon->election) < 0;
}

static void publish_fabric(struct daemon *daemon)
{
    if (!daemon->election || daemon->outlined == live_fabric(daemon->live))
        return;
    struct outline *outline = readiness_outline(daemon->settings, daemon->live);
    if (outline && election_set_fabric(daemon->election, outline) == 0)
        daemon->outlined = live_fabric(daemon->live);
    outline_free(outline);
}

static void tell_why_standby(struct daemon *daemon)
{
    struct error before = daemon->why_standby;
    const char *now = daemon->why_standby.text;
    enum standing standing = election_explain(daemon->election, &daemon->why_standby);

    if (standing == STANDING_UNKNOWN || !strcmp(before.text, now))
        return;
    /* Each member of etcd fails in its own words, and the first will do. */
    if (standing == STANDING_CUT_OFF && !strncmp(before.text, now, strcspn(now, ":")))
        return;
    if (standing == STANDING_READY)
        log_info("%s", now);
    else
        log_warning("%s", now);
}

/* It has the loop's first priority, so a daemon that wakes from a pause does nothing else first. */
static void follow_election(evutil_socket_t fd, short events, void *argument)
{
    struct daemon *daemon = argument;
    int64_t term = election_term(daemon->election);

    (void)fd;
    (void)events;
    if (term < 0 || (term > 0 && !daemon->is_active))
        event_base_loopbreak(daemon->base);
    else if (term > 0)
        publish_fabric(daemon);
    else
        tell_why_standby(daemon);
}

static void add_standby_status(const struct reporter *reporter, json_object *status,
                               bool for_trusted)
{
    const struct daemon *daemon = CONTAINER_OF(reporter, struct daemon, reporter);
    struct error why;

    (void)for_trusted;
    json_put_bool(status, "standby_ready",
                  election_explain(daemon->election, &why) == STANDING_READY);
    json_put_text(status, "standby", why.text);
}

/* Tells every caller to go elsewhere, until this daemon is elected or stopped. */
static int stand_by(struct daemon *daemon, struct error *error)
{
    struct timeval interval = timeval_of_ms(ELECTION_TICK_MS);
    struct server server = {
        .base = daemon->base, .settings = daemon->settings, .standby = &daemon->why_standby};
    struct prover prover = {0};
    struct rest *rest = NULL;

    if (!(daemon->election = election_start(daemon->settings, error)))
        return -1;
    election_explain(daemon->election, &daemon->why_standby);
    daemon->election_tick = event_new(daemon->base, -1, EV_PERSIST, follow_election, daemon);
    if (!daemon->election_tick || event_priority_set(daemon->election_tick, 0) < 0 ||
        event_add(daemon->election_tick, &interval) < 0)
        return fail_memory(error);
    daemon->reporter = (struct reporter){.add_status = add_standby_status};
    int result = server_open(&server, error);
    if (result == 0)
        result = rest_open(&rest, daemon->base, daemon->settings, &daemon->reporter, error);
    if (result == 0)
        result = prover_start(&prover, daemon->base, daemon->settings, daemon->election, error);
    if (result == 0) {
        notify_service_manager("READY=1");
        event_base_dispatch(daemon->base);
    }
    prover_stop(&prover);
    rest_close(rest);
    server_close(&server);
    return result;
}

static int prepare(struct daemon *daemon, struct error *error)
{
    if (settings_open_log(daemon->settings, error) < 0)
        return -1;
    if (!(daemon->base = new_loop()))
        return fail(error, "cannot make an event loop");
    if (catch_signals(daemon, error) < 0 || start_watchdog(daemon, error) < 0)
        return -1;
    return daemon->settings->store == STORE_ETCD ? stand_by(daemon, error) : 0;
}

static int start(struct daemon *daemon, struct error *error)
{
    if (open_parts(daemon, error) < 0 || core_start(daemon->runtime.core, error) < 0 ||
        !(daemon->telemetry = telemetry_start(daemon->base, &daemon->reporter, error)) ||
        live_start(daemon->live, error) < 0)
        return -1;
    const struct fabric *fabric = live_fabric(daemon->live);
    log_info("sharp_am " PACKAGE_VERSION " is serving %u hosts on %u switches with driver %s",
             fabric->host_count, fabric->switch_count, daemon->driver->name);
    notify_service_manager("READY=1");
    daemon->is_active = true;
    publish_fabric(daemon);
    return 0;
}

static void drain(struct daemon *daemon)
{
    const struct core *core = daemon->runtime.core;
    struct timeval limit = timeval_of_ms(DRAIN_MS);

    event_base_loopexit(daemon->base, &limit);
    while (!core_is_saved(core) && core_is_saving(core) && !has_lost_election(daemon) &&
           !event_base_got_exit(daemon->base))
        event_base_loop(daemon->base, EVLOOP_ONCE);
}

static void stop(struct daemon *daemon)
{
    rest_close(daemon->rest);
    live_stop(daemon->live);
    telemetry_stop(daemon->telemetry);
    file_watch_stop(&daemon->partitions_watch);
    pkey_table_free(&daemon->loaded_partitions);
    server_close(&daemon->server);
    runtime_close(&daemon->runtime);
    if (daemon->driver && daemon->driver->destroy)
        daemon->driver->destroy(daemon->driver);
    live_close(daemon->live);
    if (daemon->signals)
        event_free(daemon->signals);
    if (daemon->election_tick)
        event_free(daemon->election_tick);
    election_stop(daemon->election);
    if (daemon->watchdog)
        event_free(daemon->watchdog);
    if (daemon->base)
        event_base_free(daemon->base);
}

static int serve(struct daemon *daemon, struct error *error)
{
    if (start(daemon, error) < 0)
        return -1;
    event_base_dispatch(daemon->base);
    drain(daemon);
    return daemon->driver->stopped_by.text[0] ? fail(error, "%s", daemon->driver->stopped_by.text)
                                              : 0;
}

int daemon_run(const struct settings_source *source, struct am_settings *settings, int signal_fd,
               struct error *error)
{
    struct daemon daemon = {.source = source, .settings = settings, .signal_fd = signal_fd};
    int result = prepare(&daemon, error);

    if (result == 0 && !daemon.is_stopping && !has_lost_election(&daemon)) {
        /* A standby may have waited for months, so it reads its settings again. */
        if (daemon.election)
            settings_reload(source, settings, NULL);
        result = serve(&daemon, error);
    }
    if (has_lost_election(&daemon) && !daemon.is_stopping) {
        log_warning(
            "no longer active: its lease in etcd may have run out; running jobs keep their grants");
        result = DAEMON_STEPPED_DOWN;
    } else if (daemon.is_unproven) {
        log_warning("it was elected, but stands by again: %s", error->text);
        result = DAEMON_STEPPED_DOWN;
    } else if (result < 0 && !daemon.is_active && settings->log_file) {
        log_error("cannot start: %s", error->text);
    }
    stop(&daemon);
    return result;
}

int daemon_check(const struct am_settings *settings, struct error *error)
{
    struct live *live = readiness_check(settings, error);
    struct etcd *etcd = NULL;
    bool valid = live && check_tenancy(settings, error) == 0;

    if (valid && settings->store == STORE_ETCD) {
        etcd = etcd_open(settings, error);
        valid = etcd != NULL;
    }
    if (valid)
        printf("The settings are valid. The fabric has %u hosts on %u switches.\nSource: %s\n",
               live_fabric(live)->host_count, live_fabric(live)->switch_count,
               live_source_choice(live));
    etcd_close(etcd);
    live_close(live);
    return valid ? 0 : -1;
}
