/* The table of jobs, the end of their runs, and their stored records. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "am/core/private.h"

/*
 * The core remembers an ended job so that it can reject a late reserve. It does so for longer than
 * the MUNGE credential of such a reserve is valid.
 */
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

    if (job)
        return job;
    job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->core = core;
    job->released_restart = -1;
    job->record = (struct record){.type = &job_record_type, .name = job->name};
    snprintf(job->cluster, sizeof job->cluster, "%s", name.cluster);
    snprintf(job->id, sizeof job->id, "%s", name.id);
    snprintf(job->name, sizeof job->name, "%s/%s", name.cluster, name.id);
    HASH_ADD_STR(core->jobs, name, job);
    if (!job->hh.tbl) {
        free(job);
        return NULL;
    }
    return job;
}

void job_join_list(struct job *job, struct job **list)
{
    struct core *core = job->core;

    if (job->list == list)
        return;
    if (job->list) {
        DL_DELETE(*job->list, job);
        if (job->list == &core->ended)
            core->ended_count--;
        if (job->list == &core->queue)
            queue_left(job);
    }
    if (list) {
        DL_APPEND(*list, job);
        if (list == &core->ended)
            core->ended_count++;
    }
    job->list = list;
}

struct holder job_holder(const struct job *job)
{
    const struct job_facts *facts = &job->run->facts;

    return (struct holder){
        .cluster = job->cluster,
        .job = job->id,
        .tenant = job->run->tenant,
        .user = facts->user,
        .account = facts->account,
        .partition = facts->partition,
        .qos = facts->qos,
        .alias = facts->alias,
        .ends = facts->ends,
    };
}

bool job_ran_before(const struct job *job, int64_t stamp)
{
    int64_t started = job->run->facts.stamp;

    if (started <= stamp)
        return true;
    /* A run from before the clock was put back is older than anything stamped since. */
    return core_is_from_the_future(job->core, started) &&
           !core_is_from_the_future(job->core, stamp);
}

struct run *job_start_run(struct job *job, const struct job_facts *facts, const char *tenant)
{
    struct run *run = calloc(1, sizeof *run);

    if (!run)
        return NULL;
    if (facts_copy(&run->facts, facts, &run->texts) < 0) {
        free(run);
        return NULL;
    }
    words_settle_type(&run->facts.words, job->core->settings);
    snprintf(run->tenant, sizeof run->tenant, "%s", tenant);
    job_join_list(job, NULL);
    job->run = run;
    return run;
}

static void run_free(struct run *run)
{
    if (!run)
        return;
    refusal_free(&run->refusal);
    holding_free(run->claimed_trees);
    free(run->regroup_hosts);
    free(run->former_grant);
    json_object_put(run->busy_hosts);
    holding_copies_free(&run->kept);
    free(run->kept_claims);
    free(run->texts);
    free(run);
}

void job_drop_run(struct job *job, const char *cause)
{
    if (!job->run)
        return;
    if (job->run->grant)
        grant_end(job->run->grant, cause);
    job_join_list(job, NULL);
    run_free(job->run);
    job->run = NULL;
    journal_mark(&job->core->journal, &job->record);
}

static void remember_for_a_while(struct job *job)
{
    job->forget_at = core_now(job->core) + REMEMBER_ENDED_MS;
    job_join_list(job, &job->core->ended);
}

void job_tidy(struct job *job)
{
    if (job->run || job->list)
        return;
    if (job->released_stamp) {
        remember_for_a_while(job);
        return;
    }
    if (job->waiters || record_is_unsaved(&job->record))
        return;
    /* Keep the job's place in the queue for a caller that will ask again. */
    if (job->arrival) {
        remember_for_a_while(job);
        return;
    }
    HASH_DEL(job->core->jobs, job);
    free(job);
}

int64_t jobs_forget_ended(struct core *core)
{
    int64_t now = core_now(core);

    while (core->ended) {
        struct job *job = core->ended;
        if (job->forget_at > now && core->ended_count <= MAX_ENDED)
            return job->forget_at;
        job_join_list(job, NULL);
        job->released_stamp = 0;
        job->released_restart = -1;
        job->released_grant[0] = '\0';
        job->arrival = 0;
        journal_mark(&core->journal, &job->record);
    }
    return INT64_MAX;
}

void core_release(struct core *core, struct job_name name, int64_t stamp, const char *cause,
                  struct waiter *waiter)
{
    core_release_run(core, name, stamp, -1, cause, waiter);
}

/*
 * Records the job's most recent release, by which later reserves are judged. That is the one with
 * the highest stamp, except that a stamp from before the clock was put back counts as older.
 */
static void remember_release(struct job *job, int64_t stamp, int64_t restart)
{
    bool is_ahead = core_is_from_the_future(job->core, stamp);
    bool known_is_ahead = core_is_from_the_future(job->core, job->released_stamp);

    if (is_ahead && !known_is_ahead && restart >= 0 && restart <= job->released_restart)
        return;
    if (known_is_ahead && !is_ahead)
        job->released_stamp = 0;
    if (stamp > job->released_stamp ||
        (restart > job->released_restart && job->released_restart >= 0))
        job->released_restart = restart;
    if (stamp > job->released_stamp)
        job->released_stamp = stamp;
}

void core_release_run(struct core *core, struct job_name name, int64_t stamp, int64_t restart,
                      const char *cause, struct waiter *waiter)
{
    struct job *job = job_find_or_add(core, name);

    if (!job) {
        if (waiter)
            waiter->done(waiter, OUTCOME_NO_MEMORY, NULL);
        return;
    }
    remember_release(job, stamp, restart);
    /* A delayed release must not end the run that followed a requeue. */
    bool is_of_earlier_run = job->run && restart >= 0 && restart < job->run->facts.restart;
    if (job->run && !is_of_earlier_run && job_ran_before(job, stamp)) {
        if (job->run->state == RUN_QUEUED && job->run->wait_until && job->run->refusal.contended) {
            refusal_append(&job->run->refusal, "; the job ended while it waited");
            event_denied(job);
        }
        if (job->run->grant)
            memcpy(job->released_grant, job->run->grant->shared.id, sizeof job->released_grant);
        job->arrival = 0;
        job_answer_all(job, WAITS_FOR_RESERVE, OUTCOME_LATE);
        job_answer_all(job, WAITS_FOR_LOOKUP, OUTCOME_UNKNOWN);
        job_drop_run(job, cause);
    } else if (!job->run) {
        job_join_list(job, NULL); /* so that job_tidy restarts the time to remember it */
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
            core_release(core, (struct job_name){.cluster = job->cluster, .id = job->id},
                         job->run->facts.stamp, cause, NULL);
    }
}

void jobs_free(struct core *core)
{
    struct job *job = core->jobs;

    HASH_CLEAR(hh, core->jobs);
    while (job) {
        struct job *next = job->hh.next;
        run_free(job->run);
        free(job);
        job = next;
    }
}

/*
 * Reads a refusal's holders as CLUSTER/ID from `key_of_names`. Older state files have only job ids,
 * under `key`; those jobs belong to this job's cluster.
 */
static int read_holders(const struct job *job, json_object *value, const char *key,
                        const char *key_of_names, struct strlist *names, struct error *error)
{
    struct strlist ids = {0};
    char name[sizeof job->name];

    if (json_get(value, key_of_names, json_type_array))
        return json_read_texts(value, key_of_names, names, error);
    int result = json_read_texts(value, key, &ids, error);
    for (size_t i = 0; result == 0 && i < ids.count; i++) {
        snprintf(name, sizeof name, "%s/%s", job->cluster, ids.items[i]);
        if (strlist_add(names, name) < 0)
            result = fail_memory(error);
    }
    strlist_free(&ids);
    return result;
}

static json_object *run_to_json(const struct run *run)
{
    const struct job_facts *facts = &run->facts;
    const struct refusal *refusal = &run->refusal;
    json_object *value = json_object_new_object();

    facts_put_json(value, facts);
    json_put_int(value, "uid", facts->uid);
    json_put_int(value, "restart", facts->restart);
    json_put_int(value, "stamp", facts->stamp);
    json_put_text(value, "tenant", run->tenant);
    json_put_bool(value, "observed", run->observed);
    if (run->grant)
        json_put_text(value, "grant", run->grant->shared.id);
    if (refusal->reason) {
        json_put_text(value, "reason", reason_word(refusal->reason));
        json_put_bool(value, "contended", refusal->contended);
        json_put_text(value, "message", refusal->message);
        json_put_text(value, "tenant_message", refusal->tenant_message);
        json_put(value, "holder_jobs", json_new_texts(&refusal->holders));
        json_put(value, "tenant_holder_jobs", json_new_texts(&refusal->tenant_holders));
    }
    return value;
}

/* A run is stored once it has a verdict, or a grant that is stored too. */
static bool should_store_run(const struct run *run)
{
    if (!run || run->state == RUN_QUEUED)
        return false;
    return !run->grant || run->grant->state != GRANT_PREPARING;
}

static bool describe(struct record *record, json_object *value)
{
    const struct job *job = CONTAINER_OF(record, struct job, record);
    bool has_run = should_store_run(job->run);

    /* A refusal from while the nodes slept must not become final through a restart. */
    if (has_run && job->run->was_asleep && !job->run->grant)
        has_run = false;

    json_put_text(value, "cluster", job->cluster);
    json_put_text(value, "job", job->id);
    json_put_int(value, "released", job->released_stamp);
    if (job->released_restart >= 0)
        json_put_int(value, "released_restart", job->released_restart);
    if (*job->released_grant)
        json_put_text(value, "released_grant", job->released_grant);
    if (has_run)
        json_put(value, "run", run_to_json(job->run));
    return has_run || job->released_stamp;
}

/*
 * Answers the callers that waited for this commit. A refusal is announced even if the commit
 * failed, because it holds no trees that a restart could lose track of.
 */
static void saved(struct record *record, const struct error *failure)
{
    struct job *job = CONTAINER_OF(record, struct job, record);

    job_answer_all(job, WAITS_FOR_RELEASE, failure ? OUTCOME_UNSAVED : OUTCOME_SAVED);
    if (job->run && job->run->unsettled)
        job_announce_verdict(job);
    job_tidy(job);
}

static int refusal_from_json(struct job *job, json_object *value, struct error *error)
{
    struct refusal *refusal = &job->run->refusal;

    refusal->reason = reason_from_word(json_get_text(value, "reason", NULL));
    refusal->contended = json_get_bool(value, "contended");
    snprintf(refusal->message, sizeof refusal->message, "%s", json_get_text(value, "message", ""));
    snprintf(refusal->tenant_message, sizeof refusal->tenant_message, "%s",
             json_get_text(value, "tenant_message", ""));
    if (read_holders(job, value, "holders", "holder_jobs", &refusal->holders, error) < 0)
        return -1;
    return read_holders(job, value, "tenant_holders", "tenant_holder_jobs",
                        &refusal->tenant_holders, error);
}

static int run_restore(struct job *job, json_object *value, struct error *error)
{
    const char *grant_id = json_get_text(value, "grant", NULL);
    const char *tenant = json_get_text(value, "tenant", NULL);
    struct grant *grant = NULL;
    struct job_facts facts;

    if (facts_read_json(value, &facts, error) < 0)
        return -1;
    /* Older state files omit the type when it is "any", so the default type must not apply. */
    facts.words.type_named = true;
    facts.uid = (uid_t)json_get_int(value, "uid", -1);
    facts.restart = (unsigned)json_get_int(value, "restart", 0);
    facts.stamp = json_get_int(value, "stamp", 0);
    if (!tenant || !*facts.hosts || !facts.stamp)
        return fail(error, "it has no tenant, hosts or stamp");
    if (grant_id) {
        grant = core_find_grant(job->core, grant_id);
        if (!grant || grant->job)
            return fail(error, "its grant %s is missing", grant_id);
    }
    /* No caller was told of an unconfirmed grant, so drop the run. core_start ends the grant. */
    if (grant && grant->state != GRANT_LIVE) {
        journal_mark(&job->core->journal, &job->record);
        return 0;
    }
    struct run *run = job_start_run(job, &facts, tenant);
    if (!run)
        return fail_memory(error);
    run->observed = json_get_bool(value, "observed");
    run->grant = grant;
    if (grant)
        grant->job = job;
    int result = refusal_from_json(job, value, error);
    if (grant)
        run->state = RUN_GRANTED;
    else if (run->refusal.reason)
        run->state = RUN_DENIED;
    else
        run->state = RUN_SKIPPED;
    return result;
}

static int restore(struct core *core, const char *key, json_object *value, struct error *error)
{
    struct job_name name = {
        .cluster = json_get_text(value, "cluster", NULL),
        .id = json_get_text(value, "job", NULL),
    };
    json_object *run = json_get(value, "run", json_type_object);

    (void)key;
    if (!name.cluster || !name.id || core_find_job(core, name))
        return fail(error, "it names no job, or one that has another record");
    struct job *job = job_find_or_add(core, name);
    if (!job)
        return fail_memory(error);
    job->released_stamp = json_get_int(value, "released", 0);
    job->released_restart = json_get_int(value, "released_restart", -1);
    snprintf(job->released_grant, sizeof job->released_grant, "%s",
             json_get_text(value, "released_grant", ""));
    if (run && run_restore(job, run, error) < 0)
        return -1;
    job_tidy(job);
    return 0;
}

const struct record_type job_record_type = {
    .kind = "job",
    .describe = describe,
    .saved = saved,
    .restore = restore,
};
