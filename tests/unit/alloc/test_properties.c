/* Random jobs on random, damaged fabrics. SHARP_TEST_SEED and SHARP_TEST_ROUNDS vary the run. */
#include <stdio.h>
#include <stdlib.h>

#include "common/buffer.h"
#include "tests/unit/alloc/world.h"

enum {
    STEPS = 80,
    TENANTS = 3,
};

static const char *const tenants[TENANTS] = {"@red", "@green", "@blue"};

struct job {
    char name[24]; /* begins with its tenant's */
    const char *tenant;
    struct holding *holding;
};

struct trial {
    uint64_t random;
    struct blueprint blueprint;
    struct buffer settings;
    struct world *world;
    struct allocator *idle;
    struct job jobs[STEPS];
    unsigned job_count, serial;
};

/* What the rounds came across, so that none of the checks is idle. */
static struct {
    unsigned reasons[REASON_COUNT], hints, rebuilt, lost;
} seen;

static unsigned pick(struct trial *trial, unsigned low, unsigned high)
{
    return test_random(&trial->random, low, high);
}

static void draw_fabric(struct trial *trial, enum fabric_shape shape)
{
    static const uint16_t devices[] = {DEVICE_QUANTUM2, DEVICE_QUANTUM2,  DEVICE_QUANTUM2,
                                       DEVICE_QUANTUM3, DEVICE_QUANTUM,   DEVICE_QUANTUM,
                                       DEVICE_QUANTUM2, DEVICE_SWITCH_IB2};
    struct blueprint *plan = &trial->blueprint;

    *plan = (struct blueprint){.shape = shape, .device_id = devices[pick(trial, 0, 7)]};
    plan->rails = pick(trial, 1, 4);
    plan->hosts = shape == SHAPE_SUPERPOD ? pick(trial, 65, 100) : pick(trial, 25, 40);
    plan->missing_cables = pick(trial, 0, 6);
    plan->missing_aggregation_nodes = pick(trial, 0, 3) / 2;
    plan->seed = pick(trial, 0, 1000000);
    if (shape == SHAPE_SUPERPOD)
        return;
    plan->hosts_per_leaf = pick(trial, 2, 4);
    plan->rails_share_leaves = pick(trial, 0, 1);
    plan->parallel = pick(trial, 1, 2);
    if (shape == SHAPE_HYPERCUBE)
        return;
    plan->spines = pick(trial, 2, 4);
    plan->levels = shape == SHAPE_FAT_TREE ? pick(trial, 2, 3) : 0;
    plan->leaves_per_pod = plan->levels == 2 ? 0 : 3;
}

static void draw_settings(struct trial *trial, const char *mode)
{
    struct buffer *text = &trial->settings;

    buffer_printf(text, "%s tree_height_slack=%u", mode, pick(trial, 0, 4) / 2);
    buffer_printf(text, " reservation_max_jobs_per_hca=%u", pick(trial, 0, 2));
    if (pick(trial, 0, 3) == 0)
        buffer_printf(text, " tenant_max_jobs=%u tenant_max_jobs.@red=1", pick(trial, 2, 4));
    if (pick(trial, 0, 3) == 0)
        buffer_printf(text, " app_resources_default_limit=%u", pick(trial, 2, 8));
    if (pick(trial, 0, 2) == 0)
        buffer_printf(text, " switch_capacities=0xd2f2:%u:cable", pick(trial, 2, 4));
    if (pick(trial, 0, 2) == 0)
        buffer_printf(text, " per_prio_default_sat_quota=%u", pick(trial, 10, 50));
    if (pick(trial, 0, 3) == 0)
        buffer_printf(text, " max_trees_to_build=%u", pick(trial, 1, 12));
}

static unsigned wanted_rails(const struct trial *trial, const struct shape *shape)
{
    return shape->rails ? shape->rails : trial->blueprint.rails;
}

static bool exceeds_tenant_limits(const struct trial *trial, const struct alloc_request *request)
{
    const struct settings *settings = &trial->world->settings;
    int64_t job_limit = tenant_limit_for(&settings->tenant_max_jobs, request->holder.tenant);
    int64_t tree_limit = settings->app_resources_default_limit.everyone;
    int64_t jobs = 1, trees = wanted_rails(trial, &request->shape) * request->shape.groups;

    for (const struct job *job = trial->jobs; job < trial->jobs + trial->job_count; job++) {
        jobs += job->tenant == request->holder.tenant;
        trees +=
            job->tenant == request->holder.tenant ? holding_placement(job->holding)->tree_count : 0;
    }
    return (job_limit && jobs > job_limit) || (tree_limit && trees > tree_limit);
}

struct verdict {
    enum reason first;   /* of any tree, taken by itself */
    unsigned free_rails; /* on which each tree, taken by itself, fits */
    int lowest;          /* of the first tree */
};

static struct verdict consult_oracle(const struct trial *trial, const struct alloc_request *request,
                                     enum tree_type type)
{
    const struct checker *checker = &trial->world->checker;
    struct verdict verdict = {.first = REASON_COUNT};

    for (unsigned rail = 0; rail < trial->blueprint.rails; rail++) {
        bool fits = true;
        for (unsigned group = 0; group < request->shape.groups; group++) {
            struct members members = oracle_members(checker->fabric, request, rail, group);
            enum reason reason = oracle_reason(checker, members, type);
            fits &= reason == REASON_NONE;
            verdict.first = reason && reason < verdict.first ? reason : verdict.first;
            if (rail == 0 && group == 0)
                verdict.lowest = oracle_height(checker, members, type, ORACLE_ALL);
            free(members.adapters);
        }
        verdict.free_rails += fits;
    }
    return verdict;
}

static void expect_reason(const struct trial *trial, enum reason reason)
{
    const struct refusal *refusal = &trial->world->refusal;

    if (refusal->reason != reason)
        fail_msg("with %s, expected %s, got %s: %s", buffer_text(&trial->settings),
                 reason_word(reason), reason_word(refusal->reason), refusal->message);
}

/* The verdicts are for the first type tried and the last. */
static void check_against_oracle(const struct trial *trial, const struct alloc_request *request,
                                 const struct verdict verdicts[2], const struct holding *holding)
{
    const struct refusal *refusal = &trial->world->refusal;
    bool one_tree = wanted_rails(trial, &request->shape) * request->shape.groups == 1;

    if (holding && one_tree) {
        const struct placement *placement = holding_placement(holding);
        bool fell_back = request->shape.type == TREE_ANY && placement->type == TREE_LLT;
        assert_int_equal(fell_back, verdicts[0].free_rails == 0);
        if (trial->blueprint.rails == 1)
            assert_int_equal(checker_height(placement->trees), verdicts[fell_back].lowest);
    } else if (!holding && one_tree) {
        assert_int_equal(verdicts[0].free_rails + verdicts[1].free_rails, 0);
        expect_reason(trial, verdicts[0].first);
    } else if (!holding && verdicts[0].first <= REASON_SWITCH_FULL) {
        expect_reason(trial, verdicts[0].first);
    } else if (!holding) {
        assert_in_range(refusal->reason, REASON_SWITCH_FULL, REASON_NO_LINKS);
    }
}

/* It asks a snapshot, which must answer as its original does. */
static bool would_fit(struct world *world, struct allocator *allocator, struct allocator *snapshot,
                      const struct alloc_request *request)
{
    struct policy policy = world_policy(world, allocator);
    struct decision decision;

    assert_int_equal(snapshot_refresh(snapshot), 0);
    decision_begin(&decision, &policy, request, NULL);
    decision_search(&decision, snapshot);
    bool fits = decision.proposal.holding != NULL;
    decision_free(&decision);
    return fits;
}

static bool would_fit_now(struct trial *trial, const struct alloc_request *request)
{
    if (!trial->world->snapshot)
        trial->world->snapshot = allocator_snapshot(trial->world->allocator);
    return would_fit(trial->world, trial->world->allocator, trial->world->snapshot, request);
}

static bool would_fit_when_idle(struct trial *trial, const struct alloc_request *request)
{
    struct allocator *snapshot = allocator_snapshot(trial->idle);
    bool fits = would_fit(trial->world, trial->idle, snapshot, request);

    allocator_free(snapshot);
    return fits;
}

static void check_hints(struct trial *trial, const struct alloc_request *request)
{
    const char *message = trial->world->refusal.message, *rails = strstr(message, "; rails=");
    struct alloc_request fewer = *request, low_latency = *request;

    low_latency.shape.type = TREE_LLT;
    if (strstr(message, "llt would fit"))
        assert_true(would_fit_now(trial, &low_latency));
    if (!rails)
        return;
    fewer.shape.rails = (unsigned)strtoul(strchr(rails, '=') + 1, NULL, 10);
    assert_true(would_fit_now(trial, &fewer));
    assert_true(4 * fewer.shape.rails >= 3 * trial->blueprint.rails);
    seen.hints++;
}

static void check_refusal(struct trial *trial, const struct alloc_request *request)
{
    const struct refusal *refusal = &trial->world->refusal;
    size_t holders = 0, own = 0;

    for (size_t i = 0; i < TENANTS; i++)
        if (tenants[i] != request->holder.tenant && strstr(refusal->tenant_message, tenants[i]))
            fail_msg("%s is told: %s", request->holder.tenant, refusal->tenant_message);
    for (const struct job *job = trial->jobs; job < trial->jobs + trial->job_count; job++) {
        bool holds = refusal_blames(refusal, "", job->name);
        bool is_own = holds && job->tenant == request->holder.tenant;
        assert_int_equal(
            refusal_blames(&(struct refusal){.holders = refusal->tenant_holders}, "", job->name),
            is_own);
        holders += holds;
        own += is_own;
    }
    assert_int_equal(refusal->holders.count, holders);
    assert_int_equal(refusal->tenant_holders.count, own);
    assert_int_equal(refusal->contended, would_fit_when_idle(trial, request));
    if (strstr(refusal->message, REFUSAL_FINAL))
        assert_false(refusal->contended);
    if (refusal->contended && holders == 0 && !request->shape.rails)
        fail_msg("no holder is named: %s", refusal->message);
    if (strstr(refusal->message, "jobs;") || strstr(refusal->message, "jobs ("))
        assert_int_equal(refusal->reason, REASON_TENANT_LIMIT);
    check_hints(trial, request);
}

static struct holding *reserve_and_check(struct trial *trial, const struct alloc_request *request)
{
    struct world *world = trial->world;
    enum tree_type type = request->shape.type;
    struct verdict verdicts[] = {
        consult_oracle(trial, request, type == TREE_ANY ? TREE_SAT : type),
        consult_oracle(trial, request, type == TREE_ANY ? TREE_LLT : type)};
    bool over_limit = exceeds_tenant_limits(trial, request);
    bool foreseen = would_fit_now(trial, request);
    struct holding *holding = world_reserve(world, request);

    seen.reasons[holding ? REASON_NONE : world->refusal.reason]++;
    assert_int_equal(holding != NULL, foreseen);
    assert_int_equal(world->refusal.reason == REASON_TENANT_LIMIT, over_limit);
    if (!over_limit && world->settings.dynamic_tree_allocation)
        check_against_oracle(trial, request, verdicts, holding);
    if (!holding)
        check_refusal(trial, request);
    return holding;
}

static void start_job(struct trial *trial)
{
    struct job *job = &trial->jobs[trial->job_count];
    struct strlist hosts = {0};
    struct alloc_request request = {.holder.job = job->name, .hosts = &hosts};

    request.holder.tenant = job->tenant = tenants[pick(trial, 0, TENANTS - 1)];
    snprintf(job->name, sizeof job->name, "%s%u", job->tenant, trial->serial++);
    request.shape.type = pick(trial, 0, 1) ? TREE_SAT : (enum tree_type)pick(trial, 0, 2);
    request.shape.rails = pick(trial, 0, trial->blueprint.rails);
    request.shape.groups = pick(trial, 0, 4) ? 1 : 2;
    test_pick_hosts(&trial->random, trial->world->fabric, request.shape.groups * pick(trial, 2, 4),
                    &hosts);
    job->holding = reserve_and_check(trial, &request);
    trial->job_count += job->holding != NULL;
    strlist_free(&hosts);
}

static void end_job(struct trial *trial, unsigned position)
{
    world_release(trial->world, trial->jobs[position].holding);
    trial->jobs[position] = trial->jobs[--trial->job_count];
}

static void shrink_job(struct trial *trial, struct holding *holding)
{
    const struct placement *placement = holding_placement(holding);
    size_t before = placement->hosts.count;
    char host[32];

    if (before == 0)
        return;
    snprintf(host, sizeof host, "%s", placement->hosts.items[pick(trial, 0, (unsigned)before - 1)]);
    assert_true(world_drop_host(trial->world, holding, host));
    assert_false(world_drop_host(trial->world, holding, host));
    assert_int_equal(placement->hosts.count, before - 1);
    for (const struct tree *tree = placement->trees;
         tree < placement->trees + placement->tree_count; tree++) {
        const struct fabric *fabric = trial->world->fabric;
        for (uint32_t i = 0; i < tree->member_count; i++) {
            uint32_t owner =
                fabric->adapters[fabric_find_adapter(fabric, tree->members[i].guid)].host;
            assert_string_equal(fabric->hosts[owner].name,
                                placement->hosts.items[tree->members[i].host]);
        }
    }
}

static void repair_job(struct world *world, struct holding *holding, const struct placement *before)
{
    const struct placement *after = holding_placement(holding);
    struct repair repair;
    unsigned broken = 0;

    assert_int_equal(allocator_repair(world->allocator, holding, &repair), 0);
    for (uint32_t i = 0; i < before->tree_count; i++) {
        bool kept = false;
        for (uint32_t j = 0; j < after->tree_count; j++)
            kept |= trees_equal(&before->trees[i], &after->trees[j]);
        assert_int_equal(kept, checker_is_intact(&world->checker, &before->trees[i]));
        broken += !kept;
    }
    assert_int_equal(repair.rebuilt + repair.lost, broken);
    assert_int_equal(after->tree_count, before->tree_count - repair.lost);
    checker_add(&world->checker, after, false);
    seen.rebuilt += repair.rebuilt;
    seen.lost += repair.lost;
}

static void start_world(struct trial *trial)
{
    trial->world = world_generate(trial->blueprint, buffer_text(&trial->settings));
    trial->idle = allocator_create(trial->world->fabric, &trial->world->settings, NULL);
    assert_non_null(trial->idle);
}

/* As the daemon does when it starts on a fabric whose damage has moved. */
static void change_fabric(struct trial *trial)
{
    struct holding *old_holdings[STEPS];
    struct world *old = trial->world;
    unsigned count = trial->job_count;

    allocator_free(trial->idle);
    trial->blueprint.seed++;
    start_world(trial);
    for (unsigned i = 0; i < count; i++) {
        struct job *job = &trial->jobs[i];
        struct placement stored =
            placement_by_way_of_text(holding_placement(old_holdings[i] = job->holding));
        unsigned missing, broken = 0;
        for (uint32_t j = 0; j < stored.tree_count; j++)
            broken += !checker_is_intact(&trial->world->checker, &stored.trees[j]);
        job->holding = allocator_restore(trial->world->allocator,
                                         &(struct holder){.job = job->name, .tenant = job->tenant},
                                         &stored, &missing);
        assert_int_equal(missing > 0, broken > 0);
    }
    for (unsigned i = 0; i < count; i++)
        repair_job(trial->world, trial->jobs[i].holding, holding_placement(old_holdings[i]));
    world_free(old);
}

static void run_trial(struct trial *trial)
{
    start_world(trial);
    for (unsigned step = 0; step < STEPS; step++) {
        unsigned action = pick(trial, 0, 9), jobs = trial->job_count;
        if (step == STEPS / 2)
            change_fabric(trial);
        else if (jobs == 0 || action >= 3)
            start_job(trial);
        else if (action == 0)
            shrink_job(trial, trial->jobs[pick(trial, 0, jobs - 1)].holding);
        else
            end_job(trial, pick(trial, 0, jobs - 1));
    }
    assert_int_equal(allocator_is_empty(trial->world->allocator), trial->job_count == 0);
    while (trial->job_count > 0)
        end_job(trial, 0);
    assert_true(allocator_is_empty(trial->world->allocator));
    assert_true(allocator_is_empty(trial->idle));
    allocator_free(trial->idle);
    world_free(trial->world);
    buffer_free(&trial->settings);
}

TEST(every_rule_holds_on_every_shape_in_every_mode)
{
    uint64_t seed = test_seed(1);

    for (unsigned round = 0, rounds = test_rounds(300); round < rounds; round++) {
        struct trial trial = {.random = seed * 1000003 + round * UINT64_C(0x9e3779b97f4a7c15)};
        draw_fabric(&trial, (enum fabric_shape)(round % (SHAPE_HYPERCUBE + 1)));
        draw_settings(&trial, world_modes[round % COUNT_OF(world_modes)]);
        run_trial(&trial);
    }
    for (enum reason reason = REASON_TENANT_LIMIT; reason <= REASON_NO_LINKS; reason++) {
        print_message("%s %u, ", reason_word(reason), seen.reasons[reason]);
        assert_true(seen.reasons[reason] > 0);
    }
    print_message("granted %u, hints %u, rebuilt %u, lost %u\n", seen.reasons[REASON_NONE],
                  seen.hints, seen.rebuilt, seen.lost);
    assert_true(seen.reasons[REASON_NONE] && seen.hints && seen.rebuilt && seen.lost);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rule_holds_on_every_shape_in_every_mode),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
