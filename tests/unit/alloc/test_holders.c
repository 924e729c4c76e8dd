/*
 * A refusal's holders are put to the test: they are taken out of the ledger, and the job asks
 * again. SHARP_TEST_SEED and SHARP_TEST_ROUNDS vary the run.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "tests/unit/alloc/world.h"

enum {
    MAX_JOBS = 256,
    /* With up to this many holders, every subset of them is tried. */
    MAX_EXHAUSTED = 7,
};

struct job {
    char name[16];
    struct holding *holding;
    bool is_lifted;
};

struct trial {
    uint64_t random;
    struct world *world;
    struct job jobs[MAX_JOBS];
    unsigned job_count, serial;
    const struct alloc_request *request;
};

/* Counts of refusals. */
static struct tally {
    unsigned refused, full, several, unchecked, partial;
    unsigned not_enough, with_bystander, without_helper, wrong_time;
} tally;

static unsigned pick(struct trial *trial, unsigned low, unsigned high)
{
    return test_random(&trial->random, low, high);
}

static void set_lifted(struct trial *trial, struct job *job, bool is_lifted)
{
    if (is_lifted && !job->is_lifted)
        allocator_lift(trial->world->allocator, job->holding);
    else if (!is_lifted && job->is_lifted)
        allocator_enter(trial->world->allocator, job->holding, false);
    job->is_lifted = is_lifted;
}

/* Whether the request is granted without the lifted jobs, which are then put back. */
static bool is_granted(struct trial *trial)
{
    struct policy policy = world_policy(trial->world, trial->world->allocator);
    struct alloc_request request = *trial->request;
    struct refusal refusal = {0};

    request.unexplained = true;
    struct holding *holding = policy_try(&policy, &request, &refusal);
    holding_free(holding);
    refusal_free(&refusal);
    for (unsigned i = 0; i < trial->job_count; i++)
        set_lifted(trial, &trial->jobs[i], false);
    return holding != NULL;
}

static bool is_named(const struct trial *trial, const struct job *job)
{
    return refusal_blames(&trial->world->refusal, "", job->name);
}

/* Whether each of them, added to some set of the others that is not enough, makes it enough. */
static bool all_help(struct trial *trial, struct job **named, unsigned count)
{
    bool is_enough[1 << MAX_EXHAUSTED];
    unsigned helping = 0;

    for (unsigned set = 0; set < 1U << count; set++) {
        for (unsigned i = 0; i < count; i++)
            set_lifted(trial, named[i], set >> i & 1);
        is_enough[set] = is_granted(trial);
        for (unsigned i = 0; i < count; i++)
            if (is_enough[set] && !is_enough[set & ~(1U << i)])
                helping |= 1U << i;
    }
    return helping == (1U << count) - 1;
}

static bool is_granted_at(struct trial *trial, int64_t time)
{
    for (unsigned i = 0; i < trial->job_count; i++)
        set_lifted(trial, &trial->jobs[i], holding_holder(trial->jobs[i].holding)->ends <= time);
    return is_granted(trial);
}

static void check_holders(struct trial *trial)
{
    const struct refusal *refusal = &trial->world->refusal;
    struct job *named[MAX_JOBS];
    unsigned count = 0;

    if (!refusal->contended) {
        tally.with_bystander += refusal->holders.count > 0;
        return;
    }
    tally.refused++;
    tally.full += refusal->reason == REASON_SWITCH_FULL;
    tally.several += refusal->holders.count > 1;
    for (struct job *job = trial->jobs; job < trial->jobs + trial->job_count; job++) {
        set_lifted(trial, job, is_named(trial, job));
        if (job->is_lifted)
            named[count++] = job;
    }
    tally.not_enough += !is_granted(trial);
    if (strstr(refusal->message, "not all of those")) {
        tally.unchecked++;
        return;
    }
    /* Under a limit, each job that counts brings the job closer to it. */
    if (count <= MAX_EXHAUSTED && refusal->reason != REASON_TENANT_LIMIT)
        tally.with_bystander += !all_help(trial, named, count);
    bool lacks_helper = false;
    for (struct job *job = trial->jobs; job < trial->jobs + trial->job_count; job++) {
        if (is_named(trial, job))
            continue;
        set_lifted(trial, job, true);
        lacks_helper |= is_granted(trial);
    }
    if (strstr(refusal->message, "might do instead"))
        tally.partial++;
    else
        tally.without_helper += lacks_helper;
    int64_t time = refusal_clears_at(refusal, REFUSAL_FULL);
    tally.wrong_time += !is_granted_at(trial, time) || is_granted_at(trial, time - 1);
}

static void ask(struct trial *trial, struct shape shape, const struct strlist *hosts)
{
    static const char *const tenants[] = {"red", "green", "blue"};
    struct job *job = &trial->jobs[trial->job_count];
    struct alloc_request request = {.holder.job = job->name, .shape = shape, .hosts = hosts};

    snprintf(job->name, sizeof job->name, "%u", trial->serial++);
    request.holder.tenant = tenants[pick(trial, 0, 2)];
    request.holder.ends = pick(trial, 1, 1000);
    trial->request = &request;
    job->holding = world_reserve(trial->world, &request);
    if (job->holding)
        trial->job_count++;
    else
        check_holders(trial);
    trial->request = NULL;
}

static void end_a_job(struct trial *trial)
{
    unsigned position = pick(trial, 0, trial->job_count - 1);

    world_release(trial->world, trial->jobs[position].holding);
    trial->jobs[position] = trial->jobs[--trial->job_count];
}

static void end_trial(struct trial *trial)
{
    while (trial->job_count)
        end_a_job(trial);
    assert_true(allocator_is_empty(trial->world->allocator));
    world_free(trial->world);
}

static void assert_tally_is_clean(void)
{
    struct tally seen = tally;

    tally = (struct tally){0};
    print_message(
        "%u refusals (%u switch_full, %u with several holders, %u unchecked, %u partial): %u not "
        "enough, %u with a bystander, %u without a helper, %u at a wrong time\n",
        seen.refused, seen.full, seen.several, seen.unchecked, seen.partial, seen.not_enough,
        seen.with_bystander, seen.without_helper, seen.wrong_time);
    assert_true(seen.full > 0 && seen.several > 0);
    assert_int_equal(seen.not_enough + seen.with_bystander + seen.without_helper + seen.wrong_time,
                     0);
    assert_true((seen.unchecked + seen.partial) * 20 <= seen.refused);
}

static struct world *draw_world(struct trial *trial, unsigned round)
{
    struct blueprint plan = {.shape = (enum fabric_shape)(round % (SHAPE_HYPERCUBE + 1))};
    struct buffer text = {0};

    plan.device_id = pick(trial, 0, 2) ? DEVICE_QUANTUM2 : DEVICE_QUANTUM;
    plan.rails = pick(trial, 1, 3);
    plan.hosts = plan.shape == SHAPE_SUPERPOD ? pick(trial, 65, 100) : pick(trial, 25, 40);
    plan.missing_cables = pick(trial, 0, 6);
    plan.missing_aggregation_nodes = pick(trial, 0, 3) / 2;
    plan.seed = pick(trial, 0, 1000000);
    if (plan.shape != SHAPE_SUPERPOD) {
        plan.hosts_per_leaf = pick(trial, 2, 4);
        plan.rails_share_leaves = pick(trial, 0, 1);
        plan.parallel = pick(trial, 1, 2);
    }
    if (plan.shape != SHAPE_SUPERPOD && plan.shape != SHAPE_HYPERCUBE) {
        plan.spines = pick(trial, 2, 4);
        plan.levels = plan.shape == SHAPE_FAT_TREE ? pick(trial, 2, 3) : 0;
        plan.leaves_per_pod = plan.levels == 2 ? 0 : 3;
    }
    buffer_printf(&text, "%s", world_modes[pick(trial, 0, 3)]);
    buffer_printf(&text, " tree_height_slack=%u", pick(trial, 0, 4) / 2);
    buffer_printf(&text, " reservation_max_jobs_per_hca=%u", pick(trial, 0, 2));
    if (pick(trial, 0, 3) == 0)
        buffer_printf(&text, " tenant_max_jobs=%u tenant_max_jobs.red=1", pick(trial, 2, 4));
    if (pick(trial, 0, 3) == 0)
        buffer_printf(&text, " app_resources_default_limit=%u", pick(trial, 2, 8));
    if (pick(trial, 0, 2) == 0)
        buffer_printf(&text, " switch_capacities=0xd2f2:%u:cable", pick(trial, 2, 4));
    if (pick(trial, 0, 2) == 0)
        buffer_printf(&text, " per_prio_default_sat_quota=%u", pick(trial, 10, 50));
    struct world *world = world_generate(plan, buffer_text(&text));
    buffer_free(&text);
    return world;
}

TEST(the_holders_are_those_whose_end_helps_on_damaged_fabrics)
{
    uint64_t seed = test_seed(1);

    for (unsigned round = 0, rounds = test_rounds(60); round < rounds; round++) {
        struct trial trial = {.random = seed * 1000003 + round * UINT64_C(0x9e3779b97f4a7c15)};
        trial.world = draw_world(&trial, round);
        for (unsigned step = 0; step < 50; step++) {
            struct shape shape = {.type = (enum tree_type)pick(&trial, 0, 2), .groups = 1};
            struct strlist hosts = {0};
            shape.rails = pick(&trial, 0, trial.world->fabric->hosts[0].rail_count);
            if (pick(&trial, 0, 4) == 0)
                shape.groups = 2;
            if (trial.job_count && pick(&trial, 0, 5) == 0)
                end_a_job(&trial);
            test_pick_hosts(&trial.random, trial.world->fabric, shape.groups * pick(&trial, 2, 4),
                            &hosts);
            ask(&trial, shape, &hosts);
            strlist_free(&hosts);
        }
        end_trial(&trial);
    }
    assert_tally_is_clean();
}

static struct world *load_selene(void)
{
    const char *data = getenv("SHARP_TEST_DATA");
    char path[1024], setting[1100];

    snprintf(path, sizeof path, "%s/fabrics/selene-compute.ibnetdiscover", data ? data : "");
    if (!data || access(path, R_OK) < 0)
        return NULL;
    snprintf(setting, sizeof setting, "topology_file=%s", path);
    return world_load(setting);
}

static bool is_busy(const struct trial *trial, const char *host)
{
    for (unsigned i = 0; i < trial->job_count; i++)
        if (strlist_contains(&holding_placement(trial->jobs[i].holding)->hosts, host))
            return true;
    return false;
}

/* As Slurm does, it gives each job idle nodes that are next to each other where it can. */
TEST(the_holders_are_those_whose_end_helps_on_selene)
{
    struct trial trial = {.random = test_seed(1), .world = load_selene()};

    if (!trial.world) {
        print_message("no public fabrics and traces: set SHARP_TEST_DATA\n");
        skip();
        return;
    }
    const struct fabric *fabric = trial.world->fabric;
    for (unsigned step = 0, steps = 10 * test_rounds(60); step < steps; step++) {
        struct shape shape = {.type = pick(&trial, 0, 2) ? TREE_SAT : TREE_LLT, .groups = 1};
        unsigned wanted = 2U << pick(&trial, 0, 4);
        struct strlist hosts = {0};
        for (uint32_t i = pick(&trial, 0, fabric->host_count - 1);
             i < fabric->host_count && hosts.count < wanted; i++)
            if (fabric->hosts[i].rail_count == 8 && !is_busy(&trial, fabric->hosts[i].name))
                strlist_add(&hosts, fabric->hosts[i].name);
        if (trial.job_count && pick(&trial, 0, 3) == 0)
            end_a_job(&trial);
        if (hosts.count > 1)
            ask(&trial, shape, &hosts);
        strlist_free(&hosts);
    }
    end_trial(&trial);
    assert_tally_is_clean();
}

TEST(a_low_latency_tree_beside_the_streaming_one_is_no_holder)
{
    struct world *world = world_sketch("A=0xd2f0 n1@A n2@A n3@A n4@A n5@A n6@A", "");

    world_grant(world, "1", "n[1-2]", "sat");
    world_grant(world, "2", "n[3-4]", "llt");
    world_refuse(world, "3", "n[5-6]", "sat", REASON_SWITCH_FULL);
    assert_int_equal(world->refusal.holders.count, 1);
    assert_true(refusal_blames(&world->refusal, "", "1"));
    world_free(world);
}

static bool reserve_as(struct world *world, struct holder holder, const char *list)
{
    struct strlist hosts = {0};

    assert_int_equal(hostlist_expand(list, &hosts, NULL), 0);
    struct alloc_request request = {.holder = holder, .hosts = &hosts};
    bool is_granted = world_reserve(world, &request) != NULL;
    strlist_free(&hosts);
    return is_granted;
}

static struct holder job_of(const char *cluster, const char *job, const char *account)
{
    return (struct holder){.cluster = cluster, .job = job, .user = job, .account = account};
}

#define ONE_LEAF "n1@A n2@A n3@A n4@A n5@A n6@A n7@A n8@A"

TEST(a_job_that_must_end_anyway_spares_the_others_under_a_limit)
{
    struct world *world = world_sketch(ONE_LEAF, "tenant_max_jobs=2");

    assert_true(reserve_as(world, job_of("c", "1", "a"), "n[1-2]"));
    assert_true(reserve_as(world, job_of("c", "2", "a"), "n[3-4]"));
    assert_true(reserve_as(world, job_of("c", "3", "b"), "n[5-6]"));
    assert_false(reserve_as(world, job_of("c", "4", "a"), "n[4-5]"));
    assert_int_equal(world->refusal.reason, REASON_TENANT_LIMIT);
    assert_int_equal(world->refusal.holders.count, 2);
    assert_false(refusal_blames(&world->refusal, "c", "1"));
    world_free(world);
}

static bool is_job_2(const void *unused, const struct holder *holder)
{
    (void)unused;
    return !strcmp(holder->job, "2");
}

TEST(a_job_that_can_be_preempted_is_the_first_to_make_room)
{
    struct world *world = world_sketch(ONE_LEAF, "switch_capacities=0xd2f2:2:cable");
    struct strlist hosts = {0};
    struct alloc_request request = {.hosts = &hosts, .can_preempt = is_job_2};

    assert_true(reserve_as(world, (struct holder){.job = "1", .ends = 100}, "n[1-2]"));
    assert_true(reserve_as(world, (struct holder){.job = "2", .ends = 200}, "n[3-4]"));
    assert_false(reserve_as(world, (struct holder){.job = "3"}, "n[5-6]"));
    assert_int_equal(world->refusal.clears_at, 100);
    assert_int_equal(hostlist_expand("n[5-6]", &hosts, NULL), 0);
    assert_false(world_try(world, world->allocator, &request));
    assert_string_equal(world->refusal.holders.items[0], "/2");
    strlist_free(&hosts);
    world_free(world);
}

TEST(a_task_goes_by_the_name_that_squeue_gives_it)
{
    struct world *world = world_sketch(ONE_LEAF, "");
    struct holder task = job_of("c", "31", "a");

    task.alias = "29_1";
    assert_true(reserve_as(world, task, "n[1-2]"));
    assert_true(reserve_as(world, job_of("c", "40", "b"), "n[3-4]"));
    assert_false(reserve_as(world, job_of("c", "41", "a"), "n[2-3]"));
    assert_string_equal(world->refusal.tenant_message,
                        "n2 mlx5_0 serves job 29_1 (limit 1); also in the way: another tenant");
    assert_true(refusal_blames(&world->refusal, "c", "31"));
    world_free(world);
}

TEST(accounts_of_one_name_in_two_clusters_share_only_a_limit_that_names_them)
{
    struct world *world = world_sketch(ONE_LEAF, "tenant_max_jobs=1 tenant_max_jobs.b=1");

    assert_true(reserve_as(world, job_of("east", "1", "a"), "n[1-2]"));
    assert_false(reserve_as(world, job_of("west", "2", "a"), "n[2-3]"));
    assert_string_equal(world->refusal.tenant_message, "n2 mlx5_0 serves another tenant (limit 1)");
    assert_true(reserve_as(world, job_of("west", "3", "a"), "n[3-4]"));
    assert_true(reserve_as(world, job_of("east", "4", "b"), "n[5-6]"));
    assert_false(reserve_as(world, job_of("west", "5", "b"), "n[7-8]"));
    assert_int_equal(world->refusal.reason, REASON_TENANT_LIMIT);
    assert_int_equal(world->refusal.tenant_holders.count, 0);
    world_free(world);
}

TEST(a_job_that_waits_for_one_clusters_limit_takes_nothing_of_anothers)
{
    struct world *world = world_sketch(ONE_LEAF, "tenant_max_jobs=1");
    struct policy policy = world_policy(world, world->allocator);
    struct strlist hosts = {0};
    struct queue_claim claim = {.trees = 1};
    struct decision decision;

    assert_true(reserve_as(world, job_of("east", "1", "a"), "n[1-2]"));
    assert_int_equal(hostlist_expand("n[3-4]", &hosts, NULL), 0);
    struct alloc_request request = {.holder = job_of("east", "2", "a"), .hosts = &hosts};
    decision_begin(&decision, &policy, &request, NULL);
    decision_search(&decision, world->allocator);
    decision_finish(&decision, NULL, NULL);
    memcpy(claim.limit, decision.limit, sizeof claim.limit);
    decision_free(&decision);
    request.holder.cluster = "west";
    decision_begin(&decision, &policy, &request, &claim);
    assert_true(*claim.limit && decision.allowance.now > 0);
    strlist_free(&hosts);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_holders_are_those_whose_end_helps_on_damaged_fabrics),
        cmocka_unit_test(the_holders_are_those_whose_end_helps_on_selene),
        cmocka_unit_test(a_low_latency_tree_beside_the_streaming_one_is_no_holder),
        cmocka_unit_test(a_job_that_must_end_anyway_spares_the_others_under_a_limit),
        cmocka_unit_test(a_job_that_can_be_preempted_is_the_first_to_make_room),
        cmocka_unit_test(a_task_goes_by_the_name_that_squeue_gives_it),
        cmocka_unit_test(accounts_of_one_name_in_two_clusters_share_only_a_limit_that_names_them),
        cmocka_unit_test(a_job_that_waits_for_one_clusters_limit_takes_nothing_of_anothers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
