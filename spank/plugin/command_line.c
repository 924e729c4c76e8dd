#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/hostlist.h"
#include "common/number.h"
#include "spank/plugin/plugin.h"

enum {
    MAX_COMPONENTS = 128 /* Slurm's */
};

static char line[131072];
static const char *line_end;

static const char *next_word(const char *word)
{
    return word + strlen(word) + 1;
}

/* Returns the number of words. */
static int read_line(void)
{
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), words = 0;
    ssize_t length = fd < 0 ? 0 : read(fd, line, sizeof line - 2);

    if (fd >= 0)
        close(fd);
    length = length < 0 ? 0 : length;
    line[length] = line[length + 1] = '\0';
    line_end = line + length;
    for (const char *word = line; word < line_end; word = next_word(word))
        words++;
    return words;
}

/* The value follows an '=', or is the next word. */
static const char *value_of(const char *word, const char *name)
{
    size_t length = strlen(name);

    return !strncmp(word, name, length) && strchr("=", word[length]) ? word + length + 1 : NULL;
}

const char *srun_option(const char *name, int task_words)
{
    int words = read_line();

    if (line_end < line + sizeof line - 2) /* else the task's words are cut off anyway */
        words -= task_words;
    for (const char *word = line; words-- > 0; word = next_word(word))
        if (value_of(word, name))
            return value_of(word, name);
    return NULL;
}

static void mark_groups(const char *numbers, bool named[MAX_COMPONENTS])
{
    struct strlist groups = {0};
    char list[512];
    int64_t group;

    snprintf(list, sizeof list, *numbers == '[' ? "%s" : "[%s]", numbers);
    hostlist_expand(list, &groups, NULL);
    for (size_t i = 0; i < groups.count; i++)
        if (number_parse(groups.items[i], 0, MAX_COMPONENTS - 1, &group))
            named[group] = true;
    strlist_free(&groups);
}

/* Each part between colons is for the groups that it names, in rising order, or for its own. */
unsigned srun_het_group(unsigned component)
{
    unsigned left = component, part = 0;

    read_line();
    for (const char *word = line; word < line_end && part < MAX_COMPONENTS; part++) {
        bool named[MAX_COMPONENTS] = {0};
        const char *numbers = NULL;
        for (; word < line_end && strcmp(word, ":"); word = next_word(word))
            numbers = numbers ? numbers : value_of(word, "--het-group");
        word = next_word(word);
        if (numbers)
            mark_groups(numbers, named);
        else
            named[part] = true;
        for (unsigned group = 0; group < MAX_COMPONENTS; group++)
            if (named[group] && left-- == 0)
                return group;
    }
    return component;
}

/* These are what Slurm gives its cli_filter plugins. They are in no installed header. */
const char *command_option(const char *name, char *value, size_t size)
{
    char *(*get)(void *options, const char *name);
    void (*release)(void **text);
    void *options = dlsym(RTLD_DEFAULT, "opt");

    *(void **)&get = dlsym(RTLD_DEFAULT, "slurm_option_get");
    *(void **)&release = dlsym(RTLD_DEFAULT, "slurm_xfree");
    void *text = options && get && release ? get(options, name) : NULL;
    if (!text)
        return NULL;
    snprintf(value, size, "%s", (const char *)text);
    release(&text);
    return value;
}
