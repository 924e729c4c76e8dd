#include "cmd/daemon/job_id.h"

#include <regex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/cli.h"

bool job_id_is_slurms(const char *id)
{
    regex_t pattern;

    if (regcomp(&pattern, "^[1-9][0-9]{0,9}([_+](0|[1-9][0-9]{0,8}))?$",
                REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&pattern, id, 0, NULL, 0) == 0;
    regfree(&pattern);
    /* Slurm's commands would cut a larger number down to the id of some other job. */
    return matches && strtoull(id, NULL, 10) < UINT32_MAX - 1;
}

bool job_id_read(const char *given, char *id, size_t size)
{
    const char *range = strstr(given, "_[");
    int length = (int)strcspn(given, ".");

    if (!*given) {
        cli_fail(EXIT_USAGE, "--job needs an id, as 48, 29_1 or 12+1");
        return false;
    }
    if (range)
        length = (int)(range - given);
    snprintf(id, size, "%.*s", length, given);
    /* Other schedulers may have dots and brackets in their jobs' names. */
    if (!job_id_is_slurms(id))
        snprintf(id, size, "%s", given);
    return true;
}
