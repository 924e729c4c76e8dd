/*
 * In srun: fetches the verdict once and sends it with the step, so that all its tasks get the same
 * one whatever happens to sharp_am meanwhile, and a refusal is one line rather than one a node.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/strlist.h"
#include "spank/plugin/plugin.h"
#include "spank/reserve.h"

/* Slurm shows --network to no plugin, and job_submit.lua cannot reach an srun's tasks. */
static bool network_is_sharp(spank_t spank)
{
    static const char option[] = "--network";
    char line[8192];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), task_count = 0;
    ssize_t length = fd < 0 ? 0 : read(fd, line, sizeof line - 2);
    char **task = NULL;

    if (fd >= 0)
        close(fd);
    if (length <= 0 || spank_get_item(spank, S_JOB_ARGV, &task_count, &task) || task_count < 1)
        return false;
    line[length] = line[length + 1] = '\0';
    const char *word = line + strlen(line) + 1;
    /* srun's own options end at the task's program, to which srun may have added a directory. */
    for (; word < line + length && strcmp(basename(word), basename(task[0]));
         word += strlen(word) + 1)
        if (!strncmp(word, option, sizeof option - 1) && strchr("=", word[sizeof option - 1]) &&
            comma_list_contains(word + sizeof option, "sharp"))
            return true;
    return false;
}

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

/* With --jobid, srun does not set the variable, which the step's nodes need too. */
static const char *cluster_of(uint32_t id)
{
    struct job_list list = {0};
    struct slurm_job job;

    if (!getenv("SLURM_CLUSTER_NAME") && controller_find_job(id, &list, &job, NULL) == 0)
        setenv("SLURM_CLUSTER_NAME", job.cluster, 1);
    job_list_free(&list);
    return getenv("SLURM_CLUSTER_NAME");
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
        .restart = getenv_number(getenv_of_process, NULL, "SLURM_RESTART_COUNT", 0),
        .uid = -1,
        .look_up = true,
    };
    struct verdict verdict;
    uint32_t step;

    if (!site || spank_get_item(call->spank, S_JOB_ID, &request.job) ||
        spank_get_item(call->spank, S_JOB_STEPID, &step))
        return 0;
    if (!ask.stated && network_is_sharp(call->spank)) {
        ask.stated = true;
        setenv(STEP_WORDS_VARIABLE, "preferred;", 1);
    }
    apply_defaults(&ask, site, request.job);
    if (!ask_wants_sharp(&ask) || !(request.cluster = cluster_of(request.job)))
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
