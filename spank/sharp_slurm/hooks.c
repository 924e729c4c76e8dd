/* PrologSlurmctld and EpilogSlurmctld. */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "spank/ask.h"
#include "spank/reconcile.h"
#include "spank/reserve.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    RELEASE_TIMEOUT_MS = 2000
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && strcmp(value, "(null)") ? value : "";
}

static int read_job(struct slurm_job *job, struct error *error)
{
    int64_t id = getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0);
    int64_t uid = getenv_number(getenv_of_process, NULL, "SLURM_JOB_UID", -1);

    *job = (struct slurm_job){
        .id = (uint32_t)id,
        .uid = (uid_t)uid,
        .restart = getenv_number(getenv_of_process, NULL, "SLURM_JOB_RESTART_COUNT", 0),
        .cluster = variable("SLURM_CLUSTER_NAME"),
        .user = *variable("SLURM_JOB_USER") ? variable("SLURM_JOB_USER") : NULL,
        .account = variable("SLURM_JOB_ACCOUNT"),
        .partition = variable("SLURM_JOB_PARTITION"),
        .nodes = variable("SLURM_JOB_NODELIST"),
    };
    if (id == 0 || id > UINT32_MAX || uid < 0 || !*job->cluster || !*job->nodes)
        return fail(error, "SLURM_JOB_ID, _UID, _NODELIST or SLURM_CLUSTER_NAME is missing: this "
                           "is for slurmctld to run");
    return 0;
}

/*
 * srun fails by itself, and a batch script at its first task, each with the reason. What is left
 * is to requeue a batch job, and to end an salloc, whose command would otherwise run, or a
 * heterogeneous srun, whose other components would.
 */
static int conclude(const struct site *site, const struct slurm_job *job, const struct words *words,
                    const struct verdict *verdict)
{
    char sentence[1536], line[1560];

    if (job_conclude(site, job, words, verdict))
        return PROLOG_STOPS_JOB;
    if (!verdict_stops(verdict, words) || job->is_batch ||
        (!job->is_component && !strcmp(variable("SPANK_" ASK_CONTROL_COMMAND), "srun")))
        return 0;
    snprintf(line, sizeof line, "sharp: %s",
             verdict_sentence(verdict, words, sentence, sizeof sentence));
    controller_notify(job->id, line);
    return PROLOG_STOPS_JOB;
}

int run_prolog(const struct site *site, int64_t stamp)
{
    struct slurm_job job, known = {0};
    struct job_list list = {0};
    struct verdict verdict;
    struct error error;
    struct ask ask;
    int status = 0;

    ask_from_hook_environment(&ask, site);
    if (!ask_wants_sharp(&ask))
        return 0;
    if (read_job(&job, &error) < 0) {
        log_error("%s", error.text);
        return 0;
    }
    controller_connect(site->slurm_conf);
    /* The environment lacks the priority, the QOS and the GPUs, but will do if slurmctld is slow.
     */
    if (controller_find_job(job.id, &list, &known, NULL) == 0 && known.holds_nodes &&
        known.restart == job.restart) {
        known.cluster = job.cluster;
        known.user = job.user;
        job = known;
    }
    job_reserve(site, &job, &ask.words, stamp, controller_lets_prolog_wait(&job), &verdict);
    job_list_free(&list);
    if (verdict.status == VERDICT_UNAVAILABLE)
        log_warning("job %u: %s", job.id, verdict.message);
    ask_hide_outage(&ask, &verdict);
    if (verdict.status == VERDICT_NONE || verdict.status == VERDICT_ENDED ||
        (!site->admin_comment && !verdict_stops(&verdict, &ask.words)))
        return 0;
    /* Read now, since the comment may have changed while the job waited. */
    if (controller_find_job(job.id, &list, &known, &error) < 0)
        log_warning("job %u: %s", job.id, error.text);
    else if (known.holds_nodes)
        status = conclude(site, &known, &ask.words, &verdict);
    job_list_free(&list);
    return status;
}

/* For every job, since an option given to an inner srun never shows here. */
int run_epilog(const struct site *site, int64_t stamp)
{
    struct client client = site_client(site, NULL);
    const char *id = variable("SLURM_JOB_ID"), *cluster = variable("SLURM_CLUSTER_NAME");
    struct job_list list = {0};
    struct slurm_job job = {0};
    struct error error;
    struct ask ask;

    if (!*id || !*cluster) {
        log_error("SLURM_JOB_ID or SLURM_CLUSTER_NAME is missing: this is for slurmctld to run");
        return 0;
    }
    ask_from_hook_environment(&ask, site);
    controller_connect(site->slurm_conf);
    /* Only slurmctld knows whether the job was preempted or requeued. */
    if (ask_wants_sharp(&ask))
        controller_find_job((uint32_t)getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0),
                            &list, &job, NULL);
    json_object *request = release_request(cluster, id, stamp, end_cause(&job, "the job ended"));
    if (!ask_wants_sharp(&ask)) { /* it must not wait for a daemon that it never needed */
        client_post(&client, request, NULL);
        return 0;
    }
    json_object *reply = client_call(&client, request, RELEASE_TIMEOUT_MS, &error);
    if (!reply)
        log_warning("job %s: left for the watcher to release: %s", id, error.text);
    json_object_put(reply);
    record_requeue(site, &job);
    job_list_free(&list);
    return 0;
}
