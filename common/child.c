#include "common/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* Positions in the array that is polled. */
enum {
    OUTPUT,
    ERRORS,
    CANCEL,
    POLLED
};

enum {
    MAX_PAUSE_MS = 50
};

/* The child must not inherit the signals that its parent blocks. Returns 0, or an error number. */
static int spawn_unblocked(const struct child *child, const posix_spawn_file_actions_t *actions,
                           pid_t *pid)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    int problem = posix_spawnattr_init(&attributes);

    if (problem)
        return problem;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    problem = posix_spawn(pid, child->argv[0], actions, &attributes, (char **)child->argv, environ);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* Returns 0, or an error number. Either way, the caller closes the pipes that are left in fds. */
static int spawn(const struct child *child, struct pollfd *fds, pid_t *pid)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    bool is_merged = child->errors == child->output;
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);

    if (problem)
        return problem;
    if ((child->output && pipe2(output, O_CLOEXEC) < 0) ||
        (child->errors && !is_merged && pipe2(errors, O_CLOEXEC) < 0))
        problem = errno;
    if (!problem && child->output)
        problem = posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    if (!problem && child->errors)
        problem = posix_spawn_file_actions_adddup2(&actions, is_merged ? output[1] : errors[1],
                                                   STDERR_FILENO);
    if (!problem)
        problem = spawn_unblocked(child, &actions, pid);
    posix_spawn_file_actions_destroy(&actions);
    if (output[1] >= 0)
        close(output[1]);
    if (errors[1] >= 0)
        close(errors[1]);
    fds[OUTPUT].fd = output[0];
    fds[ERRORS].fd = errors[0];
    return problem;
}

static void read_stream(struct pollfd *from, struct buffer *into)
{
    char bytes[1 << 16];
    ssize_t count = read(from->fd, bytes, sizeof bytes);

    if (count > 0) {
        buffer_append(into, bytes, (size_t)count);
    } else if (count == 0 || errno != EINTR) {
        close(from->fd);
        from->fd = -1;
    }
}

/*
 * SIGCHLD belongs to the whole process, and the caller may be one thread of it, so the child's end
 * is polled for. The pause grows with the wait, so that a quick child is noticed at once.
 */
static int wait_for_end(const struct child *child, struct pollfd *fds, pid_t pid, int *status)
{
    int64_t started = clock_steady_ms(), last_event = started;

    for (;;) {
        bool is_reading = fds[OUTPUT].fd >= 0 || fds[ERRORS].fd >= 0;
        if (!is_reading && waitpid(pid, status, WNOHANG) != 0)
            return 0;
        int64_t now = clock_steady_ms(), pause = 1 + (now - last_event) / 32;
        if (now - started >= child->timeout_ms)
            return ETIMEDOUT;
        if (poll(fds, POLLED, is_reading || pause > MAX_PAUSE_MS ? MAX_PAUSE_MS : (int)pause) <= 0)
            continue;
        last_event = clock_steady_ms();
        if (fds[CANCEL].revents)
            return ECANCELED;
        if (fds[ERRORS].revents) {
            if (child->errors->length > CHILD_MAX_ERRORS)
                buffer_free(child->errors);
            read_stream(&fds[ERRORS], child->errors);
        }
        if (fds[OUTPUT].revents) {
            read_stream(&fds[OUTPUT], child->output);
            if (child->output->failed || child->output->length > CHILD_MAX_OUTPUT)
                return EFBIG;
        }
    }
}

int child_run(const struct child *child, int *status)
{
    struct pollfd fds[POLLED] = {{-1, POLLIN, 0}, {-1, POLLIN, 0}, {child->cancel_fd, POLLIN, 0}};
    pid_t pid = 0;
    int problem = spawn(child, fds, &pid);

    *status = 0;
    if (!problem && (problem = wait_for_end(child, fds, pid, status))) {
        kill(pid, SIGKILL);
        while (!child->skips_reaping && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    for (int i = OUTPUT; i <= ERRORS; i++)
        if (fds[i].fd >= 0)
            close(fds[i].fd);
    return problem;
}
