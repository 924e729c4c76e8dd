#include "spank/verdict.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/reason.h"

enum {
    /* Beyond the daemon's own deadline, for its answer to travel. */
    GRACE_MS = 1000,
    RECONNECT_PAUSE_MS = 200,
    TAKEOVER_MS = 15000, /* for a standby to become the active daemon */
};

static const char *const status_words[] = {"none",    "granted",   "denied", "unavailable",
                                           "unknown", "ask_slurm", "ended",  "relearn"};

#define TEXT_FIELD(name)                                                                           \
    {                                                                                              \
#name, offsetof(struct verdict, name), sizeof(((struct verdict *)0)->name)                 \
    }
static const struct {
    const char *key;
    size_t offset, size;
} text_fields[] = {
    TEXT_FIELD(reason), TEXT_FIELD(message),    TEXT_FIELD(grant),
    TEXT_FIELD(type),   TEXT_FIELD(driver),     TEXT_FIELD(key),
    TEXT_FIELD(hcas),   TEXT_FIELD(asked_hcas), TEXT_FIELD(fallback),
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
    *verdict = (struct verdict){
        .status = (enum verdict_status)status,
        .contended = json_get_bool(json, "contended"),
        .provisional = json_get_bool(json, "provisional"),
        .conflict = json_get_bool(json, "conflict"),
        .offline = json_get_bool(json, "offline"),
        .restart = json_get_int(json, "restart", 0),
        .rails = json_get_int(json, "rails", 0),
        .host_rails = json_get_int(json, "host_rails", 0),
        .trees = json_get_int(json, "trees", 0),
        .groups = json_get_int(json, "groups", 1),
        .cyclic = json_get_bool(json, "cyclic"),
        .is_spare = json_get_bool(json, "spare"),
        .has_group = json_get(json, "group", json_type_int) != NULL,
        .group = json_get_int(json, "group", 0),
        .node_count = json_get_int(json, "node_count", 0),
        .asked_spare = json_get_int(json, "asked_spare", 0),
        .holder_ends = json_get_int(json, "holder_ends", 0),
    };
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        char *field = (char *)verdict + text_fields[i].offset;
        snprintf(field, text_fields[i].size, "%s", json_get_text(json, text_fields[i].key, ""));
        text_make_printable(field);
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
    json_put_bool(json, "offline", verdict->offline);
    json_put_int(json, "restart", verdict->restart);
    json_put_int(json, "rails", verdict->rails);
    json_put_int(json, "host_rails", verdict->host_rails);
    json_put_int(json, "trees", verdict->trees);
    json_put_int(json, "groups", verdict->groups);
    json_put_bool(json, "cyclic", verdict->cyclic);
    json_put_bool(json, "spare", verdict->is_spare);
    json_put_int(json, "asked_spare", verdict->asked_spare);
    if (verdict->has_group)
        json_put_int(json, "group", verdict->group);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        const char *field = (const char *)verdict + text_fields[i].offset;
        json_put_text(json, text_fields[i].key, *field ? field : NULL);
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

void verdict_call(const struct site *site, const struct words *words, json_object *request,
                  struct verdict *verdict, struct strlist *holders)
{
    struct client client = site_client(site, words);
    int64_t timeout_ms = site_reserve_ms(site, words);
    bool has_standby = site_has_standby(site);
    int64_t patience_ms = !words_insist(words) ? 0 : has_standby ? TAKEOVER_MS : client.silence_ms;
    int64_t failed_at = 0;
    char text[WORDS_MAX_TEXT];
    struct error error;
    json_object *reply;

    json_put_text(request, "words", words_format(words, text));
    json_put_int(request, "timeout_ms", timeout_ms);
    /* A job that insists retries for as long as a restart or a takeover takes. Others do not. */
    int problem = 0;
    while (
        !(reply = client_call(&client, json_object_get(request), timeout_ms + GRACE_MS, &error))) {
        problem = errno;
        failed_at = failed_at ? failed_at : clock_steady_ms();
        if (problem == EINVAL || (problem == ETIMEDOUT && !has_standby) ||
            clock_steady_ms() >= failed_at + patience_ms)
            break;
        clock_sleep_ms(RECONNECT_PAUSE_MS);
    }
    if (reply)
        verdict_from_json(reply, verdict);
    else
        set_failure(verdict, problem, &error);
    if (holders)
        json_read_texts(reply, "holder_jobs", holders, NULL);
    /* sharp_am grants a request with hcas= only if the job's grant was made for that word. */
    if (verdict->status == VERDICT_GRANTED)
        memcpy(verdict->asked_hcas, words->shape.hcas, sizeof verdict->asked_hcas);
    json_object_put(reply);
    json_object_put(request);
}

void verdict_fetch(const struct site *site, const struct words *words,
                   const struct verdict_request *wanted, struct verdict *verdict)
{
    json_object *request = request_new("verdict");
    char id[16];

    snprintf(id, sizeof id, "%" PRIu32, wanted->job);
    json_put_text(request, "cluster", wanted->cluster);
    json_put_text(request, "job", id);
    json_put_text(request, "host", wanted->host);
    json_put_int(request, "restart", wanted->restart > UINT16_MAX ? 0 : wanted->restart);
    if (wanted->uid >= 0)
        json_put_int(request, "uid", wanted->uid);
    json_put_bool(request, "with_key", wanted->with_key);
    json_put_bool(request, "look_up", wanted->look_up);
    verdict_call(site, words, request, verdict, NULL);
}

bool verdict_stops(const struct verdict *verdict, const struct words *words)
{
    return words_insist(words) &&
           (verdict->status == VERDICT_DENIED || verdict->status == VERDICT_UNAVAILABLE);
}

static void describe_grant(const struct verdict *verdict, char *text, size_t size)
{
    int64_t trees = verdict->trees ? verdict->trees : verdict->rails * verdict->groups;
    char rails[64], groups[48] = "";

    if (verdict->rails < verdict->host_rails)
        snprintf(rails, sizeof rails, "%" PRId64 " of %" PRId64 " rails", verdict->rails,
                 verdict->host_rails);
    else
        snprintf(rails, sizeof rails, "%" PRId64 " rail%s", verdict->rails,
                 verdict->rails == 1 ? "" : "s");
    if (verdict->groups > 1)
        snprintf(groups, sizeof groups, " for %" PRId64 " groups", verdict->groups);
    bool streams = !strcmp(verdict->type, "sat");
    const char *offline =
        !strcmp(verdict->reason, REASON_UNAUTHENTICATED)
            ? "; as recorded earlier, since this host cannot authenticate to sharp_am"
            : "; as recorded earlier, since sharp_am does not answer";
    snprintf(text, size, "granted: %" PRId64 " %s tree%s (%s) on %s%s%s%s%s%s", trees,
             streams ? "streaming" : "low-latency", trees == 1 ? "" : "s", verdict->type, rails,
             groups,
             streams && verdict->rails < verdict->host_rails
                 ? "; NCCL_IB_HCA confines the job's NCCL traffic to the granted rails"
                 : "",
             *verdict->fallback ? "; NCCL will not use these trees; streaming was missed: " : "",
             verdict->fallback, verdict->offline ? offline : "");
}

const char *verdict_sentence(const struct verdict *verdict, const struct words *words, char *text,
                             size_t size)
{
    if (verdict->status == VERDICT_GRANTED)
        describe_grant(verdict, text, size);
    else
        snprintf(text, size, "%s: %s: %s; %s", status_words[verdict->status], verdict->reason,
                 verdict->message,
                 words_insist(words) ? "not running, since SHARP is required"
                                     : "running without SHARP");
    return text;
}
