#include "libsharp/probe.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/wire/locate.h"

enum {
    TIMEOUT_MS = 10000
};

bool is_in_unasked_job(void)
{
    static const char *const signs_of_asking[] = {"SHARP_GRANT", "SHARP_GRANT_ID", "SLURM_SHARP",
                                                  "SLURM_SPANK_SHARP",
                                                  "SLURM_SPANK__SLURM_SPANK_OPTION_sharp_sharp"};

    for (size_t i = 0; i < COUNT_OF(signs_of_asking); i++) {
        const char *value = getenv(signs_of_asking[i]);
        if (value && strcmp(value, "off"))
            return false;
    }
    return getenv("SLURM_JOB_ID") != NULL;
}

bool probe_cluster(char *why_not, size_t size)
{
    struct daemon_location location = {0};
    struct client client = daemon_locate(&location, NULL, NULL);
    struct error error;
    json_object *status = client_call(&client, request_new("status"), TIMEOUT_MS, &error);
    json_object *fabric =
        status ? client_call(&client, request_new("fabric"), TIMEOUT_MS, &error) : NULL;
    /* The daemon answers, but Slurm's PrivateData keeps the fabric from this user. */
    bool is_private = status && !fabric && errno == EINVAL;
    int64_t nodes = json_get_int(fabric, "aggregation_nodes", 0);
    const char *mode = json_get_text(status, "mode", "");
    bool has_sharp = (nodes > 0 || is_private) && !strcmp(mode, "enforce");

    if (has_sharp && is_private)
        printf("This job did not ask for SHARP, so no tree was checked, and you may not see the "
               "fabric. sharp_am takes requests for trees; ask with --sharp.\n");
    else if (has_sharp)
        printf("This job did not ask for SHARP, so no tree was checked. The cluster has SHARP: "
               "sharp_am grants trees on %" PRId64 " aggregation nodes; ask with --sharp.\n",
               nodes);
    else if (nodes || is_private)
        error_format(&error, "sharp_am is in mode %s, and grants nothing", mode);
    else if (fabric)
        error_format(&error, "no switch of the fabric has an aggregation node");
    if (!has_sharp)
        snprintf(why_not, size, "this job has no grant, since it did not ask with --sharp; and %s",
                 error.text);
    json_object_put(status);
    json_object_put(fabric);
    daemon_location_free(&location);
    return has_sharp;
}
