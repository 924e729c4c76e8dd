#include "cmd/trial/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"

enum {
    POLL_MS = 200,
    GRACE_MS = 40000, /* srun waits about half a minute for tasks that it has killed */
    MAX_LINE = 1 << 16,
};

/* salloc's command. It hands over the job's environment, and then waits for its input to end. */
#define HOLDER "printf '\\0'; env -0; printf '\\0'; read -r line; exit 0"

static volatile sig_atomic_t caught;

/* A program whose output we read through a pipe. */
struct command {
    const char *name;
    const struct strlist *arguments;
    char *const *environment;
    int input; /* -1 for none */
    bool captures_errors;
    pid_t pid;
    int output;
};

static void catch_signal(int number)
{
    caught = number;
}

void slurm_catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = catch_signal}, before;

    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        /* Under nohup, a hang-up is to stay ignored. */
        sigaction(numbers[i], NULL, &before);
        if (numbers[i] != SIGHUP || before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

int slurm_caught_signal(void)
{
    return caught;
}

static int spawn(struct command *command, char *const *argv, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    if (command->input >= 0)
        posix_spawn_file_actions_adddup2(&actions, command->input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (command->captures_errors)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    /* In a group of its own it misses a Ctrl-C, which srun would answer with a question. */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawnp(&command->pid, command->name, &actions, &attributes, argv,
                               command->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int start(struct command *command, struct error *error)
{
    const struct strlist *arguments = command->arguments;
    char **argv = calloc(arguments->count + 2, sizeof *argv);
    int ends[2];

    if (!argv || pipe2(ends, O_CLOEXEC) < 0) {
        free(argv);
        return fail(error, "cannot run %s: %s", command->name, strerror(errno));
    }
    argv[0] = (char *)command->name;
    memcpy(argv + 1, arguments->items, arguments->count * sizeof *argv);
    int failure = spawn(command, argv, ends[1]);
    free(argv);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return fail(error, "cannot run Slurm's %s: %s", command->name, strerror(failure));
    }
    command->output = ends[0];
    return 0;
}

/* Waits a moment for output, and appends it. False at its end. */
static bool read_some(int fd, struct buffer *text)
{
    struct pollfd waited = {.fd = fd, .events = POLLIN};
    char block[65536];

    if (poll(&waited, 1, POLL_MS) <= 0)
        return true;
    ssize_t count = read(fd, block, sizeof block);
    if (count > 0)
        buffer_append(text, block, (size_t)count);
    return count > 0 || (count < 0 && errno == EINTR);
}

/* Returns the wait status. One that has not ended in time is killed. */
static int reap(pid_t pid)
{
    int64_t deadline = clock_steady_ms() + GRACE_MS;
    int status = 0;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (clock_steady_ms() > deadline)
            kill(pid, SIGKILL);
        clock_sleep_ms(10);
    }
    return status;
}

/* Sums the GPUs in a node's Gres, as "gpu:a100:4(S:0,1),gpu:t4:2,shard:16". */
static int64_t sum_gpus(char *gres)
{
    int64_t total = 0;
    char *rest;

    for (char *open; (open = strchr(gres, '('));) {
        const char *after = strchrnul(open, ')');
        if (*after)
            after++;
        memmove(open, after, strlen(after) + 1);
    }
    for (char *item = strtok_r(gres, ", ", &rest); item; item = strtok_r(NULL, ", ", &rest))
        if (!strncmp(item, "gpu:", strlen("gpu:")))
            total += strtol(strrchr(item, ':') + 1, NULL, 10);
    return total;
}

static int read_gpus(char *text, size_t host_count, int64_t *gpus, bool *differ,
                     struct error *error)
{
    const char *previous = "";
    size_t count = 0;
    char *rest;

    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *node = strsep(&line, " ");
        /* A node has a line for each of its partitions. */
        if (!line || !strcmp(node, previous))
            continue;
        previous = node;
        int64_t own = sum_gpus(line);
        if (own <= 0)
            return fail(error, "Slurm knows of no GPU on %s; if it has some, give --gpus", node);
        if (count && own != *gpus)
            *differ = true;
        if (!count || own < *gpus)
            *gpus = own;
        count++;
    }
    if (count < host_count)
        return fail(error, "sinfo shows only %zu of these %zu nodes; check their names", count,
                    host_count);
    return 0;
}

int slurm_count_gpus(const char *hostlist, size_t host_count, int64_t *gpus, bool *differ,
                     struct error *error)
{
    const char *const words[] = {"--all",          "--noheader", "--Node", "--sort=N",
                                 "--format=%N %G", "--nodes",    hostlist};
    struct strlist arguments = {.items = (char **)words, .count = COUNT_OF(words)};
    struct command sinfo = {
        .name = "sinfo", .arguments = &arguments, .environment = environ, .input = -1};
    struct buffer text = {0};
    int result;

    if (start(&sinfo, error) < 0)
        return -1;
    while (!caught && read_some(sinfo.output, &text))
        continue;
    if (caught)
        kill(sinfo.pid, SIGTERM);
    close(sinfo.output);
    int status = reap(sinfo.pid);
    char *lines = buffer_take(&text);
    if (status || !lines)
        result = fail(error, "sinfo failed, so the nodes' GPUs are not known");
    else
        result = read_gpus(lines, host_count, gpus, differ, error);
    free(lines);
    return result;
}

static int read_environment(struct allocation *allocation, int fd, struct error *error)
{
    struct buffer text = {0};
    int result = 0;

    while (!memmem(buffer_text(&text), text.length, "\0\0", 2)) {
        if (caught || text.failed || !read_some(fd, &text)) {
            buffer_free(&text);
            return fail(error, "salloc gave no allocation");
        }
    }
    /* Before the first NUL is whatever a plugin of salloc has printed. */
    for (const char *at = strchr(buffer_text(&text), '\0') + 1; *at; at = strchr(at, '\0') + 1)
        if (strlist_add(&allocation->environment, at) < 0)
            result = fail_memory(error);
    buffer_free(&text);
    return result;
}

int allocation_begin(struct allocation *allocation, const struct strlist *options,
                     struct error *error)
{
    struct strlist arguments = {0};
    int lifeline[2];

    if (strlist_add_all(&arguments, options) < 0 || strlist_add(&arguments, "/bin/sh") < 0 ||
        strlist_add(&arguments, "-c") < 0 || strlist_add(&arguments, HOLDER) < 0 ||
        pipe2(lifeline, O_CLOEXEC) < 0) {
        strlist_free(&arguments);
        return fail(error, "cannot run salloc: %s", strerror(errno));
    }
    struct command salloc = {
        .name = "salloc", .arguments = &arguments, .environment = environ, .input = lifeline[0]};
    int result = start(&salloc, error);
    strlist_free(&arguments);
    close(lifeline[0]);
    if (result < 0) {
        close(lifeline[1]);
        return -1;
    }
    allocation->salloc = salloc.pid;
    allocation->lifeline = lifeline[1];
    result = read_environment(allocation, salloc.output, error);
    close(salloc.output);
    return result;
}

static bool names_same(const char *assignment, const char *name)
{
    size_t length = strcspn(name, "=");

    return !strncmp(assignment, name, length) && assignment[length] == '=';
}

const char *allocation_get(const struct allocation *allocation, const char *name)
{
    for (size_t i = 0; i < allocation->environment.count; i++)
        if (names_same(allocation->environment.items[i], name))
            return allocation->environment.items[i] + strlen(name) + 1;
    return NULL;
}

/* The caller frees the array, whose texts are borrowed. */
static char **merge_variables(const struct strlist *base, const char *const *variables)
{
    size_t own = 0;

    while (variables[own])
        own++;
    char **merged = calloc(base->count + own + 1, sizeof *merged);
    if (!merged)
        return NULL;
    memcpy(merged, variables, own * sizeof *merged);
    size_t count = own;
    for (size_t i = 0; i < base->count; i++) {
        size_t j = 0;
        while (j < own && !names_same(base->items[i], variables[j]))
            j++;
        if (j == own)
            merged[count++] = base->items[i];
    }
    return merged;
}

/* Hands on the whole lines in the text, and keeps the rest. */
static void pass_lines(struct step *step, struct buffer *text)
{
    size_t used = 0;

    if (!text->length)
        return;
    for (char *end; (end = memchr(text->data + used, '\n', text->length - used));) {
        *end = '\0';
        step->read_line(step->context, text->data + used);
        used = (size_t)(end - text->data) + 1;
    }
    if (text->length - used > MAX_LINE)
        used = text->length;
    memmove(text->data, text->data + used, text->length - used);
    text->length -= used;
}

/* Copies the step's output to its log until that ends. Returns whether time ran out. */
static bool follow(struct step *step, const struct command *srun, FILE *log)
{
    int64_t deadline = clock_steady_ms() + 1000 * step->limit_seconds;
    bool was_stopped = false;
    struct buffer text = {0};

    for (size_t kept = 0; read_some(srun->output, &text); kept = text.length) {
        fwrite(buffer_text(&text) + kept, 1, text.length - kept, log);
        fflush(log);
        pass_lines(step, &text);
        bool is_late = clock_steady_ms() > deadline;
        if (was_stopped && is_late)
            break;
        if (!was_stopped && (is_late || caught)) {
            kill(srun->pid, SIGTERM); /* on which srun kills the tasks */
            was_stopped = true;
            deadline = clock_steady_ms() + GRACE_MS;
        }
    }
    buffer_free(&text);
    return was_stopped;
}

int allocation_run(const struct allocation *allocation, struct step *step, struct error *error)
{
    FILE *log = fopen(step->log, "we");

    if (!log)
        return fail(error, "cannot write %s: %s", step->log, strerror(errno));
    char **environment = merge_variables(&allocation->environment, step->variables);
    struct command srun = {.name = "srun",
                           .arguments = step->arguments,
                           .environment = environment,
                           .input = -1,
                           .captures_errors = true};
    int result = fail_memory(error);
    if (environment)
        result = start(&srun, error);
    free(environment);
    if (result < 0) {
        fclose(log);
        return -1;
    }

    bool was_stopped = follow(step, &srun, log);
    close(srun.output);
    int status = reap(srun.pid);
    *step->failure = '\0';
    if (was_stopped)
        snprintf(step->failure, sizeof step->failure,
                 "it was stopped at its time limit of %" PRId64 " s", step->limit_seconds);
    else if (WIFSIGNALED(status))
        snprintf(step->failure, sizeof step->failure, "srun died of signal %d", WTERMSIG(status));
    else if (status)
        snprintf(step->failure, sizeof step->failure, "it failed with exit status %d",
                 WEXITSTATUS(status));
    bool is_damaged = ferror(log);
    if (fclose(log) || is_damaged)
        return fail(error, "cannot write all of %s", step->log);
    if (caught)
        return fail(error, "interrupted");
    return 0;
}

void allocation_end(struct allocation *allocation)
{
    if (allocation->salloc) {
        /* A job that still pends has no command to read the pipe. */
        if (!allocation->environment.count)
            kill(allocation->salloc, SIGHUP);
        close(allocation->lifeline);
        reap(allocation->salloc);
    }
    strlist_free(&allocation->environment);
    *allocation = (struct allocation){0};
}
