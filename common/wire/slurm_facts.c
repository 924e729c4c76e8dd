#include "common/wire/slurm_facts.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/textfile.h"

enum {
    MAX_INCLUDE_DEPTH = 8
};

static bool read_file(const char *path, int depth, struct slurm_facts *facts);

/* A line may hold several KEY=VALUE, with blanks around the sign and quotes around the value. */
static bool find_value(const char *line, const char *key, char value[SLURM_FACT_SIZE])
{
    for (const char *at = line; (at = strcasestr(at, key)); at++) {
        const char *rest = at + strlen(key);
        rest += strspn(rest, " \t");
        if (*rest != '=' || (at > line && !strchr(" \t", at[-1])))
            continue;
        rest += 1 + strspn(rest + 1, " \t\"");
        snprintf(value, SLURM_FACT_SIZE, "%.*s", (int)strcspn(rest, " \t\"\\"), rest);
        return true;
    }
    return false;
}

/* The name is relative to the including file, and %c in it is the cluster's name. */
static void follow_include(const char *from, const char *name, int depth, struct slurm_facts *facts)
{
    const char *slash = strrchr(from, '/');
    struct buffer pattern = {0};
    glob_t files;

    if (slash && *name != '/')
        buffer_append(&pattern, from, (size_t)(slash - from) + 1);
    for (const char *mark; (mark = strstr(name, "%c")); name = mark + 2)
        buffer_printf(&pattern, "%.*s%s", (int)(mark - name), name, facts->cluster);
    buffer_printf(&pattern, "%.*s", (int)strcspn(name, " \t"), name);
    if (depth < MAX_INCLUDE_DEPTH && glob(buffer_text(&pattern), 0, NULL, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++)
            read_file(files.gl_pathv[i], depth + 1, facts);
        globfree(&files);
    }
    buffer_free(&pattern);
}

static void read_line(const char *line, struct slurm_facts *facts)
{
    char type[SLURM_FACT_SIZE];

    if (find_value(line, "AuthType", type))
        facts->uses_sack = !strcmp(type, "auth/slurm") || !strcmp(type, "slurm");
    find_value(line, "SlurmUser", facts->slurm_user);
    if (!find_value(line, "ClusterName", facts->cluster))
        return;
    /* Slurm lowers it too. */
    for (char *letter = facts->cluster; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
}

static bool read_file(const char *path, int depth, struct slurm_facts *facts)
{
    struct textfile file;

    if (textfile_open_settings(&file, path, NULL) < 0)
        return false;
    for (char *line; (line = textfile_next(&file));) {
        line[strcspn(line, "#")] = '\0';
        if (!strncasecmp(line, "include ", 8) || !strncasecmp(line, "include\t", 8))
            follow_include(path, text_trim(line + 8), depth, facts);
        else if (strncasecmp(line, "NodeName", 8)) /* most of a large file */
            read_line(line, facts);
    }
    textfile_close(&file);
    return true;
}

void slurm_facts_read(const char *path, struct slurm_facts *facts)
{
    /* The second is a configless host's cache. */
    static const char *const places[] = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"};

    *facts = (struct slurm_facts){0};
    if (!path)
        path = getenv("SLURM_CONF");
    for (size_t i = 0; !path && i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            path = places[i];
    if (path)
        facts->is_found = read_file(path, 0, facts);
}
