/* PrologSlurmctld and EpilogSlurmctld. They only make a reserve and a release come earlier. */
#include <stdlib.h>

#include "common/log.h"
#include "common/wire/protocol.h"
#include "spank/ask.h"
#include "spank/sharp_slurm/reserve.h"
#include "spank/sharp_slurm/verbs.h"

enum {
    RELEASE_TIMEOUT_MS = 2000
};

/* 0 if there is none. */
static uint32_t job_of_hook(void)
{
    int64_t id = environment_number(&process_environment, "SLURM_JOB_ID", 0);

    if (id > 0 && id <= UINT32_MAX && getenv("SLURM_CLUSTER_NAME"))
        return (uint32_t)id;
    log_error("SLURM_JOB_ID or SLURM_CLUSTER_NAME is missing: this is for slurmctld to run");
    return 0;
}

void run_prolog(const struct site *site, int64_t stamp)
{
    struct ask ask = ask_of_hook(site);
    uint32_t id = job_of_hook();
    struct error error;

    if (!id || !ask_wants_trees(&ask))
        return;
    controller_connect(site->slurm_conf);
    if (reserve_job(site, id, -1, &ask.words, stamp, &error) < 0)
        log_warning("job %u: left for its first process to reserve: %s", id, error.text);
}

/* For every job, since an option given to an inner srun never shows here. */
void run_epilog(const struct site *site, int64_t stamp)
{
    struct client client = site_client(site, NULL);
    struct ask ask = ask_of_hook(site);
    uint32_t id = job_of_hook();
    struct job_list list = {0};
    struct slurm_job job = {0};
    struct error error;

    if (!id)
        return;
    json_object *request = release_request(getenv("SLURM_CLUSTER_NAME"), getenv("SLURM_JOB_ID"),
                                           stamp, PROTOCOL_CAUSE_ENDED);
    /* A job that did not ask must not wait for a daemon that it never needed. */
    if (!ask_wants_trees(&ask)) {
        client_post(&client, request, NULL);
        return;
    }
    controller_connect(site->slurm_conf);
    if (controller_find_job(id, &list, &job, NULL) == 0 && job.was_preempted)
        json_put_text(request, "cause", PROTOCOL_CAUSE_PREEMPTED);
    job_list_free(&list);
    json_object *reply = client_call(&client, request, RELEASE_TIMEOUT_MS, &error);
    if (!reply)
        log_warning("job %u: left for the watcher to release: %s", id, error.text);
    json_object_put(reply);
}
