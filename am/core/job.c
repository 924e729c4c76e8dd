/* The table of jobs, and the end of their runs. */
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
