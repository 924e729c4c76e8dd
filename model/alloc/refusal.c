#include "model/alloc/refusal.h"

#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/tenant.h"

enum {
    MESSAGE_SIZE = sizeof((struct refusal){0}.message),
    MOST_NAMED = 3,
    JOB_NAME_SIZE = 512,
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void refusal_free(struct refusal *refusal)
{
    strlist_free(&refusal->holders);
    strlist_free(&refusal->tenant_holders);
}

static void append(char *message, const char *text)
{
    size_t length = strlen(message);

    snprintf(message + length, MESSAGE_SIZE - length, "%s", text);
    text_make_printable(message + length);
}

void refusal_append(struct refusal *refusal, const char *text)
{
    append(refusal->message, text);
    append(refusal->tenant_message, text);
}

void refusal_set(struct refusal *refusal, enum reason reason, const char *sentence)
{
    refusal_free(refusal);
    *refusal = (struct refusal){.reason = reason};
    refusal_append(refusal, sentence);
}

const char *job_name_id(const char *name)
{
    const char *slash = strchr(name, '/');

    return slash ? slash + 1 : name;
}

static bool is_private(const struct holder *asker, const struct holder *holder)
{
    if (!asker->privacy || !strcmp(or_empty(asker->user), or_empty(holder->user)))
        return false;
    return privacy_of(asker->privacy, or_empty(holder->cluster)) & PRIVATE_JOBS;
}

int refusal_blame(struct refusal *refusal, const struct holder *asker, const struct holder *holder)
{
    char name[JOB_NAME_SIZE];

    snprintf(name, sizeof name, "%s/%s", or_empty(holder->cluster), or_empty(holder->job));
    if (strlist_add(&refusal->holders, name) < 0)
        return -1;
    if (is_private(asker, holder)) {
        refusal->has_private_holder = true;
        return 0;
    }
    if (!tenant_equal(or_empty(asker->tenant), or_empty(holder->tenant)))
        return 0;
    return strlist_add(&refusal->tenant_holders, name);
}

bool refusal_blames(const struct refusal *refusal, const char *cluster, const char *job)
{
    char name[JOB_NAME_SIZE];

    snprintf(name, sizeof name, "%s/%s", cluster, job);
    return strlist_contains(&refusal->holders, name);
}

/* A job of the asker's cluster goes by its id alone, as does any job if the asker has none. */
static const char *name_for(const struct holder *asker, const char *name)
{
    const char *cluster = or_empty(asker->cluster), *id = job_name_id(name);
    size_t length = strlen(cluster);

    return !length || (id == name + length + 1 && !strncmp(name, cluster, length)) ? id : name;
}

static void name_jobs(char *message, const struct strlist *jobs, const struct holder *asker)
{
    char text[96];

    append(message, jobs->count == 1 ? "job" : "jobs");
    for (size_t i = 0; i < jobs->count && i < MOST_NAMED; i++) {
        const char *joint = i == 0 ? "" : i + 1 == jobs->count ? " and" : ",";
        snprintf(text, sizeof text, "%s %.60s", joint, name_for(asker, jobs->items[i]));
        append(message, text);
    }
    if (jobs->count > MOST_NAMED) {
        snprintf(text, sizeof text, " and %zu more", jobs->count - MOST_NAMED);
        append(message, text);
    }
}

void refusal_name_holders(struct refusal *refusal, const struct holder *asker)
{
    size_t own = refusal->tenant_holders.count;

    name_jobs(refusal->message, &refusal->holders, asker);
    if (own)
        name_jobs(refusal->tenant_message, &refusal->tenant_holders, asker);
    if (own == refusal->holders.count)
        return;
    if (own)
        append(refusal->tenant_message, " and ");
    /* Whether a private job is the same tenant's is private too. */
    if (refusal->has_private_holder)
        append(refusal->tenant_message, "another job");
    else
        append(refusal->tenant_message, "another tenant");
}

void refusal_hide_usage(struct refusal *refusal)
{
    if (!refusal->has_private_holder)
        return;
    refusal->tenant_message[0] = '\0';
    append(refusal->tenant_message, "a limit that this job shares with others has no room for it");
    if (!refusal->contended)
        append(refusal->tenant_message, REFUSAL_FINAL);
}

void refusal_put_json(json_object *object, const struct refusal *refusal, enum refusal_view view)
{
    const struct strlist *holders = &refusal->tenant_holders;
    const char *message = refusal->tenant_message;

    if (view == REFUSAL_FULL) {
        holders = &refusal->holders;
        message = refusal->message;
    }
    json_put_text(object, "status", "denied");
    json_put_text(object, "reason", reason_word(refusal->reason));
    json_put_text(object, "message", message);
    json_put(object, "holder_jobs", json_new_texts(holders));
}

void refusal_put_fallback(json_object *object, const struct refusal *refusal,
                          enum refusal_view view)
{
    if (!refusal->reason)
        return;
    json_object *fallback = json_object_new_object();
    json_put_text(fallback, "reason", reason_word(refusal->reason));
    json_put_text(fallback, "message",
                  view == REFUSAL_FULL ? refusal->message : refusal->tenant_message);
    json_put(object, "fallback", fallback);
}
