#include "spank/reconcile.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/log.h"
#include "common/number.h"
#include "common/wire/protocol.h"
#include "spank/comment.h"

enum {
    /* For more jobs than this, one list of the whole queue is taken to be cheaper. */
    MAX_SINGLE_QUERIES = 16,
    /* Of the jobs in one's way, the watcher sees to any more than these. */
    MAX_HOLDERS = 64,
    CALL_TIMEOUT_MS = 15000,
    REST_MS = 30 * 60 * 1000,
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The hosts of `held` that are not in `kept`, or NULL if there are none. The caller frees it. */
static char *hosts_lost(const char *held, const char *kept)
{
    struct strlist before = {0}, now = {0}, lost = {0};
    char *list = NULL;

    if (strcmp(held, kept) && hostlist_expand(held, &before, NULL) == 0 &&
        hostlist_expand(kept, &now, NULL) == 0) {
        qsort(now.items, now.count, sizeof *now.items, compare_names);
        for (size_t i = 0; i < before.count; i++)
            if (!bsearch(&before.items[i], now.items, now.count, sizeof *now.items, compare_names))
                strlist_add(&lost, before.items[i]);
    }
    if (lost.count)
        list = hostlist_compress((const char *const *)lost.items, lost.count);
    strlist_free(&before);
    strlist_free(&now);
    strlist_free(&lost);
    return list;
}

const char *end_cause(const struct slurm_job *job, const char *otherwise)
{
    return job->was_preempted ? "the job was preempted" : otherwise;
}

/*
 * Slurm 22.05 without slurmdbd refuses every update of a job that has shrunk, after making the
 * caller wait for five seconds. So a job whose update failed is left alone for a while.
 */
static void rewrite_record(const struct slurm_job *job, char *comment)
{
    static struct {
        uint32_t id;
        int64_t until;
    } resting[256];
    size_t slot = job->id % COUNT_OF(resting);
    struct error error;

    if (comment && (!job->comment || strcmp(comment, job->comment)) &&
        (resting[slot].id != job->id || resting[slot].until < clock_steady_ms()) &&
        controller_set_comment(job->id, comment, &error) < 0) {
        log_warning("job %u: its record is out of date: %s", job->id, error.text);
        resting[slot].id = job->id;
        resting[slot].until = clock_steady_ms() + REST_MS;
    }
    free(comment);
}

void record_requeue(const struct site *site, const struct slurm_job *job)
{
    struct verdict grant;

    if (site->admin_comment && job->is_pending && comment_read_grant(job->comment, -1, &grant))
        rewrite_record(job,
                       comment_with_note(job->comment, job->was_preempted
                                                           ? "preempted, and its trees released"
                                                           : "requeued, and its trees released"));
}

/* A grant changes when the job shrinks, loses a rail or forms its groups again. */
static void keep_record_true(const struct site *site, json_object *held,
                             const struct slurm_job *job)
{
    json_object *json = json_get(held, "verdict", json_type_object);
    struct attempts attempts = comment_attempts(job->comment);
    struct verdict recorded = {0}, now;

    if (!json || !site->admin_comment ||
        (!comment_read_grant(job->comment, job->restart, &recorded) &&
         !json_get_bool(held, "needs_record")))
        return;
    verdict_from_json(json, &now);
    memcpy(now.asked_hcas, recorded.asked_hcas, sizeof now.asked_hcas);
    attempts.max_requeues = site->max_requeues;
    if (now.status == VERDICT_GRANTED || now.status == VERDICT_DENIED)
        rewrite_record(job, comment_with_verdict(job->comment, &now, FATE_RUNS, attempts));
}

/* Whether Slurm still runs the run that sharp_am lists. After losing its state, it uses ids again.
 */
static bool still_runs(json_object *held, const struct slurm_job *job)
{
    int64_t restart = json_get_int(held, "restart", 0);

    return job->holds_nodes && job->restart <= restart &&
           job->uid == json_get_int(held, "uid", -1) &&
           (json_get_int(held, "submitted", job->submitted) == job->submitted);
}

/*
 * The request that this job needs, or NULL. It bears the stamp of the run that was listed before
 * Slurm was asked, so it cannot touch a run that has started since.
 */
static json_object *correction(const struct site *site, json_object *held,
                               const struct slurm_job *job)
{
    const char *cluster = json_get_text(held, "cluster", ""),
               *name = json_get_text(held, "job", "");
    const char *hosts = json_get_text(held, "hosts", NULL);
    int64_t stamp = json_get_int(held, "stamp", 0);

    if (!still_runs(held, job)) {
        json_object *request =
            release_request(cluster, name, stamp, end_cause(job, PROTOCOL_CAUSE_RECLAIMED));
        json_put_int(request, "restart", json_get_int(held, "restart", 0));
        record_requeue(site, job);
        return request;
    }
    char *lost = hosts ? hosts_lost(hosts, job->nodes) : NULL;
    json_object *request = lost ? drop_hosts_request(cluster, name, stamp, lost) : NULL;
    free(lost);
    if (!request)
        keep_record_true(site, held, job);
    return request;
}

static int reconcile_jobs(const struct site *site, json_object *jobs, bool singly,
                          struct reconciled *result, struct error *error)
{
    struct client client = site_client(site, NULL);
    struct job_list list = {0};
    int status = singly ? 0 : controller_load_all(false, &list, error);

    for (size_t i = 0; status == 0 && i < json_length(jobs); i++) {
        json_object *held = json_object_array_get_idx(jobs, i), *request, *reply;
        struct slurm_job job = {0};
        struct error fault;
        int64_t id;
        if (!number_parse(json_get_text(held, "job", ""), 1, UINT32_MAX, &id))
            continue; /* not one of Slurm's */
        if (singly)
            job_list_free(&list);
        if (singly && (status = controller_load_job((uint32_t)id, &list, error)) < 0)
            break;
        job_list_find(&list, (uint32_t)id, &job);
        result->any_suspended |= job.is_suspended;
        if (!(request = correction(site, held, &job)))
            continue;
        if (!(reply = client_exchange(&client, request, CALL_TIMEOUT_MS, error)))
            status = -1;
        else if (reply_check(reply, &fault) == 0)
            result->changed++;
        else if (!*result->faults.text)
            error_format(&result->faults, "job %" PRId64 ": %s", id, fault.text);
        json_object_put(reply);
    }
    job_list_free(&list);
    return status;
}

static json_object *ids_in_cluster(const struct strlist *names, const char *cluster)
{
    json_object *ids = json_object_new_array();
    size_t length = strlen(cluster);

    for (size_t i = 0; i < names->count && json_length(ids) < MAX_HOLDERS; i++)
        if (!strncmp(names->items[i], cluster, length) && names->items[i][length] == '/')
            json_push(ids, json_new_text(names->items[i] + length + 1));
    return ids;
}

int reconcile(const struct site *site, const char *cluster, const struct strlist *only,
              struct reconciled *result, struct error *error)
{
    struct client client = site_client(site, NULL);
    json_object *request = request_new("held");

    *result = (struct reconciled){0};
    json_put_text(request, "cluster", cluster);
    if (only)
        json_put(request, "jobs", ids_in_cluster(only, cluster));
    else
        json_put_bool(request, "with_verdicts", true);
    json_object *reply = client_call(&client, request, CALL_TIMEOUT_MS, error);
    if (!reply)
        return -1;
    json_object *jobs = json_get(reply, "jobs", json_type_array);
    result->must_relearn = json_get(reply, "knows_cluster", json_type_boolean) &&
                           !json_get_bool(reply, "knows_cluster");
    int status = reconcile_jobs(
        site, jobs, json_length(jobs) <= (only ? MAX_HOLDERS : MAX_SINGLE_QUERIES), result, error);
    json_object_put(reply);
    return status;
}
