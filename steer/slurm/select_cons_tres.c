/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A select_cons_tres.so that stands before Slurm's own in PluginDir, and is linked against it.
 * Slurm looks entry points up with dlsym, so all that are not defined here are the stock ones.
 */
#include <dlfcn.h>

#include "steer/slurm/controller.h"

#if __has_include("src/interfaces/select.h")
#include "src/interfaces/select.h"
#else
#include "src/common/select.h"
#endif

#define EXPORTED __attribute__((visibility("default")))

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

int select_p_node_init(void)
{
    controller_start();
    return stock.node_init();
}

/* One call of select_p_job_test, which may ask the stock plugin several times. */
struct test {
    struct selector selector;
    job_record_t *job;
    uint32_t fewest, most, wanted;
    uint16_t mode;
    list_t *victims;
    LAST_MEMBERS;
    /* The stock plugin changes these of the job's fields. */
    uint64_t memory;
    time_t start_time;
    /* What Slurm offered, and the last answer. */
    bitstr_t *candidates, *nodes;
    list_t *preempted;
    int result;
    int64_t own_ns; /* how long the stock plugin first took for Slurm's own question */
    /* Room for the lists that the selector hands out. */
    struct node_list chosen, usable;
    struct job_list chosen_victims;
};

static int64_t thread_time_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void undo_stock_choice(struct test *test)
{
    test->job->details->pn_min_memory = test->memory;
    test->job->start_time = test->start_time;
    FREE_NULL_LIST(test->preempted);
}

static void set_nodes(bitstr_t *nodes, struct node_list list)
{
    bit_clear_all(nodes);
    for (uint32_t i = 0; i < list.count; i++)
        if (list.nodes[i] < bit_size(nodes))
            bit_set(nodes, list.nodes[i]);
}

static void ask_own_question(struct test *test)
{
    int64_t started = thread_time_ns();

    bit_copybits(test->nodes, test->candidates);
    test->result =
        stock.job_test(test->job, test->nodes, test->fewest, test->most, test->wanted, test->mode,
                       test->victims, &test->preempted, LAST_ARGUMENTS(test->));
    if (!test->own_ns)
        test->own_ns = thread_time_ns() - started;
}

/* The caller frees the list. NULL if there are no jobs. */
static list_t *list_records(struct job_list jobs)
{
    if (!jobs.count)
        return NULL;
    list_t *records = list_create(NULL);
    for (uint32_t i = 0; i < jobs.count; i++)
        list_append(records, find_job_record(jobs.ids[i]));
    return records;
}

static void ask_about_offer(struct test *test, enum select_mode mode, const struct offer *offer)
{
    static const uint16_t modes[] = {[SELECT_NOW] = SELECT_MODE_RUN_NOW,
                                     [SELECT_PLANNED] = SELECT_MODE_WILL_RUN,
                                     [SELECT_IF_IDLE] = SELECT_MODE_TEST_ONLY};
    uint32_t fewest = test->fewest, most = test->most, wanted = test->wanted;
    bitstr_t *named = test->job->details->req_node_bitmap;
    list_t *victims = list_records(offer->victims);

    set_nodes(test->nodes, offer->nodes);
    /* Slurm's own question has succeeded, so these are among its candidates. */
    if (named)
        bit_or(test->nodes, named);
    if (offer->count)
        fewest = most = wanted = offer->count;
    test->result = stock.job_test(test->job, test->nodes, fewest, most, wanted, modes[mode],
                                  victims, &test->preempted, LAST_ARGUMENTS(test->));
    /* Slurm's callers check this themselves: the stock plugin may take more than it was told. */
    if (test->result == SLURM_SUCCESS && offer->count &&
        (uint32_t)bit_set_count(test->nodes) > most)
        test->result = ESLURM_NODES_BUSY;
    FREE_NULL_LIST(victims);
}

static int add_if_it_would_end(void *record, void *list)
{
    job_record_t *job = record;
    struct job_list *jobs = list;

    if (controller_preemption_ends(job))
        jobs->ids[jobs->count++] = job->job_id;
    return 0;
}

/*
 * Under gang scheduling the stock plugin names no victims: it lays the job over theirs, and they
 * are preempted once it has started. Where either takes whole nodes, it is certain who they are.
 */
static void add_overlaid_jobs(struct test *test)
{
    struct job_list preemptable = test->selector.preemptable;
    bool takes_whole_nodes = test->job->details->whole_node & WHOLE_NODE_REQUIRED;

    for (uint32_t i = 0; i < preemptable.count; i++) {
        const job_record_t *other = find_job_record(preemptable.ids[i]);
        if (!other->node_bitmap || !other->details ||
            !bit_overlap_any(other->node_bitmap, test->nodes))
            continue;
        if (takes_whole_nodes || other->details->whole_node & WHOLE_NODE_REQUIRED)
            test->chosen_victims.ids[test->chosen_victims.count++] = other->job_id;
    }
}

static bool select_nodes_for_job(struct selector *self, enum select_mode mode,
                                 const struct offer *offer, struct choice *choice)
{
    struct test *test = (struct test *)self;

    undo_stock_choice(test);
    if (offer)
        ask_about_offer(test, mode, offer);
    else
        ask_own_question(test);
    if (test->result != SLURM_SUCCESS)
        return false;
    test->chosen_victims.count = 0;
    if (test->preempted)
        list_for_each(test->preempted, add_if_it_would_end, &test->chosen_victims);
    if (test->selector.may_suspend && mode != SELECT_IF_IDLE && !test->chosen_victims.count)
        add_overlaid_jobs(test);
    *choice = (struct choice){.nodes = list_nodes(test->nodes, &test->chosen),
                              .victims = test->chosen_victims,
                              .start = test->job->start_time};
    return true;
}

static struct node_list list_usable(struct selector *self)
{
    struct test *test = (struct test *)self;
    bitstr_t *nodes = bit_copy(test->candidates);

    controller_find_usable(test->job, nodes);
    bit_or(nodes, test->candidates);
    list_nodes(nodes, &test->usable);
    FREE_NULL_BITMAP(nodes);
    return test->usable;
}

static int has_id(void *record, void *id)
{
    return ((job_record_t *)record)->job_id == *(uint32_t *)id;
}

static void preempt_too(struct selector *self, uint32_t id)
{
    struct test *test = (struct test *)self;

    if (!test->preempted)
        test->preempted = list_create(NULL);
    if (!list_find_first(test->preempted, has_id, &id))
        list_append(test->preempted, find_job_record(id));
}

static void set_plan(struct selector *self, struct node_list nodes, time_t start)
{
    struct test *test = (struct test *)self;

    set_nodes(test->nodes, nodes);
    test->job->start_time = start;
    test->result = SLURM_SUCCESS;
}

/* Gives the selector its lists, in one allocation that the caller frees with xfree. */
static uint32_t *prepare_selector(struct test *test)
{
    size_t nodes = (size_t)bit_size(test->candidates);
    size_t jobs = test->victims ? (size_t)list_count(test->victims) : 0;
    uint32_t *room = xcalloc(3 * nodes + 2 * jobs + 1, sizeof *room);
    uint64_t flags = test->job->bit_flags;

    test->selector =
        (struct selector){.candidates.nodes = room,
                          .preemptable.ids = room + 3 * nodes,
                          .may_suspend = jobs && controller_may_suspend(),
                          .is_backfill = flags & BACKFILL_TEST,
                          .keeps_plan = flags & BACKFILL_TEST && !(flags & TEST_NOW_ONLY),
                          .select = select_nodes_for_job,
                          .list_usable = list_usable,
                          .preempt_too = preempt_too,
                          .set_plan = set_plan};
    test->chosen.nodes = room + nodes;
    test->usable.nodes = room + 2 * nodes;
    test->chosen_victims.ids = room + 3 * nodes + jobs;
    list_nodes(test->candidates, &test->selector.candidates);
    if (jobs)
        list_for_each(test->victims, add_if_it_would_end, &test->selector.preemptable);
    return room;
}

static int test_with_trees(struct test *test, const struct job_view *view, enum select_mode mode,
                           list_t **preempted)
{
    uint32_t *room = prepare_selector(test);

    test->memory = test->job->details->pn_min_memory;
    test->start_time = test->job->start_time;
    test->nodes = bit_copy(test->candidates);
    if (!steering_decide(view, mode, &test->selector)) {
        undo_stock_choice(test);
        free_job_resources(&test->job->job_resrcs);
        test->result = ESLURM_NODES_BUSY;
    }
    if (test->result == SLURM_SUCCESS)
        bit_copybits(test->candidates, test->nodes);
    if (preempted) {
        FREE_NULL_LIST(*preempted);
        *preempted = test->preempted;
    } else {
        FREE_NULL_LIST(test->preempted);
    }
    FREE_NULL_BITMAP(test->nodes);
    xfree(room);
    return test->result;
}

static bool may_be_steered(const struct test *test)
{
    /* TEST_ONLY asks whether the job can ever run, and a refusal would reject or hold it. */
    if (test->mode == SELECT_MODE_TEST_ONLY || !controller_has_job(test->job))
        return false;
    /* For a constraint with counts, backfill plans each part of the job by itself. */
    return test->mode == SELECT_MODE_RUN_NOW || test->fewest >= test->job->details->min_nodes;
}

int select_p_job_test(job_record_t *job, bitstr_t *nodes, uint32_t fewest, uint32_t most,
                      uint32_t wanted, uint16_t mode, list_t *victims, list_t **preempted,
                      LAST_PARAMETERS)
{
    struct test test = {.job = job,
                        .fewest = fewest,
                        .most = most,
                        .wanted = wanted,
                        .mode = mode,
                        .victims = victims,
                        .candidates = nodes,
                        LAST_INITIALISERS};
    bool is_start = mode == SELECT_MODE_RUN_NOW;
    enum select_mode our_mode = is_start ? SELECT_NOW : SELECT_PLANNED;
    int64_t started = thread_time_ns();

    if (may_be_steered(&test)) {
        struct job_view view = controller_view(job, fewest, wanted);
        if (steering_concerns(&view, our_mode)) {
            int result = test_with_trees(&test, &view, our_mode, preempted);
            int64_t took = thread_time_ns() - started;
            steering_count_call(is_start ? CALL_STEERED : CALL_PLANNED, took, took - test.own_ns);
            return result;
        }
    }
    int result = stock.job_test(job, nodes, fewest, most, wanted, mode, victims, preempted,
                                LAST_ARGUMENTS());
    if (is_start)
        steering_count_call(CALL_PLAIN, thread_time_ns() - started, 0);
    return result;
}

int select_p_job_begin(job_record_t *job)
{
    int result = stock.job_begin(job);
    int64_t started = thread_time_ns();
    struct node_list nodes = {0};
    time_t ends = 0;

    /* A choice that rests on preemption has no resources yet, and Slurm takes that start back. */
    if (result != SLURM_SUCCESS || !job->node_bitmap || !job->job_resrcs || !job->job_resrcs->nodes)
        return result;
    nodes.nodes = xcalloc((size_t)bit_set_count(job->node_bitmap) + 1, sizeof *nodes.nodes);
    list_nodes(job->node_bitmap, &nodes);
    struct job_view view = controller_view(job, nodes.count, nodes.count);
    if (job->time_limit < NO_VAL)
        ends = job->end_time;
    controller_show_waiting(job->job_id, "");
    steering_job_started(&view, nodes, ends);
    xfree(nodes.nodes);
    int64_t took = thread_time_ns() - started;
    steering_count_call(CALL_BEGUN, took, took);
    return result;
}

int select_p_job_fini(job_record_t *job)
{
    struct job_view view = controller_view(job, job->total_nodes, job->total_nodes);
    bool was_preempted = job->preempt_time || (job->job_state & JOB_STATE_BASE) == JOB_PREEMPTED;

    steering_job_ended(&view, was_preempted);
    return stock.job_fini(job);
}
