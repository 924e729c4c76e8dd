#include "am/live/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/textfile.h"

#define COMPLAINT_PREFIX "sharp_discover: "

enum {
    OUTPUT,
    COMPLAINTS,
    CANCEL,
    MOST_COMPLAINTS = 1 << 16,
};

struct child {
    const char *path;
    const struct helper_call *call;
    pid_t pid;
    int64_t deadline;
    struct pollfd fds[3];
    struct buffer *output, complaints;
};

int helper_port_guid(const struct settings *settings, uint64_t *guid, struct error *error)
{
    *guid = 0;
    if (settings->ib_port_guid && !guid_parse(settings->ib_port_guid, guid))
        return fail(error, "ib_port_guid must be 0 or a GUID, as 0x0002c90300080e85, not \"%.40s\"",
                    settings->ib_port_guid);
    return 0;
}

/* Returns 0, or an error number. */
static int spawn_with(struct child *child, int output, int complaints)
{
    const char *argv[HELPER_MAX_WORDS + 2] = {child->path};
    posix_spawn_file_actions_t actions;
    int problem = posix_spawn_file_actions_init(&actions);

    if (problem)
        return problem;
    memcpy(argv + 1, child->call->words, sizeof child->call->words);
    if (!(problem = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
        !(problem = posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO)))
        problem = posix_spawn(&child->pid, child->path, &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static int spawn(struct child *child, struct error *error)
{
    int output[2] = {-1, -1}, complaints[2] = {-1, -1};
    int problem = pipe2(output, O_CLOEXEC) < 0 || pipe2(complaints, O_CLOEXEC) < 0
                      ? errno
                      : spawn_with(child, output[1], complaints[1]);

    if (output[1] >= 0)
        close(output[1]);
    if (complaints[1] >= 0)
        close(complaints[1]);
    child->fds[OUTPUT] = (struct pollfd){output[0], POLLIN, 0};
    child->fds[COMPLAINTS] = (struct pollfd){complaints[0], POLLIN, 0};
    child->fds[CANCEL] = (struct pollfd){child->call->cancel_fd, POLLIN, 0};
#ifndef HAVE_RDMA
    if (problem == ENOENT)
        return fail(error, "this " PACKAGE_NAME " was built without rdma-core");
#endif
    return problem ? fail(error, "cannot run %s: %s", child->path, strerror(problem)) : 0;
}

static void take(struct pollfd *from, struct buffer *into)
{
    char bytes[1 << 16];

    if (!from->revents)
        return;
    ssize_t count = read(from->fd, bytes, sizeof bytes);
    if (count > 0) {
        buffer_append(into, bytes, (size_t)count);
    } else if (count == 0 || errno != EINTR) {
        close(from->fd);
        from->fd = -1;
    }
}

/* Until it has closed its streams and ended. */
static int attend(struct child *child, int *status, struct error *error)
{
    for (;;) {
        bool is_quiet = child->fds[OUTPUT].fd < 0 && child->fds[COMPLAINTS].fd < 0;
        pid_t ended = is_quiet ? waitpid(child->pid, status, WNOHANG) : 0;
        int64_t left = child->deadline - clock_steady_ms();
        if (ended) /* -1 if whoever started us ignores SIGCHLD; the output then speaks for itself */
            return 0;
        if (left <= 0)
            return fail(error, "%s did not finish within %" PRId64 " s", child->path,
                        child->call->timeout_ms / 1000);
        if (poll(child->fds, COUNT_OF(child->fds), is_quiet ? 1 : (int)left) <= 0)
            continue;
        if (child->fds[CANCEL].revents)
            return fail(error, "cancelled");
        if (child->complaints.length > MOST_COMPLAINTS)
            buffer_free(&child->complaints);
        take(&child->fds[OUTPUT], child->output);
        take(&child->fds[COMPLAINTS], &child->complaints);
        if (child->output->failed || child->output->length > TEXTFILE_MAX_BYTES)
            return fail(error, "%s printed more than can be kept", child->path);
    }
}

static int judge(struct child *child, int status, struct error *error)
{
    if (WIFSIGNALED(status))
        return fail(error, "%s died of signal %d", child->path, WTERMSIG(status));
    if (WEXITSTATUS(status) == 0)
        return 0;
    char *text = child->complaints.length ? text_trim(child->complaints.data) : NULL;
    char *own = text ? strstr(text, COMPLAINT_PREFIX) : NULL;
    if (own) {
        own[strcspn(own, "\n")] = '\0';
        return fail(error, "%s", text_make_printable(own + strlen(COMPLAINT_PREFIX)));
    }
    char *last = text && strchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return fail(error, "%s failed with status %d%s%.300s", child->path, WEXITSTATUS(status),
                last ? ": " : "", last ? text_make_printable(last) : "");
}

int helper_run(const struct settings *settings, const struct helper_call *call,
               struct buffer *output, struct error *error)
{
    struct child child = {.path = settings->discovery_helper,
                          .call = call,
                          .deadline = clock_steady_ms() + call->timeout_ms,
                          .output = output};
    int status = 0;

    if (!child.path)
        return fail(error, "discovery_helper is not set");
    int result = spawn(&child, error);
    if (result == 0 && (result = attend(&child, &status, error)) < 0) {
        kill(child.pid, SIGKILL);
        while (waitpid(child.pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (result == 0)
        result = judge(&child, status, error);
    for (int i = OUTPUT; i <= COMPLAINTS; i++)
        if (child.fds[i].fd >= 0)
            close(child.fds[i].fd);
    buffer_free(&child.complaints);
    return result;
}
