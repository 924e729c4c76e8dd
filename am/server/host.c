#include "am/server/host.h"

#include <sys/random.h>

#include "common/clock.h"

static int64_t steady_ms(struct timekeeper *self)
{
    (void)self;
    return clock_steady_ms();
}

static int64_t wall_us(struct timekeeper *self)
{
    (void)self;
    return clock_wall_us();
}

static bool random_bytes(struct timekeeper *self, void *bytes, size_t count)
{
    (void)self;
    return getrandom(bytes, count, 0) == (ssize_t)count;
}

static void wake_at(struct timekeeper *self, int64_t when)
{
    struct host *host = CONTAINER_OF(self, struct host, time);
    int64_t delay = when ? when - clock_steady_ms() : 0;
    struct timeval timeout = timeval_of_ms(delay > 0 ? delay : 0);

    if (when == INT64_MAX)
        evtimer_del(host->timer);
    else
        evtimer_add(host->timer, &timeout);
}

static void woken(evutil_socket_t fd, short events, void *argument)
{
    struct host *host = argument;

    (void)fd;
    (void)events;
    core_poll(host->core);
}

static void write_rows(struct task *task)
{
    struct host *host = CONTAINER_OF(task, struct host, commit.task);

    host->commit.failed = state_file_write(host->file, host->commit.rows, host->commit.count,
                                           &host->commit.error) < 0;
}

static void rows_written(struct task *task)
{
    struct host *host = CONTAINER_OF(task, struct host, commit.task);

    host->commit.done(host->commit.context, host->commit.failed ? &host->commit.error : NULL);
}

static void commit(struct store *self, const struct store_row *rows, size_t count, done_fn done,
                   void *context)
{
    struct host *host = CONTAINER_OF(self, struct host, store);

    host->commit.task = (struct task){.work = write_rows, .done = rows_written};
    host->commit.rows = rows;
    host->commit.count = count;
    host->commit.done = done;
    host->commit.context = context;
    worker_submit(host->writer, &host->commit.task);
}

static int restore_row(void *core, const char *kind, const char *name, const char *value,
                       struct error *error)
{
    return core_restore(core, kind, name, value, error);
}

int host_open(struct host *host, struct event_base *base, struct settings *settings,
              const struct fabric *fabric, struct driver *driver, struct error *error)
{
    *host = (struct host){
        .time = {steady_ms, wall_us, wake_at, random_bytes},
        .timer = evtimer_new(base, woken, host),
        .store = {commit},
    };
    if (!host->timer)
        return fail_memory(error);
    if (!settings->persistent_dir)
        return fail(error, "persistent_dir is not set; sharp_am never runs without saving");
    host->core = core_create(settings, fabric, &host->time, &host->store, driver, error);
    return host->core ? 0 : -1;
}

int host_restore(struct host *host, struct event_base *base, struct error *error)
{
    const char *directory = host->core->settings->persistent_dir;

    host->file = state_file_open(directory, restore_row, host->core, error);
    return host->file && (host->writer = worker_start(base, 1, error)) ? 0 : -1;
}

void host_close(struct host *host)
{
    worker_stop(host->writer);
    state_file_close(host->file);
    core_free(host->core);
    if (host->timer)
        event_free(host->timer);
}
