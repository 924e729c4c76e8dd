/*
 * Jobs whose trees compete, against an integer program that GLPK's glpsol solves exactly.
 *
 * y_r: rail r is used. For its tree k, n_k_v_d: switch v is at depth d; x_k_v_e_d: by its cable end
 * e; z_k_i: the tree has id i; w_k_v_i: it takes that id on v.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "tests/unit/alloc/world.h"

enum {
    MAX_TREES = 8,
    FEW_IDS = 4, /* more ids than this cannot run short here, and are left out of the program */
};

struct program {
    FILE *out;
    const struct checker *checker;
    const struct fabric *fabric;
    enum tree_type type;
    unsigned rails, groups, trees;
    struct members members[MAX_TREES];
    int heights[MAX_TREES];
    int ids;
};

static void put_presence(const struct program *program, unsigned k, uint32_t v)
{
    for (int d = 0; d <= program->heights[k]; d++)
        fprintf(program->out, " + n_%u_%u_%d", k, v, d);
}

static void put_parents(const struct program *program, unsigned k, uint32_t v, int d)
{
    const struct fabric_switch *node = &program->fabric->switches[v];

    for (uint32_t e = 0; e < node->end_count; e++)
        fprintf(program->out, " x_%u_%u_%u_%d - n_%u_%u_%d <= 0\n", k, v, e, d, k,
                node->ends[e].peer, d - 1);
    for (uint32_t e = 0; e < node->end_count; e++)
        fprintf(program->out, " + x_%u_%u_%u_%d", k, v, e, d);
    fprintf(program->out, " - n_%u_%u_%d = 0\n", k, v, d);
}

static void put_tree(const struct program *program, unsigned k)
{
    const struct fabric *fabric = program->fabric;
    unsigned rail = k / program->groups;

    for (uint32_t v = 0; v < fabric->switch_count; v++)
        fprintf(program->out, " + n_%u_%u_0", k, v);
    fprintf(program->out, " - y_%u = 0\n", rail);
    for (uint32_t v = 0; v < fabric->switch_count; v++) {
        for (int d = 1; d <= program->heights[k]; d++)
            put_parents(program, k, v, d);
        put_presence(program, k, v);
        fprintf(program->out, " <= 1\n");
        for (int i = 0; i < program->ids; i++) {
            put_presence(program, k, v);
            fprintf(program->out, " + z_%u_%d - w_%u_%u_%d <= 1\n", k, i, k, v, i);
        }
    }
    for (uint32_t i = 0; i < program->members[k].count; i++) {
        put_presence(program, k, fabric->adapters[program->members[k].adapters[i]].switch_index);
        fprintf(program->out, " - y_%u = 0\n", rail);
    }
    for (int i = 0; i < program->ids; i++)
        fprintf(program->out, " + z_%u_%d", k, i);
    if (program->ids)
        fprintf(program->out, " - y_%u = 0\n", rail);
}

static void put_switch_limits(const struct program *program, uint32_t v)
{
    const struct checked_switch *node = &program->checker->switches[v];
    int room = (100 - node->share) / checker_share(program->checker, program->type);

    if (program->type == TREE_SAT && node->stream_limit - node->streams < room)
        room = node->stream_limit - node->streams;
    for (unsigned k = 0; k < program->trees; k++)
        put_presence(program, k, v);
    fprintf(program->out, " <= %d\n", node->id_limit ? room : 0);
    for (int i = 0; i < program->ids; i++) {
        for (unsigned k = 0; k < program->trees; k++)
            fprintf(program->out, " + w_%u_%u_%d", k, v, i);
        fprintf(program->out, " <= %d\n", 1 - node->id_users[i]);
    }
}

/* Every x of the cable or, with FABRIC_NONE, every x. */
static void put_cable_uses(const struct program *program, uint32_t cable, const char *joint)
{
    for (uint32_t v = 0; v < program->fabric->switch_count; v++) {
        const struct fabric_switch *node = &program->fabric->switches[v];
        for (uint32_t e = 0; e < node->end_count; e++)
            for (unsigned k = 0; k < program->trees; k++)
                for (int d = 1; d <= program->heights[k]; d++)
                    if (cable == FABRIC_NONE || node->ends[e].cable == cable)
                        fprintf(program->out, "%sx_%u_%u_%u_%d", joint, k, v, e, d);
    }
}

static void put_binaries(const struct program *program)
{
    fprintf(program->out, "Binary\n");
    for (unsigned rail = 0; rail < program->rails; rail++)
        fprintf(program->out, " y_%u", rail);
    for (unsigned k = 0; k < program->trees; k++) {
        for (uint32_t v = 0; v < program->fabric->switch_count; v++)
            for (int d = 0; d <= program->heights[k]; d++)
                fprintf(program->out, " n_%u_%u_%d", k, v, d);
        for (int i = 0; i < program->ids; i++)
            fprintf(program->out, " z_%u_%d", k, i);
    }
    put_cable_uses(program, FABRIC_NONE, " ");
    fprintf(program->out, "\nEnd\n");
}

static void put_program(const struct program *program, unsigned wanted, const bool *barred)
{
    fprintf(program->out, "Minimize\n 0 y_0\nSubject To\n");
    for (unsigned rail = 0; rail < program->rails; rail++)
        fprintf(program->out, " + y_%u", rail);
    fprintf(program->out, " = %u\n", wanted);
    for (unsigned k = 0; k < program->trees; k++) {
        put_tree(program, k);
        if (barred[k])
            fprintf(program->out, " y_%u = 0\n", k / program->groups);
    }
    for (uint32_t v = 0; v < program->fabric->switch_count; v++)
        put_switch_limits(program, v);
    for (uint32_t c = 0; program->type == TREE_SAT && c < program->fabric->cable_count; c++) {
        put_cable_uses(program, c, " + ");
        fprintf(program->out, " + 0 y_0 <= %d\n", 1 - program->checker->cable_streams[c]);
    }
    put_binaries(program);
}

enum answer {
    INFEASIBLE,
    FEASIBLE,
    UNDECIDED,
    NO_GLPSOL,
};

static enum answer run_glpsol(FILE *program)
{
    char arguments[][16] = {"glpsol", "--tmlim", "1", "--lp", "/dev/stdin"}, line[256];
    char *argv[] = {arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], NULL};
    posix_spawn_file_actions_t actions;
    enum answer answer = NO_GLPSOL;
    FILE *log = tmpfile();
    pid_t pid;

    if (!log || fseek(program, 0, SEEK_SET) != 0 || posix_spawn_file_actions_init(&actions) != 0)
        fail_msg("cannot write temporary files");
    posix_spawn_file_actions_adddup2(&actions, fileno(program), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDOUT_FILENO);
    if (posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ) == 0) {
        int status;
        assert_true(waitpid(pid, &status, 0) == pid && status == 0);
        answer = UNDECIDED;
    }
    for (rewind(log); fgets(line, sizeof line, log);) {
        if (strstr(line, "HAS NO") && strstr(line, "FEASIBLE SOLUTION"))
            answer = INFEASIBLE;
        if (strstr(line, "INTEGER OPTIMAL SOLUTION FOUND"))
            answer = FEASIBLE;
    }
    posix_spawn_file_actions_destroy(&actions);
    fclose(log);
    return answer;
}

static bool has_busy_member(const struct checker *checker, struct members members)
{
    for (uint32_t i = 0; i < members.count; i++)
        if (checker->adapters[members.adapters[i]].jobs)
            return true;
    return false;
}

static enum answer solve(const struct world *world, const struct alloc_request *request)
{
    const struct checker *checker = &world->checker;
    struct program program = {.out = tmpfile(),
                              .checker = checker,
                              .fabric = world->fabric,
                              .type = request->shape.type,
                              .rails = world->fabric->hosts[0].rail_count,
                              .groups = request->shape.groups};
    bool barred[MAX_TREES] = {0};

    assert_non_null(program.out);
    program.trees = program.rails * program.groups;
    program.ids = checker->switches[0].id_limit <= FEW_IDS ? checker->switches[0].id_limit : 0;
    for (unsigned k = 0; k < program.trees; k++) {
        program.members[k] =
            oracle_members(world->fabric, request, k / program.groups, k % program.groups);
        int lowest = oracle_height(checker, program.members[k], program.type, ORACLE_IDLE);
        barred[k] = lowest == CHECKER_NO_TREE || has_busy_member(checker, program.members[k]);
        program.heights[k] = barred[k] ? 0 : lowest + (int)world->settings.tree_height_slack;
    }
    put_program(&program, request->shape.rails, barred);
    enum answer answer = run_glpsol(program.out);
    for (unsigned k = 0; k < program.trees; k++)
        free(program.members[k].adapters);
    fclose(program.out);
    return answer;
}

/* Whether enough rails fit if each tree is taken by itself, so that only competition can refuse. */
static bool fits_tree_by_tree(const struct world *world, const struct alloc_request *request)
{
    unsigned fitting = 0;

    for (unsigned rail = 0; rail < world->fabric->hosts[0].rail_count; rail++) {
        bool fits = true;
        for (unsigned group = 0; group < request->shape.groups && fits; group++) {
            struct members members = oracle_members(world->fabric, request, rail, group);
            fits = oracle_reason(&world->checker, members, request->shape.type) == REASON_NONE;
            free(members.adapters);
        }
        fitting += fits;
    }
    return fitting >= request->shape.rails;
}

static struct world *draw_regular_world(uint64_t *random, const char *settings)
{
    struct blueprint plan = {.rails = test_random(random, 2, 4), .seed = *random};

    plan.rails_share_leaves = plan.rails > 2 || test_random(random, 0, 1);
    plan.hosts_per_leaf = 3;
    plan.missing_cables = test_random(random, 0, 4);
    if (test_random(random, 0, 2) == 0) {
        plan.shape = SHAPE_HYPERCUBE;
        plan.dimensions = 3;
        plan.parallel = test_random(random, 1, 2);
    } else {
        plan.leaves = test_random(random, 3, 5);
        plan.spines = test_random(random, 3, 5);
    }
    return world_generate(plan, settings);
}

/* Adapters on any leaf and cables at random, so that rails overlap in part and order matters. */
static struct world *draw_tangled_world(uint64_t *random, const char *settings)
{
    unsigned rails = test_random(random, 2, 4), spines = test_random(random, rails, 6);
    struct buffer sketch = {0};

    for (unsigned i = 0; i < 12 * rails; i++)
        buffer_printf(&sketch, "n%u/r%u@%c ", i / rails, i % rails,
                      'A' + test_random(random, 0, 5));
    for (unsigned i = 0; i < 6 * spines; i++)
        if (test_random(random, 0, 3))
            buffer_printf(&sketch, "%c-%c ", 'A' + i / spines, 'S' + i % spines);
    struct world *world = world_sketch(buffer_text(&sketch), settings);
    buffer_free(&sketch);
    return world;
}

static struct world *draw_world(uint64_t *random)
{
    static const char *const scarcities[] = {"", "", "", "switch_capacities=0xd2f2:3:cable",
                                             "per_prio_default_sat_quota=30"};
    unsigned slack = test_random(random, 0, 2) / 2;
    char settings[128];

    snprintf(settings, sizeof settings, "tree_height_slack=%u %s", slack,
             scarcities[test_random(random, 0, COUNT_OF(scarcities) - 1)]);
    return test_random(random, 0, 4) ? draw_tangled_world(random, settings)
                                     : draw_regular_world(random, settings);
}

struct score {
    unsigned refusals, over_budget, undecided;
    unsigned hard_grants; /* that a greedy pass does not find */
};

static bool dry_run(struct world *world, const struct alloc_request *request, bool with_budget)
{
    int64_t usual = world->settings.tree_search_budget;

    world->settings.tree_search_budget = with_budget ? usual : 0;
    refusal_free(&world->refusal);
    bool fits = world_try(world, world->allocator, request);
    world->settings.tree_search_budget = usual;
    return fits;
}

static void compare(struct world *world, const struct alloc_request *request, struct score *score)
{
    if (dry_run(world, request, false) || !fits_tree_by_tree(world, request))
        return;
    bool granted = dry_run(world, request, true);
    enum answer answer = solve(world, request);
    if (answer != UNDECIDED && granted != (answer == FEASIBLE))
        fail_msg("glpsol disagrees; the allocator says: %s",
                 granted ? "granted" : world->refusal.message);
    score->undecided += answer == UNDECIDED;
    score->hard_grants += granted;
    score->refusals += !granted;
    score->over_budget += strstr(world->refusal.message, "budget") != NULL;
}

static void fill_world(struct world *world, uint64_t *random, struct score *score)
{
    for (int job = 0; job < 6; job++) {
        struct strlist hosts = {0};
        struct alloc_request request = {.holder = {.job = "j", .tenant = "a"}, .hosts = &hosts};
        request.shape.type = test_random(random, 0, 5) ? TREE_SAT : TREE_LLT;
        request.shape.groups = test_random(random, 0, 3) ? 1 : 2;
        request.shape.rails = world->fabric->hosts[0].rail_count - test_random(random, 0, 2) / 2;
        test_pick_hosts(random, world->fabric,
                        request.shape.groups * (2 + test_random(random, 0, 3) / 3), &hosts);
        compare(world, &request, score);
        world_reserve(world, &request);
        strlist_free(&hosts);
    }
}

static bool has_glpsol(void)
{
    FILE *trivial = tmpfile();

    if (!trivial)
        fail_msg("cannot write temporary files");
    fprintf(trivial, "Minimize\n x\nSubject To\n x >= 1\nBinary\n x\nEnd\n");
    bool found = run_glpsol(trivial) != NO_GLPSOL;
    fclose(trivial);
    return found;
}

TEST(competing_trees_are_refused_only_if_the_integer_program_has_no_solution)
{
    uint64_t random = test_seed(1);
    struct score score = {0};

    for (unsigned round = 0, rounds = test_rounds(200); round < rounds; round++) {
        struct world *world = draw_world(&random);
        fill_world(world, &random, &score);
        world_free(world);
    }
    print_message("%u refusals (%u over budget), %u grants beyond greedy; glpsol gave up on %u\n",
                  score.refusals, score.over_budget, score.hard_grants, score.undecided);
    assert_true(score.refusals > 0 && score.hard_grants > 0);
    assert_true(score.undecided * 4 < score.refusals + score.hard_grants);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(competing_trees_are_refused_only_if_the_integer_program_has_no_solution),
    };

    if (has_glpsol())
        return cmocka_run_group_tests(tests, NULL, NULL);
    puts("skipped: glpsol, from GLPK, is not installed");
    return 77;
}
