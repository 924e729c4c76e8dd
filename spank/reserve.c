#include "spank/reserve.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/number.h"
#include "spank/comment.h"
#include "spank/gpu_rails.h"
#include "spank/reconcile.h"

static void put_user(json_object *request, const struct slurm_job *job)
{
    struct passwd entry, *found = NULL;
    char space[4096];

    if (!job->user)
        getpwuid_r(job->uid, &entry, space, sizeof space, &found);
    if (!job->user && !found)
        snprintf(space, sizeof space, "%u", job->uid);
    json_put_int(request, "uid", job->uid);
    json_put_text(request, "user", job->user ? job->user : found ? found->pw_name : space);
}

static json_object *reserve_request(const struct slurm_job *job, int64_t stamp)
{
    json_object *request = request_new("reserve");
    char id[16];

    snprintf(id, sizeof id, "%" PRIu32, job->id);
    json_put_text(request, "cluster", job->cluster);
    json_put_text(request, "job", id);
    json_put_int(request, "restart", job->restart);
    json_put_int(request, "stamp", stamp);
    put_user(request, job);
    json_put_text(request, "account", job->account);
    json_put_text(request, "partition", job->partition);
    json_put_text(request, "hosts", job->nodes);
    return request;
}

void job_reserve(const struct site *site, const struct slurm_job *job, const struct words *asked,
                 int64_t stamp, struct verdict *verdict)
{
    json_object *request = reserve_request(job, stamp);
    struct words words = *asked;

    gpu_rails_choose(site->gpu_hcas, job->gres, job->gres_count, &words.shape);
    json_put_bool(request, "provisional", true);
    verdict_call(site, &words, request, verdict);
    if (!verdict->provisional)
        return;
    reconcile(site, job->cluster, NULL);
    request = reserve_request(job, stamp);
    json_put_int(request, "wait_ms", words.need == NEED_WAIT ? site->wait_timeout * 1000 : 0);
    verdict_call(site, &words, request, verdict);
}

static bool record(const struct site *site, const struct slurm_job *job,
                   const struct verdict *verdict, bool stops, int64_t requeues)
{
    if (!site->admin_comment || verdict->status == VERDICT_NONE || verdict->status == VERDICT_ENDED)
        return false;
    char *comment =
        comment_with_verdict(job->comment, verdict, stops, requeues, site->max_requeues);
    bool recorded = comment && ((job->comment && !strcmp(comment, job->comment)) ||
                                controller_set_comment(job->id, comment, NULL) == 0);
    free(comment);
    return recorded;
}

bool job_conclude(const struct site *site, const struct slurm_job *job, const struct words *words,
                  const struct verdict *verdict)
{
    int64_t requeues = comment_requeues(job->comment);
    bool may_go_better =
        verdict->status == VERDICT_UNAVAILABLE || (words->need == NEED_WAIT && verdict->contended);
    bool due = verdict_stops(verdict, words) && may_go_better && job->can_requeue &&
               requeues < site->max_requeues;

    /* Requeues are counted only in the comment, so an unrecorded one could repeat for ever. */
    return record(site, job, verdict, verdict_stops(verdict, words), requeues + due) && due;
}

void job_requeue_if_due(const struct site *site, uint32_t id, const struct words *words,
                        const struct verdict *verdict)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (controller_find_job(id, &list, &job, NULL) == 0 && job.holds_nodes &&
        job_conclude(site, &job, words, verdict))
        controller_requeue(id);
    job_list_free(&list);
}

static int reserve_found(const struct site *site, const struct slurm_job *job, int64_t owner,
                         const struct words *words, int64_t stamp, struct error *error)
{
    struct verdict verdict;

    if (owner >= 0 && job->uid != owner)
        return fail(error, "job %u belongs to another user", job->id);
    if (!job->holds_nodes)
        return fail(error, "Slurm is not running job %u", job->id);
    job_reserve(site, job, words, stamp, &verdict);
    /* A second try, with other words or after a shrink, is not the job's verdict. */
    if (!verdict.conflict)
        record(site, job, &verdict, false, comment_requeues(job->comment));
    return verdict.status == VERDICT_UNAVAILABLE ? fail(error, "%s", verdict.message) : 0;
}

int job_look_up_and_reserve(const struct site *site, uint32_t id, int64_t owner,
                            const struct words *words, char *cluster, size_t size,
                            struct error *error)
{
    int64_t stamp = clock_wall_us(); /* before Slurm is asked, so that a later release wins */
    struct job_list list = {0};
    struct slurm_job job;
    int result = controller_find_job(id, &list, &job, error);

    if (result == 0) {
        snprintf(cluster, size, "%s", job.cluster);
        result = reserve_found(site, &job, owner, words, stamp, error);
    }
    job_list_free(&list);
    return result;
}

bool job_read_grant(uint32_t id, struct verdict *grant)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool found = controller_find_job(id, &list, &job, NULL) == 0 &&
                 comment_read_grant(job.comment, job.restart, grant);

    job_list_free(&list);
    return found;
}

bool job_components_have_verdicts(uint32_t leader)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool found = false;

    controller_load_job(leader, &list, NULL);
    for (size_t i = 0; job_list_get(&list, i, &job); i++)
        found |= comment_has_verdict(job.comment);
    job_list_free(&list);
    return found;
}

bool job_other_component_stops(uint32_t leader, char *why, size_t size)
{
    struct job_list list = {0};
    struct slurm_job job;
    bool stops = false;

    controller_load_job(leader, &list, NULL);
    for (size_t i = 0; !stops && job_list_get(&list, i, &job); i++)
        stops = job.id != leader && comment_read_stop(job.comment, why, size);
    job_list_free(&list);
    return stops;
}
