#include "spank/sharp_slurm/recorder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "common/clock.h"
#include "common/log.h"
#include "spank/record.h"
#include "spank/sharp_slurm/reserve.h"

enum {
    /*
     * Slurm 22.05 without slurmdbd refuses every update of a job that has shrunk, after making the
     * caller wait for five seconds. So a job whose update failed is left alone for this long.
     */
    REST_MS = 30 * 60 * 1000
};

struct recorded_job {
    uint32_t id;
    int64_t restart;    /* of the run that its record is about */
    int64_t settled_ms; /* what was listed before then is out of date */
    char *note;         /* under admin_comment no, the record itself */
    int64_t submitted;  /* of the job that the note is about */
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recorded_job *recorded_jobs;
static atomic_bool has_notes;

static struct recorded_job *find(uint32_t id)
{
    struct recorded_job *recorded;

    HASH_FIND(hh, recorded_jobs, &id, sizeof id, recorded);
    return recorded;
}

/* NULL when out of memory. */
static struct recorded_job *remember(uint32_t id, int64_t restart)
{
    struct recorded_job *recorded = find(id);

    if (!recorded) {
        recorded = calloc(1, sizeof *recorded);
        if (!recorded)
            return NULL;
        recorded->id = id;
        HASH_ADD(hh, recorded_jobs, id, sizeof id, recorded);
    }
    recorded->restart = restart;
    return recorded;
}

static void forget(struct recorded_job *recorded)
{
    HASH_DEL(recorded_jobs, recorded);
    free(recorded->note);
    free(recorded);
}

static bool is_of_earlier_run(const struct slurm_job *job)
{
    const struct recorded_job *recorded = find(job->id);
    int64_t restart = record_restart(job->comment);

    if (job->is_pending)
        return true;
    if (restart < 0 && recorded)
        restart = recorded->restart;
    return restart >= 0 && restart < job->restart;
}

/* The comment that the job should have, or NULL if it has that already. The caller frees it. */
static char *revise(const struct slurm_job *job, json_object *held)
{
    json_object *json = json_get(held, "verdict", json_type_object);
    struct verdict verdict;
    char *comment = NULL;

    if (json && !job->is_pending && held_is_current(held, job)) {
        verdict_from_json(json, &verdict);
        comment = record_verdict(job->comment, &verdict);
    } else if (record_has_verdict(job->comment) && is_of_earlier_run(job)) {
        comment = record_requeue(job->comment);
    }
    if (comment && strcmp(comment, job->comment))
        return comment;
    free(comment);
    return NULL;
}

/* The comment may be NULL, for a record that is right already. */
static void settle(const struct slurm_job *job, char *comment)
{
    struct error error;
    int64_t rest_ms = 0;

    if (comment && controller_set_comment(job->id, comment, &error) < 0) {
        log_warning("job %u: its record is out of date: %s", job->id, error.text);
        if (job->holds_nodes)
            rest_ms = REST_MS;
    }
    struct recorded_job *recorded = remember(job->id, job->restart);
    if (recorded)
        recorded->settled_ms = clock_steady_ms() + rest_ms;
}

/* Loads the job afresh, so that what the site has just written to its comment is kept. */
static void rewrite(uint32_t id, json_object *held)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(id, &list, &job, NULL) == 0) {
        char *comment = revise(&job, held);
        settle(&job, comment);
        free(comment);
    }
    job_list_free(&list);
}

void recorder_write(json_object *held)
{
    pthread_mutex_lock(&lock);
    if (held_id(held))
        rewrite(held_id(held), held);
    pthread_mutex_unlock(&lock);
}

static bool may_forget(const struct recorded_job *recorded, const struct slurm_job *job,
                       bool is_resting)
{
    if (job->holds_nodes || job->is_completing)
        return false;
    /* A record that was written after the listing needs one more pass. A failed one does not. */
    return !is_resting || recorded->settled_ms > clock_steady_ms();
}

void recorder_check(uint32_t id, const struct slurm_job *job, json_object *held, int64_t listed_ms)
{
    pthread_mutex_lock(&lock);
    struct recorded_job *recorded = find(id);
    bool is_resting = recorded && recorded->settled_ms >= listed_ms && !job->is_pending;
    char *comment = NULL;

    if (job->id && !is_resting)
        comment = revise(job, held);
    if (comment)
        rewrite(id, held);
    else if (!recorded && job->holds_nodes && record_has_verdict(job->comment))
        remember(id, job->restart);
    else if (recorded && may_forget(recorded, job, is_resting))
        forget(recorded);
    free(comment);
    pthread_mutex_unlock(&lock);
}

void recorder_note(json_object *held)
{
    json_object *json = json_get(held, "verdict", json_type_object);
    struct verdict verdict;

    if (!json || !held_id(held))
        return;
    verdict_from_json(json, &verdict);
    has_notes = true;
    pthread_mutex_lock(&lock);
    struct recorded_job *recorded = remember(held_id(held), verdict.restart);
    if (recorded) {
        free(recorded->note);
        recorded->note = record_verdict("", &verdict);
        recorded->submitted = json_get_int(held, "submitted", 0);
    }
    pthread_mutex_unlock(&lock);
}

void recorder_check_note(uint32_t id, const struct slurm_job *job, json_object *held)
{
    if (job->holds_nodes) {
        recorder_note(held);
        return;
    }
    pthread_mutex_lock(&lock);
    struct recorded_job *recorded = find(id);
    if (recorded)
        forget(recorded);
    pthread_mutex_unlock(&lock);
}

bool recorder_read_grant(const struct slurm_job *job, struct verdict *grant)
{
    const char *record = job->comment;

    /* Writing a comment holds the lock, for seconds if Slurm refuses. New jobs wait for this. */
    if (!has_notes)
        return record_read_grant(record, job->restart, grant);
    pthread_mutex_lock(&lock);
    const struct recorded_job *recorded = find(job->id);
    if (recorded && recorded->note && recorded->submitted == job->submitted)
        record = recorded->note;
    bool has_grant = record_read_grant(record, job->restart, grant);
    pthread_mutex_unlock(&lock);
    return has_grant;
}

static bool shows_grant(const char *record, int64_t restart, const char *grant_id)
{
    struct verdict grant;

    return record_read_grant(record, restart, &grant) && !strcmp(grant.grant, grant_id);
}

static void rewrite_as_released(uint32_t id, const char *grant_id)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(id, &list, &job, NULL) == 0 && job.holds_nodes &&
        shows_grant(job.comment, job.restart, grant_id)) {
        char *comment = record_release(job.comment);
        settle(&job, comment);
        free(comment);
    }
    job_list_free(&list);
}

void recorder_withdraw(uint32_t id, const char *grant_id)
{
    pthread_mutex_lock(&lock);
    struct recorded_job *recorded = find(id);
    if (recorded && recorded->note) {
        if (shows_grant(recorded->note, recorded->restart, grant_id))
            forget(recorded);
    } else if (recorded && recorded->settled_ms <= clock_steady_ms()) {
        rewrite_as_released(id, grant_id);
    }
    pthread_mutex_unlock(&lock);
}

json_object *recorder_list_jobs(void)
{
    json_object *ids = json_object_new_object();
    char id[16];

    pthread_mutex_lock(&lock);
    for (const struct recorded_job *job = recorded_jobs; job; job = job->hh.next) {
        snprintf(id, sizeof id, "%" PRIu32, job->id);
        json_put_bool(ids, id, true);
    }
    pthread_mutex_unlock(&lock);
    return ids;
}
