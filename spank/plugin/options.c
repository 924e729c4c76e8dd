/* These calls are what Slurm gives its cli_filter plugins. They are in no installed header. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "spank/plugin/plugin.h"
#include "spank/text.h"

const char *option_get(const char *name, char *value, size_t size)
{
    char *(*get)(void *options, const char *name);
    void (*release)(void **text);
    void *options = dlsym(RTLD_DEFAULT, "opt");

    *(void **)&get = dlsym(RTLD_DEFAULT, "slurm_option_get");
    *(void **)&release = dlsym(RTLD_DEFAULT, "slurm_xfree");
    if (!options || !get || !release)
        return NULL;
    void *text = get(options, name);
    if (!text)
        return NULL;
    snprintf(value, size, "%s", (const char *)text);
    release(&text);
    return value;
}

int option_set(const char *name, const char *value)
{
    int (*set)(void *options, const char *name, const char *value, bool early);
    void *options = dlsym(RTLD_DEFAULT, "opt");

    *(void **)&set = dlsym(RTLD_DEFAULT, "slurm_option_set");
    if (!options || !set)
        return -1;
    if (set(options, name, value, false) != 0)
        return -1;
    return 0;
}

void option_take_export(const char *name)
{
    static char list[32768];
    struct buffer kept = {0};
    size_t length = strlen(name);
    bool is_named = false;

    if (!option_get("export", list, sizeof list))
        return;
    for (char *rest = list, *item; (item = strsep(&rest, ","));) {
        if (!strncmp(item, name, length) && item[length] == '=') {
            setenv(name, item + length + 1, 1);
            item[length] = '\0'; /* the name alone exports whatever this process has then */
            is_named = true;
        }
        buffer_printf(&kept, ",%s", item);
    }
    if (is_named && !kept.failed) {
        option_set("export", kept.data + 1);
        /* sbatch has copied the option to here, for the job's steps. */
        if (getenv("SLURM_EXPORT_ENV"))
            setenv("SLURM_EXPORT_ENV", kept.data + 1, 1);
    }
    buffer_free(&kept);
}

/* --export is a list of ALL, NONE, NAME and NAME=VALUE. Slurm's own variables always go. */
static const char *get_exported(void *context, const char *name)
{
    static char list[32768];
    size_t length = strlen(name);
    bool is_exported = false;

    (void)context;
    if (has_prefix(name, "SLURM_") || !option_get("export", list, sizeof list))
        return getenv(name);
    for (char *rest = list, *item; (item = strsep(&rest, ","));) {
        if (!strncmp(item, name, length) && item[length] == '=')
            return item + length + 1;
        /* salloc has no --export, and answers "invalid-context". */
        if (!strcasecmp(item, "ALL") || !strcmp(item, name) || !strcmp(item, "invalid-context"))
            is_exported = true;
    }
    if (!is_exported)
        return NULL;
    return getenv(name);
}

const struct environment exported_environment = {.get = get_exported,
                                                 .set = environment_set_in_process};
