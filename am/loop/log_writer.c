#include "am/loop/log_writer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <utlist.h>

#include "common/clock.h"
#include "common/log.h"

enum {
    MAX_BYTES = 1 << 20,
    /* While the log keeps up, a line is in it before the reply that it is about goes out. */
    LINE_WAIT_MS = 5,
    /* Each wait costs two switches of thread, which would halve the rate of a burst of jobs. */
    MOST_WAITS_A_SECOND = 200,
    FLUSH_WAIT_MS = 1000,
};

struct queued {
    struct log_entry entry;
    struct queued *prev, *next;
    char line[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_lines, is_empty;
    struct queued *lines; /* the first is being written */
    size_t bytes;
    int64_t dropped, reported;
    int64_t second, waits; /* in that second */
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_lines = PTHREAD_COND_INITIALIZER};
static _Thread_local bool is_writer;

/* Under the lock. */
static void await_empty(long ms)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += ms % 1000 * 1000000;
    until.tv_sec += ms / 1000 + until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    while (writer.lines && pthread_cond_timedwait(&writer.is_empty, &writer.lock, &until) == 0)
        continue;
}

/* Under the lock. */
static bool may_wait(void)
{
    int64_t second = clock_steady_ms() / 1000;

    writer.waits = second == writer.second ? writer.waits + 1 : 1;
    writer.second = second;
    return writer.waits <= MOST_WAITS_A_SECOND;
}

static void enqueue(const struct log_entry *entry)
{
    size_t size = strlen(entry->line) + 1;

    pthread_mutex_lock(&writer.lock);
    bool keeps_up = !writer.lines && !is_writer;
    struct queued *queued = writer.bytes + size > MAX_BYTES ? NULL : malloc(sizeof *queued + size);
    writer.dropped += !queued;
    if (queued) {
        queued->entry = *entry;
        queued->entry.line = memcpy(queued->line, entry->line, size);
        writer.bytes += size;
        DL_APPEND(writer.lines, queued);
        pthread_cond_signal(&writer.has_lines);
    }
    if (keeps_up && may_wait())
        await_empty(LINE_WAIT_MS);
    pthread_mutex_unlock(&writer.lock);
}

static void *write_lines(void *unused)
{
    is_writer = true;
    for (;;) {
        pthread_mutex_lock(&writer.lock);
        while (!writer.lines)
            pthread_cond_wait(&writer.has_lines, &writer.lock);
        struct queued *first = writer.lines;
        pthread_mutex_unlock(&writer.lock);
        log_write(&first->entry);
        pthread_mutex_lock(&writer.lock);
        DL_DELETE(writer.lines, first);
        writer.bytes -= strlen(first->line) + 1;
        /* The process may exit as soon as the queue is seen to be empty. */
        free(first);
        int64_t unreported = writer.lines ? 0 : writer.dropped - writer.reported;
        writer.reported += unreported;
        if (!writer.lines)
            pthread_cond_broadcast(&writer.is_empty);
        pthread_mutex_unlock(&writer.lock);
        if (unreported)
            log_warning("%" PRId64 " lines were dropped while the log took no more", unreported);
    }
    return unused;
}

void log_writer_start(void)
{
    pthread_condattr_t steady;
    pthread_t thread;

    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&writer.is_empty, &steady);
    if (pthread_create(&thread, NULL, write_lines, NULL) == 0 && pthread_detach(thread) == 0)
        log_deliver_by(enqueue);
}

void log_writer_flush(void)
{
    pthread_mutex_lock(&writer.lock);
    await_empty(FLUSH_WAIT_MS);
    pthread_mutex_unlock(&writer.lock);
}

int64_t log_writer_dropped(void)
{
    pthread_mutex_lock(&writer.lock);
    int64_t dropped = writer.dropped;
    pthread_mutex_unlock(&writer.lock);
    return dropped;
}
