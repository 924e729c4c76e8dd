#include "common/site_file.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
