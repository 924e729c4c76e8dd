/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A select_cons_tres.so that stands before Slurm's own in PluginDir, and is linked against it.
 * Slurm looks entry points up with dlsym, so all that are not defined here are the stock ones.
 * This is the only file that sees Slurm's internal headers.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/common/xstring.h"
#include "src/slurmctld/slurmctld.h"
#if __has_include("src/interfaces/select.h")
#include "src/interfaces/select.h"
#else
#include "src/common/select.h"
#endif

#include "steer/steering.h"

#define SLURM_IS_AT_LEAST(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))
#define EXPORTED __attribute__((visibility("default")))
#define COMMENT_OPENING "sharp: waiting: "

#if SLURM_IS_AT_LEAST(24, 11)
#define LAST_PARAMETERS resv_exc_t *excluded, will_run_data_t *window
#define LAST_MEMBERS                                                                               \
    resv_exc_t *excluded;                                                                          \
    will_run_data_t *window
#define LAST_ARGUMENTS(from) from excluded, from window
#elif SLURM_IS_AT_LEAST(23, 11)
#define LAST_PARAMETERS resv_exc_t *excluded
#define LAST_MEMBERS LAST_PARAMETERS
#define LAST_ARGUMENTS(from) from excluded
#else
#define LAST_PARAMETERS bitstr_t *excluded
#define LAST_MEMBERS LAST_PARAMETERS
#define LAST_ARGUMENTS(from) from excluded
#endif
#if !SLURM_IS_AT_LEAST(23, 2)
typedef struct xlist list_t;
#endif

typedef int job_test_fn(job_record_t *job, bitstr_t *nodes, uint32_t fewest, uint32_t most,
                        uint32_t wanted, uint16_t mode, list_t *victims, list_t **preempted,
                        LAST_PARAMETERS);
typedef int job_fn(job_record_t *job);
typedef int node_init_fn(void);

EXPORTED job_test_fn select_p_job_test;
EXPORTED job_fn select_p_job_begin, select_p_job_fini;
EXPORTED node_init_fn select_p_node_init;

/* Ours, and not inherited: after any upgrade, Slurm passes over this file and loads its own. */
EXPORTED const uint32_t plugin_version = SLURM_VERSION_NUMBER;

/* Before 23.02, Slurm's commands load select plugins too, and they lack these. */
#pragma weak queue_job_scheduler
#pragma weak find_job_record
#pragma weak avail_node_bitmap
#pragma weak idle_node_bitmap
#pragma weak node_record_table_ptr
#pragma weak node_record_count
#pragma weak slurm_conf

static struct {
    job_test_fn *job_test;
    job_fn *job_begin, *job_fini;
    node_init_fn *node_init;
} stock;

__attribute__((constructor)) static void find_stock_plugin(void)
{
    *(void **)&stock.job_test = dlsym(RTLD_NEXT, "select_p_job_test");
    *(void **)&stock.job_begin = dlsym(RTLD_NEXT, "select_p_job_begin");
    *(void **)&stock.job_fini = dlsym(RTLD_NEXT, "select_p_job_fini");
    *(void **)&stock.node_init = dlsym(RTLD_NEXT, "select_p_node_init");
}

static const char *node_name(uint32_t index, const char **host_name)
{
    const node_record_t *node =
        index < (uint32_t)node_record_count ? node_record_table_ptr[index] : NULL;

    *host_name = node ? node->node_hostname : NULL;
    return node ? node->name : NULL;
}

static struct job_state job_state(uint32_t id)
{
    const job_record_t *job = find_job_record(id);

    if (!job)
        return (struct job_state){0};
    return (struct job_state){.is_pending = IS_JOB_PENDING(job) && job->priority,
                              .priority = job->priority,
                              .ends =
                                  IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job) ? job->end_time : 0};
}

static void log_line(const char *line)
{
    info("sharp: %s", line);
}

int select_p_node_init(void)
{
    const struct slurm_calls calls = {node_name, job_state, queue_job_scheduler, log_line};
    char version[32];

    snprintf(version, sizeof version, "%d.%02d.%d", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
             SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER), SLURM_VERSION_MICRO(SLURM_VERSION_NUMBER));
    if (queue_job_scheduler)
        steering_start(&calls, slurm_conf.cluster_name, version, SLURM_IS_AT_LEAST(26, 5));
    return stock.node_init();
}

/* From "gres:gpu:8", "gres/gpu:a100:8" or "gres/gpu=8". */
static unsigned gpus_in(const char *tres)
{
    const char *gpu = tres ? strstr(tres, "gpu") : NULL;
    const char *count = gpu ? gpu + strcspn(gpu, ",;") : NULL;

    while (count && count[-1] >= '0' && count[-1] <= '9')
        count--;
    return !count ? 0 : strchr(":=", count[-1]) ? (unsigned)strtoul(count, NULL, 10) : 1;
}

static time_t length_of(const job_record_t *job)
{
    uint32_t minutes = job->time_limit;

    if (minutes == NO_VAL && job->part_ptr)
        minutes = job->part_ptr->default_time != NO_VAL ? job->part_ptr->default_time
                                                        : job->part_ptr->max_time;
    return 60 * (time_t)(minutes < NO_VAL ? minutes : 365 * 24 * 60);
}

static struct job_view view_of(const job_record_t *job, uint32_t fewest, uint32_t wanted)
{
    struct job_view view = {.id = job->job_id,
                            .array_id = job->array_job_id,
                            .uid = job->user_id,
                            .restart = job->restart_cnt,
                            .priority = job->priority,
                            .control = job->spank_job_env,
                            .control_count = job->spank_job_env_size,
                            .user = job->assoc_ptr ? job->assoc_ptr->user : NULL,
                            .account = job->account,
                            .partition = job->part_ptr ? job->part_ptr->name : NULL,
                            .qos = job->qos_ptr ? job->qos_ptr->name : NULL,
                            .submitted = job->details ? job->details->submit_time : 0,
                            .length = length_of(job),
                            .fewest = fewest,
                            .wanted = wanted > fewest ? wanted : fewest,
                            .takes_whole_nodes =
                                job->details && job->details->whole_node & WHOLE_NODE_REQUIRED,
                            .gpus_per_node = gpus_in(job->tres_per_node)};

    if (job->het_job_id)
        snprintf(view.alias, sizeof view.alias, "%u+%u", job->het_job_id, job->het_job_offset);
    else if (job->array_job_id && job->array_task_id != NO_VAL)
        snprintf(view.alias, sizeof view.alias, "%u_%u", job->array_job_id, job->array_task_id);
    return view;
}

/* Into a list that has room for all of Slurm's nodes. */
static struct node_list list_nodes(bitstr_t *nodes, struct node_list *list)
{
    list->count = 0;
    for (int64_t i = bit_ffs(nodes), last = bit_fls(nodes); i >= 0 && i <= last; i++)
        if (bit_test(nodes, i))
            list->nodes[list->count++] = (uint32_t)i;
    return *list;
}

static void set_nodes(bitstr_t *nodes, struct node_list list)
{
    bit_clear_all(nodes);
    for (uint32_t i = 0; i < list.count; i++)
        if (list.nodes[i] < bit_size(nodes))
            bit_set(nodes, list.nodes[i]);
}

/* One call of select_p_job_test, which may ask the stock plugin several times. */
struct test {
    struct selector selector;
    job_record_t *job;
    uint32_t fewest, most, wanted;
    uint16_t mode;
    list_t *victims, **preempted;
    uint64_t memory; /* the job's pn_min_memory, which the stock plugin may change */
    struct job_view view;
    bitstr_t *offer;
    struct node_list candidates, chosen, other;
    bool has_selected;
    LAST_MEMBERS;
};

static void undo_stock_choice(struct test *test)
{
    test->job->details->pn_min_memory = test->memory;
    if (test->preempted)
        FREE_NULL_LIST(*test->preempted);
}

static int ask_stock(struct test *test, bitstr_t *nodes, list_t *victims)
{
    undo_stock_choice(test);
    return stock.job_test(test->job, nodes, test->fewest, test->most, test->wanted, test->mode,
                          victims, test->preempted, LAST_ARGUMENTS(test->));
}

/* Nobody is preempted for a tree: a start that is to happen now gets no victims. */
static bool select_among(struct selector *self, struct node_list offer, struct node_list *chosen,
                         time_t *start)
{
    struct test *test = (struct test *)self;
    bitstr_t *required = test->job->details->req_node_bitmap;

    set_nodes(test->offer, offer);
    if (required && !bit_super_set(required, test->offer))
        return false;
    test->has_selected = true;
    if (ask_stock(test, test->offer, test->mode == SELECT_MODE_WILL_RUN ? test->victims : NULL) !=
        SLURM_SUCCESS)
        return false;
    *chosen = list_nodes(test->offer, &test->chosen);
    *start = test->job->start_time;
    return true;
}

/* A comment that someone else has set stays. */
static void set_comment(job_record_t *job, const char *why)
{
    if (job->system_comment &&
        xstrncmp(job->system_comment, COMMENT_OPENING, strlen(COMMENT_OPENING)))
        return;
    xfree(job->system_comment);
    if (*why)
        job->system_comment = xstrdup_printf(COMMENT_OPENING "%s", why);
}

/* Slurm's candidates include nodes that are in use, so the idle ones are tried first. */
static bool steer(struct test *test, bitstr_t *nodes)
{
    bit_copybits(test->offer, nodes);
    bit_and(test->offer, idle_node_bitmap);
    list_nodes(test->offer, &test->candidates);
    bool all_are_idle = test->candidates.count == (uint32_t)bit_set_count(nodes);
    return (test->candidates.count >= test->fewest &&
            steering_place(&test->view, test->candidates, true, &test->selector)) ||
           (!all_are_idle && steering_place(&test->view, list_nodes(nodes, &test->candidates),
                                            false, &test->selector));
}

/* A job with constraints of its own is judged only by the candidates that Slurm gave. */
static struct node_list list_usable(struct test *test, bitstr_t *candidates)
{
    const job_record_t *job = test->job;

    if (job->details->features || job->resv_name || !job->part_ptr || !job->part_ptr->node_bitmap)
        return list_nodes(candidates, &test->candidates);
    bit_copybits(test->offer, job->part_ptr->node_bitmap);
    bit_and(test->offer, avail_node_bitmap);
    if (job->details->exc_node_bitmap)
        bit_and_not(test->offer, job->details->exc_node_bitmap);
    return list_nodes(test->offer, &test->candidates);
}

static int add_job_id(void *job, void *list)
{
    struct node_list *ids = list;

    ids->nodes[ids->count++] = ((job_record_t *)job)->job_id;
    return 0;
}

static bool must_wait(struct test *test, bitstr_t *chosen, bitstr_t *candidates)
{
    list_t *preempted = test->preempted ? *test->preempted : NULL;
    struct node_list ids = {xcalloc(preempted ? list_count(preempted) + 1 : 1, sizeof(uint32_t)),
                            0};
    char why[640] = "";

    if (preempted)
        list_for_each(preempted, add_job_id, &ids);
    test->mode = SELECT_MODE_TEST_ONLY;
    test->has_selected = false;
    bool must =
        steering_holds_back(&test->view, list_nodes(chosen, &test->other), ids,
                            list_usable(test, candidates), &test->selector, why, sizeof why);
    test->mode = SELECT_MODE_RUN_NOW;
    set_comment(test->job, why);
    xfree(ids.nodes);
    return must;
}

static int run_now(struct test *test, bitstr_t *nodes, enum treatment treatment)
{
    if (steer(test, nodes)) {
        bit_copybits(nodes, test->offer);
        return SLURM_SUCCESS;
    }
    bitstr_t *candidates = bit_copy(nodes);
    int result = ask_stock(test, nodes, test->victims);
    if (result == SLURM_SUCCESS && treatment == TREAT_WAITING) {
        bool must = must_wait(test, nodes, candidates);
        if (must || test->has_selected)
            bit_copybits(nodes, candidates);
        if (must) {
            undo_stock_choice(test);
            free_job_resources(&test->job->job_resrcs);
            result = ESLURM_NODES_BUSY;
        } else if (test->has_selected) {
            result = ask_stock(test, nodes, test->victims);
        }
    }
    FREE_NULL_BITMAP(candidates);
    return result;
}

static int plan(struct test *test, bitstr_t *nodes)
{
    job_record_t *job = test->job;
    bool is_backfill = job->bit_flags & BACKFILL_TEST && !(job->bit_flags & TEST_NOW_ONLY);
    time_t start = 0, before = job->start_time;
    char why[640] = "";
    enum plan_result result =
        steering_plan(&test->view, list_nodes(nodes, &test->candidates), is_backfill,
                      &test->selector, &test->other, &start, why, sizeof why);

    job->start_time = result == PLAN_FOUND ? start : before;
    if (result == PLAN_NEVER)
        return ask_stock(test, nodes, test->victims);
    if (result == PLAN_NOT_NOW) {
        undo_stock_choice(test);
        return ESLURM_NODES_BUSY;
    }
    if (*why)
        set_comment(job, why);
    set_nodes(nodes, test->other);
    return SLURM_SUCCESS;
}

static int test_with_trees(struct test *test, bitstr_t *nodes, enum treatment treatment)
{
    size_t size = (size_t)bit_size(nodes);
    uint32_t *space = xcalloc(3 * size + 1, sizeof *space);

    test->selector.select = select_among;
    test->memory = test->job->details->pn_min_memory;
    test->offer = bit_copy(nodes);
    test->candidates.nodes = space;
    test->chosen.nodes = space + size;
    test->other.nodes = space + 2 * size;
    int result =
        test->mode == SELECT_MODE_RUN_NOW ? run_now(test, nodes, treatment) : plan(test, nodes);
    FREE_NULL_BITMAP(test->offer);
    xfree(space);
    return result;
}

static int64_t steady_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int select_p_job_test(job_record_t *job, bitstr_t *nodes, uint32_t fewest, uint32_t most,
                      uint32_t wanted, uint16_t mode, list_t *victims, list_t **preempted,
                      LAST_PARAMETERS)
{
    int64_t started = steady_ns();
    struct test test = {{0},     job,
                        fewest,  most,
                        wanted,  mode,
                        victims, preempted,
                        0,       view_of(job, fewest, wanted),
                        NULL,    {0},
                        {0},     {0},
                        false,   LAST_ARGUMENTS()};
    /* TEST_ONLY asks whether the job can ever run, and a refusal would reject or hold it. */
    enum treatment treatment = mode == SELECT_MODE_TEST_ONLY || !job->details
                                   ? TREAT_AS_STOCK
                                   : steering_treatment(&test.view);
    bool is_ours =
        treatment == TREAT_WAITING || (treatment == TREAT_STEERED && mode == SELECT_MODE_RUN_NOW);
    int result = is_ours ? test_with_trees(&test, nodes, treatment)
                         : stock.job_test(job, nodes, fewest, most, wanted, mode, victims,
                                          preempted, LAST_ARGUMENTS());

    if (mode == SELECT_MODE_RUN_NOW || is_ours)
        steering_count_call(!is_ours                      ? CALL_PLAIN
                            : mode == SELECT_MODE_RUN_NOW ? CALL_STEERED
                                                          : CALL_PLANNED,
                            steady_ns() - started);
    return result;
}

int select_p_job_begin(job_record_t *job)
{
    int result = stock.job_begin(job);

    if (result != SLURM_SUCCESS || !job->node_bitmap)
        return result;
    struct node_list nodes = {
        xcalloc((size_t)bit_set_count(job->node_bitmap) + 1, sizeof(uint32_t)), 0};
    list_nodes(job->node_bitmap, &nodes);
    struct job_view view = view_of(job, nodes.count, nodes.count);
    set_comment(job, "");
    steering_job_started(&view, nodes, job->time_limit < NO_VAL ? job->end_time : 0);
    xfree(nodes.nodes);
    return result;
}

int select_p_job_fini(job_record_t *job)
{
    struct job_view view = view_of(job, job->total_nodes, job->total_nodes);

    steering_job_ended(&view,
                       job->preempt_time || (job->job_state & JOB_STATE_BASE) == JOB_PREEMPTED);
    return stock.job_fini(job);
}
