#include "spank/controller.h"

/* From 26.05, calls take a plain job id only with this. */
#define SLURM_BACKWARD_COMPAT

#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/hostlist.h"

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

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
#define slurm_free_ctl_conf slurm_free_conf
#endif

static int slurm_failure(struct error *error)
{
    return fail(error, "slurmctld: %s", slurm_strerror(errno));
}

static const char *conf_to_read;
static bool must_start;

void controller_connect(const char *slurm_conf)
{
    conf_to_read = slurm_conf;
    must_start = true;
}

/* Before the first question only: it takes longer than a grant does. */
static void start_libslurm(void)
{
    if (!must_start)
        return;
    must_start = false;
    /* Slurm's plugins look for their own files beside this one. */
    if (conf_to_read)
        setenv("SLURM_CONF", conf_to_read, 1);
    slurm_init(conf_to_read);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = ID_OF_INFO((const slurm_job_info_t *)a);
    uint32_t second = ID_OF_INFO((const slurm_job_info_t *)b);

    return (first > second) - (first < second);
}

static int keep(job_info_msg_t *message, struct job_list *list)
{
    if (message && message->record_count > 1)
        qsort(message->job_array, message->record_count, sizeof *message->job_array, compare_ids);
    list->message = message;
    return 0;
}

int controller_load_job(uint32_t id, struct job_list *list, struct error *error)
{
    job_info_msg_t *message = NULL;

    start_libslurm();
    if (slurm_load_job(&message, id, SHOW_ALL | SHOW_LOCAL | SHOW_DETAIL) == SLURM_SUCCESS)
        return keep(message, list);
    return errno == ESLURM_INVALID_JOB_ID ? keep(NULL, list) : slurm_failure(error);
}

int controller_load_all(struct job_list *list, struct error *error)
{
    job_info_msg_t *message = NULL;

    start_libslurm();
    if (slurm_load_jobs(0, &message, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS || !message)
        return slurm_failure(error);
    return keep(message, list);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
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
        .is_component = info->het_job_id != 0,
        .uid = info->user_id,
        .restart = info->restart_cnt,
        .node_count = info->num_nodes,
        .holds_nodes = state == JOB_RUNNING || state == JOB_SUSPENDED,
        .is_batch = info->batch_flag != 0,
        .can_requeue = info->batch_flag && info->requeue,
        .cluster = or_empty(info->cluster),
        .account = or_empty(info->account),
        .partition = or_empty(info->partition),
        .nodes = or_empty(info->nodes),
        .comment = info->admin_comment,
        .gres = info->gres_detail_str,
        .gres_count = info->gres_detail_cnt,
    };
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
    return job_list_find(list, id, job) ? 0 : fail(error, "slurmctld knows no job %u", id);
}

int controller_set_comment(uint32_t id, char *comment, struct error *error)
{
    job_desc_msg_t update;

    start_libslurm();
    slurm_init_job_desc_msg(&update);
    ID_OF_UPDATE(update) = id;
    update.admin_comment = comment;
    return slurm_update_job(&update) == SLURM_SUCCESS ? 0 : slurm_failure(error);
}

void controller_requeue(uint32_t id)
{
    start_libslurm();
    slurm_requeue(id, 0);
}

void controller_notify(uint32_t id, char *text)
{
    start_libslurm();
    slurm_notify_job(id, text);
}

char *controller_configuration(struct error *error)
{
    slurm_conf_t *conf = NULL;
    char *text = NULL;
    size_t length;

    start_libslurm();
    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || !conf) {
        slurm_failure(error);
        return NULL;
    }
    FILE *out = open_memstream(&text, &length);
    if (out) {
        slurm_print_ctl_conf(out, conf);
        fclose(out);
    }
    slurm_free_ctl_conf(conf);
    error_format(error, "out of memory");
    return text;
}

char *controller_nodes(struct error *error)
{
    node_info_msg_t *nodes = NULL;
    struct strlist names = {0};
    int status = 0;

    start_libslurm();
    if (slurm_load_node(0, &nodes, SHOW_ALL) != SLURM_SUCCESS || !nodes) {
        slurm_failure(error);
        return NULL;
    }
    for (uint32_t i = 0; i < nodes->record_count; i++)
        status |= nodes->node_array[i].name ? strlist_add(&names, nodes->node_array[i].name) : 0;
    char *list = status ? NULL : hostlist_compress((const char *const *)names.items, names.count);
    strlist_free(&names);
    slurm_free_node_info_msg(nodes);
    error_format(error, "out of memory");
    return list;
}

int controller_identity(char *cluster, size_t size, uid_t *slurm_uid, struct error *error)
{
    slurm_conf_t *conf = NULL;

    start_libslurm();
    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS || !conf)
        return slurm_failure(error);
    snprintf(cluster, size, "%s", or_empty(conf->cluster_name));
    *slurm_uid = conf->slurm_user_id;
    slurm_free_ctl_conf(conf);
    return 0;
}
