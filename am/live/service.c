/* The daemon's service that follows the fabric and offers the service record. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "am/live/announce.h"
#include "am/live/follow.h"

enum {
    THREADS = 2 /* so that a long discovery does not cost the record its lease */
};

struct live {
    struct worker *worker;
    int cancel_fd;
    struct follower follower;
    struct announcer announcer;
};

/* The daemon needs its fabric before it has services; this carries the rest over to ours. */
static struct beginning beginning;

static void forget_beginning(void)
{
    source_close(beginning.source);
    look_free(&beginning.look);
    fabric_free(beginning.previous);
    beginning = (struct beginning){0};
}

struct fabric *live_first_fabric(const struct settings *settings, struct error *error)
{
    beginning.source = source_open(settings, &beginning.look, &beginning.previous, error);
    if (!beginning.source) {
        forget_beginning();
        return NULL;
    }
    struct fabric *fabric = beginning.look.fabric;
    beginning.look.fabric = NULL;
    return fabric;
}

static int open_live(struct daemon *daemon, void **data, struct error *error)
{
    struct live *live = *data = calloc(1, sizeof *live);

    if (!live)
        return fail_memory(error);
    if ((live->cancel_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return fail(error, "cannot make a descriptor: %s", strerror(errno));
    return follower_open(&live->follower, daemon, &beginning, error);
}

static int start_live(struct daemon *daemon, void **data, struct error *error)
{
    struct live *live = *data;

    if (!(live->worker = worker_start(daemon->base, THREADS, error)))
        return -1;
    follower_start(&live->follower, live->worker, live->cancel_fd, beginning.previous);
    forget_beginning();
    return announcer_start(&live->announcer, daemon, live->worker, live->cancel_fd, error);
}

static void report(void *data, json_object *status)
{
    const struct live *live = data;

    json_put(status, "fabric_source", follower_report(&live->follower));
    json_put(status, "service_record", announcer_report(&live->announcer));
}

static struct follower *follower_of(const struct call *call)
{
    struct live *live = daemon_service_data(daemon_of_call(call), &live_service);

    return &live->follower;
}

static void cancel_refresh(struct call *call)
{
    follower_cancel_call(follower_of(call), call);
}

static int op_refresh_fabric(struct call *call, struct error *error)
{
    if (follower_refresh(follower_of(call), call, error) < 0)
        return -1;
    call->cancel = cancel_refresh;
    return 0;
}

static void stop_live(void *data)
{
    struct live *live = data;

    if (live->worker)
        eventfd_write(live->cancel_fd, 1);
    worker_stop(live->worker);
    announcer_close(&live->announcer);
}

static void close_live(void *data)
{
    struct live *live = data;

    follower_close(&live->follower);
    if (live->cancel_fd >= 0)
        close(live->cancel_fd);
    free(live);
}

static const struct operation operations[] = {
    {"refresh_fabric", ACCESS_TRUSTED, op_refresh_fabric, NULL},
    {0},
};

const struct service live_service = {
    .open = open_live,
    .start = start_live,
    .check = announcer_check,
    .report = report,
    .operations = operations,
    .stop = stop_live,
    .close = close_live,
};
