#include "cmd/setup/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cmd/setup/text.h"
#include "common/directory.h"
#include "common/textfile.h"

enum {
    MAX_LINKS = 40
};

const char *path_directory(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return ".";
    if (slash == path)
        return "/";
    return text_part(path, slash);
}

const char *path_beside(const char *file, const char *name)
{
    if (*name == '/')
        return name;
    return text_format("%.*s%s", (int)(basename(file) - file), file, name);
}

const char *path_resolve(const char *path)
{
    char found[PATH_MAX];
    const char *missing = "";

    for (int links = 0; !realpath(path, found);) {
        ssize_t length = readlink(path, found, sizeof found);
        if (length > 0 && links++ < MAX_LINKS) {
            path = path_beside(path, text_part(found, found + length));
            continue;
        }
        if (!strcmp(path, "."))
            return text_format(".%s", missing);
        missing = text_format("/%s%s", basename(path), missing);
        path = path_directory(path);
    }
    if (*missing && !strcmp(found, "/"))
        return missing;
    return text_format("%s%s", found, missing);
}

void path_missing_directories(const char *path, struct strlist *directories)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *directory = text_part(path, slash);
        if (access(directory, F_OK) < 0 && errno == ENOENT)
            strlist_add(directories, directory);
    }
}

int file_read(const char *path, const char **text, struct error *error)
{
    struct stat status;

    *text = NULL;
    if (stat(path, &status) < 0) {
        if (errno == ENOENT)
            return 0;
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    }
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a plain file", path);
    if (status.st_size > TEXTFILE_MAX_BYTES)
        return fail(error, "%s is too large for a settings file", path);
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    char *bytes = text_allocate((size_t)status.st_size + 2);
    size_t count = fread(bytes, 1, (size_t)status.st_size + 1, file);
    bool is_whole = !ferror(file) && count == (size_t)status.st_size;
    fclose(file);
    if (!is_whole)
        return fail(error, "cannot read %s whole: is something writing it?", path);
    if (strlen(bytes) != count)
        return fail(error, "%s: " TEXTFILE_NOT_TEXT, path);
    *text = bytes;
    return 0;
}

static bool has_attribute(const char *path, uint64_t attributes)
{
    struct statx status;

    return statx(AT_FDCWD, path, 0, 0, &status) == 0 && status.stx_attributes & attributes;
}

int file_check_writable(const char *path, struct error *error)
{
    const char *places[] = {path, path_directory(path)};

    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (has_attribute(places[i], STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
            return fail(error, "%s is immutable or append-only (see lsattr)", places[i]);
#ifdef STATX_ATTR_MOUNT_ROOT
    if (has_attribute(path, STATX_ATTR_MOUNT_ROOT))
        return fail(error, "%s is mounted from elsewhere, and so cannot be replaced", path);
#endif
    int problem = path_writable(path_directory(path), true);
    /* Another user's permissions say nothing of root's. */
    if (problem == EACCES && geteuid() != 0)
        return 0;
    if (problem)
        return fail(error, "cannot write %s: %s", path, strerror(problem));
    return 0;
}

/* The leading dot keeps it out of the patterns with which files are included. */
static const char *draft_of(const char *path)
{
    return path_beside(path, text_format(".%s.sharp-setup", basename(path)));
}

void file_remove_draft(const char *path)
{
    unlink(draft_of(path));
}

/* They hold the file's ACL and its SELinux label. */
static int copy_attributes(const char *from, int to)
{
    char *names = text_allocate(XATTR_LIST_MAX), *value = text_allocate(XATTR_SIZE_MAX);
    ssize_t length = listxattr(from, names, XATTR_LIST_MAX);

    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t size = getxattr(from, names + at, value, XATTR_SIZE_MAX);
        if (size >= 0 && fsetxattr(to, names + at, value, (size_t)size, 0) < 0 && errno != ENOTSUP)
            return -1;
    }
    return 0;
}

static int fill_draft(FILE *draft, const char *path, const char *text, mode_t mode)
{
    int fd = fileno(draft);
    struct stat old;

    if (stat(path, &old) == 0) {
        mode = old.st_mode & ALLPERMS;
        if (fchown(fd, old.st_uid, old.st_gid) < 0 || copy_attributes(path, fd) < 0)
            return -1;
    }
    if (fchmod(fd, mode) < 0 || fputs(text, draft) < 0 || fflush(draft))
        return -1;
    return fsync(fd);
}

/* Returns 0, or an errno. */
static int replace(const char *path, const char *text, mode_t mode)
{
    const char *name = draft_of(path);
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), problem = 0;

    if (fd < 0)
        return errno;
    FILE *draft = must_have(fdopen(fd, "w"));
    if (fill_draft(draft, path, text, mode) < 0)
        problem = errno;
    if (fclose(draft) && !problem)
        problem = errno;
    if (!problem && rename(name, path) < 0)
        problem = errno;
    if (problem)
        unlink(name);
    return problem;
}

int file_write(const char *path, const char *text, mode_t mode, struct error *error)
{
    int problem = 0;

    file_remove_draft(path);
    if (text && directory_create_for(path, error) < 0)
        return -1;
    if (text)
        problem = replace(path, text, mode);
    else if (unlink(path) < 0 && errno != ENOENT)
        problem = errno;
    if (problem)
        return fail(error, "cannot write %s: %s", path, strerror(problem));
    /* Some file systems sync no directory, so a failure here means nothing. */
    int directory = open(path_directory(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
    return 0;
}
