#include "spank/controller.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "spank/libslurm.h"

#ifdef HAVE_SLURM_JOB_INFO_T_JOB_ID
#define ID_OF_INFO(info) ((info)->job_id)
#else
#define ID_OF_INFO(info) ((info)->step_id.job_id)
#endif
#ifdef HAVE_JOB_DESC_MSG_T_JOB_ID
#define ID_OF_UPDATE(update) ((update).job_id)
#else
#define ID_OF_UPDATE(update) ((update).step_id.job_id)
#endif

void controller_connect(const char *slurm_conf)
{
    /* Slurm's plugins look for their own files beside this one. */
    if (slurm_conf)
        setenv("SLURM_CONF", slurm_conf, 1);
    slurm_init(slurm_conf);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = ID_OF_INFO((const slurm_job_info_t *)a);
    uint32_t second = ID_OF_INFO((const slurm_job_info_t *)b);

    return (first > second) - (first < second);
}

/* Sorts the jobs, for job_list_find. */
static int keep(job_info_msg_t *message, struct job_list *list)
{
    if (message->record_count > 1)
        qsort(message->job_array, message->record_count, sizeof *message->job_array, compare_ids);
    list->message = message;
    return 0;
}

int controller_load_job(uint32_t id, struct job_list *list, struct error *error)
{
    job_info_msg_t *message = NULL;

    job_list_free(list);
    if (slurm_load_job(&message, id, SHOW_ALL | SHOW_LOCAL | SHOW_DETAIL) == SLURM_SUCCESS)
        return keep(message, list);
    if (errno == ESLURM_INVALID_JOB_ID)
        return 0;
    return slurm_failure(error);
}

int controller_load_all(bool with_gres, struct job_list *list, struct error *error)
{
    job_info_msg_t *message = NULL;
    uint16_t flags = SHOW_ALL | SHOW_LOCAL;

    if (with_gres)
        flags |= SHOW_DETAIL;
    if (slurm_load_jobs(0, &message, flags) != SLURM_SUCCESS || !message)
        return slurm_failure(error);
    return keep(message, list);
}

bool job_list_find(const struct job_list *list, uint32_t id, struct slurm_job *job)
{
    const job_info_msg_t *message = list->message;
    slurm_job_info_t key = {0};

    ID_OF_INFO(&key) = id;
    if (!message || message->record_count == 0)
        return false;
    const slurm_job_info_t *info =
        bsearch(&key, message->job_array, message->record_count, sizeof key, compare_ids);
    return info && job_list_get(list, (size_t)(info - message->job_array), job);
}

bool job_list_get(const struct job_list *list, size_t index, struct slurm_job *job)
{
    const job_info_msg_t *message = list->message;

    if (!message || index >= message->record_count)
        return false;
    const slurm_job_info_t *info = &message->job_array[index];
    uint32_t state = info->job_state & JOB_STATE_BASE;
    *job = (struct slurm_job){
        .id = ID_OF_INFO(info),
        .is_later_component = info->het_job_id && info->het_job_offset > 0,
        .uid = info->user_id,
        .restart = info->restart_cnt,
        .node_count = info->num_nodes,
        .holds_nodes = state == JOB_RUNNING || state == JOB_SUSPENDED,
        .is_pending = state == JOB_PENDING,
        .is_completing = (info->job_state & JOB_COMPLETING) != 0,
        .is_suspended = state == JOB_SUSPENDED,
        .was_preempted = state == JOB_PREEMPTED || info->preempt_time != 0,
        .priority = info->priority,
        .submitted = info->submit_time,
        .resized = info->resize_time,
        .ends = info->time_limit == INFINITE ? 0 : info->end_time,
        .qos = or_empty(info->qos),
        .cluster = or_empty(info->cluster),
        .account = or_empty(info->account),
        .partition = or_empty(info->partition),
        .nodes = or_empty(info->nodes),
        .network = or_empty(info->network),
        .comment = or_empty(info->admin_comment),
        .gres = info->gres_detail_str,
        .gres_count = info->gres_detail_cnt,
    };
    if (!job->holds_nodes && !job->is_pending)
        job->ended = info->end_time;
    if (info->batch_flag)
        job->batch_host = info->batch_host;
    if (info->het_job_id)
        snprintf(job->alias, sizeof job->alias, "%u+%u", info->het_job_id, info->het_job_offset);
    else if (info->array_job_id && info->array_task_id != NO_VAL)
        snprintf(job->alias, sizeof job->alias, "%u_%u", info->array_job_id, info->array_task_id);
    return true;
}

void job_list_free(struct job_list *list)
{
    if (list->message)
        slurm_free_job_info_msg(list->message);
    list->message = NULL;
}

int controller_find_job(uint32_t id, struct job_list *list, struct slurm_job *job,
                        struct error *error)
{
    if (controller_load_job(id, list, error) < 0)
        return -1;
    if (!job_list_find(list, id, job))
        return fail(error, "slurmctld knows no job %u", id);
    return 0;
}

int controller_set_comment(uint32_t id, char *comment, struct error *error)
{
    job_desc_msg_t update;

    slurm_init_job_desc_msg(&update);
    ID_OF_UPDATE(update) = id;
    update.admin_comment = comment;
    if (slurm_update_job(&update) != SLURM_SUCCESS)
        return slurm_failure(error);
    return 0;
}

int controller_cancel(uint32_t id, char *message, struct error *error)
{
    slurm_notify_job(id, message);
    if (slurm_kill_job(id, SIGKILL, 0) != SLURM_SUCCESS)
        return slurm_failure(error);
    return 0;
}

static bool means_controller_is_away(int code)
{
    return code == SLURMCTLD_COMMUNICATIONS_CONNECTION_ERROR ||
           code == SLURMCTLD_COMMUNICATIONS_SEND_ERROR ||
           code == SLURMCTLD_COMMUNICATIONS_RECEIVE_ERROR ||
           code == SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT || code == ESLURM_IN_STANDBY_MODE;
}

int controller_requeue(uint32_t id, struct error *error)
{
    /*
     * Without JOB_RUNNING, this would bring back a job that has just been cancelled. slurmctld
     * often shares its host with sharp_am, and so its outage.
     */
    while (slurm_requeue(id, JOB_RUNNING) != SLURM_SUCCESS) {
        if (errno == ESLURM_DISABLED)
            return fail(error, "it has --no-requeue, or the site has JobRequeue=0");
        if (!means_controller_is_away(errno))
            return slurm_failure(error);
        clock_sleep_ms(1000);
    }
    return 0;
}
