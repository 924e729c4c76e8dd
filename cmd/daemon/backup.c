/* sharp_cmd backup. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/daemon/daemon_verbs.h"
#include "common/whole_file.h"

/* The copy has the jobs' keys, so it does not cross the network: the daemon leaves it on its host.
 */
static int fetch_copy(const char *source, const char *target, struct error *error)
{
    int fd = open(source, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;
    char *bytes = fd < 0 || fstat(fd, &status) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    int problem = errno;

    if (fd >= 0)
        close(fd);
    if (bytes == MAP_FAILED)
        return fail(error,
                    "cannot read the copy %s: %s; run this as root on the active sharp_am's host",
                    source, strerror(problem));
    if (stat(target, &(struct stat){0}) == 0)
        chmod(target, 0600);
    int result = whole_file_write(target, bytes, (size_t)status.st_size, 0600, error);
    munmap(bytes, (size_t)status.st_size);
    unlink(source);
    return result;
}

static void print_backup(json_object *reply)
{
    printf("The state is copied to %s. It has the keys of running jobs, so keep it private.\n",
           json_get_text(reply, "path", ""));
}

static enum exit_status run_backup(struct cli *cli)
{
    const char *target = cli->operands[0];
    struct stat status;
    struct error error;

    if (stat(target, &status) == 0 && !S_ISREG(status.st_mode))
        return cli_fail(EXIT_USAGE, "%s is not a plain file", target);
    json_object *reply = cli_call(cli, request_new("backup"));
    if (!reply)
        return cli->failure;
    if (fetch_copy(json_get_text(reply, "path", ""), target, &error) < 0) {
        json_object_put(reply);
        return cli_fail(EXIT_REFUSED, "%s", error.text);
    }
    json_put_text(reply, "path", target);
    return cli_print(cli, reply, print_backup);
}

const struct verb backup_verb = {
    .name = "backup",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Copy the daemon's state while it runs",
    .details = "For root, on the active daemon's host. To restore it, stop the daemon, empty\n"
               "persistent_dir, and put the copy there as state.db.",
    .calls_daemon = true,
    .run = run_backup,
};
