#include "am/live/opensm.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/textfile.h"

enum {
    STATE_ACTIVE = 4,
    CAPABILITY_IS_SM = 2,
};

/* 0 if it cannot be read. */
static unsigned long read_port_number(const char *port, const char *name)
{
    char path[PATH_MAX], text[32];
    unsigned long number = 0;

    snprintf(path, sizeof path, "%s/%s", port, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    if (fgets(text, sizeof text, file))
        number = strtoul(text, NULL, 0);
    fclose(file);
    return number;
}

static bool is_master_port(const char *port)
{
    unsigned long lid = read_port_number(port, "lid");

    if (!lid || lid != read_port_number(port, "sm_lid"))
        return false;
    /* A manager that has ended leaves its LID behind, but not this capability. */
    return read_port_number(port, "cap_mask") & CAPABILITY_IS_SM &&
           read_port_number(port, "state") == STATE_ACTIVE;
}

bool opensm_is_master_here(void)
{
    glob_t ports = {0};
    bool is_master = false;

    if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) == 0)
        for (size_t i = 0; i < ports.gl_pathc && !is_master; i++)
            is_master = is_master_port(ports.gl_pathv[i]);
    globfree(&ports);
    return is_master;
}

/* Of several lists, the running OpenSM has written the newest. */
static void consider(const char *directory, char newest[PATH_MAX], time_t *written)
{
    char path[PATH_MAX];
    struct stat file;

    snprintf(path, sizeof path, "%s/" OPENSM_LIST, directory);
    if (stat(path, &file) < 0 || (*newest && file.st_mtime <= *written))
        return;
    memcpy(newest, path, sizeof path);
    *written = file.st_mtime;
}

static void consider_configured(const char *config, char newest[PATH_MAX], time_t *written)
{
    static const char key[] = "dump_files_dir";
    struct textfile file;
    struct error ignored;

    if (textfile_open(&file, config, &ignored) < 0)
        return;
    for (char *line; (line = textfile_next(&file));)
        if (!strncmp(line, key, strlen(key)))
            consider(text_trim(line + strlen(key)), newest, written);
    textfile_close(&file);
}

int opensm_find_list(char path[PATH_MAX], struct error *error)
{
    time_t written = 0;

    if (!opensm_is_master_here())
        return fail(error, "the master subnet manager does not run on this host");
    *path = '\0';
    consider_configured("/etc/opensm/opensm.conf", path, &written);
    consider_configured("/etc/rdma/opensm.conf", path, &written);
    consider("/var/log", path, &written);
    if (!*path)
        return fail(error, "this user sees no " OPENSM_LIST " in /var/log or dump_files_dir");
    return 0;
}
