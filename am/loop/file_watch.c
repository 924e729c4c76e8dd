#include "am/loop/file_watch.h"

#include "common/log.h"

static const struct timeval interval = {.tv_sec = 1};

static bool has_changed(struct file_watch *watch)
{
    bool changed = false;

    for (size_t i = 0; i < WATCH_MAX_PATHS && watch->paths[i]; i++) {
        struct stat now, *seen = &watch->seen[i];
        if (stat(watch->paths[i], &now) < 0)
            now = (struct stat){0};
        changed |= now.st_ino != seen->st_ino || now.st_size != seen->st_size ||
                   now.st_ctim.tv_sec != seen->st_ctim.tv_sec ||
                   now.st_ctim.tv_nsec != seen->st_ctim.tv_nsec;
        *seen = now;
    }
    return changed;
}

/* A file is read once it has stood still for an interval, so as not to meet it half written. */
static void look(struct task *task)
{
    struct file_watch *watch = CONTAINER_OF(task, struct file_watch, task);

    if (has_changed(watch))
        watch->state = WATCH_CHANGING;
    else if (watch->state == WATCH_CHANGING)
        watch->state = watch->load(watch, &watch->error) < 0 ? WATCH_FAILED : WATCH_LOADED;
}

static void looked(struct task *task)
{
    struct file_watch *watch = CONTAINER_OF(task, struct file_watch, task);

    if (watch->state == WATCH_LOADED && watch->apply(watch, &watch->error) == 0)
        log_info("read %s again", watch->paths[0]);
    else if (watch->state == WATCH_LOADED || watch->state == WATCH_FAILED)
        log_error("%s; what was read before stays in force", watch->error.text);
    if (watch->state != WATCH_CHANGING)
        watch->state = WATCH_IDLE;
    evtimer_add(watch->timer, &interval);
}

static void tick(evutil_socket_t fd, short events, void *argument)
{
    struct file_watch *watch = argument;

    (void)fd;
    (void)events;
    worker_submit(watch->worker, &watch->task);
}

int file_watch_start(struct file_watch *watch, struct event_base *base, struct error *error)
{
    watch->task = (struct task){.work = look, .done = looked};
    has_changed(watch);
    if (watch->load(watch, error) < 0 || watch->apply(watch, error) < 0 ||
        !(watch->worker = worker_start(base, 1, error)))
        return -1;
    if (!(watch->timer = evtimer_new(base, tick, watch)) ||
        evtimer_add(watch->timer, &interval) < 0)
        return fail_memory(error);
    return 0;
}

void file_watch_stop(struct file_watch *watch)
{
    if (watch->worker)
        worker_stop(watch->worker);
    if (watch->timer)
        event_free(watch->timer);
    watch->worker = NULL;
    watch->timer = NULL;
}
