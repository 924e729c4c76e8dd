#include "spank/plugin/reporter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spank/libslurm.h"

static const char program[] = SLURM_EXEC_DIR "/" PROGRAM_PREFIX "sharp_slurm";

enum {
    NAME_SIZE = 256
};

/* The name that slurmd's command line gives: by -N, or for a dynamic node within --conf. */
static void name_from_command_line(char name[NAME_SIZE])
{
    static const char key[] = "NodeName=";
    FILE *file = fopen("/proc/self/cmdline", "re");
    bool is_next = false;
    char *word = NULL;
    size_t size = 0;

    if (!file)
        return;
    while (getdelim(&word, &size, '\0', file) > 0) {
        const char *value = NULL, *in_conf = strcasestr(word, key);
        /* Options that take no value may come first in the same word, as in -DN. */
        const char *option = word + strspn(word, "-bcDMsvZ");
        if (is_next)
            value = word;
        else if (word[0] == '-' && word[1] != '-' && option[0] == 'N')
            value = option + 1;
        else if (in_conf)
            value = in_conf + strlen(key);
        is_next = value && !value[0];
        if (value)
            snprintf(name, NAME_SIZE, "%.*s", (int)strcspn(value, " "), value);
    }
    free(word);
    fclose(file);
}

/* SPANK tells a plugin nothing in slurmd, so this takes the steps that slurmd has taken. */
static void find_node_name(char name[NAME_SIZE])
{
    char *(*by_host)(const char *host), *(*by_alias)(void);
    void (*release)(char **text);

    name_from_command_line(name);
    if (name[0])
        return;
    gethostname(name, NAME_SIZE - 1);
    name[strcspn(name, ".")] = '\0';
    *(void **)&by_host = dlsym(RTLD_DEFAULT, "slurm_conf_get_nodename");
    *(void **)&by_alias = dlsym(RTLD_DEFAULT, "slurm_conf_get_aliased_nodename");
    *(void **)&release = dlsym(RTLD_DEFAULT, "slurm_xfree");
    if (!by_host || !by_alias || !release)
        return;
    char *found = by_host(name);
    if (!found)
        found = by_alias();
    if (!found)
        found = by_host("localhost");
    if (found)
        snprintf(name, NAME_SIZE, "%s", found);
    release(&found);
}

static void close_all_but_standard(long limit)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0)
        return;
#endif
    for (int fd = STDERR_FILENO + 1; fd < limit; fd++)
        close(fd);
}

/* slurmd may have threads, so only calls that are safe in a signal handler are made here. */
static void become_reporter(char **argv, int lifeline, long fd_limit)
{
    sigset_t none;

    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGIO, SIG_DFL);
    int null = open("/dev/null", O_WRONLY);
    if (null < 0 || dup2(lifeline, STDIN_FILENO) < 0 || chdir("/") < 0)
        return;
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    close_all_but_standard(fd_limit);
    execv(argv[0], argv);
}

/*
 * slurmd keeps one end of a pipe, whose closing ends the reporter. That holds when slurmd is
 * killed, when it becomes a daemon after loading us, and when it replaces itself to reconfigure.
 */
static int spawn(char **argv)
{
    long fd_limit = sysconf(_SC_OPEN_MAX);
    int ends[2];

    if (access(argv[0], X_OK) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        /* A grandchild is none that slurmd has to wait for. */
        if (fork() == 0)
            become_reporter(argv, ends[0], fd_limit);
        _exit(0);
    }
    close(ends[0]);
    if (child < 0) {
        close(ends[1]);
        return -1;
    }
    waitpid(child, NULL, 0);
    return 0;
}

void reporter_start(int count, char **arguments)
{
    const slurm_conf_t *conf = dlsym(RTLD_DEFAULT, "slurm_conf");
    char node[NAME_SIZE] = "";

    if (!conf || !conf->cluster_name) {
        slurm_error("sharp: this node cannot report its facts: slurmd shows no ClusterName");
        return;
    }
    find_node_name(node);
    const char *own[] = {program, "report", conf->cluster_name, node, PACKAGE_VERSION};
    char **argv = calloc(COUNT_OF(own) + (size_t)count + 1, sizeof *argv);
    if (argv) {
        memcpy(argv, own, sizeof own);
        for (int i = 0; i < count; i++)
            argv[COUNT_OF(own) + (size_t)i] = arguments[i];
    }
    if (!argv || spawn(argv) < 0)
        slurm_error("sharp: this node cannot report its facts: %s: %s", program, strerror(errno));
    free(argv);
}
