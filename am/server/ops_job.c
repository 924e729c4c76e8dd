/* The operations of a job's life: reserve, verdict, release. */
#include <string.h>

#include "am/report/verdict.h"
#include "am/server/operations.h"
#include "common/hostlist.h"
#include "common/log.h"

enum {
    DEFAULT_TIMEOUT_MS = 10000,
    MAX_TIMEOUT_MS = 24 * 3600 * 1000,
    MAX_RESTARTS = 65535,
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

/* A stamp from the far future would bar the job's id for as long as it is remembered. */
static int read_stamp(const struct call *call, int64_t *stamp, struct error *error)
{
    struct timekeeper *time = core_time(call->server->core);

    return require_int(call->request, "stamp", 1,
                       time->wall_us(time) + (int64_t)MAX_TIMEOUT_MS * 1000, stamp, error);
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

static void answer_lookup(struct call *call, const struct job *job)
{
    json_object *request = call->request;
    int64_t owner = call->access == ACCESS_TRUSTED
                        ? json_get_int(request, "uid", job->run->facts.uid)
                        : call->uid;
    struct verdict_query query = {.host = json_get_text(request, "host", NULL),
                                  .with_key = json_get_bool(request, "with_key")};

    request_read_words(request, &query.words, NULL);
    if (owner != job->run->facts.uid)
        call_fail(call, "forbidden", "job %s belongs to another user", job->id);
    else
        call_reply(call, verdict_json(job, &query));
}

static void answer(struct waiter *waiter, enum outcome outcome, const struct job *job)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    json_object *reply;

    switch (outcome) {
    case OUTCOME_VERDICT:
    case OUTCOME_PROVISIONAL:
        if (waiter->purpose == WAITS_FOR_LOOKUP) {
            answer_lookup(call, job);
            return;
        }
        reply = verdict_json(job, &(struct verdict_query){0});
        if (outcome == OUTCOME_PROVISIONAL)
            json_put_bool(reply, "provisional", true);
        break;
    case OUTCOME_CONFLICT:
        reply = verdict_refusal(REASON_BAD_REQUEST,
                                "this run of the job was reserved with other nodes or words");
        json_put_bool(reply, "conflict", true);
        break;
    case OUTCOME_LATE:
        reply = status_only("ended");
        break;
    case OUTCOME_ASK_SLURM:
        reply = status_only("ask_slurm");
        break;
    case OUTCOME_UNKNOWN:
        reply = status_only("unknown");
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

static int read_facts(const struct call *call, struct job_facts *facts, struct error *error)
{
    json_object *request = call->request;
    int64_t uid, restart = 0;

    *facts = (struct job_facts){.account = "", .partition = ""};
    if (require_int(request, "uid", 0, UINT32_MAX - 1, &uid, error) < 0 ||
        json_read_int(request, "restart", 0, MAX_RESTARTS, &restart, error) < 0 ||
        read_stamp(call, &facts->stamp, error) < 0 ||
        request_require_text(request, "user", PROTOCOL_MAX_NAME, &facts->user, error) < 0 ||
        request_require_text(request, "hosts", PROTOCOL_MAX_REQUEST, &facts->hosts, error) < 0 ||
        json_read_text(request, "account", PROTOCOL_MAX_NAME, &facts->account, error) < 0 ||
        json_read_text(request, "partition", PROTOCOL_MAX_NAME, &facts->partition, error) < 0)
        return -1;
    facts->uid = (uid_t)uid;
    facts->restart = (unsigned)restart;
    return request_read_words(request, &facts->words, error);
}

int op_reserve(struct call *call, struct error *error)
{
    struct reserve_options options = {.provisional = json_get_bool(call->request, "provisional")};
    struct job_facts facts;
    struct job_name name;

    if (read_job_name(call->request, &name, error) < 0 || read_facts(call, &facts, error) < 0 ||
        json_read_int(call->request, "wait_ms", 0, MAX_TIMEOUT_MS, &options.wait_ms, error) < 0 ||
        prepare_waiter(call, error) < 0)
        return -1;
    if (facts.words.need == NEED_OFF)
        return fail(error, "the words say off");
    /* After a stall of ours, the job is running without us. */
    if (call_is_abandoned(call))
        return fail(error, "the caller must keep its connection open until the answer");
    call->needs_listener = true;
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
    if (json_get_bool(call->request, "look_up") && words.need != NEED_OFF) {
        call->waiter.can_ask_slurm = call->access == ACCESS_TRUSTED && host;
        call->waiter.delegate = delegate;
    }
    core_lookup(call->server->core, name, (unsigned)restart, &call->waiter);
    return 0;
}

int op_release(struct call *call, struct error *error)
{
    const char *cause = "released by request";
    struct job_name name;
    int64_t stamp;

    if (read_job_name(call->request, &name, error) < 0 || read_stamp(call, &stamp, error) < 0 ||
        json_read_text(call->request, "cause", PROTOCOL_MAX_NAME, &cause, error) < 0 ||
        prepare_waiter(call, error) < 0)
        return -1;
    core_release(call->server->core, name, stamp, cause, &call->waiter);
    return 0;
}

int op_drop_hosts(struct call *call, struct error *error)
{
    struct strlist hosts = {0};
    struct job_name name;
    const char *list;
    int64_t stamp;

    if (read_job_name(call->request, &name, error) < 0 || read_stamp(call, &stamp, error) < 0 ||
        request_require_text(call->request, "hosts", PROTOCOL_MAX_REQUEST, &list, error) < 0)
        return -1;
    /* A node's clock is not the controller's, so its stamp alone cannot show that this is late. */
    if (call_is_abandoned(call))
        return fail(error, "the caller must keep its connection open until the answer");
    if (hostlist_expand(list, &hosts, error) < 0)
        return -1;
    size_t dropped = core_drop_hosts(call->server->core, name, stamp, &hosts);
    strlist_free(&hosts);
    if (dropped)
        log_debug("job %s/%s: gave up %.200s", name.cluster, name.id, list);
    json_object *reply = json_object_new_object();
    json_put_int(reply, "dropped", (int64_t)dropped);
    call_reply(call, reply);
    return 0;
}
