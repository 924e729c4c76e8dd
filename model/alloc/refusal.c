#include "model/alloc/refusal.h"

#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/tenant.h"

enum {
    MESSAGE_SIZE = sizeof((struct refusal){0}.message),
    MOST_NAMED = COUNT_OF((struct job_names){0}.first),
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

int64_t holder_end(const struct holder *holder)
{
    if (!holder->ends)
        return HOLDER_NO_END;
    return holder->ends;
}

bool holder_is_private(const struct holder *holder, const struct holder *asker)
{
    if (!asker->privacy || !strcmp(or_empty(asker->user), or_empty(holder->user)))
        return false;
    return privacy_of(asker->privacy, or_empty(holder->cluster)) & PRIVATE_JOBS;
}

/* An asker with no cluster stands for any. */
static bool is_of_same_cluster(const struct holder *asker, const struct holder *holder)
{
    return !*or_empty(asker->cluster) || !strcmp(asker->cluster, or_empty(holder->cluster));
}

/* A user or a PKey is the same in every cluster. Accounts of one name need not be related. */
static bool is_of_same_tenant(const struct holder *asker, const struct holder *holder)
{
    if (!tenant_equal(or_empty(asker->tenant), or_empty(holder->tenant)))
        return false;
    if (is_of_same_cluster(asker, holder))
        return true;
    if (*or_empty(asker->user) && !strcmp(asker->user, or_empty(holder->user)))
        return true;
    return !tenant_equal(or_empty(holder->tenant), or_empty(holder->account));
}

int refusal_blame(struct refusal *refusal, const struct holder *asker, const struct holder *holder)
{
    char name[JOB_NAME_SIZE];

    snprintf(name, sizeof name, "%s/%s", or_empty(holder->cluster), or_empty(holder->job));
    if (strlist_add(&refusal->holders, name) < 0)
        return -1;
    if (holder_is_private(holder, asker)) {
        refusal->has_private_holder = true;
        return 0;
    }
    if (!is_of_same_tenant(asker, holder))
        return 0;
    return strlist_add(&refusal->tenant_holders, name);
}

bool refusal_blames(const struct refusal *refusal, const char *cluster, const char *job)
{
    char name[JOB_NAME_SIZE];

    snprintf(name, sizeof name, "%s/%s", cluster, job);
    return strlist_contains(&refusal->holders, name);
}

/* A job goes by the name that squeue gives it, after its cluster if that is not the asker's. */
static void add_name(struct job_names *names, const struct holder *asker,
                     const struct holder *holder)
{
    const char *id = or_empty(holder->alias);

    if (names->count++ >= MOST_NAMED)
        return;
    char *name = names->first[names->count - 1];
    if (!*id)
        id = or_empty(holder->job);
    if (is_of_same_cluster(asker, holder))
        snprintf(name, sizeof names->first[0], "%.60s", id);
    else
        snprintf(name, sizeof names->first[0], "%.30s/%.30s", or_empty(holder->cluster), id);
}

void mention_add(struct mention *mention, const struct holder *asker, const struct holder *holder)
{
    add_name(&mention->all, asker, holder);
    if (holder_is_private(holder, asker))
        mention->has_private = true;
    else if (is_of_same_tenant(asker, holder))
        add_name(&mention->own, asker, holder);
}

static void name_jobs(char *message, const struct job_names *jobs)
{
    char text[96];

    append(message, jobs->count == 1 ? "job " : "jobs ");
    for (size_t i = 0; i < jobs->count && i < MOST_NAMED; i++) {
        if (i > 0)
            append(message, i + 1 == jobs->count ? " and " : ", ");
        append(message, jobs->first[i]);
    }
    if (jobs->count > MOST_NAMED) {
        snprintf(text, sizeof text, " and %zu more", jobs->count - MOST_NAMED);
        append(message, text);
    }
}

void refusal_mention(struct refusal *refusal, const struct mention *mention)
{
    name_jobs(refusal->message, &mention->all);
    if (mention->own.count)
        name_jobs(refusal->tenant_message, &mention->own);
    if (mention->own.count == mention->all.count)
        return;
    if (mention->own.count)
        append(refusal->tenant_message, " and ");
    /* Whether a private job is the same tenant's is private too. */
    if (mention->has_private)
        append(refusal->tenant_message, "another job");
    else
        append(refusal->tenant_message, "another tenant");
}

int64_t refusal_clears_at(const struct refusal *refusal, enum refusal_view view)
{
    if (refusal->clears_at == HOLDER_NO_END)
        return 0;
    if (view == REFUSAL_FOR_TENANT && refusal->has_private_holder)
        return 0;
    return refusal->clears_at;
}

void refusal_hide_usage(struct refusal *refusal)
{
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
