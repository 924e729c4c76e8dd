#include "common/site_file.h"

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/textfile.h"

static bool is_beside(const char *other, char path[PATH_MAX])
{
    const char *slash = other ? strrchr(other, '/') : NULL;

    if (!slash)
        return false;
    snprintf(path, PATH_MAX, "%.*s/sharp_slurm.conf", (int)(slash - other), other);
    return access(path, F_OK) == 0;
}

const char *site_locate(const char *argv0, char path[PATH_MAX])
{
    const char *chosen = getenv(SITE_PATH_VARIABLE);

    if (chosen && *chosen)
        return chosen;
    return is_beside(argv0, path) || is_beside(getenv("SLURM_CONF"), path) ? path : NULL;
}

enum {
    MAX_INCLUDE_DEPTH = 8
};

static void find_line(const char *path, int depth, struct strlist *found);

static void follow_include(const char *from, const char *pattern, int depth, struct strlist *found)
{
    const char *slash = *pattern == '/' ? NULL : strrchr(from, '/');
    char whole[PATH_MAX];
    glob_t files;

    snprintf(whole, sizeof whole, "%.*s%s", slash ? (int)(slash - from) + 1 : 0, from, pattern);
    if (depth == MAX_INCLUDE_DEPTH || glob(whole, 0, NULL, &files))
        return;
    for (size_t i = 0; i < files.gl_pathc; i++)
        find_line(files.gl_pathv[i], depth + 1, found);
    globfree(&files);
}

/* Leaves the words of the first line that names our plugin in `found`. */
static void find_line(const char *path, int depth, struct strlist *found)
{
    struct textfile file;

    if (textfile_open(&file, path, NULL) < 0)
        return;
    for (char *line; !found->count && (line = textfile_next(&file));) {
        struct strlist words = {0};
        line[strcspn(line, "#")] = '\0';
        strlist_split(&words, line, " \t");
        if (words.count >= 2 && !strcmp(words.items[0], "include")) {
            follow_include(path, words.items[1], depth, found);
        } else if (words.count >= 2 && !strcmp(basename(words.items[1]), "spank_sharp.so")) {
            *found = words;
            break;
        }
        strlist_free(&words);
    }
    textfile_close(&file);
}

void site_find_plugin_line(const char *plugstack_conf, struct strlist *words)
{
    find_line(plugstack_conf, 0, words);
}

void site_plugin_arguments(struct strlist *arguments)
{
    /* Where Slurm looks for its own files; the last is a configless node's cache. */
    const char *places[] = {getenv("SLURM_CONF"), "/etc/slurm/", "/run/slurm/conf/"};
    struct strlist words = {0};
    char path[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(places) && !words.count; i++) {
        const char *slash = places[i] ? strrchr(places[i], '/') : NULL;
        if (!slash)
            continue;
        snprintf(path, sizeof path, "%.*s/plugstack.conf", (int)(slash - places[i]), places[i]);
        find_line(path, 0, &words);
        if (i == 0)
            break;
    }
    for (size_t i = 2; i < words.count; i++)
        strlist_add(arguments, words.items[i]);
    strlist_free(&words);
}
