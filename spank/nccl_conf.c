#include "spank/nccl_conf.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 1 << 20
};

/* A pipe or a device in the file's place must not hold up the launch. */
static FILE *open_regular(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    FILE *file = NULL;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MAX_FILE_BYTES)
        file = fdopen(fd, "r");
    if (!file)
        close(fd);
    return file;
}

/* As in NCCL's src/misc/param.cc, the first NAME=VALUE counts, and spaces and quotes are kept. */
static bool find_in_file(const char *name, struct nccl_setting *setting)
{
    FILE *file = open_regular(setting->file);
    size_t length = strlen(name);
    bool is_found = false;
    char line[4096];

    if (!file)
        return false;
    while (!is_found && fgets(line, sizeof line, file))
        is_found = !strncmp(line, name, length) && line[length] == '=';
    fclose(file);
    if (!is_found)
        return false;
    const char *value = line + length + 1;
    snprintf(setting->value, sizeof setting->value, "%.*s", (int)strcspn(value, "\r\n"), value);
    return true;
}

bool nccl_conf_find(const struct environment *environment, const char *name,
                    struct nccl_setting *setting)
{
    environment_copy(environment, "NCCL_CONF_FILE", setting->file, sizeof setting->file);
    const char *home = environment_get(environment, "HOME");
    if (!*setting->file && home)
        snprintf(setting->file, sizeof setting->file, "%s/.nccl.conf", home);
    if (find_in_file(name, setting))
        return true;
    snprintf(setting->file, sizeof setting->file, "/etc/nccl.conf");
    return find_in_file(name, setting);
}
