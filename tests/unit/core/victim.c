#include "tests/unit/core/victim.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "am/store/state_file.h"
#include "common/clock.h"
#include "common/wire/link.h"

enum {
    PATIENCE_MS = 30000
};

/* In place of the C library's, for SQLite: waiting for the copies to reach the disk shows nothing.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int fsync(int fd)
{
    (void)fd;
    return 0;
}

__attribute__((visibility("default"))) int fdatasync(int fd)
{
    return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void victim_fail(struct victim *victim, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    if (victim->pid)
        kill(victim->pid, SIGKILL);
    exit(EXIT_FAILURE);
}

void victim_open(struct victim *victim, const char *shim)
{
    int fd = open(FUSE_FILE, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct error error = {"cannot map the fuse"};

    *victim = (struct victim){.shim = shim};
    victim->fuse = mmap(NULL, sizeof *victim->fuse, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (victim->fuse == MAP_FAILED || ftruncate(fd, sizeof *victim->fuse) < 0 ||
        am_settings_init(&victim->settings, &error) < 0 ||
        am_settings_load(&victim->settings, "am.cfg", &error) < 0 ||
        !(victim->fabric = fabric_load(&victim->settings.model, &error)))
        victim_fail(victim, "%s", error.text);
    close(fd);
}

json_object *victim_ask(struct victim *victim, json_object *request)
{
    int64_t deadline = clock_steady_ms() + PATIENCE_MS;
    json_object *reply = NULL;
    struct link link;

    if (link_open(&link, "./am.sock", PATIENCE_MS, NULL) == 0 &&
        link_send(&link, request, NULL) == 0)
        reply = link_receive(&link, PATIENCE_MS, NULL);
    if (!reply && clock_steady_ms() >= deadline)
        victim_fail(victim, "sharp_am hangs on %s", json_text(request));
    link_close(&link);
    json_object_put(request);
    return reply;
}

/* Waits until it either answers or is gone. */
bool victim_has_died(struct victim *victim)
{
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; clock_steady_ms() < deadline;) {
        json_object *reply = victim_ask(victim, request_new("challenge"));
        if (json_object_put(reply))
            return false;
        if (waitpid(victim->pid, NULL, WNOHANG) > 0) {
            victim->pid = 0;
            return true;
        }
        clock_sleep_ms(2);
    }
    victim_fail(victim, "sharp_am runs, and does not answer");
}

void victim_start(struct victim *victim)
{
    victim->fuse->blocks = 0;
    if ((victim->pid = fork()) == 0) {
        setenv("LD_PRELOAD", victim->shim, 1);
        execlp("sharp_am", "sharp_am", "-O", "am.cfg", NULL);
        _exit(EXIT_FAILURE);
    }
    if (victim->pid < 0) {
        victim->pid = 0;
        victim_fail(victim, "cannot fork");
    }
    if (victim_has_died(victim))
        victim_fail(victim, "sharp_am does not start");
}

long victim_stop(struct victim *victim)
{
    int status;

    if (kill(victim->pid, SIGTERM) < 0 || waitpid(victim->pid, &status, 0) < 0)
        victim_fail(victim, "cannot stop sharp_am");
    victim->pid = 0;
    if (status != 0)
        victim_fail(victim, "sharp_am stopped with status %d", status);
    return victim->fuse->blocks;
}

static void copy_file(struct victim *victim, const char *from, const char *to)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (out < 0 || (in >= 0 && sendfile(out, in, NULL, INT32_MAX) < 0))
        victim_fail(victim, "cannot copy %s", from);
    if (in >= 0)
        close(in);
    close(out);
}

static int restore_row(void *core, const char *kind, const char *name, const char *value,
                       struct error *error)
{
    return core_restore(core, kind, name, value, error);
}

static int64_t no_time(struct timekeeper *self)
{
    (void)self;
    return 0;
}

static void never_wake(struct timekeeper *self, int64_t when)
{
    (void)self;
    (void)when;
}

struct core *victim_restore(struct victim *victim)
{
    static struct timekeeper time = {no_time, no_time, never_wake, NULL};
    static struct driver driver = {.name = "advisory"};
    struct error error;
    siginfo_t unused;

    if (kill(victim->pid, SIGSTOP) < 0 ||
        waitid(P_PID, (id_t)victim->pid, &unused, WSTOPPED | WEXITED | WNOWAIT) < 0)
        victim_fail(victim, "cannot pause sharp_am");
    mkdir("copy", 0700);
    copy_file(victim, "state/state.db", "copy/state.db");
    copy_file(victim, "state/state.db-wal", "copy/state.db-wal");
    kill(victim->pid, SIGCONT);

    struct core *core =
        core_create(&victim->settings, victim->fabric, &time, NULL, &driver, &error);
    struct state_file *file = core ? state_file_open("copy", restore_row, core, &error) : NULL;
    if (!file)
        victim_fail(victim, "a restart would fail: %s", error.text);
    state_file_close(file);
    return core;
}
