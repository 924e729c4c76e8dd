/* Puts the daemon's parts together, runs them, and takes them apart. */
#include "am/server/daemon.h"

#include <signal.h>
#include <string.h>

#include "am/driver/driver.h"
#include "am/live/source.h"
#include "am/server/service.h"
#include "common/log.h"
#include "common/notify.h"

enum {
    /* On the way out, how long changes may take to reach the disk. */
    DRAIN_MS = 2000
};

static int open_log(const struct settings *settings, struct error *error)
{
    return log_open(&(struct log_options){settings->log_file, (int)settings->log_verbosity,
                                          (int)settings->syslog_verbosity},
                    error);
}

static void signalled(evutil_socket_t number, short events, void *argument)
{
    struct daemon *daemon = argument;
    struct error error;

    (void)events;
    if (number != SIGHUP) {
        log_info("stopping on SIG%s; running jobs keep their grants",
                 number == SIGTERM ? "TERM" : "INT");
        event_base_loopbreak(daemon->base);
    } else if (open_log(daemon->settings, &error) < 0) {
        log_error("%s", error.text);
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

static int start(struct daemon *daemon, struct error *error)
{
    struct settings *settings = daemon->settings;

    if (open_log(settings, error) < 0)
        return -1;
    if (!(daemon->base = event_base_new()))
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
    if (services_start(daemon, error) < 0)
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
    if (daemon->base)
        event_base_free(daemon->base);
}

int daemon_run(struct settings *settings, struct error *error)
{
    struct daemon daemon = {.settings = settings};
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

int daemon_check(const struct settings *settings, struct error *error)
{
    struct fabric *fabric = live_first_fabric(settings, error);
    struct allocator *allocator = fabric ? allocator_create(fabric, settings, error) : NULL;
    int result =
        allocator && driver_check(settings, error) == 0 ? services_check(settings, error) : -1;

    if (result == 0)
        printf("The settings are valid. The fabric has %u hosts on %u switches.\n",
               fabric->host_count, fabric->switch_count);
    if (allocator)
        allocator_free(allocator);
    fabric_free(fabric);
    return result;
}
