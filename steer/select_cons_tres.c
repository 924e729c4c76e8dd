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

/* The last parameters of select_p_job_test differ between releases. We only pass them on. */
#if SLURM_IS_AT_LEAST(24, 11)
#define LAST_PARAMETERS resv_exc_t *excluded, will_run_data_t *window
#define LAST_MEMBERS                                                                               \
    resv_exc_t *excluded;                                                                          \
    will_run_data_t *window
#define LAST_ARGUMENTS(from) from excluded, from window
#define LAST_INITIALISERS .excluded = excluded, .window = window
#elif SLURM_IS_AT_LEAST(23, 11)
#define LAST_PARAMETERS resv_exc_t *excluded
#define LAST_MEMBERS LAST_PARAMETERS
#define LAST_ARGUMENTS(from) from excluded
#define LAST_INITIALISERS .excluded = excluded
#else
#define LAST_PARAMETERS bitstr_t *excluded
#define LAST_MEMBERS LAST_PARAMETERS
#define LAST_ARGUMENTS(from) from excluded
#define LAST_INITIALISERS .excluded = excluded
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
    *host_name = NULL;
    if (index >= (uint32_t)node_record_count || !node_record_table_ptr[index])
        return NULL;
    *host_name = node_record_table_ptr[index]->node_hostname;
    return node_record_table_ptr[index]->name;
}

static struct job_state job_state(uint32_t id)
{
    const job_record_t *job = find_job_record(id);
    struct job_state state = {0};

    if (!job)
        return state;
    /* A held job has priority 0, and will not start. */
    state.is_pending = IS_JOB_PENDING(job) && job->priority;
    state.priority = job->priority;
    if (IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job))
        state.ends = job->end_time;
    return state;
}

static void log_line(const char *line)
{
    info("sharp: %s", line);
}

int select_p_node_init(void)
{
    const struct slurm_calls calls = {.node_name = node_name,
                                      .job_state = job_state,
                                      .ask_for_pass = queue_job_scheduler,
                                      .log = log_line};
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
    const char *gpu = xstrstr(tres, "gpu");

    if (!gpu)
        return 0;
    const char *count = gpu + strcspn(gpu, ",;");
    while (count[-1] >= '0' && count[-1] <= '9')
        count--;
    /* Digits that follow no separator are the end of a type, as in "gpu:a100". */
    if (!strchr(":=", count[-1]))
        return 1;
    return (unsigned)strtoul(count, NULL, 10);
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

static struct job_view view_of(const job_record_t *job, uint32_t fewest, uint32_t wanted)
{
    struct job_view view = {.id = job->job_id,
                            .array_id = job->array_job_id,
                            .uid = job->user_id,
                            .restart = job->restart_cnt,
                            .priority = job->priority,
                            .control = job->spank_job_env,
                            .control_count = job->spank_job_env_size,
                            .account = job->account,
                            .length = length_of(job),
                            .fewest = fewest,
                            .wanted = MAX(wanted, fewest),
                            .gpus_per_node = gpus_in(job->tres_per_node)};

    if (job->assoc_ptr)
        view.user = job->assoc_ptr->user;
    if (job->part_ptr)
        view.partition = job->part_ptr->name;
    if (job->qos_ptr)
        view.qos = job->qos_ptr->name;
    if (job->details) {
        view.submitted = job->details->submit_time;
        view.takes_whole_nodes = job->details->whole_node & WHOLE_NODE_REQUIRED;
    }
    if (job->het_job_id)
        snprintf(view.alias, sizeof view.alias, "%u+%u", job->het_job_id, job->het_job_offset);
    else if (job->array_job_id && job->array_task_id != NO_VAL)
        snprintf(view.alias, sizeof view.alias, "%u_%u", job->array_job_id, job->array_task_id);
    return view;
}

/* Fills and returns the list, which must have room for the nodes. */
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
    list_t *victims = NULL;

    if (test->mode == SELECT_MODE_WILL_RUN)
        victims = test->victims;
    set_nodes(test->offer, offer);
    if (required && !bit_super_set(required, test->offer))
        return false;
    test->has_selected = true;
    if (ask_stock(test, test->offer, victims) != SLURM_SUCCESS)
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
    if (test->candidates.count >= test->fewest &&
        steering_place(&test->view, test->candidates, true, &test->selector))
        return true;
    if (all_are_idle)
        return false;
    list_nodes(nodes, &test->candidates);
    return steering_place(&test->view, test->candidates, false, &test->selector);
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

/* The caller frees the list's array with xfree. */
static struct node_list list_preempted_jobs(const struct test *test)
{
    struct node_list ids = {0};

    if (!test->preempted || !*test->preempted)
        return ids;
    ids.nodes = xcalloc((size_t)list_count(*test->preempted) + 1, sizeof *ids.nodes);
    list_for_each(*test->preempted, add_job_id, &ids);
    return ids;
}

/* If this asks the stock plugin, has_selected is set, and its earlier choice is lost. */
static bool must_wait(struct test *test, bitstr_t *chosen, bitstr_t *candidates)
{
    struct node_list preempted = list_preempted_jobs(test);
    char why[640] = "";

    test->mode = SELECT_MODE_TEST_ONLY;
    test->has_selected = false;
    bool must =
        steering_holds_back(&test->view, list_nodes(chosen, &test->other), preempted,
                            list_usable(test, candidates), &test->selector, why, sizeof why);
    test->mode = SELECT_MODE_RUN_NOW;
    set_comment(test->job, why);
    xfree(preempted.nodes);
    return must;
}

/* Takes Slurm's own choice, unless the job would only wait for trees there. */
static int run_unless_waiting(struct test *test, bitstr_t *nodes, bitstr_t *candidates)
{
    int result = ask_stock(test, nodes, test->victims);

    if (result != SLURM_SUCCESS)
        return result;
    if (must_wait(test, nodes, candidates)) {
        bit_copybits(nodes, candidates);
        undo_stock_choice(test);
        free_job_resources(&test->job->job_resrcs);
        return ESLURM_NODES_BUSY;
    }
    if (!test->has_selected)
        return SLURM_SUCCESS;
    bit_copybits(nodes, candidates);
    return ask_stock(test, nodes, test->victims);
}

static int run_now(struct test *test, bitstr_t *nodes, enum treatment treatment)
{
    if (steer(test, nodes)) {
        bit_copybits(nodes, test->offer);
        return SLURM_SUCCESS;
    }
    if (treatment != TREAT_WAITING)
        return ask_stock(test, nodes, test->victims);
    bitstr_t *candidates = bit_copy(nodes);
    int result = run_unless_waiting(test, nodes, candidates);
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

    job->start_time = before;
    if (result == PLAN_NEVER)
        return ask_stock(test, nodes, test->victims);
    if (result == PLAN_NOT_NOW) {
        undo_stock_choice(test);
        return ESLURM_NODES_BUSY;
    }
    if (*why)
        set_comment(job, why);
    job->start_time = start;
    set_nodes(nodes, test->other);
    return SLURM_SUCCESS;
}

static int test_with_trees(struct test *test, bitstr_t *nodes, enum treatment treatment)
{
    size_t size = (size_t)bit_size(nodes);
    uint32_t *space = xcalloc(3 * size + 1, sizeof *space);
    int result;

    test->selector.select = select_among;
    test->memory = test->job->details->pn_min_memory;
    test->offer = bit_copy(nodes);
    test->candidates.nodes = space;
    test->chosen.nodes = space + size;
    test->other.nodes = space + 2 * size;
    if (test->mode == SELECT_MODE_RUN_NOW)
        result = run_now(test, nodes, treatment);
    else
        result = plan(test, nodes);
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

static enum treatment treatment_in_mode(const struct test *test)
{
    /* TEST_ONLY asks whether the job can ever run, and a refusal would reject or hold it. */
    if (test->mode == SELECT_MODE_TEST_ONLY || !test->job->details)
        return TREAT_AS_STOCK;
    enum treatment treatment = steering_treatment(&test->view);
    /* A job that does not wait for trees starts when it has nodes, so Slurm's plan is right. */
    if (treatment == TREAT_STEERED && test->mode != SELECT_MODE_RUN_NOW)
        return TREAT_AS_STOCK;
    return treatment;
}

int select_p_job_test(job_record_t *job, bitstr_t *nodes, uint32_t fewest, uint32_t most,
                      uint32_t wanted, uint16_t mode, list_t *victims, list_t **preempted,
                      LAST_PARAMETERS)
{
    int64_t started = steady_ns();
    struct test test = {.job = job,
                        .fewest = fewest,
                        .most = most,
                        .wanted = wanted,
                        .mode = mode,
                        .victims = victims,
                        .preempted = preempted,
                        .view = view_of(job, fewest, wanted),
                        LAST_INITIALISERS};
    enum treatment treatment = treatment_in_mode(&test);
    int result;

    if (treatment == TREAT_AS_STOCK) {
        result = stock.job_test(job, nodes, fewest, most, wanted, mode, victims, preempted,
                                LAST_ARGUMENTS());
        if (mode == SELECT_MODE_RUN_NOW)
            steering_count_call(CALL_PLAIN, steady_ns() - started);
        return result;
    }
    result = test_with_trees(&test, nodes, treatment);
    if (mode == SELECT_MODE_RUN_NOW)
        steering_count_call(CALL_STEERED, steady_ns() - started);
    else
        steering_count_call(CALL_PLANNED, steady_ns() - started);
    return result;
}

int select_p_job_begin(job_record_t *job)
{
    int result = stock.job_begin(job);
    struct node_list nodes = {0};
    time_t ends = 0;

    if (result != SLURM_SUCCESS || !job->node_bitmap)
        return result;
    nodes.nodes = xcalloc((size_t)bit_set_count(job->node_bitmap) + 1, sizeof *nodes.nodes);
    list_nodes(job->node_bitmap, &nodes);
    struct job_view view = view_of(job, nodes.count, nodes.count);
    if (job->time_limit < NO_VAL)
        ends = job->end_time;
    set_comment(job, "");
    steering_job_started(&view, nodes, ends);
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
