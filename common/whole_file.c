#include "common/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_all(int fd, const char *text, size_t length)
{
    while (length > 0) {
        ssize_t count = write(fd, text, length);
        if (count < 0 && errno != EINTR)
            return -1;
        text += count > 0 ? count : 0;
        length -= count > 0 ? (size_t)count : 0;
    }
    return 0;
}

/* Returns 0, or an errno. Closes the file. */
static int fill(int fd, const char *text, size_t length, const struct stat *old, bool syncs)
{
    mode_t mode = old->st_mode & 0666;

    /* What the old group might read is not for ours. */
    if (fchown(fd, (uid_t)-1, old->st_gid) < 0)
        mode &= ~(mode_t)S_IRWXG;
    int problem =
        fchmod(fd, mode) < 0 || write_all(fd, text, length) < 0 || (syncs && fsync(fd) < 0) ? errno
                                                                                            : 0;
    return close(fd) < 0 && !problem ? errno : problem;
}

/* Returns 0, or an errno. Some directories cannot be read, and some file systems sync none. */
static int sync_directory_of(char *path)
{
    int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    int problem = fsync(fd) < 0 && errno != EINVAL ? errno : 0;
    close(fd);
    return problem;
}

/* Returns 0, or an errno. */
static int replace(const char *path, const char *text, size_t length, const struct stat *old,
                   bool syncs)
{
    char draft[PATH_MAX];

    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return ENAMETOOLONG;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int problem = fill(fd, text, length, old, syncs);
    if (!problem && rename(draft, path) < 0)
        problem = errno;
    if (problem)
        unlink(draft);
    return problem || !syncs ? problem : sync_directory_of(draft);
}

static int write_file(const char *path, const char *text, size_t length, mode_t mode, bool syncs,
                      struct error *error)
{
    struct stat old;
    char cause[128];

    if (lstat(path, &old) < 0)
        old = (struct stat){.st_mode = S_IFREG | mode, .st_gid = (gid_t)-1};
    if (!S_ISREG(old.st_mode))
        return fail(error, "cannot replace %s: it is not a plain file", path);
    int problem = replace(path, text, length, &old, syncs);
    if (problem)
        return fail(error, "cannot write %s: %s", path, strerror_r(problem, cause, sizeof cause));
    return 0;
}

int whole_file_write(const char *path, const char *text, size_t length, mode_t mode,
                     struct error *error)
{
    return write_file(path, text, length, mode, true, error);
}

int whole_file_write_unsynced(const char *path, const char *text, size_t length, mode_t mode,
                              struct error *error)
{
    return write_file(path, text, length, mode, false, error);
}
