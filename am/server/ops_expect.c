/*
 * Notices that Slurm has skipped the scheduler plugin. A plugin that is not loaded can say nothing,
 * so the watcher reports every few seconds whether slurmctld's configuration asks for one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/server/operations.h"
#include "common/clock.h"

enum {
    /* Longer than a loaded plugin takes to call a new daemon, or to read the largest snapshot. */
    GRACE_MS = 15000,
    /* With no report for this long, slurmctld or the watcher is down, and nothing is known. */
    STALE_MS = 60000,
};

struct expectation {
    char cluster[JOB_MAX_NAME + 1];
    bool expects_plugin;
    int64_t started; /* when the slurmctld of the last report started */
    int64_t reported_ms;
    bool is_missing;
    int64_t missing_since_ms;
    struct expectation *next;
};

static struct expectation *find_or_add(struct server *server, const char *cluster)
{
    struct expectation *expectation;

    for (expectation = server->expectations; expectation; expectation = expectation->next)
        if (!strcmp(expectation->cluster, cluster))
            return expectation;
    expectation = calloc(1, sizeof *expectation);
    if (!expectation)
        return NULL;
    snprintf(expectation->cluster, sizeof expectation->cluster, "%s", cluster);
    LL_PREPEND(server->expectations, expectation);
    return expectation;
}

int op_expect_plugin(struct call *call, struct error *error)
{
    const char *cluster, *slurm = "";
    int64_t started = 0;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        json_read_text(call->request, "slurm", JOB_MAX_NAME, &slurm, error) < 0 ||
        json_read_int(call->request, "started", 0, INT64_MAX, &started, error) < 0)
        return -1;
    struct expectation *expectation = find_or_add(call->server, cluster);
    if (!expectation)
        return fail_memory(error);

    expectation->reported_ms = clock_steady_ms();
    /* Each new slurmctld gets the whole grace, however long the last one was away. */
    if (!expectation->is_missing || started != expectation->started)
        expectation->missing_since_ms = expectation->reported_ms;
    expectation->started = started;
    expectation->expects_plugin = json_get_bool(call->request, "expected");
    expectation->is_missing =
        expectation->expects_plugin && !steering_is_heard(call->server, cluster, slurm);
    call_reply(call, json_object_new_object());
    return 0;
}

/* It counts up to the last report only, since a slurmctld that is down has no plugin either. */
static int64_t missing_ms(const struct expectation *expectation)
{
    if (!expectation->is_missing)
        return 0;
    return expectation->reported_ms - expectation->missing_since_ms;
}

json_object *expectations_json(const struct server *server)
{
    json_object *list = json_object_new_array();

    for (const struct expectation *each = server->expectations; each; each = each->next) {
        if (clock_steady_ms() - each->reported_ms > STALE_MS)
            continue;
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cluster", each->cluster);
        json_put_bool(entry, "expects_plugin", each->expects_plugin);
        json_put_int(entry, "plugin_missing_s", missing_ms(each) / 1000);
        json_put_bool(entry, "plugin_skipped", missing_ms(each) >= GRACE_MS);
        json_push(list, entry);
    }
    return list;
}

void expectations_free(struct server *server)
{
    while (server->expectations) {
        struct expectation *first = server->expectations;
        server->expectations = first->next;
        free(first);
    }
}
