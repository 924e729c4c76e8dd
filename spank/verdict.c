#include "spank/verdict.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/number.h"
#include "common/reason.h"
#include "spank/text.h"

enum {
    /* Beyond the daemon's own deadline, for its answer to travel. */
    GRACE_MS = 1000,
    RECONNECT_PAUSE_MS = 200,
    TAKEOVER_MS = 15000, /* for a standby to become the active daemon */
};

static const char *const status_words[] = {
    [VERDICT_NONE] = "none",       [VERDICT_GRANTED] = "granted",
    [VERDICT_DENIED] = "denied",   [VERDICT_UNAVAILABLE] = "unavailable",
    [VERDICT_OFF] = "off",         [VERDICT_WAITING] = "waiting",
    [VERDICT_UNKNOWN] = "unknown", [VERDICT_ENDED] = "ended",
    [VERDICT_RELEARN] = "relearn", [VERDICT_ACCEPTED] = "accepted",
};

#define FIELD(key, member, type)                                                                   \
    {                                                                                              \
        key, type, offsetof(struct verdict, member), sizeof(((struct verdict *)0)->member)         \
    }
#define TEXT(member) FIELD(#member, member, json_type_string)
#define NUMBER(member) FIELD(#member, member, json_type_int)
#define FLAG(key, member) FIELD(key, member, json_type_boolean)

/* The members that are the same in the struct and on the wire. */
static const struct field {
    const char *key;
    json_type type;
    size_t offset, size;
} fields[] = {
    /* clang-format off */
    TEXT(reason), TEXT(message), TEXT(grant), TEXT(type), TEXT(driver), TEXT(key), TEXT(hcas),
    TEXT(asked_hcas), TEXT(fallback), NUMBER(restart), NUMBER(rails), NUMBER(host_rails),
    NUMBER(trees), NUMBER(groups), NUMBER(node_count), NUMBER(asked_spare), NUMBER(holder_ends),
    FLAG("contended", contended), FLAG("provisional", provisional), FLAG("offline", offline),
    FLAG("cyclic", cyclic), FLAG("spare", is_spare), FLAG("any", is_for_any_type),
    FLAG("repeated", is_repeated), TEXT(job_words), FLAG("ignores_nvlink", ignores_nvlink),
    TEXT(drained_rail),
    TEXT(host_hcas), NUMBER(spares_used), FLAG("other_ports", has_other_ports),
    /* clang-format on */
};

const char *verdict_status_word(enum verdict_status status)
{
    return status_words[status];
}

void verdict_set_unavailable(struct verdict *verdict, const char *format, ...)
{
    va_list args;

    *verdict = (struct verdict){.status = VERDICT_UNAVAILABLE};
    snprintf(verdict->reason, sizeof verdict->reason, "%s", reason_word(REASON_NO_ANSWER));
    va_start(args, format);
    vsnprintf(verdict->message, sizeof verdict->message, format, args);
    va_end(args);
    text_make_printable(verdict->message);
}

void verdict_from_json(json_object *json, struct verdict *verdict)
{
    size_t status = 0;

    while (status < COUNT_OF(status_words) && !json_has_text(json, "status", status_words[status]))
        status++;
    if (status == COUNT_OF(status_words)) {
        verdict_set_unavailable(verdict, "sharp_am's answer is not one that this release knows");
        return;
    }
    *verdict = (struct verdict){.status = (enum verdict_status)status,
                                .has_group = json_get(json, "group", json_type_int) != NULL,
                                .group = json_get_int(json, "group", 0)};
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        void *member = (char *)verdict + field->offset;
        if (field->type == json_type_int) {
            *(int64_t *)member = json_get_int(json, field->key, 0);
        } else if (field->type == json_type_boolean) {
            *(bool *)member = json_get_bool(json, field->key);
        } else {
            snprintf(member, field->size, "%s", json_get_text(json, field->key, ""));
            text_make_printable(member);
        }
    }
    json_object *fallback = json_get(json, "fallback", json_type_object);
    if (fallback) {
        snprintf(verdict->fallback, sizeof verdict->fallback, "%s: %s",
                 json_get_text(fallback, "reason", ""), json_get_text(fallback, "message", ""));
        text_make_printable(verdict->fallback);
    }
}

json_object *verdict_to_json(const struct verdict *verdict)
{
    json_object *json = json_object_new_object();

    json_put_text(json, "status", status_words[verdict->status]);
    if (verdict->has_group)
        json_put_int(json, "group", verdict->group);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const void *member = (const char *)verdict + field->offset;
        if (field->type == json_type_int)
            json_put_int(json, field->key, *(const int64_t *)member);
        else if (field->type == json_type_boolean)
            json_put_bool(json, field->key, *(const bool *)member);
        else if (*(const char *)member)
            json_put_text(json, field->key, member);
    }
    return json;
}

static void set_failure(struct verdict *verdict, int problem, const struct error *error)
{
    verdict_set_unavailable(verdict, "%s", error->text);
    if (problem == EACCES)
        snprintf(verdict->reason, sizeof verdict->reason, REASON_UNAUTHENTICATED);
    if (problem == EINVAL) {
        verdict->status = VERDICT_DENIED;
        snprintf(verdict->reason, sizeof verdict->reason, "%s", reason_word(REASON_BAD_REQUEST));
    }
}

/* Returns whether it is worth trying again. */
static bool call_daemon(const struct client *client, json_object *request, struct verdict *verdict,
                        struct strlist *holders)
{
    int64_t timeout_ms = json_get_int(request, "timeout_ms", 0) + GRACE_MS;
    struct error error;
    json_object *reply = client_call(client, json_object_get(request), timeout_ms, &error);

    if (!reply) {
        int problem = errno;
        set_failure(verdict, problem, &error);
        /* A daemon that hangs is not restarted soon, but a standby takes over from it. */
        if (problem == ETIMEDOUT)
            return client->has_standby;
        return problem != EINVAL;
    }
    verdict_from_json(reply, verdict);
    if (holders)
        json_read_texts(reply, "holder_jobs", holders, NULL);
    json_object_put(reply);
    if (verdict->status != VERDICT_UNKNOWN || !json_get_bool(request, "look_up"))
        return false;
    /* A message is the watcher's own, and says why it could not reserve. */
    if (*verdict->message) {
        error_format(&error, "%s", verdict->message);
        verdict_set_unavailable(verdict, "%s", error.text);
        return false;
    }
    verdict_set_unavailable(verdict,
                            "the watcher of cluster %s (slurm-sharp-watch) does not answer",
                            json_get_text(request, "cluster", ""));
    return true;
}

void verdict_call(const struct client *client, json_object *request, int64_t patience_ms,
                  struct verdict *verdict, struct strlist *holders)
{
    int64_t called = clock_steady_ms(), deadline = 0;
    int64_t wait_ends = called + json_get_int(request, "timeout_ms", 0);

    while (call_daemon(client, request, verdict, holders)) {
        int64_t now = clock_steady_ms();
        /* Patience counts from the start of each outage, and a long wait may see several. */
        bool is_new_outage = now - called > patience_ms && now < wait_ends;
        if (!deadline || is_new_outage)
            deadline = now + patience_ms;
        if (now >= deadline)
            break;
        clock_sleep_ms(RECONNECT_PAUSE_MS);
        called = clock_steady_ms();
    }
    json_object_put(request);
}

void verdict_fetch(const struct site *site, const struct words *words,
                   const struct verdict_request *wanted, struct verdict *verdict)
{
    struct client client = site_client(site, words);
    json_object *request = request_new("verdict");
    char id[16], text[WORDS_MAX_TEXT];
    int64_t patience_ms = 0;

    /* A job that insists sits out a restart or a takeover. Others are never delayed. */
    if (words_insist(words) && client.has_standby)
        patience_ms = TAKEOVER_MS;
    else if (words_insist(words))
        patience_ms = client.silence_ms;
    snprintf(id, sizeof id, "%" PRIu32, wanted->job);
    json_put_text(request, "cluster", wanted->cluster);
    json_put_text(request, "job", id);
    json_put_text(request, "host", wanted->host);
    json_put_text(request, "account", wanted->account);
    json_put_text(request, "partition", wanted->partition);
    json_put_int(request, "restart", wanted->restart);
    if (wanted->uid >= 0)
        json_put_int(request, "uid", wanted->uid);
    json_put_text(request, "words", words_format(words, text));
    json_put_int(request, "timeout_ms", site_reserve_ms(site, words) + GRACE_MS);
    json_put_bool(request, "with_key", wanted->with_key);
    json_put_bool(request, "for_step", wanted->for_step);
    json_put_bool(request, "look_up", wanted->look_up);
    json_put_bool(request, "report_wait", true);
    verdict_call(&client, json_object_get(request), patience_ms, verdict, NULL);
    /* A step that is only "preferred" does not wait for its job's trees. */
    if (verdict->status == VERDICT_WAITING && !words_insist(words))
        verdict->status = VERDICT_DENIED;
    if (verdict->status == VERDICT_WAITING) {
        if (wanted->on_wait)
            wanted->on_wait(verdict, words);
        json_put_bool(request, "report_wait", false);
        verdict_call(&client, json_object_get(request), patience_ms, verdict, NULL);
    }
    json_object_put(request);
}

int verdict_is_enforced(const struct site *site, const char *cluster, const char *account,
                        const char *partition)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("enforces");

    json_put_text(request, "cluster", cluster);
    json_put_text(request, "account", account);
    json_put_text(request, "partition", partition);
    json_object *reply = client_call(&client, request, client.silence_ms, NULL);
    if (!reply)
        return -1;
    bool is_enforced = json_get_bool(reply, "enforced");
    json_object_put(reply);
    return is_enforced;
}

void verdict_use_record(struct verdict *verdict, const struct verdict *record,
                        const struct words *words)
{
    struct shape granted = {.rails = (unsigned)record->rails,
                            .groups = (unsigned)record->groups,
                            .cyclic = record->cyclic,
                            .spare = (unsigned)record->asked_spare};
    struct verdict outage = *verdict;

    memcpy(granted.hcas, record->asked_hcas, sizeof granted.hcas);
    tree_type_parse(record->type, &granted.type);
    if (!shape_served_by(&words->shape, &granted))
        return;
    *verdict = *record;
    verdict->offline = true;
    memcpy(verdict->reason, outage.reason, sizeof verdict->reason);
}

void verdict_narrow_to_host(struct verdict *verdict, const char *host)
{
    struct strlist entries = {0};

    if (!host)
        return;
    strlist_split(&entries, verdict->host_hcas, ";");
    for (size_t i = 0; i < entries.count && !*verdict->hcas; i++) {
        struct strlist hosts = {0};
        char *hcas = entries.items[i];
        const char *list = strsep(&hcas, "=");
        if (hcas && hostlist_expand(list, &hosts, NULL) == 0 && strlist_contains(&hosts, host))
            snprintf(verdict->hcas, sizeof verdict->hcas, "%s", hcas);
        strlist_free(&hosts);
    }
    replace_all(verdict->hcas, '+', ',');
    strlist_free(&entries);
}

bool verdict_needs_no_trees(const struct verdict *verdict)
{
    return verdict->status == VERDICT_DENIED &&
           reason_from_word(verdict->reason) == REASON_NOT_NEEDED;
}

/* A step that wants trees for MPI, or for NCCL without NVLink, does need what its job did not. */
static bool is_served_by_nvlink(const struct verdict *verdict, const struct words *words)
{
    if (!verdict_needs_no_trees(verdict))
        return false;
    if (words->shape.ignores_nvlink)
        return false;
    return words->shape.type == TREE_SAT || !words_name_a_type(words);
}

bool verdict_stops(const struct verdict *verdict, const struct words *words)
{
    if (verdict->status == VERDICT_ENDED)
        return true;
    if (is_served_by_nvlink(verdict, words))
        return false;
    return words_insist(words) &&
           (verdict->status == VERDICT_DENIED || verdict->status == VERDICT_UNAVAILABLE ||
            verdict->status == VERDICT_WAITING);
}

bool verdict_defers(const struct verdict *verdict, const struct words *words)
{
    if (verdict->status == VERDICT_UNAVAILABLE ||
        !strcmp(verdict->reason, reason_word(REASON_DRIVER_ERROR)))
        return true;
    /* With wait=SECONDS the user has said how long is enough. */
    return verdict->contended && words->need == NEED_WAIT && !words->wait_seconds;
}

static void describe_grant(const struct verdict *verdict, struct buffer *line)
{
    bool streams = !strcmp(verdict->type, "sat");
    bool lacks_rails = verdict->rails < verdict->host_rails;
    const char *kind = streams ? "streaming" : "low-latency";
    int64_t trees = verdict->trees;

    /* A job's record leaves the count out if every group has a tree on every rail. */
    if (trees == 0)
        trees = verdict->rails * verdict->groups;
    buffer_printf(line, "granted: %" PRId64 " %s tree%s (%s) on %" PRId64, trees, kind,
                  plural(trees), verdict->type, verdict->rails);
    if (lacks_rails)
        buffer_printf(line, " of %" PRId64 " rails", verdict->host_rails);
    else
        buffer_printf(line, " rail%s", plural(verdict->rails));
    if (verdict->groups > 1)
        buffer_printf(line, " for %" PRId64 " groups", verdict->groups);
    if (*verdict->drained_rail)
        buffer_printf(line, "; %s", verdict->drained_rail);
    if (streams && lacks_rails)
        buffer_printf(line, "; NCCL_IB_HCA confines the job's NCCL traffic to the granted rails");
    if (*verdict->fallback)
        buffer_printf(line, "; NCCL will not use these trees; streaming was missed: %s",
                      verdict->fallback);
    if (verdict->offline && !strcmp(verdict->reason, REASON_UNAUTHENTICATED))
        buffer_printf(line,
                      "; as recorded earlier, since this host cannot authenticate to sharp_am");
    else if (verdict->offline)
        buffer_printf(line, "; as recorded earlier, since sharp_am does not answer");
}

static void describe_reason(const struct verdict *verdict, struct buffer *line)
{
    buffer_printf(line, "%s: %s: %s", status_words[verdict->status], verdict->reason,
                  verdict->message);
    if (verdict->is_repeated)
        buffer_printf(line, " (when this job first asked; only a new job can ask again)");
}

static void describe_wait(const struct verdict *verdict, struct buffer *line)
{
    time_t ends = (time_t)verdict->holder_ends;
    struct tm local = {0};
    char when[32];

    describe_reason(verdict, line);
    if (ends == 0 || !localtime_r(&ends, &local))
        return;
    if (strftime(when, sizeof when, "%FT%T", &local) > 0)
        buffer_printf(line, "; its holder is expected to end by %s", when);
}

void verdict_describe(const struct verdict *verdict, const struct words *words, struct buffer *line)
{
    if (is_served_by_nvlink(verdict, words)) {
        buffer_printf(line, "no trees are needed: %s", verdict->message);
        return;
    }
    switch (verdict->status) {
    case VERDICT_GRANTED:
        describe_grant(verdict, line);
        break;
    case VERDICT_WAITING:
        describe_wait(verdict, line);
        break;
    case VERDICT_ENDED:
        buffer_printf(line, "the job has ended");
        break;
    case VERDICT_OFF:
        break;
    case VERDICT_NONE:
        if (words_insist(words))
            buffer_printf(line,
                          "nothing was reserved: the site does not enforce SHARP for this job");
        break;
    default:
        describe_reason(verdict, line);
        if (words_insist(words))
            buffer_printf(line, "; not running, since SHARP is required");
        else
            buffer_printf(line, "; running without SHARP");
    }
}
