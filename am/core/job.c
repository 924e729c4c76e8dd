/* The table of jobs, the end of their runs, and their stored records. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"
#include "common/buffer.h"

/* An ended job is remembered for longer than a MUNGE credential, and so a late reserve, lives. */
enum {
    REMEMBER_ENDED_MS = 10 * 60 * 1000,
    MAX_ENDED = 10000,
};

struct job *core_find_job(const struct core *core, struct job_name name)
{
    struct job *job;
    char key[sizeof job->name];

    snprintf(key, sizeof key, "%s/%s", name.cluster, name.id);
    HASH_FIND_STR(core->jobs, key, job);
    return job;
}

struct job *job_find_or_add(struct core *core, struct job_name name)
{
    struct job *job = core_find_job(core, name);

    if (job || !(job = calloc(1, sizeof *job)))
        return job;
    job->core = core;
    job->record = (struct record){.type = &job_record_type, .name = job->name};
    snprintf(job->cluster, sizeof job->cluster, "%s", name.cluster);
    snprintf(job->id, sizeof job->id, "%s", name.id);
    snprintf(job->name, sizeof job->name, "%s/%s", name.cluster, name.id);
    HASH_ADD_STR(core->jobs, name, job);
    if (job->hh.tbl)
        return job;
    free(job);
    return NULL;
}

void job_join_list(struct job *job, struct job **list)
{
    struct core *core = job->core;

    if (job->list == list)
        return;
    if (job->list) {
        DL_DELETE(*job->list, job);
        core->ended_count -= job->list == &core->ended;
    }
    if (list) {
        DL_APPEND(*list, job);
        core->ended_count += list == &core->ended;
    }
    job->list = list;
}

struct run *job_start_run(struct job *job, const struct job_facts *facts, const char *tenant)
{
    size_t text_size = strlen(facts->user) + strlen(facts->account) + strlen(facts->partition) +
                       strlen(facts->hosts) + 4;
    struct run *run = calloc(1, sizeof *run + text_size);

    if (!run)
        return NULL;
    char *space = (char *)(run + 1);
    snprintf(run->tenant, sizeof run->tenant, "%s", tenant);
    run->facts = *facts;
    run->facts.user = text_pack(&space, facts->user);
    run->facts.account = text_pack(&space, facts->account);
    run->facts.partition = text_pack(&space, facts->partition);
    run->facts.hosts = text_pack(&space, facts->hosts);
    job_join_list(job, NULL);
    return job->run = run;
}

static void run_free(struct run *run)
{
    if (run)
        refusal_free(&run->refusal);
    free(run);
}

void job_drop_run(struct job *job, const char *cause)
{
    if (!job->run)
        return;
    if (job->run->grant)
        grant_end(job->run->grant, cause);
    run_free(job->run);
    job->run = NULL;
    job_join_list(job, NULL);
    journal_mark(&job->core->journal, &job->record);
}

void job_tidy(struct job *job)
{
    struct core *core = job->core;

    if (job->run || job->list)
        return;
    if (job->released_stamp) {
        job->forget_at = core_now(core) + REMEMBER_ENDED_MS;
        job_join_list(job, &core->ended);
    } else if (!job->waiters && !record_is_unsaved(&job->record)) {
        /* Asking Slurm is under way only while the job is in the table, so keep it that long. */
        if (job->lookup_until > core_now(core)) {
            job->forget_at = job->lookup_until;
            job_join_list(job, &core->ended);
            return;
        }
        HASH_DEL(core->jobs, job);
        free(job);
    }
}

int64_t jobs_forget_ended(struct core *core)
{
    int64_t now = core_now(core);

    for (struct job *job; (job = core->ended);) {
        if (job->forget_at > now && core->ended_count <= MAX_ENDED)
            return job->forget_at;
        job_join_list(job, NULL);
        job->released_stamp = job->lookup_until = 0;
        journal_mark(&core->journal, &job->record);
    }
    return INT64_MAX;
}

void core_release(struct core *core, struct job_name name, int64_t stamp, const char *cause,
                  struct waiter *waiter)
{
    struct job *job = job_find_or_add(core, name);

    if (!job) {
        if (waiter)
            waiter->done(waiter, OUTCOME_NO_MEMORY, NULL);
        return;
    }
    if (stamp > job->released_stamp)
        job->released_stamp = stamp;
    if (job->run && job->run->facts.stamp <= stamp) {
        job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_LATE);
        job_answer_all(job, WAITS_FOR_LOOKUP, OUTCOME_UNKNOWN);
        job_drop_run(job, cause);
    } else if (!job->run) {
        job_join_list(job, NULL); /* to be remembered from now */
    }
    journal_mark(&core->journal, &job->record);
    if (waiter) {
        waiter->purpose = WAITS_FOR_RELEASE;
        waiter_park(waiter, job);
    }
    job_tidy(job);
}

void core_release_all(struct core *core, const char *cause)
{
    struct job *job, *next;

    HASH_ITER(hh, core->jobs, job, next) {
        if (job->run && job->run->grant)
            core_release(core, (struct job_name){job->cluster, job->id}, job->run->facts.stamp,
                         cause, NULL);
    }
}

size_t core_drop_hosts(struct core *core, struct job_name name, int64_t stamp,
                       const struct strlist *hosts)
{
    struct job *job = core_find_job(core, name);
    size_t dropped = 0;

    if (!job || !job->run || job->run->state != RUN_GRANTED || job->run->facts.stamp > stamp)
        return 0;
    struct grant *grant = job->run->grant;
    uint32_t trees_before = grant->shared.placement->tree_count;
    for (size_t i = 0; i < hosts->count; i++)
        dropped += allocator_drop_host(core->allocator, grant->holding, hosts->items[i]);
    if (dropped) {
        event_shrunk(job, dropped, trees_before);
        grant_changed(grant, REASON_TOO_FEW_HCAS,
                      "the job has ended on its nodes, or has only one left");
    }
    return dropped;
}

void jobs_free(struct core *core)
{
    struct job *job = core->jobs;

    HASH_CLEAR(hh, core->jobs);
    for (struct job *next; job; job = next) {
        next = job->hh.next;
        run_free(job->run);
        free(job);
    }
}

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

static int restore(struct core *core, const char *key, json_object *value, struct error *error)
{
    struct job_name name = {json_get_text(value, "cluster", NULL),
                            json_get_text(value, "job", NULL)};
    json_object *run = json_get(value, "run", json_type_object);

    (void)key;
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

const struct record_type job_record_type = {"job", describe, saved, restore};
