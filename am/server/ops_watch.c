/*
 * The watcher's operations. It lists what its cluster holds, and waits in two long calls: one for
 * jobs that it must look up in Slurm and reserve for, and one for verdicts that it must record.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/report/verdict.h"
#include "am/server/operations.h"
#include "common/clock.h"
#include "common/hostlist.h"

enum {
    MAX_MAIL = 4096,
    MAX_WAIT_MS = 3600 * 1000,
    MAX_FAILURE_MESSAGE = 1024,
    /* How long a watcher may take to call again, or to find a daemon that has just started. */
    AWAY_MS = 2000,
    /* A lookup that has brought no reserve for this long may be lost, and is handed over again. */
    LOOKUP_RETRY_MS = 3000,
    /* A launch waits no longer than this for its job's record. */
    RECORD_WAIT_MS = 1000,
};

/* Work for the watcher, which fetches it with a long call. */
struct mailbox {
    const char *key;   /* of the reply's member that has the work */
    struct call *call; /* NULL between two calls */
    json_object *queued, *handed_over;
    int64_t seen_ms, expected_until;
};

struct watcher {
    char cluster[JOB_MAX_NAME + 1];
    struct mailbox lookups, records;
    json_object *recent_lookups; /* as keys JOB/UID, since recent_since_ms */
    int64_t recent_since_ms;
    struct call *deferred; /* whose replies wait for a record */
    struct watcher *next;
};

static struct watcher *find_watcher(const struct server *server, const char *cluster)
{
    struct watcher *watcher = server->watchers;

    while (watcher && strcmp(watcher->cluster, cluster))
        watcher = watcher->next;
    return watcher;
}

static struct watcher *watcher_of(const struct call *call)
{
    return find_watcher(call->server, json_get_text(call->request, "cluster", ""));
}

static bool is_served(const struct mailbox *mailbox)
{
    return mailbox->call || mailbox->expected_until >= clock_steady_ms();
}

static void end_long_call(struct mailbox *mailbox)
{
    mailbox->call = NULL;
    mailbox->seen_ms = clock_steady_ms();
    mailbox->expected_until = mailbox->seen_ms + AWAY_MS;
}

static void hand_over(struct mailbox *mailbox)
{
    struct call *call = mailbox->call;

    if (!call || !mailbox->queued)
        return;
    json_object *reply = json_object_new_object();
    json_put(reply, mailbox->key, json_object_get(mailbox->queued));
    mailbox->handed_over = mailbox->queued;
    mailbox->queued = NULL;
    end_long_call(mailbox);
    call_reply(call, reply);
}

/* Takes over the item. Returns false if there is no room for it. */
static bool post(struct mailbox *mailbox, json_object *item)
{
    if (json_length(mailbox->queued) >= MAX_MAIL) {
        json_object_put(item);
        return false;
    }
    if (!mailbox->queued)
        mailbox->queued = json_object_new_array();
    json_push(mailbox->queued, item);
    hand_over(mailbox);
    return true;
}

static void stop_awaiting(struct call *call)
{
    struct watcher *watcher = watcher_of(call);
    struct mailbox *mailbox = &watcher->lookups;

    if (watcher->records.call == call)
        mailbox = &watcher->records;
    end_long_call(mailbox);
    if (call_is_abandoned(call))
        mailbox->expected_until = 0;
}

static struct watcher *find_or_add_watcher(const struct call *call, struct error *error)
{
    const char *cluster;

    if (request_read_name(call->request, "cluster", &cluster, error) < 0)
        return NULL;
    struct watcher *watcher = find_watcher(call->server, cluster);
    if (watcher)
        return watcher;
    watcher = calloc(1, sizeof *watcher);
    if (!watcher) {
        error_format(error, "out of memory");
        return NULL;
    }
    snprintf(watcher->cluster, sizeof watcher->cluster, "%s", cluster);
    watcher->lookups.key = "lookups";
    watcher->records.key = "records";
    LL_PREPEND(call->server->watchers, watcher);
    return watcher;
}

/* A new call shows that the watcher is done with what the last one handed over. */
static int await_mail(struct call *call, struct mailbox *mailbox, struct error *error)
{
    int64_t wait_ms = 0;

    if (json_read_int(call->request, "wait_ms", 0, MAX_WAIT_MS, &wait_ms, error) < 0)
        return -1;
    if (mailbox->call)
        return fail(error, "another watcher is serving cluster %s", watcher_of(call)->cluster);
    json_object_put(mailbox->handed_over);
    mailbox->handed_over = NULL;
    mailbox->call = call;
    call->cancel = stop_awaiting;
    call->needs_listener = true;
    call_expire_after(call, wait_ms);
    hand_over(mailbox);
    return 0;
}

/* Whose job it must be for this caller to have it reserved; -1 if it may be anyone's. */
static int64_t required_owner(const struct call *call)
{
    if (call->access == ACCESS_TRUSTED)
        return json_get_int(call->request, "uid", -1);
    return call->uid;
}

/* Many nodes may ask for one job. The owner counts too, so that no stranger can use up its turn. */
static bool is_repeated_lookup(struct watcher *watcher, const char *job, int64_t owner)
{
    char key[JOB_MAX_NAME + 32];

    if (clock_steady_ms() > watcher->recent_since_ms + LOOKUP_RETRY_MS) {
        json_object_put(watcher->recent_lookups);
        watcher->recent_lookups = json_object_new_object();
        watcher->recent_since_ms = clock_steady_ms();
    }
    snprintf(key, sizeof key, "%s/%" PRId64, job, owner);
    if (json_get_bool(watcher->recent_lookups, key))
        return true;
    json_put_bool(watcher->recent_lookups, key, true);
    return false;
}

bool watcher_delegate(struct call *call)
{
    struct watcher *watcher = watcher_of(call);
    const char *job = json_get_text(call->request, "job", "");
    int64_t owner = required_owner(call);

    if (!watcher || (!watcher->lookups.seen_ms && !watcher->lookups.call))
        return clock_wall_us() < call->server->opened_us + (int64_t)AWAY_MS * 1000;
    if (!is_served(&watcher->lookups))
        return false;
    if (is_repeated_lookup(watcher, job, owner))
        return true;
    json_object *lookup = json_object_new_object();
    json_put_text(lookup, "job", job);
    json_put_text(lookup, "words", json_get_text(call->request, "words", ""));
    if (owner >= 0)
        json_put_int(lookup, "uid", owner);
    return post(&watcher->lookups, lookup);
}

int op_await_lookups(struct call *call, struct error *error)
{
    struct watcher *watcher = find_or_add_watcher(call, error);

    if (!watcher)
        return -1;
    return await_mail(call, &watcher->lookups, error);
}

/* The first call that waits for the verdict of this job, as this owner's. */
static struct call *find_lookup(struct core *core, struct job_name name, int64_t owner)
{
    const struct job *job = core_find_job(core, name);

    for (struct waiter *waiter = job ? job->waiters : NULL; waiter; waiter = waiter->next) {
        if (waiter->purpose != WAITS_FOR_LOOKUP)
            continue;
        struct call *call = CONTAINER_OF(waiter, struct call, waiter);
        if (required_owner(call) == owner)
            return call;
    }
    return NULL;
}

int op_lookup_failed(struct call *call, struct error *error)
{
    int64_t owner = json_get_int(call->request, "uid", -1);
    struct job_name name;
    const char *message;

    if (request_read_name(call->request, "cluster", &name.cluster, error) < 0 ||
        request_read_name(call->request, "job", &name.id, error) < 0 ||
        request_require_text(call->request, "message", MAX_FAILURE_MESSAGE, &message, error) < 0)
        return -1;
    for (struct call *lookup; (lookup = find_lookup(call->server->core, name, owner));) {
        json_object *reply = reply_without_verdict(lookup);
        json_put_text(reply, "message", message);
        core_cancel(&lookup->waiter);
        call_reply(lookup, reply);
    }
    call_reply(call, json_object_new_object());
    return 0;
}

/* Whether the run has a verdict or a wait that its job may be told of. */
static bool has_news(const struct job *job)
{
    const struct run *run = job->run;

    if (run->observed || run->unsettled)
        return false;
    if (run->was_asleep && run->state == RUN_DENIED && run->refusal.reason != REASON_NO_PLUGIN)
        return false;
    if (run->state == RUN_QUEUED)
        return run->wait_until && run->refusal.contended;
    return run->state == RUN_GRANTED || run->state == RUN_DENIED;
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
    if (*run->facts.alias)
        json_put_text(entry, "alias", run->facts.alias);
    if (run->facts.submitted)
        json_put_int(entry, "submitted", run->facts.submitted);
    if (with_verdict && has_news(job) && run->state == RUN_DENIED &&
        run->refusal.reason == REASON_NO_PLUGIN && words_insist(&run->facts.words))
        json_put_text(entry, "must_not_run_on", run->unready_nodes);
    if (run->busy_hosts)
        json_put_bool(entry, "epilog_ran", true);
    if (with_verdict && has_news(job))
        json_put(entry, "verdict", verdict_json(job, &(struct verdict_query){0}));
    if (run->state == RUN_GRANTED) {
        struct strlist hosts = {0};
        char *list = NULL;
        if (grant_list_hosts(run->grant, &hosts) == 0)
            list = hostlist_compress((const char *const *)hosts.items, hosts.count);
        json_put(entry, "hosts", list ? json_new_text(list) : NULL);
        free(list);
        strlist_free(&hosts);
    }
    return entry;
}

void watcher_record(struct server *server, const struct job *job)
{
    struct watcher *watcher = find_watcher(server, job->cluster);

    if (!watcher || !is_served(&watcher->records) || !has_news(job) || job->run->is_recorded)
        return;
    if (post(&watcher->records, held_job(job, true)))
        job->run->is_recorded = job->run->state != RUN_QUEUED;
}

static bool lists_job(json_object *entries, const char *job)
{
    for (size_t i = 0; i < json_length(entries); i++)
        if (json_has_text(json_object_array_get_idx(entries, i), "job", job))
            return true;
    return false;
}

static bool awaits_record(const struct watcher *watcher, const char *job)
{
    return lists_job(watcher->records.queued, job) || lists_job(watcher->records.handed_over, job);
}

static void stop_deferring(struct call *call)
{
    DL_DELETE2(watcher_of(call)->deferred, call, prev_deferred, next_deferred);
}

/* Slurm sends a job's comment to its accounting once, at the job's end, which may come at once. */
void call_reply_when_recorded(struct call *call, const struct job *job, json_object *reply)
{
    struct watcher *watcher = watcher_of(call);

    if (!reply || !watcher || !is_served(&watcher->records) || !awaits_record(watcher, job->id)) {
        call_reply(call, reply);
        return;
    }
    DL_APPEND2(watcher->deferred, call, prev_deferred, next_deferred);
    call->cancel = stop_deferring;
    call_defer_reply(call, reply, RECORD_WAIT_MS);
}

int op_await_records(struct call *call, struct error *error)
{
    struct watcher *watcher = find_or_add_watcher(call, error);
    struct call *deferred, *next;

    if (!watcher || await_mail(call, &watcher->records, error) < 0)
        return -1;
    DL_FOREACH_SAFE2(watcher->deferred, deferred, next, next_deferred) {
        if (!awaits_record(watcher, json_get_text(deferred->request, "job", "")))
            call_expire(deferred);
    }
    return 0;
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
    call_reply(call, reply);
    return 0;
}

/* The watcher repeats our "start", so that a comparison with an earlier daemon does not count. */
int op_agree(struct call *call, struct error *error)
{
    struct server *server = call->server;
    const char *name, *controller = "";

    if (request_read_name(call->request, "cluster", &name, error) < 0 ||
        json_read_text(call->request, "controller", PROTOCOL_MAX_NAME, &controller, error) < 0)
        return -1;
    struct cluster *cluster = core_meet_cluster(server->core, name, controller);
    if (!cluster)
        return fail_memory(error);
    if (json_get_int(call->request, "start", -1) == server->opened_us)
        core_agree(cluster);
    json_object *reply = json_object_new_object();
    json_put_int(reply, "start", server->opened_us);
    json_put_bool(reply, "agreed", cluster->state == CLUSTER_AGREED);
    json_put_bool(reply, "has_accounts", core_knows_cluster(server->core, name));
    call_reply(call, reply);
    return 0;
}

/* Adds the clusters that the state knows, and whose watchers have not called since the start. */
static void add_missing_watchers(const struct server *server, json_object *list)
{
    const struct cluster *cluster = NULL;

    while (server->core && (cluster = core_next_cluster(server->core, cluster))) {
        if (cluster->state == CLUSTER_AGREED || find_watcher(server, cluster->name))
            continue;
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cluster", cluster->name);
        json_put_int(entry, "silent_s", (clock_wall_us() - server->opened_us) / 1000000);
        json_put_bool(entry, "listening", false);
        json_put_bool(entry, "gone", true);
        json_put_bool(entry, "awaited", true);
        json_push(list, entry);
    }
}

json_object *watchers_json(const struct server *server)
{
    json_object *list = json_object_new_array();

    for (const struct watcher *watcher = server->watchers; watcher; watcher = watcher->next) {
        const struct mailbox *lookups = &watcher->lookups;
        json_object *entry = json_object_new_object();
        json_put_text(entry, "cluster", watcher->cluster);
        json_put_int(entry, "silent_s",
                     lookups->call ? 0 : (clock_steady_ms() - lookups->seen_ms) / 1000);
        json_put_bool(entry, "listening", lookups->call != NULL);
        json_put_bool(entry, "gone", !lookups->call && !lookups->expected_until);
        json_put_bool(entry, "awaited", core_awaits_cluster(server->core, watcher->cluster));
        json_push(list, entry);
    }
    add_missing_watchers(server, list);
    return list;
}

void watchers_free(struct server *server)
{
    struct watcher *watcher, *next;

    LL_FOREACH_SAFE(server->watchers, watcher, next)
    {
        json_object_put(watcher->lookups.queued);
        json_object_put(watcher->lookups.handed_over);
        json_object_put(watcher->records.queued);
        json_object_put(watcher->records.handed_over);
        json_object_put(watcher->recent_lookups);
        free(watcher);
    }
}
