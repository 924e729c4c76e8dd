#include "common/directory.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int directory_create_for(const char *file, struct error *error)
{
    char parent[PATH_MAX];
    size_t length = strlen(file);

    while (length > 0 && file[length - 1] == '/')
        length--;
    while (length > 0 && file[length - 1] != '/')
        length--;
    if (length <= 1)
        return 0;
    snprintf(parent, sizeof parent, "%.*s", (int)length - 1, file);
    return directory_create(parent, 0755, error);
}

int directory_create(const char *path, mode_t mode, struct error *error)
{
    int status = mkdir(path, mode);

    if (status < 0 && errno == ENOENT && *path) {
        if (directory_create_for(path, error) < 0)
            return -1;
        status = mkdir(path, mode);
    }
    if (status == 0) /* whatever the umask */
        status = chmod(path, mode);
    if (status < 0 && errno != EEXIST)
        return fail(error, "cannot create the directory %s: %s", path, strerror(errno));
    return 0;
}

int path_writable(const char *path, bool is_directory)
{
    char copy[PATH_MAX];
    struct stat status;

    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode) != is_directory)
            return is_directory ? ENOTDIR : EISDIR;
        return access(path, W_OK) < 0 ? errno : 0;
    }
    if (errno != ENOENT)
        return errno;
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    if (is_directory && strcmp(parent, path))
        return path_writable(parent, true);
    return access(parent, W_OK) < 0 ? errno : 0;
}
