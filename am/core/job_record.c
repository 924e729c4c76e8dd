/* A job's row in the store. docs/state.md gives the format, which may only be added to. */
#include <stdio.h>
#include <string.h>

#include "am/core/private.h"

static json_object *texts_to_json(const struct strlist *texts)
{
    json_object *array = json_object_new_array();

    for (size_t i = 0; i < texts->count; i++)
        json_push(array, json_new_text(texts->items[i]));
    return array;
}

static int texts_from_json(json_object *array, struct strlist *texts)
{
    for (size_t i = 0; i < json_length(array); i++) {
        const char *text = json_as_text(json_object_array_get_idx(array, i));
        if (!text || strlist_add(texts, text) < 0)
            return -1;
    }
    return 0;
}

static json_object *run_to_json(const struct run *run)
{
    const struct job_facts *facts = &run->facts;
    const struct refusal *refusal = &run->refusal;
    json_object *value = json_object_new_object();
    char words[WORDS_MAX_TEXT];

    json_put_int(value, "uid", facts->uid);
    json_put_text(value, "user", facts->user);
    json_put_text(value, "account", facts->account);
    json_put_text(value, "partition", facts->partition);
    json_put_text(value, "hosts", facts->hosts);
    json_put_int(value, "restart", facts->restart);
    json_put_int(value, "stamp", facts->stamp);
    json_put_text(value, "words", words_format(&facts->words, words));
    json_put_text(value, "tenant", run->tenant);
    json_put_bool(value, "observed", run->observed);
    if (run->grant)
        json_put_text(value, "grant", run->grant->shared.id);
    if (run->state == RUN_DENIED) {
        json_put_text(value, "reason", reason_word(refusal->reason));
        json_put_bool(value, "contended", refusal->contended);
        json_put_text(value, "message", refusal->message);
        json_put_text(value, "tenant_message", refusal->tenant_message);
        json_put(value, "holders", texts_to_json(&refusal->holders));
        json_put(value, "tenant_holders", texts_to_json(&refusal->tenant_holders));
    }
    return value;
}

static bool describe(struct record *record, json_object *value)
{
    const struct job *job = CONTAINER_OF(record, struct job, record);
    const struct run *run = job->run;
    bool has_run =
        run && run->state != RUN_QUEUED && !(run->grant && run->grant->state == GRANT_PREPARING);

    json_put_text(value, "cluster", job->cluster);
    json_put_text(value, "job", job->id);
    json_put_int(value, "released", job->released_stamp);
    if (has_run)
        json_put(value, "run", run_to_json(job->run));
    return has_run || job->released_stamp;
}

/* A refusal that cannot be saved is still given: it holds nothing. */
static void saved(struct record *record, const struct error *failure)
{
    struct job *job = CONTAINER_OF(record, struct job, record);

    job_answer_all(job, WAITS_FOR_RELEASE, failure ? OUTCOME_UNSAVED : OUTCOME_SAVED);
    if (job->run && job->run->unsettled)
        job_announce_verdict(job);
    job_tidy(job);
}

const struct record_type job_record_type = {"job", describe, saved};

static int refusal_from_json(json_object *value, struct refusal *refusal, struct error *error)
{
    refusal->reason = reason_from_word(json_get_text(value, "reason", NULL));
    refusal->contended = json_get_bool(value, "contended");
    snprintf(refusal->message, sizeof refusal->message, "%s", json_get_text(value, "message", ""));
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "%s",
             json_get_text(value, "tenant_message", ""));
    if (texts_from_json(json_get(value, "holders", json_type_array), &refusal->holders) < 0 ||
        texts_from_json(json_get(value, "tenant_holders", json_type_array),
                        &refusal->tenant_holders) < 0)
        return fail(error, "cannot read its holders");
    return 0;
}

static int run_restore(struct job *job, json_object *value, struct error *error)
{
    const char *grant_id = json_get_text(value, "grant", NULL);
    const char *tenant = json_get_text(value, "tenant", NULL);
    struct grant *grant = grant_id ? core_find_grant(job->core, grant_id) : NULL;
    struct job_facts facts = {
        .user = json_get_text(value, "user", ""),
        .account = json_get_text(value, "account", ""),
        .partition = json_get_text(value, "partition", ""),
        .hosts = json_get_text(value, "hosts", NULL),
        .uid = (uid_t)json_get_int(value, "uid", -1),
        .restart = (unsigned)json_get_int(value, "restart", 0),
        .stamp = json_get_int(value, "stamp", 0),
    };

    if (!tenant || !facts.hosts || !facts.stamp)
        return fail(error, "it has no tenant, hosts or stamp");
    if (grant_id && (!grant || grant->job))
        return fail(error, "its grant %s is missing", grant_id);
    if (grant && grant->state != GRANT_LIVE) { /* never answered, so it is undone */
        journal_mark(&job->core->journal, &job->record);
        return 0;
    }
    if (words_parse(json_get_text(value, "words", NULL), &facts.words, error) < 0)
        return -1;
    struct run *run = job_start_run(job, &facts, tenant);
    if (!run)
        return fail_memory(error);
    run->observed = json_get_bool(value, "observed");
    run->grant = grant;
    if (grant)
        grant->job = job;
    int result = refusal_from_json(value, &run->refusal, error);
    run->state = grant ? RUN_GRANTED : run->refusal.reason ? RUN_DENIED : RUN_SKIPPED;
    return result;
}

int job_restore(struct core *core, json_object *value, struct error *error)
{
    struct job_name name = {json_get_text(value, "cluster", NULL),
                            json_get_text(value, "job", NULL)};
    json_object *run = json_get(value, "run", json_type_object);

    if (!name.cluster || !name.id || core_find_job(core, name))
        return fail(error, "it names no job, or one that has another record");
    struct job *job = job_find_or_add(core, name);
    if (!job)
        return fail_memory(error);
    job->released_stamp = json_get_int(value, "released", 0);
    if (run && run_restore(job, run, error) < 0)
        return -1;
    job_tidy(job);
    return 0;
}
