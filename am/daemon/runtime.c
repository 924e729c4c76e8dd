#include "am/daemon/runtime.h"

#include <malloc.h>
#include <sys/random.h>

#include "am/loop/timer.h"
#include "common/clock.h"
#include "common/log.h"

enum {
    CARE_MS = 1000,
    LONG_SEARCH_MS = 500,
};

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
    struct runtime *runtime = CONTAINER_OF(self, struct runtime, time);
    int64_t delay = when ? when - clock_steady_ms() : 0;
    struct timeval timeout = timeval_of_ms(delay > 0 ? delay : 0);

    if (when == INT64_MAX)
        evtimer_del(runtime->timer);
    else
        evtimer_add(runtime->timer, &timeout);
}

static void woken(evutil_socket_t fd, short events, void *argument)
{
    struct runtime *runtime = argument;

    (void)fd;
    (void)events;
    core_poll(runtime->core);
}

static void write_rows(struct task *task)
{
    struct runtime *runtime = CONTAINER_OF(task, struct runtime, commit.task);

    runtime->commit.failed = state_write(runtime->state, runtime->commit.rows,
                                         runtime->commit.count, &runtime->commit.error) < 0;
}

static void rows_written(struct task *task)
{
    struct runtime *runtime = CONTAINER_OF(task, struct runtime, commit.task);

    runtime->commit.done(runtime->commit.context,
                         runtime->commit.failed ? &runtime->commit.error : NULL);
}

static void commit(struct store *self, const struct store_row *rows, size_t count, done_fn done,
                   void *context)
{
    struct runtime *runtime = CONTAINER_OF(self, struct runtime, store);

    runtime->commit.task = (struct task){.work = write_rows, .done = rows_written};
    runtime->commit.rows = rows;
    runtime->commit.count = count;
    runtime->commit.done = done;
    runtime->commit.context = context;
    worker_submit(runtime->writer, &runtime->commit.task);
}

static void take_care(struct task *task)
{
    struct runtime *runtime = CONTAINER_OF(task, struct runtime, care.task);

    runtime->care.result =
        runtime->care.backs_up
            ? state_back_up(runtime->state, runtime->care.path, &runtime->care.error)
            : state_check(runtime->state, &runtime->care.error);
    if (!runtime->care.backs_up && runtime->care.result == 0)
        state_tidy(runtime->state, clock_wall_us() / 1000);
}

/* An event is a commit, so after a fault this one makes the core say that it cannot save. */
static void care_taken(struct task *task)
{
    struct runtime *runtime = CONTAINER_OF(task, struct runtime, care.task);
    int result = runtime->care.result;

    runtime->care.is_under_way = false;
    if (runtime->care.backs_up)
        completions_finish(&runtime->care.await_this, result < 0 ? &runtime->care.error : NULL);
    else if (result > 0 || (result < 0 && core_is_saving(runtime->core)))
        core_event(runtime->core, "state", "%s",
                   result > 0 ? "the state file had been removed, and is made again"
                              : runtime->care.error.text);
}

static void begin_care(evutil_socket_t fd, short events, void *argument)
{
    struct runtime *runtime = argument;

    (void)fd;
    (void)events;
    if (runtime->care.is_under_way)
        return;
    runtime->care.is_under_way = true;
    runtime->care.backs_up = runtime->care.await_next != NULL;
    completions_move(&runtime->care.await_next, &runtime->care.await_this);
    runtime->care.task = (struct task){.work = take_care, .done = care_taken};
    if (runtime->care.backs_up && !runtime->copier)
        runtime->copier = worker_start(runtime->base, 1, &runtime->care.error);
    if (runtime->care.backs_up && runtime->copier)
        worker_submit(runtime->copier, &runtime->care.task);
    else
        worker_submit(runtime->writer, &runtime->care.task);
}

void runtime_back_up(struct runtime *runtime, struct completion *completion)
{
    completion_join(completion, &runtime->care.await_next);
    begin_care(-1, 0, runtime);
}

static void search(struct task *task)
{
    struct search_thread *thread = CONTAINER_OF(task, struct search_thread, task);
    int64_t started = clock_steady_ms();

    thread->work(thread->context);
    /* A long search has used much memory, which the C library would keep for this thread. */
    if (clock_steady_ms() - started >= LONG_SEARCH_MS)
        malloc_trim(0);
    sem_post(&thread->has_worked);
}

static void wait_for_searches(struct searcher *self)
{
    struct runtime *runtime = CONTAINER_OF(self, struct runtime, searcher);

    for (size_t i = 0; i < MAX_SEARCHES_AT_ONCE; i++) {
        struct search_thread *thread = &runtime->searches[i];
        if (!thread->is_busy)
            continue;
        while (sem_wait(&thread->has_worked) < 0)
            continue;
        sem_post(&thread->has_worked);
    }
}

static void searched(struct task *task)
{
    struct search_thread *thread = CONTAINER_OF(task, struct search_thread, task);

    sem_destroy(&thread->has_worked);
    thread->is_busy = false;
    thread->done(thread->context);
}

static void start_search(struct searcher *self, void (*work)(void *), void (*done)(void *),
                         void *context)
{
    struct runtime *runtime = CONTAINER_OF(self, struct runtime, searcher);
    struct search_thread *thread = runtime->searches;
    struct error error;

    while (thread->is_busy)
        thread++;
    thread->task = (struct task){.work = search, .done = searched};
    thread->work = work;
    thread->done = done;
    thread->context = context;
    thread->is_busy = true;
    sem_init(&thread->has_worked, 0, 0);
    if (!thread->worker)
        thread->worker = worker_start(runtime->base, 1, &error);
    if (thread->worker) {
        worker_submit(thread->worker, &thread->task);
        return;
    }
    log_warning("a search must wait for another: %s", error.text);
    worker_submit(runtime->searches[0].worker, &thread->task);
}

static int restore_row(void *core, const char *kind, const char *name, const char *value,
                       struct error *error)
{
    return core_restore(core, kind, name, value, error);
}

int runtime_open(struct runtime *runtime, struct event_base *base, struct am_settings *settings,
                 const struct fabric *fabric, struct driver *driver, struct error *error)
{
    *runtime = (struct runtime){
        .time = {steady_ms, wall_us, wake_at, random_bytes},
        .timer = evtimer_new(base, woken, runtime),
        .store = {commit},
        .state = runtime->state,
        .care = {.timer = event_new(base, -1, EV_PERSIST, begin_care, runtime)},
        .searcher = {start_search, wait_for_searches},
        .base = base,
    };
    if (!runtime->timer || !runtime->care.timer)
        return fail_memory(error);
    runtime->core = core_create(settings, fabric, &runtime->time, &runtime->store, driver, error);
    return runtime->core ? 0 : -1;
}

int runtime_restore(struct runtime *runtime, struct event_base *base, struct error *error)
{
    struct timeval interval = timeval_of_ms(CARE_MS);

    if (state_restore(runtime->state, restore_row, runtime->core, error) < 0 ||
        !(runtime->writer = worker_start(base, 1, error)) ||
        !(runtime->searches[0].worker = worker_start(base, 1, error)))
        return -1;
    core_set_searcher(runtime->core, &runtime->searcher);
    return event_add(runtime->care.timer, &interval) < 0 ? fail_memory(error) : 0;
}

void runtime_close(struct runtime *runtime)
{
    for (size_t i = 0; i < MAX_SEARCHES_AT_ONCE; i++)
        worker_stop(runtime->searches[i].worker);
    worker_stop(runtime->copier);
    worker_stop(runtime->writer);
    state_close(runtime->state);
    if (runtime->care.timer)
        event_free(runtime->care.timer);
    core_free(runtime->core);
    if (runtime->timer)
        event_free(runtime->timer);
}
