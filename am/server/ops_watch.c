/* The watcher's operations: what its cluster holds, and the jobs that it is asked to look up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/report/verdict.h"
#include "am/server/operations.h"
#include "common/clock.h"
#include "common/hostlist.h"

enum {
    MAX_LOOKUPS = 64,
    MAX_WAIT_MS = 3600 * 1000,
    /* Between two calls a watcher is away for about this long. */
    AWAY_MS = 1000,
};

struct watcher {
    char cluster[JOB_MAX_NAME + 1];
    struct call *call; /* the one that waits for lookups */
    json_object *lookups;
    int64_t seen_ms, expected_until;
    struct watcher *next;
};

static struct watcher *find_watcher(const struct server *server, const char *cluster)
{
    struct watcher *watcher = server->watchers;

    while (watcher && strcmp(watcher->cluster, cluster))
        watcher = watcher->next;
    return watcher;
}

static void hand_over(struct watcher *watcher)
{
    json_object *reply = json_object_new_object();
    struct call *call = watcher->call;

    if (watcher->lookups)
        json_put(reply, "lookups", watcher->lookups);
    watcher->lookups = NULL;
    watcher->call = NULL;
    watcher->seen_ms = clock_steady_ms();
    watcher->expected_until = watcher->seen_ms + AWAY_MS;
    call_reply(call, reply);
}

bool watcher_delegate(struct call *call)
{
    json_object *request = call->request;
    struct watcher *watcher = find_watcher(call->server, json_get_text(request, "cluster", ""));

    if (!watcher || (!watcher->call && watcher->expected_until < clock_steady_ms()) ||
        json_length(watcher->lookups) >= MAX_LOOKUPS)
        return false;
    json_object *lookup = json_object_new_object();
    json_put_text(lookup, "job", json_get_text(request, "job", ""));
    json_put_text(lookup, "words", json_get_text(request, "words", ""));
    if (call->access != ACCESS_TRUSTED)
        json_put_int(lookup, "uid", call->uid);
    if (!watcher->lookups)
        watcher->lookups = json_object_new_array();
    json_push(watcher->lookups, lookup);
    if (watcher->call)
        hand_over(watcher);
    return true;
}

static void stop_awaiting(struct call *call)
{
    struct watcher *watcher =
        find_watcher(call->server, json_get_text(call->request, "cluster", ""));

    watcher->call = NULL;
    watcher->seen_ms = clock_steady_ms();
    watcher->expected_until = call_is_abandoned(call) ? 0 : watcher->seen_ms + AWAY_MS;
}

int op_await_lookups(struct call *call, struct error *error)
{
    const char *cluster;
    int64_t wait_ms = 0;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0 ||
        json_read_int(call->request, "wait_ms", 0, MAX_WAIT_MS, &wait_ms, error) < 0)
        return -1;
    struct watcher *watcher = find_watcher(call->server, cluster);
    if (!watcher) {
        if (!(watcher = calloc(1, sizeof *watcher)))
            return fail_memory(error);
        snprintf(watcher->cluster, sizeof watcher->cluster, "%s", cluster);
        LL_PREPEND(call->server->watchers, watcher);
    }
    if (watcher->call)
        return fail(error, "another watcher is serving cluster %s", cluster);
    watcher->call = call;
    call->cancel = stop_awaiting;
    call->needs_listener = true;
    call_expire_after(call, wait_ms);
    if (watcher->lookups)
        hand_over(watcher);
    return 0;
}

static json_object *held_job(const struct job *job, bool with_verdict)
{
    const struct run *run = job->run;
    json_object *entry = json_object_new_object();

    json_put_text(entry, "cluster", job->cluster);
    json_put_text(entry, "job", job->id);
    json_put_int(entry, "uid", run->facts.uid);
    json_put_int(entry, "restart", run->facts.restart);
    json_put_int(entry, "stamp", run->facts.stamp);
    json_put_text(entry, "alias", *run->facts.alias ? run->facts.alias : NULL);
    if (run->facts.submitted)
        json_put_int(entry, "submitted", run->facts.submitted);
    if (with_verdict && !run->unsettled && (run->state == RUN_GRANTED || run->state == RUN_DENIED))
        json_put(entry, "verdict", verdict_json(job, &(struct verdict_query){0}));
    /* A job that must not run gets its record from its own first node. */
    if (run->is_detached && (run->state == RUN_GRANTED || !words_insist(&run->facts.words)))
        json_put_bool(entry, "needs_record", true);
    if (run->state == RUN_GRANTED) {
        struct strlist hosts = {0};
        char *list = grant_list_hosts(run->grant, &hosts) < 0
                         ? NULL
                         : hostlist_compress((const char *const *)hosts.items, hosts.count);
        json_put(entry, "hosts", list ? json_new_text(list) : NULL);
        free(list);
        strlist_free(&hosts);
    }
    return entry;
}

int op_held(struct call *call, struct error *error)
{
    const char *cluster = NULL;

    if (json_read_text(call->request, "cluster", JOB_MAX_NAME, &cluster, error) < 0)
        return -1;
    const struct core *core = call->server->core;
    json_object *reply = json_object_new_object(), *jobs = json_object_new_array();
    json_object *only = cluster ? json_get(call->request, "jobs", json_type_array) : NULL;
    bool with_verdicts = json_get_bool(call->request, "with_verdicts");
    for (size_t i = 0; i < json_length(only); i++) {
        const char *id = json_as_text(json_object_array_get_idx(only, i));
        const struct job *job = id ? core_find_job(core, (struct job_name){cluster, id}) : NULL;
        if (job && job->run)
            json_push(jobs, held_job(job, with_verdicts));
    }
    for (const struct job *job = NULL; !only && (job = core_next_job(core, job));)
        if (job->run && (!cluster || !strcmp(job->cluster, cluster)))
            json_push(jobs, held_job(job, with_verdicts));
    json_put(reply, "jobs", jobs);
    if (with_verdicts && cluster)
        json_put_bool(reply, "knows_cluster", core_knows_cluster(core, cluster));
    call_reply(call, reply);
    return 0;
}

json_object *watchers_json(const struct server *server)
{
    json_object *list = json_object_new_array();

    for (const struct watcher *watcher = server->watchers; watcher; watcher = watcher->next) {
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cluster", watcher->cluster);
        json_put_int(entry, "silent_s",
                     watcher->call ? 0 : (clock_steady_ms() - watcher->seen_ms) / 1000);
        json_put_bool(entry, "listening", watcher->call != NULL);
        json_put_bool(entry, "gone", !watcher->call && !watcher->expected_until);
        json_push(list, entry);
    }
    return list;
}

void watchers_free(struct server *server)
{
    struct watcher *watcher, *next;

    LL_FOREACH_SAFE(server->watchers, watcher, next)
    {
        json_object_put(watcher->lookups);
        free(watcher);
    }
}
