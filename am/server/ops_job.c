/* The operations of a job's life: reserve, verdict, release. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "am/core/measure.h"
#include "am/core/presence.h"
#include "am/report/verdict.h"
#include "am/server/operations.h"
#include "common/hostlist.h"
#include "common/log.h"

enum {
    DEFAULT_TIMEOUT_MS = 10000,
    MAX_TIMEOUT_MS = (WORDS_MAX_WAIT_SECONDS + 3600) * 1000,
    MAX_STAMP_AHEAD_MS = 24 * 3600 * 1000,
    MAX_RESTARTS = 65535,
    MAX_USE_MESSAGE = 1024,
};

static int read_job_name(json_object *request, struct job_name *name, struct error *error)
{
    if (request_read_name(request, "cluster", &name->cluster, error) < 0)
        return -1;
    return request_read_name(request, "job", &name->id, error);
}

static int require_int(json_object *request, const char *key, int64_t min, int64_t max,
                       int64_t *value, struct error *error)
{
    *value = -1;
    if (json_read_int(request, key, min, max, value, error) < 0)
        return -1;
    return *value < 0 ? fail(error, "\"%s\" is missing", key) : 0;
}

/*
 * A stamp from the far future would bar the job's id for as long as it is remembered. The run's own
 * stamp is always taken: it is from the future once the clock has been put back.
 */
static int read_stamp(const struct call *call, struct job_name name, int64_t *stamp,
                      struct error *error)
{
    struct timekeeper *time = core_time(call->server->core);
    const struct job *job = core_find_job(call->server->core, name);
    int64_t latest = time->wall_us(time) + (int64_t)MAX_STAMP_AHEAD_MS * 1000;

    if (job && job->run && job->run->facts.stamp > latest)
        latest = job->run->facts.stamp;
    return require_int(call->request, "stamp", 1, latest, stamp, error);
}

static void stop_waiting(struct call *call)
{
    core_cancel(&call->waiter);
}

static json_object *status_only(const char *status)
{
    json_object *reply = json_object_new_object();

    json_put_text(reply, "status", status);
    return reply;
}

json_object *reply_without_verdict(const struct call *call)
{
    const struct holder holder = {.cluster = json_get_text(call->request, "cluster", ""),
                                  .account = json_get_text(call->request, "account", ""),
                                  .partition = json_get_text(call->request, "partition", NULL)};

    /* The caller may lie about these, but "none" grants nothing. */
    if (holder.partition && !policy_enforces(core_policy(call->server->core), &holder))
        return status_only("none");
    return status_only("unknown");
}

/* What a step cannot know of the job that it joins. */
static void put_step_details(json_object *reply, const struct call *call, const struct run *run)
{
    char words[WORDS_MAX_TEXT];

    json_put_text(reply, "job_words", words_format(&run->facts.words, words));
    if (call->found_refusal && run->state == RUN_DENIED && !run->observed)
        json_put_bool(reply, "repeated", true);
}

static void answer_lookup(struct call *call, const struct job *job)
{
    json_object *request = call->request;
    int64_t owner = call->access == ACCESS_TRUSTED
                        ? json_get_int(request, "uid", job->run->facts.uid)
                        : call->uid;
    struct verdict_query query = {.host = json_get_text(request, "host", NULL),
                                  .with_key = json_get_bool(request, "with_key")};

    request_read_words(request, &query.words, NULL);
    if (owner != job->run->facts.uid) {
        call_fail(call, "forbidden", "job %s belongs to another user", job->id);
        return;
    }
    watcher_record(call->server, job);
    json_object *reply = verdict_json(job, &query);
    if (json_get_bool(request, "for_step"))
        put_step_details(reply, call, job->run);
    call_reply_when_recorded(call, job, reply);
}

static void answer(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    json_object *reply;

    switch (outcome) {
    case OUTCOME_VERDICT:
    case OUTCOME_WAITING:
        if (waiter->purpose == WAITS_FOR_LOOKUP) {
            answer_lookup(call, job);
            return;
        }
        watcher_record(call->server, job);
        reply = verdict_json(job, &(struct verdict_query){0});
        break;
    case OUTCOME_PROVISIONAL:
        /* The caller is to ask Slurm whether the holders still run. */
        reply = verdict_json(job, &(struct verdict_query){0});
        json_put_bool(reply, "provisional", true);
        json_put(reply, "holder_jobs", json_new_texts(&job->run->refusal.holders));
        break;
    case OUTCOME_CONFLICT:
        reply = verdict_refusal(REASON_BAD_REQUEST,
                                "this run of the job was reserved with other nodes or words");
        json_put_bool(reply, "conflict", true);
        break;
    case OUTCOME_NOT_UP:
        reply = verdict_refusal(REASON_NONE, "the job is judged once these nodes are up: %s",
                                job->run->unready_nodes);
        json_put_text(reply, "status", "waiting");
        json_put_text(reply, "reason", REASON_NODE_NOT_UP);
        break;
    case OUTCOME_LATE:
        reply = status_only("ended");
        break;
    case OUTCOME_RELEARN:
        reply = status_only("relearn");
        break;
    case OUTCOME_UNKNOWN:
        reply = reply_without_verdict(call);
        break;
    case OUTCOME_SAVED:
    case OUTCOME_UNSAVED:
        reply = status_only("released");
        json_put_bool(reply, "saved", outcome == OUTCOME_SAVED);
        break;
    default:
        reply = NULL;
    }
    call_reply(call, reply);
}

static int prepare_waiter(struct call *call, struct error *error)
{
    call->waiter = (struct waiter){.done = answer, .timeout_ms = DEFAULT_TIMEOUT_MS};
    call->cancel = stop_waiting;
    return json_read_int(call->request, "timeout_ms", 1, MAX_TIMEOUT_MS, &call->waiter.timeout_ms,
                         error);
}

static int read_facts(const struct call *call, struct job_name name, struct job_facts *facts,
                      struct error *error)
{
    static const char *const names[] = {"account", "partition", "qos", "alias"};
    json_object *request = call->request;
    int64_t uid, stamp, restart = 0;
    const char *text;

    if (require_int(request, "uid", 0, UINT32_MAX - 1, &uid, error) < 0 ||
        json_read_int(request, "restart", 0, MAX_RESTARTS, &restart, error) < 0 ||
        read_stamp(call, name, &stamp, error) < 0 ||
        request_require_text(request, "user", PROTOCOL_MAX_NAME, &text, error) < 0 ||
        request_require_text(request, "hosts", PROTOCOL_MAX_REQUEST, &text, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_read_text(request, names[i], PROTOCOL_MAX_NAME, &text, error) < 0)
            return -1;
    if (facts_read_json(request, facts, error) < 0)
        return -1;
    facts->uid = (uid_t)uid;
    facts->restart = (unsigned)restart;
    facts->stamp = stamp;
    return 0;
}

struct detached_waiter {
    struct waiter waiter;
    struct server *server;
    struct detached_waiter *prev, *next;
};

static void forget_waiter(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    struct detached_waiter *detached = CONTAINER_OF(waiter, struct detached_waiter, waiter);

    if (outcome == OUTCOME_VERDICT)
        watcher_record(detached->server, job);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): DL_DELETE moves the head on */
    DL_DELETE(detached->server->detached, detached);
    free(detached);
}

void detached_waiters_free(struct server *server)
{
    while (server->detached)
        forget_waiter(&server->detached->waiter, OUTCOME_UNKNOWN, NULL);
}

/*
 * For a caller that must not wait, such as the scheduler plugin. If the job needs facts that only
 * slurmctld's full record has, or the running jobs must be relearned, the watcher reserves instead.
 */
static int reserve_detached(struct call *call, struct job_name name, const struct job_facts *facts,
                            struct reserve_options options, struct error *error)
{
    struct server *server = call->server;
    bool must_relearn = !core_may_grant(server->core, name.cluster);
    struct holding_copies kept;

    if (((must_relearn || json_get_bool(call->request, "look_up")) && watcher_delegate(call)) ||
        must_relearn) {
        call_reply(call, status_only("accepted"));
        return 0;
    }
    int result = snapshot_read_holdings(json_get_text(call->request, "kept", ""), &kept, error);
    struct detached_waiter *detached = result < 0 ? NULL : calloc(1, sizeof *detached);
    if (detached) {
        detached->waiter =
            (struct waiter){.done = forget_waiter, .timeout_ms = call->waiter.timeout_ms};
        detached->server = server;
        DL_APPEND(server->detached, detached);
        options.kept = &kept;
        core_reserve(server->core, name, facts, options, &detached->waiter);
        call_reply(call, status_only("accepted"));
    }
    holding_copies_free(&kept);
    return detached ? 0 : result < 0 ? -1 : fail_memory(error);
}

/* A refusal would cost a running job its grant, so its watcher is made to try again instead. */
static int check_can_relearn(struct core *core, struct error *error)
{
    struct driver *driver = core_driver(core);

    if (!core_is_saving(core))
        return fail(error, "running jobs cannot be relearned until the state can be saved");
    if (driver->can_reclaim && !driver->can_reclaim(driver))
        return fail(error, "running jobs cannot be relearned until %s answers", driver->name);
    return 0;
}

int op_reserve(struct call *call, struct error *error)
{
    struct reserve_options options = {
        .provisional = json_get_bool(call->request, "provisional"),
        .knows_host_names = json_get_bool(call->request, "knows_host_names"),
        .can_relearn = json_get_bool(call->request, "can_relearn"),
        .former_grant = json_get_text(call->request, "grant", NULL),
        .needs_no_trees = json_get_bool(call->request, "needs_no_trees"),
        .has_waited = json_get_bool(call->request, "has_waited"),
        .holder_is_suspended = json_get_bool(call->request, "holder_is_suspended")};
    struct job_facts facts;
    struct job_name name;

    if (read_job_name(call->request, &name, error) < 0 ||
        read_facts(call, name, &facts, error) < 0 ||
        json_read_int(call->request, "wait_ms", 0, MAX_TIMEOUT_MS, &options.wait_ms, error) < 0 ||
        prepare_waiter(call, error) < 0)
        return -1;
    if (facts.words.need == NEED_OFF)
        return fail(error, "the words say off");
    /* After a stall of ours, the job is running without us. */
    if (call_is_abandoned(call))
        return fail(error, "the caller must keep its connection open until the answer");
    if (json_get_bool(call->request, "detached"))
        return reserve_detached(call, name, &facts, options, error);
    /* The watcher would take bad_request for a refusal of the job, and go on without it. */
    if (facts.is_relearned && check_can_relearn(call->server->core, error) < 0) {
        call_fail(call, "busy", "%s", error->text);
        return 0;
    }
    call->needs_listener = true;
    call->waiter.returns_if_waiting = options.provisional;
    /* The answer frees the request, whose strings the core may read to the end of its call. */
    json_object *request = json_object_get(call->request);
    core_reserve(call->server->core, name, &facts, options, &call->waiter);
    json_object_put(request);
    return 0;
}

static bool delegate(struct waiter *waiter)
{
    return watcher_delegate(CONTAINER_OF(waiter, struct call, waiter));
}

int op_verdict(struct call *call, struct error *error)
{
    struct job_name name;
    struct words words;
    const char *host = NULL;
    int64_t restart = 0;

    if (read_job_name(call->request, &name, error) < 0 ||
        request_read_words(call->request, &words, error) < 0 ||
        json_read_text(call->request, "host", HOSTLIST_MAX_NAME, &host, error) < 0 ||
        json_read_int(call->request, "restart", 0, MAX_RESTARTS, &restart, error) < 0 ||
        prepare_waiter(call, error) < 0)
        return -1;
    if (json_get_bool(call->request, "look_up") && words.need != NEED_OFF)
        call->waiter.delegate = delegate;
    call->waiter.is_early = json_get_bool(call->request, "early");
    call->waiter.returns_if_waiting = json_get_bool(call->request, "report_wait");
    const struct job *job = core_find_job(call->server->core, name);
    call->found_refusal = job && job->run && job->run->state == RUN_DENIED &&
                          job->run->refusal.contended && job->run->facts.restart >= restart;
    /* A step may ask to be measured in a job that did not. */
    if (words.measure && job && job->run &&
        (call->access == ACCESS_TRUSTED || call->uid == job->run->facts.uid))
        core_expect_measure(job);
    core_lookup(call->server->core, name, (unsigned)restart, &call->waiter);
    return 0;
}

int op_release(struct call *call, struct error *error)
{
    const char *cause = "released by request";
    struct job_name name;
    int64_t stamp, restart = -1, ended = -1;

    if (read_job_name(call->request, &name, error) < 0 ||
        read_stamp(call, name, &stamp, error) < 0 ||
        json_read_int(call->request, "ended", 0, INT64_MAX, &ended, error) < 0 ||
        json_read_int(call->request, "restart", 0, MAX_RESTARTS, &restart, error) < 0 ||
        json_read_text(call->request, "cause", PROTOCOL_MAX_NAME, &cause, error) < 0 ||
        prepare_waiter(call, error) < 0)
        return -1;
    bool is_detached = json_get_bool(call->request, "detached");
    core_note_end(call->server->core, name, stamp, restart, ended);
    core_release_run(call->server->core, name, stamp, restart, cause,
                     is_detached ? NULL : &call->waiter);
    if (is_detached)
        call_reply(call, status_only("accepted"));
    return 0;
}

int op_drop_hosts(struct call *call, struct error *error)
{
    struct strlist hosts = {0};
    struct job_name name;
    const char *list;
    int64_t stamp, resized = 0;

    if (read_job_name(call->request, &name, error) < 0 ||
        read_stamp(call, name, &stamp, error) < 0 ||
        json_read_int(call->request, "resized", 0, INT64_MAX, &resized, error) < 0 ||
        request_require_text(call->request, "hosts", PROTOCOL_MAX_REQUEST, &list, error) < 0)
        return -1;
    /* A node's clock is not the controller's, so its stamp alone cannot show that this is late. */
    if (call_is_abandoned(call))
        return fail(error, "the caller must keep its connection open until the answer");
    if (hostlist_expand(list, &hosts, error) < 0)
        return -1;
    core_note_resize(call->server->core, name, stamp, resized);
    size_t dropped = core_drop_hosts(call->server->core, name, stamp, &hosts,
                                     json_get_bool(call->request, "may_be_done") ? HOSTS_MAY_BE_DONE
                                                                                 : HOSTS_LOST);
    strlist_free(&hosts);
    if (dropped)
        log_debug("job %s/%s: gave up %.200s", name.cluster, name.id, list);
    json_object *reply = json_object_new_object();
    json_put_int(reply, "dropped", (int64_t)dropped);
    call_reply(call, reply);
    return 0;
}

int op_used(struct call *call, struct error *error)
{
    struct use_report report = {.uid = call->access == ACCESS_TRUSTED ? -1 : (int64_t)call->uid,
                                .source = "log",
                                .message = ""};
    const char *outcome = NULL;

    if (request_read_name(call->request, "job", &report.job.id, error) < 0 ||
        json_read_text(call->request, "cluster", JOB_MAX_NAME, &report.job.cluster, error) < 0 ||
        json_read_text(call->request, "outcome", JOB_MAX_NAME, &outcome, error) < 0 ||
        json_read_text(call->request, "message", MAX_USE_MESSAGE, &report.message, error) < 0)
        return -1;
    if (!use_outcome_parse(outcome, &report.outcome) || report.outcome == USE_UNKNOWN)
        return fail(error, "\"outcome\" must be used, connected, fell_back or off");
    report.not_chosen = json_get_bool(call->request, "not_chosen");
    if (core_record_use(call->server->core, &report, error) < 0)
        call_fail(call, "no_grant", "%s", error->text);
    else
        call_reply(call, json_object_new_object());
    return 0;
}

static void put_bare_nodes(json_object *reply, const struct call *call, const char *cluster)
{
    const struct core *core = call->server->core;
    struct strlist names = {0};

    if (call->access != ACCESS_TRUSTED &&
        (privacy_of(core_policy(core)->privacy, cluster) & PRIVATE_NODES))
        return;
    if (core_list_bare_nodes(core, cluster, &names) == 0 && names.count) {
        char *list = hostlist_compress((const char *const *)names.items, names.count);
        json_put_text(reply, "without_plugin", list);
        free(list);
    }
    strlist_free(&names);
}

int op_enforces(struct call *call, struct error *error)
{
    struct holder holder = {.cluster = "", .account = "", .partition = ""};

    if (json_read_text(call->request, "cluster", JOB_MAX_NAME, &holder.cluster, error) < 0 ||
        json_read_text(call->request, "account", PROTOCOL_MAX_NAME, &holder.account, error) < 0 ||
        json_read_text(call->request, "partition", PROTOCOL_MAX_NAME, &holder.partition, error) < 0)
        return -1;
    json_object *reply = json_object_new_object();
    json_put_bool(reply, "enforced", policy_enforces(core_policy(call->server->core), &holder));
    if (json_get_bool(call->request, "with_nodes"))
        put_bare_nodes(reply, call, holder.cluster);
    call_reply(call, reply);
    return 0;
}
