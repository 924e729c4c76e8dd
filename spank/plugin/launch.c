/*
 * In srun: fetches the verdict once and sends it with the step, so that all its tasks get the same
 * one whatever happens to sharp_am meanwhile, and a refusal is one line rather than one a node.
 */
#include <stdlib.h>

#include "spank/plugin/plugin.h"
#include "spank/reserve.h"

static void apply_defaults(struct ask *ask, const struct site *site, uint32_t id)
{
    const char *partition = getenv("SLURM_JOB_PARTITION");
    int64_t nodes = getenv_number(getenv_of_process, NULL, "SLURM_JOB_NUM_NODES", 0);
    struct job_list list = {0};
    struct slurm_job job;

    if (ask->stated || !site_has_defaults(site))
        return;
    if (partition && nodes && getenv_number(getenv_of_process, NULL, "SLURM_JOB_ID", 0) == id)
        ask_apply_defaults(ask, site, partition, nodes);
    else if (controller_find_job(id, &list, &job, NULL) == 0)
        ask_apply_defaults(ask, site, job.partition, job.node_count);
    job_list_free(&list);
}

static void send_with_step(const struct verdict *verdict, const struct ask *ask, uint32_t job,
                           uint32_t step)
{
    json_object *json = verdict_to_json(verdict);
    char words[WORDS_MAX_TEXT];

    json_put_int(json, "job", job);
    json_put_int(json, "step", step);
    json_put_text(json, "words", words_format(&ask->words, words));
    if (json_text(json))
        setenv(STEP_VERDICT_VARIABLE, json_text(json), 1);
    json_object_put(json);
}

int launch_prepare(const struct plugin_call *call)
{
    struct ask ask = *submit_first_ask();
    const struct site *site = plugin_site(call);
    struct verdict_request request = {
        .cluster = getenv("SLURM_CLUSTER_NAME"),
        .restart = getenv_number(getenv_of_process, NULL, "SLURM_RESTART_COUNT", 0),
        .uid = -1,
        .look_up = true,
    };
    struct verdict verdict;
    uint32_t step;

    if (!site || !request.cluster || spank_get_item(call->spank, S_JOB_ID, &request.job) ||
        spank_get_item(call->spank, S_JOB_STEPID, &step))
        return 0;
    apply_defaults(&ask, site, request.job);
    if (!ask_wants_sharp(&ask))
        return 0;
    verdict_fetch(site, &ask.words, &request, &verdict);
    if (verdict.status == VERDICT_UNKNOWN)
        return 0; /* its nodes can reserve, which a user cannot */
    if (verdict.status == VERDICT_UNAVAILABLE &&
        !job_recall_grant(request.job, &ask.words, &verdict))
        ask_excuse(&ask, &verdict);
    plugin_tell(&verdict, &ask.words);
    send_with_step(&verdict, &ask, request.job, step);
    return verdict_stops(&verdict, &ask.words) ? -1 : 0;
}
