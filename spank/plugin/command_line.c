#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "spank/plugin/plugin.h"

const char *srun_option(const char *name, int task_words)
{
    static char line[16384];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), words = 0;
    ssize_t length = fd < 0 ? 0 : read(fd, line, sizeof line - 2);
    size_t name_length = strlen(name);

    if (fd >= 0)
        close(fd);
    if (length <= 0)
        return NULL;
    line[length] = line[length + 1] = '\0';
    for (const char *word = line; word < line + length; word += strlen(word) + 1)
        words++;
    if (length < (ssize_t)sizeof line - 2) /* else the task's words are cut off anyway */
        words -= task_words;
    for (const char *word = line; words-- > 0; word += strlen(word) + 1)
        if (!strncmp(word, name, name_length) && strchr("=", word[name_length]))
            return word + name_length + 1;
    return NULL;
}
