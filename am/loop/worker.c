#include "am/loop/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

struct worker {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    struct task *todo, *finished;
    bool stopping;
    int wakeup_fd;
    struct event *wakeup;
    unsigned thread_count;
    pthread_t threads[];
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct task *task = worker->todo;
        if (!task) {
            pthread_cond_wait(&worker->work_arrived, &worker->lock);
            continue;
        }
        DL_DELETE(worker->todo, task);
        task->is_waiting = false;
        pthread_mutex_unlock(&worker->lock);
        task->work(task);
        pthread_mutex_lock(&worker->lock);
        if (!worker->finished)
            eventfd_write(worker->wakeup_fd, 1);
        DL_APPEND(worker->finished, task);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void deliver(evutil_socket_t fd, short events, void *argument)
{
    struct worker *worker = argument;
    struct task *task, *next;
    eventfd_t count;

    (void)events;
    pthread_mutex_lock(&worker->lock);
    eventfd_read(fd, &count);
    struct task *finished = worker->finished;
    worker->finished = NULL;
    pthread_mutex_unlock(&worker->lock);
    DL_FOREACH_SAFE(finished, task, next)
        task->done(task);
}

static int start_threads(struct worker *worker, struct event_base *base, unsigned threads)
{
    worker->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wakeup_fd < 0)
        return errno;
    worker->wakeup = event_new(base, worker->wakeup_fd, EV_READ | EV_PERSIST, deliver, worker);
    if (!worker->wakeup || event_add(worker->wakeup, NULL) < 0)
        return ENOMEM;
    for (; worker->thread_count < threads; worker->thread_count++) {
        int problem = pthread_create(&worker->threads[worker->thread_count], NULL, work, worker);
        if (problem)
            return problem;
    }
    return 0;
}

struct worker *worker_start(struct event_base *base, unsigned threads, struct error *error)
{
    struct worker *worker = calloc(1, sizeof *worker + threads * sizeof(pthread_t));
    int problem = ENOMEM;

    if (worker) {
        pthread_mutex_init(&worker->lock, NULL);
        pthread_cond_init(&worker->work_arrived, NULL);
        if (!(problem = start_threads(worker, base, threads)))
            return worker;
    }
    error_format(error, "cannot start a thread: %s", strerror(problem));
    worker_stop(worker);
    return NULL;
}

void worker_submit(struct worker *worker, struct task *task)
{
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->todo, task);
    task->is_waiting = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->work_arrived);
}

bool worker_withdraw(struct worker *worker, struct task *task)
{
    pthread_mutex_lock(&worker->lock);
    bool was_waiting = task->is_waiting;
    if (was_waiting)
        DL_DELETE(worker->todo, task);
    task->is_waiting = false;
    pthread_mutex_unlock(&worker->lock);
    return was_waiting;
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->work_arrived);
    pthread_mutex_unlock(&worker->lock);
    for (unsigned i = 0; i < worker->thread_count; i++)
        pthread_join(worker->threads[i], NULL);
    if (worker->wakeup)
        event_free(worker->wakeup);
    if (worker->wakeup_fd >= 0)
        close(worker->wakeup_fd);
    free(worker);
}
