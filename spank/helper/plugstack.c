/* Finds our plugin as Slurm would, and checks it. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/finding.h"
#include "spank/helper/helper.h"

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

static int read_release(const char *path, char *release, size_t size, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    size_t length = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return fail(error, "it is not slurm-sharp's plugin");
    const char *mark = memmem(bytes, length, PLUGIN_MARK, strlen(PLUGIN_MARK));
    if (mark) {
        mark += strlen(PLUGIN_MARK);
        snprintf(release, size, "%.*s", (int)strnlen(mark, (size_t)(bytes + length - mark)), mark);
    }
    munmap(bytes, length);
    return mark ? 0 : fail(error, "it is not slurm-sharp's plugin");
}

static void check_file(json_object *findings, const char *path, const char *slurm_version)
{
    static const char mend[] =
        "install the plugin for this Slurm release, and name it in plugstack.conf";
    struct error error;
    char release[16];

    if (*path != '/')
        finding_warning(findings, "plugin", "give its whole path in plugstack.conf",
                        "%s is left to Slurm's PluginDir, and was not checked", path);
    else if (read_release(path, release, sizeof release, &error) < 0)
        finding_fault(findings, "plugin", mend, "%s: %s", path, error.text);
    else if (strncmp(release, slurm_version, strlen(release)))
        finding_fault(findings, "plugin", mend, "%s is built for Slurm %s, and this is %s", path,
                      release, slurm_version);
    else
        finding_ok(findings, "plugin", "%s", path);
}

void check_plugin(json_object *findings, const char *plugstack_conf, const char *slurm_version,
                  struct strlist *arguments)
{
    struct strlist line = {0};

    find_line(plugstack_conf, 0, &line);
    if (!line.count) {
        finding_fault(findings, "plugin", "add the line of slurm-conf/plugstack.conf to it",
                      "%s does not name spank_sharp.so", plugstack_conf);
        return;
    }
    check_file(findings, line.items[1], slurm_version);
    if (strcmp(line.items[0], "optional"))
        finding_warning(findings, "plugin", "make it optional",
                        "it is %s, so after an upgrade of Slurm no job would start", line.items[0]);
    for (size_t i = 2; i < line.count; i++)
        strlist_add(arguments, line.items[i]);
    strlist_free(&line);
}
