/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "steer/slurm/controller.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if SLURM_IS_AT_LEAST(23, 2)
#include "src/interfaces/preempt.h"
#else
#include "src/slurmctld/preempt.h"
#endif
#if SLURM_IS_AT_LEAST(24, 5)
#include "src/stepmgr/srun_comm.h"
#else
#include "src/slurmctld/srun_comm.h"
#endif

#define COMMENT_OPENING "sharp: "

/* Slurm's commands lack these. Functions are bound when they are first called, and need no mark. */
#pragma weak queue_job_scheduler
#pragma weak idle_node_bitmap
#pragma weak job_list
#pragma weak last_job_update
#pragma weak last_resv_update
#pragma weak node_record_count
#pragma weak node_record_table_ptr
#pragma weak resv_list
#pragma weak slurm_conf

struct node_list list_nodes(bitstr_t *nodes, struct node_list *list)
{
    list->count = 0;
    for (int64_t i = bit_ffs(nodes), last = bit_fls(nodes); i >= 0 && i <= last; i++)
        if (bit_test(nodes, i))
            list->nodes[list->count++] = (uint32_t)i;
    return *list;
}

/* Sums the GPUs in a list such as "gres:gpu:a100:4,gres/gpu=2". */
static uint64_t count_gpus(const char *tres)
{
    char *copy = xstrdup(tres), *rest = copy;
    uint64_t gpus = 0;

    for (char *item = strsep(&rest, ",;"); item; item = strsep(&rest, ",;")) {
        if (!strncmp(item, "gres", 4) && item[4])
            item += strlen("gres:");
        if (strncmp(item, "gpu", 3) || !strchr(":=", item[3]))
            continue;
        /* The last field is a count if it is all digits, and otherwise a type, as in "gpu:a100". */
        char *last = item + strlen(item);
        while (last > item && !strchr(":=", last[-1]))
            last--;
        bool is_count = *last && !last[strspn(last, "0123456789")];
        gpus += is_count ? strtoull(last, NULL, 10) : 1;
    }
    xfree(copy);
    return gpus;
}

/* Slurm keeps --gres, --gpus, --gpus-per-task and --gpus-per-socket apart. */
static unsigned gpus_per_node(const job_record_t *job, uint32_t nodes)
{
    uint64_t gpus = count_gpus(job->tres_per_node);
    uint64_t tasks = job->details->ntasks_per_node;
    const multi_core_data_t *cores = job->details->mc_ptr;

    nodes = MAX(nodes, 1);
    gpus = MAX(gpus, count_gpus(job->tres_per_job) / nodes);
    if (!tasks && job->details->num_tasks != NO_VAL)
        tasks = job->details->num_tasks / nodes;
    gpus = MAX(gpus, count_gpus(job->tres_per_task) * tasks);
    if (cores && cores->sockets_per_node != NO_VAL16)
        gpus = MAX(gpus, count_gpus(job->tres_per_socket) * cores->sockets_per_node);
    return (unsigned)MIN(gpus, UINT16_MAX);
}

/* The job's time limit in seconds. Like backfill, this counts no limit as a year. */
static time_t length_of(const job_record_t *job)
{
    uint32_t minutes = job->time_limit;

    if (minutes == NO_VAL && job->part_ptr)
        minutes = job->part_ptr->default_time;
    if (minutes == NO_VAL && job->part_ptr)
        minutes = job->part_ptr->max_time;
    if (minutes >= NO_VAL)
        minutes = 365 * 24 * 60;
    return 60 * (time_t)minutes;
}

static void add_details(struct job_view *view, const job_record_t *job)
{
    bitstr_t *named = job->details->req_node_bitmap;

    view->submitted = job->details->submit_time;
    view->is_contiguous = job->details->contiguous;
    view->takes_whole_nodes = job->details->whole_node & WHOLE_NODE_REQUIRED;
    view->has_preempted = job->details->preempt_start_time != 0;
    view->gpus_per_node = gpus_per_node(job, view->wanted);
    view->names_nodes = named && bit_ffs(named) >= 0;
    if (view->names_nodes)
        view->first_named_node = (uint32_t)bit_ffs(named);
}

static uint16_t tier_of(const job_record_t *job)
{
    return job->part_ptr ? job->part_ptr->priority_tier : 0;
}

struct job_view controller_view(const job_record_t *job, uint32_t fewest, uint32_t wanted)
{
    struct job_view view = {.id = job->job_id,
                            .array_id = job->array_job_id,
                            .leader = job->het_job_id,
                            .uid = job->user_id,
                            .restart = job->restart_cnt,
                            .priority = job->priority,
                            .tier = tier_of(job),
                            .control = job->spank_job_env,
                            .control_count = job->spank_job_env_size,
                            .account = job->account,
                            .length = length_of(job),
                            .fewest = fewest,
                            .wanted = MAX(wanted, fewest)};

    if (job->assoc_ptr)
        view.user = job->assoc_ptr->user;
    if (job->part_ptr)
        view.partition = job->part_ptr->name;
    if (job->qos_ptr)
        view.qos = job->qos_ptr->name;
    if (job->resv_ptr)
        view.reservation = job->resv_ptr->resv_id;
    if (job->details)
        add_details(&view, job);
    if (job->het_job_id)
        snprintf(view.alias, sizeof view.alias, "%u+%u", job->het_job_id, job->het_job_offset);
    else if (job->array_job_id && job->array_task_id != NO_VAL)
        snprintf(view.alias, sizeof view.alias, "%u_%u", job->array_job_id, job->array_task_id);
    return view;
}

bool controller_has_job(const job_record_t *job)
{
    return queue_job_scheduler && job->details && find_job_record(job->job_id) == job;
}

static int add_partition_nodes(void *partition, void *nodes)
{
    bitstr_t *own = ((part_record_t *)partition)->node_bitmap;

    if (own)
        bit_or(nodes, own);
    return 0;
}

/* Backfill adds to the job's bitmap of excluded nodes while it starts it, so read the names. */
static void remove_excluded(const job_record_t *job, bitstr_t *nodes)
{
    bitstr_t *excluded = NULL;

    if (!job->details->exc_nodes)
        return;
#if SLURM_IS_AT_LEAST(24, 11)
    node_name2bitmap(job->details->exc_nodes, true, &excluded, NULL);
#else
    node_name2bitmap(job->details->exc_nodes, true, &excluded);
#endif
    if (excluded)
        bit_and_not(nodes, excluded);
    FREE_NULL_BITMAP(excluded);
}

void controller_find_usable(job_record_t *job, bitstr_t *nodes)
{
    const slurmctld_resv_t *reservation = job->resv_ptr;
    const uint64_t lets_jobs_out = RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES;

    bit_clear_all(nodes);
    if (job->part_ptr_list)
        list_for_each(job->part_ptr_list, add_partition_nodes, nodes);
    else if (job->part_ptr)
        add_partition_nodes(job->part_ptr, nodes);
    /* A job that a magnetic reservation has only attracted may run outside it as well. */
    if (reservation && reservation->node_bitmap && !(reservation->flags & lets_jobs_out) &&
        !(job->bit_flags & JOB_MAGNETIC))
        bit_and(nodes, reservation->node_bitmap);
    remove_excluded(job, nodes);
    job_req_node_filter(job, nodes, true);
}

bool controller_preemption_ends(job_record_t *job)
{
    uint16_t mode = slurm_job_preempt_mode(job);

    return mode == PREEMPT_MODE_REQUEUE || mode == PREEMPT_MODE_CANCEL;
}

bool controller_may_suspend(void)
{
    return slurm_conf.preempt_mode & PREEMPT_MODE_GANG;
}

static struct node_state node_state(uint32_t index)
{
    if (index >= (uint32_t)node_record_count || !node_record_table_ptr[index])
        return (struct node_state){0};
    const node_record_t *node = node_record_table_ptr[index];
    return (struct node_state){.name = node->name,
                               .host_name = node->node_hostname,
                               .weight = node->sched_weight,
                               .is_idle = bit_test(idle_node_bitmap, index),
                               .is_asleep = IS_NODE_POWERED_DOWN(node)};
}

static bool is_pending(const job_record_t *job)
{
    /* A held job has priority 0, and will not start. */
    return IS_JOB_PENDING(job) && job->priority && job->details;
}

static struct job_state job_state(uint32_t id)
{
    const job_record_t *job = find_job_record(id);

    if (!job)
        return (struct job_state){0};
    struct job_state state = {.is_pending = is_pending(job),
                              .has_reservation = job->resv_ptr != NULL,
                              .uid = job->user_id,
                              .priority = job->priority,
                              .tier = tier_of(job),
                              .leader = job->het_job_id};
    if (job->details)
        state.begins = job->details->begin_time;
    if (IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job))
        state.ends = job->end_time;
    return state;
}

static void visit_pending_jobs(bool (*visit)(const struct job_view *job, void *context),
                               void *context)
{
    void *iterator = list_iterator_create(job_list);

    for (job_record_t *job = list_next(iterator); job; job = list_next(iterator)) {
        if (!is_pending(job))
            continue;
        struct job_view view = controller_view(job, job->details->min_nodes, 0);
        if (!visit(&view, context))
            break;
    }
    list_iterator_destroy(iterator);
}

/* In a list such as "matlab:2,sharp@slurmdb:1". */
static bool has_sharp_license(const char *licenses)
{
    const char *item = licenses;

    while (item) {
        if (!strncmp(item, "sharp", strlen("sharp")) && strchr(":*@,;", item[strlen("sharp")]))
            return true;
        item = strpbrk(item, ",;");
        if (item)
            item++;
    }
    return false;
}

static void visit_reservations(void (*visit)(const struct reservation_view *reservation))
{
    struct node_list nodes = {.nodes = xcalloc((size_t)node_record_count + 1, sizeof(uint32_t))};
    void *iterator = list_iterator_create(resv_list);

    for (slurmctld_resv_t *next = list_next(iterator); next; next = list_next(iterator)) {
        if (!next->node_bitmap || bit_size(next->node_bitmap) > node_record_count)
            continue;
        const struct reservation_view view = {.id = next->resv_id,
                                              .starts = next->start_time,
                                              .ends = next->end_time,
                                              .has_license = has_sharp_license(next->licenses),
                                              .nodes = list_nodes(next->node_bitmap, &nodes)};
        visit(&view);
    }
    list_iterator_destroy(iterator);
    xfree(nodes.nodes);
}

/* Slurm's own stamps count whole seconds, so the numbers of records show what came within one. */
static uint64_t reservations_stamp(void)
{
    if (!resv_list || !list_count(resv_list))
        return 0;
    uint64_t stamp = (uint64_t)time(NULL) + (uint64_t)last_resv_update;
    stamp = stamp * 1000003 + (uint64_t)list_count(job_list);
    return stamp * 1009 + (uint64_t)list_count(resv_list);
}

static void set_begin_time(uint32_t id, time_t begins)
{
    job_record_t *job = find_job_record(id);

    if (job && job->details)
        job->details->begin_time = begins;
}

/* Takes over the comment, which may be NULL. One that someone else has set stays. */
static void set_comment(job_record_t *job, char *comment)
{
    bool is_others = job->system_comment &&
                     xstrncmp(job->system_comment, COMMENT_OPENING, strlen(COMMENT_OPENING));

    if (is_others || !xstrcmp(job->system_comment, comment)) {
        xfree(comment);
        return;
    }
    xfree(job->system_comment);
    job->system_comment = comment;
    last_job_update = time(NULL);
}

void controller_show_waiting(uint32_t id, const char *why)
{
    job_record_t *job = find_job_record(id);

    if (job && *why)
        set_comment(job, xstrdup_printf(COMMENT_OPENING "waiting: %s", why));
    else if (job)
        set_comment(job, NULL);
}

static void show_refusal(uint32_t id, const char *why)
{
    job_record_t *job = find_job_record(id);

    if (!job)
        return;
    char *line =
        xstrdup_printf(COMMENT_OPENING "denied: %s; not running, since SHARP is required", why);
    if (!job->batch_flag)
        srun_user_message(job, line);
    set_comment(job, line);
}

static void log_line(const char *line)
{
    info("sharp: %s", line);
}

/* As an ordinary request to this controller, so that Slurm takes its locks by itself. */
static bool cancel(const char *job)
{
    /* Slurm sends srun the reason from a queue, and an srun that is cancelled first misses it. */
    nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
    return slurm_kill_job2(job, SIGKILL, 0, NULL) == SLURM_SUCCESS;
}

/* Only backfill starts a heterogeneous job, and it makes no pass while no record has changed. */
static void ask_for_pass(void)
{
    last_job_update = time(NULL);
    queue_job_scheduler();
}

void controller_start(void)
{
    const struct slurm_calls calls = {.node_state = node_state,
                                      .job_state = job_state,
                                      .visit_pending_jobs = visit_pending_jobs,
                                      .visit_reservations = visit_reservations,
                                      .reservations_stamp = reservations_stamp,
                                      .set_begin_time = set_begin_time,
                                      .show_waiting = controller_show_waiting,
                                      .show_refusal = show_refusal,
                                      .ask_for_pass = ask_for_pass,
                                      .log = log_line,
                                      .cancel = cancel};
    char version[32];

    snprintf(version, sizeof version, "%d.%02d.%d", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
             SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER), SLURM_VERSION_MICRO(SLURM_VERSION_NUMBER));
    if (queue_job_scheduler)
        steering_start(&calls, slurm_conf.cluster_name, version, SLURM_IS_AT_LEAST(26, 5));
}
