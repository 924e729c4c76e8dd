#include "cmd/setup/host.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/daemon/daemon_verbs.h"
#include "cmd/setup/text.h"
#include "common/child.h"
#include "common/textfile.h"
#include "common/wire/locate.h"

enum {
    /* Longer than the units may take to start. */
    RUN_TIMEOUT_MS = 300000,
    CALL_TIMEOUT_MS = 10000,
};

static const char *find_program(const char *name)
{
    struct strlist directories = {0};
    const char *found = name;

    if (strchr(name, '/'))
        return name;
    /* sudo's PATH may lack a Slurm that has a prefix of its own. */
    strlist_split(&directories, text_or(getenv("PATH"), ""), ":");
    strlist_split(&directories, SLURM_PREFIX "/bin:/usr/bin:/usr/sbin:/sbin", ":");
    for (size_t i = 0; i < directories.count && found == name; i++) {
        const char *path = text_format("%s/%s", directories.items[i], name);
        if (access(path, X_OK) == 0)
            found = path;
    }
    strlist_free(&directories);
    if (found == name)
        return NULL;
    return found;
}

int host_run(const char *const *argv, const char **output, struct error *error)
{
    struct buffer printed = {0};
    size_t count = 0;
    int status = 0, problem = ENOENT;

    while (argv[count])
        count++;
    const char **words = text_allocate((count + 1) * sizeof *words);
    memcpy(words, argv, count * sizeof *words);
    words[0] = find_program(argv[0]);
    if (words[0])
        problem = child_run(&(struct child){.argv = words,
                                            .timeout_ms = RUN_TIMEOUT_MS,
                                            .cancel_fd = -1,
                                            .output = &printed,
                                            .errors = &printed},
                            &status);
    if (output)
        *output = text_format("%s", buffer_text(&printed));
    char *said = must_have(buffer_take(&printed));
    error_format(error, "%s", text_trim(said));
    free(said);
    if (problem)
        return fail(error, "cannot run %s: %s", argv[0], strerror(problem));
    if (!WIFEXITED(status))
        return fail(error, "%s was ended by signal %d", argv[0], WTERMSIG(status));
    return WEXITSTATUS(status);
}

int host_command(const char *command, const char **output, struct error *error)
{
    struct strlist words = {0};

    strlist_split(&words, command, " ");
    const char **argv = text_allocate((words.count + 1) * sizeof *argv);
    for (size_t i = 0; i < words.count; i++)
        argv[i] = words.items[i];
    must_have(words.items);
    int status = host_run(argv, output, error);
    strlist_free(&words);
    return status;
}

/* From lines of KEY=VALUE, or of KEY = VALUE. */
static const char *value_in(const char *output, const char *key)
{
    for (struct line line = {0}; text_next_line(output, &line);) {
        if (strncmp(line.start, key, strlen(key)))
            continue;
        const char *sign = line.start + strlen(key);
        sign += strspn(sign, " ");
        if (*sign == '=')
            return text_part(sign + 1 + strspn(sign + 1, " "), line.end);
    }
    return NULL;
}

struct unit host_unit(const char *name)
{
    const char *output;
    const char *command =
        text_format("systemctl show -p LoadState -p ActiveState -p UnitFileState -p User %s", name);

    if (host_command(command, &output, NULL) ||
        !text_equal(value_in(output, "LoadState"), "loaded"))
        return (struct unit){.has_ended = true};
    const char *state = value_in(output, "ActiveState");
    struct unit unit = {
        .is_installed = true,
        .is_enabled = text_equal(value_in(output, "UnitFileState"), "enabled"),
        .is_active = text_equal(state, "active") || text_equal(state, "reloading"),
        .has_ended = text_equal(state, "failed") || text_equal(state, "inactive"),
        .has_failed = text_equal(state, "failed"),
        .user = value_in(output, "User"),
    };
    if (!unit.user || !*unit.user)
        unit.user = "root";
    return unit;
}

int host_slurm_release(void)
{
    const char *output;
    char *end;

    if (host_command("scontrol --version", &output, NULL) || !strrchr(output, ' '))
        return 0;
    long year = strtol(strrchr(output, ' '), &end, 10);
    if (*end != '.')
        return 0;
    return (int)(100 * year + strtol(end + 1, NULL, 10));
}

const char *host_slurm_setting(const char *key)
{
    const char *output;

    if (host_command("scontrol show config", &output, NULL))
        return NULL;
    return value_in(output, key);
}

int host_check_slurm_conf(struct error *error)
{
    const char *output;

    /* This asks nothing of slurmctld. */
    if (host_command("scontrol show hostnames localhost", &output, error) &&
        strstr(output, "Unable to process configuration file"))
        return fail(error,
                    "Slurm rejects slurm.conf as it now is, and would not start again: %.700s",
                    error->text);
    return 0;
}

bool host_has_address(const char *address)
{
    struct ifaddrs *interfaces;
    char own[NI_MAXHOST];
    bool has = false;

    if (getifaddrs(&interfaces) < 0)
        return false;
    for (const struct ifaddrs *at = interfaces; at && !has; at = at->ifa_next) {
        socklen_t size = sizeof(struct sockaddr_in);
        if (!at->ifa_addr)
            continue;
        if (at->ifa_addr->sa_family == AF_INET6)
            size = sizeof(struct sockaddr_in6);
        has = getnameinfo(at->ifa_addr, size, own, sizeof own, NULL, 0, NI_NUMERICHOST) == 0 &&
              !strcmp(own, address);
    }
    freeifaddrs(interfaces);
    return has;
}

bool host_controller_answers(int64_t index)
{
    const char *output;

    /* Its exit status speaks of all the controllers together. */
    host_command("scontrol ping", &output, NULL);
    for (struct line line = {0}; text_next_line(output, &line);)
        if (!strncmp(line.start, "Slurmctld(", strlen("Slurmctld(")) && index-- == 0)
            return strstr(text_part(line.start, line.end), " is UP") != NULL;
    return false;
}

json_object *host_call_daemon(json_object *request, struct error *error)
{
    struct daemon_location location = {0};
    struct client client = daemon_locate(&location, NULL, NULL);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);

    daemon_location_free(&location);
    return reply;
}

const char *host_daemon_says(const char *key)
{
    json_object *status = host_call_daemon(request_new("status"), NULL);
    const char *value = json_get_text(status, key, NULL);

    if (value)
        value = text_format("%s", value);
    json_object_put(status);
    return value;
}

/* A file in memory that a child inherits, or -1. */
static int hold(const char *text)
{
    int fd = memfd_create("setup", 0);

    if (fd >= 0 && dprintf(fd, "%s", text_or(text, "")) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

void host_check_site_settings(const char *text, struct strlist *complaints)
{
    const char *program = SLURM_HELPER, *output;
    int fd = hold(text);

    if (fd < 0)
        return;
    const char *path = text_format("/proc/self/fd/%d", fd);
    host_run((const char *[]){program, "settings", "--conf", path, NULL}, &output, NULL);
    close(fd);
    for (struct line line = {0}; text_next_line(output, &line);) {
        const char *place = strstr(text_part(line.start, line.end), text_format("%s:", path));
        if (!place)
            continue;
        place += strlen(path);
        place += strspn(place, ":0123456789");
        strlist_add(complaints, place + strspn(place, " "));
    }
}

static const char *label(char side, const char *path, const char *text)
{
    if (!text)
        return "/dev/null";
    /* patch ends a name at its first space, unless a tab follows the name. */
    if (strchr(path, ' '))
        return text_format("%c%s\t", side, path);
    return text_format("%c%s", side, path);
}

int host_diff(const char *path, const char *from, const char *to, const char **diff,
              struct error *error)
{
    const char *context = "--unified=3";
    int fds[] = {hold(from), hold(to)}, status;
    struct stat file;

    /* The other lines of a private file may be secrets. */
    if (stat(path, &file) == 0 && !(file.st_mode & S_IROTH))
        context = "--unified=0";
    if (fds[0] < 0 || fds[1] < 0)
        status = fail(error, "%s", strerror(errno));
    else
        status = host_run((const char *[]){"diff", "--text", context, "--label",
                                           label('a', path, from), "--label", label('b', path, to),
                                           text_format("/proc/self/fd/%d", fds[0]),
                                           text_format("/proc/self/fd/%d", fds[1]), NULL},
                          diff, error);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    if (status < 0 || status > 1)
        return fail(error, "cannot show the change to %s: %s", path, error->text);
    return 0;
}
