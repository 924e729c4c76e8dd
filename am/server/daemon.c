/* Puts the daemon's parts together, runs them, and takes them apart. */
#include "am/server/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "am/driver/driver.h"
#include "am/live/source.h"
#include "am/server/service.h"
#include "common/directory.h"
#include "common/log.h"
#include "common/notify.h"

enum {
    /* On the way out, how long changes may take to reach the disk. */
    DRAIN_MS = 2000,
    UNPROVEN_BATCH = 256,
};

static void signalled(evutil_socket_t number, short events, void *argument)
{
    struct daemon *daemon = argument;

    (void)events;
    if (number != SIGHUP) {
        log_info("stopping on SIG%s; running jobs keep their grants",
                 number == SIGTERM ? "TERM" : "INT");
        notify_service_manager("STOPPING=1");
        event_base_loopbreak(daemon->base);
    } else {
        settings_reload(daemon->source, daemon->host.core);
    }
}

static int catch_signals(struct daemon *daemon, struct error *error)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then a full disk */
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        daemon->signals[i] = evsignal_new(daemon->base, numbers[i], signalled, daemon);
        if (!daemon->signals[i] || evsignal_add(daemon->signals[i], NULL) < 0)
            return fail_memory(error);
    }
    return 0;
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

static int start(struct daemon *daemon, struct error *error)
{
    struct settings *settings = daemon->settings;

    if (settings_open_log(settings, error) < 0)
        return -1;
    if (!(daemon->base = new_loop()))
        return fail(error, "cannot make an event loop");
    if (catch_signals(daemon, error) < 0 ||
        !(daemon->fabric = live_first_fabric(settings, error)) ||
        !(daemon->driver = driver_create(settings, daemon->base, error)) ||
        host_open(&daemon->host, daemon->base, settings, daemon->fabric, daemon->driver, error) <
            0 ||
        services_open(daemon, error) < 0 || host_restore(&daemon->host, daemon->base, error) < 0 ||
        server_open(&daemon->server, daemon->base, daemon->host.core, error) < 0)
        return -1;
    core_start(daemon->host.core);
    if (services_start(daemon, error) < 0 || start_watchdog(daemon, error) < 0)
        return -1;
    log_info("sharp_am " PACKAGE_VERSION " is serving %u hosts on %u switches with driver %s",
             daemon->fabric->host_count, daemon->fabric->switch_count, daemon->driver->name);
    notify_service_manager("READY=1");
    return 0;
}

static void drain(struct daemon *daemon)
{
    const struct journal *journal = &daemon->host.core->journal;
    struct timeval limit = timeval_of_ms(DRAIN_MS);

    event_base_loopexit(daemon->base, &limit);
    while (!journal_is_idle(journal) && !journal->failing && !event_base_got_exit(daemon->base))
        event_base_loop(daemon->base, EVLOOP_ONCE);
}

static void stop(struct daemon *daemon)
{
    services_stop(daemon);
    server_close(&daemon->server);
    host_close(&daemon->host);
    if (daemon->driver && daemon->driver->destroy)
        daemon->driver->destroy(daemon->driver);
    services_close(daemon);
    fabric_free(daemon->fabric);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        if (daemon->signals[i])
            event_free(daemon->signals[i]);
    if (daemon->watchdog)
        event_free(daemon->watchdog);
    if (daemon->base)
        event_base_free(daemon->base);
}

int daemon_run(const struct settings_source *source, struct settings *settings, struct error *error)
{
    struct daemon daemon = {.source = source, .settings = settings};
    int result = start(&daemon, error);

    if (result == 0) {
        event_base_dispatch(daemon.base);
        drain(&daemon);
        if (daemon.driver->stopped_by.text[0])
            result = fail(error, "%s", daemon.driver->stopped_by.text);
    } else if (settings->log_file) {
        log_error("cannot start: %s", error->text);
    }
    stop(&daemon);
    return result;
}

static int check_paths(const struct settings *settings, struct error *error)
{
    int problem;

    if (settings->log_file && (problem = path_writable(settings->log_file, false)))
        return fail(error, "cannot write the log %s: %s", settings->log_file, strerror(problem));
    if (!settings->persistent_dir)
        return fail(error, "persistent_dir is not set");
    if ((problem = path_writable(settings->persistent_dir, true)))
        return fail(error, "cannot use persistent_dir %s: %s", settings->persistent_dir,
                    strerror(problem));
    return 0;
}

int daemon_check(const struct settings *settings, struct error *error)
{
    struct fabric *fabric = live_first_fabric(settings, error);
    struct allocator *allocator = fabric ? allocator_create(fabric, settings, error) : NULL;
    int result =
        allocator && driver_check(settings, error) == 0 ? services_check(settings, error) : -1;

    if (result == 0)
        result = check_paths(settings, error);
    if (result == 0)
        printf("The settings are valid. The fabric has %u hosts on %u switches.\n",
               fabric->host_count, fabric->switch_count);
    if (allocator)
        allocator_free(allocator);
    fabric_free(fabric);
    return result;
}
