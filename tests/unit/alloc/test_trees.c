/* Which trees are granted. The world's checker validates each one besides. */
#include <stdio.h>

#include "tests/unit/alloc/world.h"

#define FOUR_HOSTS "n1@A n2@B n3@A n4@B "

static const struct tree *first_tree(const struct holding *holding)
{
    return holding_placement(holding)->trees;
}

TEST(free_cables_scattered_over_static_trees_still_make_a_tree)
{
    /* Each static tree has one cable to each leaf. Jobs take A's of the first, and C's of the
     * other. */
    const char *sketch = "a1@A a2@A b1@B b2@B c1@C c2@C d1@D d2@D A-S A-S B-S B-S C-S C-S D-S D-S";

    for (int dynamic = 0; dynamic <= 1; dynamic++) {
        struct world *world = world_sketch(
            sketch, dynamic ? "" : "dynamic_tree_allocation=FALSE max_trees_to_build=2");
        world_grant(world, "1", "a1,b1", "sat");
        struct holding *brief = world_grant(world, "2", "c1,d1", "sat");
        world_grant(world, "3", "c2,d2", "sat");
        world_release(world, brief);
        assert_int_equal(world_ask(world, "4", "a2,c1", "sat") != NULL, dynamic);
        world_free(world);
    }
}

TEST(jobs_share_a_static_tree_in_different_parts_of_it)
{
    struct world *world = world_generate((struct blueprint){.leaves = 4},
                                         "dynamic_tree_allocation=FALSE max_trees_to_build=1");
    uint64_t root = first_tree(world_grant(world, "1", "n1,n5", "sat"))->root;

    assert_int_equal(first_tree(world_grant(world, "2", "n9,n13", "sat"))->root, root);
    assert_int_equal(first_tree(world_grant(world, "3", "n2,n3", "sat"))->link_count, 0);
    assert_contains(world_refuse(world, "4", "n4,n6", "sat", REASON_NO_LINKS), "no static tree");
    assert_string_equal(world->refusal.holders.items[0], "/1");
    world_free(world);
}

TEST(an_empty_leaf_takes_no_static_tree_from_the_spines)
{
    struct world *world =
        world_sketch(FOUR_HOSTS "A-S A-T B-S B-T E-S E-T", "dynamic_tree_allocation=FALSE");

    world_grant(world, "1", "n[1-2]", "sat");
    world_grant(world, "2", "n[3-4]", "sat");
    world_free(world);
}

TEST(few_static_trees_are_dealt_out_over_rails_that_are_cabled_apart)
{
    struct world *world = world_sketch("n1/a@A n2/a@B n1/b@C n2/b@D A-S B-S A-T B-T C-U D-U",
                                       "dynamic_tree_allocation=FALSE max_trees_to_build=2");

    assert_int_equal(holding_placement(world_grant(world, "1", "n[1-2]", "sat"))->rails, 2);
    world_free(world);
}

TEST(like_switches_of_a_hypercube_are_told_apart)
{
    for (size_t mode = 0; mode < COUNT_OF(world_modes); mode++) {
        struct world *world = world_generate(
            (struct blueprint){.shape = SHAPE_HYPERCUBE, .dimensions = 4}, world_modes[mode]);
        const struct tree *tree = first_tree(world_grant(world, "1", "n[1-64]", "sat"));
        assert_int_equal(tree->link_count, 15);
        assert_int_equal(checker_height(tree), 4);
        world_free(world);
    }
}

TEST(one_id_serves_trees_in_separate_places)
{
    struct world *world = world_sketch(FOUR_HOSTS "n5@A n6@B A-B", "");

    assert_int_equal(first_tree(world_grant(world, "1", "n1,n3", ""))->id, 0);
    assert_int_equal(first_tree(world_grant(world, "2", "n2,n4", "llt"))->id, 0);
    assert_int_equal(first_tree(world_grant(world, "3", "n5,n6", ""))->id, 1);
    world_free(world);
}

TEST(ids_stay_in_range_and_are_used_again)
{
    struct world *world = world_sketch("n1@A n2@A A=0xd2f0",
                                       "per_prio_default_quota=1 reservation_max_jobs_per_hca=0");
    struct holding *holdings[63];

    for (unsigned i = 0; i < COUNT_OF(holdings); i++)
        holdings[i] = world_grant(world, "j", "n[1-2]", "llt");
    assert_contains(world_refuse(world, "k", "n[1-2]", "llt", REASON_SWITCH_FULL), "(limit 63)");
    for (unsigned i = 0; i < 2000; i++) {
        world_release(world, holdings[i * 5 % 63]);
        holdings[i * 5 % 63] = world_grant(world, "j", "n[1-2]", "llt");
        assert_int_equal(first_tree(holdings[i * 5 % 63])->id, i * 5 % 63);
    }
    world_free(world);
}

TEST(a_root_with_no_id_in_common_gives_way_to_one_that_has)
{
    struct world *world =
        world_sketch(FOUR_HOSTS "n5@A s1@S s2@S s3@S s4@S A-S B-S A-T B-T T-U T-V T-W",
                     "switch_capacities=0xd2f2:2:cable");
    struct holding *brief = world_grant(world, "1", "s1,s2", "sat");

    world_grant(world, "2", "s3,s4", "sat"); /* id 1 on S, which would be the first choice */
    world_release(world, brief);
    world_grant(world, "3", "n1,n3", "sat"); /* id 0 on A */
    struct holding *holding = world_grant(world, "4", "n5,n2", "sat");
    assert_int_equal(first_tree(holding)->root, sketch_switch('T'));
    world_free(world);
}

TEST(a_detour_is_taken_only_within_the_slack_and_only_when_needed)
{
    const char *sketch = FOUR_HOSTS "A-S B-S A-T T-U U-B";
    struct world *strict = world_sketch(sketch, ""),
                 *lax = world_sketch(sketch, "tree_height_slack=1");

    world_grant(strict, "1", "n[1-2]", "sat");
    world_refuse(strict, "2", "n[3-4]", "sat", REASON_NO_LINKS);
    assert_int_equal(checker_height(first_tree(world_grant(lax, "1", "n[1-2]", "sat"))), 1);
    assert_int_equal(checker_height(first_tree(world_grant(lax, "2", "n[3-4]", "sat"))), 2);
    world_free(strict);
    world_free(lax);
}

TEST(a_rail_moves_aside_for_one_that_has_no_other_way)
{
    /* Rail a prefers S, which has fewer cables than T, but rail b can go nowhere else. */
    const char *sketch = "n1/a@A n2/a@B n1/b@A n2/b@C A-S B-S C-S A-T B-T T-U T-V";
    struct world *world = world_sketch(sketch, "tree_search_budget=0");

    assert_contains(world_refuse(world, "1", "n[1-2]", "sat", REASON_NO_LINKS),
                    "budget ran out (tree_search_budget 0)");
    world_set(world, "tree_search_budget=100");
    const struct tree *trees = first_tree(world_grant(world, "1", "n[1-2]", "sat"));
    assert_int_equal(trees[0].root, sketch_switch('T'));
    assert_int_equal(trees[1].root, sketch_switch('S'));
    world_free(world);
}

TEST(any_two_rails_means_even_those_that_the_first_would_block)
{
    struct world *world =
        world_sketch("n1/a@A n2/a@B n1/b@A n2/b@C n1/c@D n2/c@B A-S B-S C-S D-S", "");
    const struct tree *trees = first_tree(world_grant(world, "1", "n[1-2]", "sat,rails=2"));

    assert_string_equal(trees[0].members[0].hca, "b:1");
    assert_string_equal(trees[1].members[0].hca, "c:1");
    world_free(world);
}

TEST(of_any_rails_the_lowest_is_chosen)
{
    struct world *world = world_sketch("n1/a@A n2/a@B n1/b@C n2/b@C A-B", "");

    assert_int_equal(first_tree(world_grant(world, "1", "n[1-2]", "rails=1"))->link_count, 0);
    world_free(world);
}

TEST(one_rail_too_many_for_the_spines_is_proved_without_spending_the_budget)
{
    struct world *world = world_generate(
        (struct blueprint){.leaves = 2, .rails = 16, .rails_share_leaves = true, .spines = 15}, "");

    assert_string_equal(world_refuse(world, "1", "n1,n5", "sat", REASON_NO_LINKS),
                        "switch leaf1 (0x0200000200000010) has 15 of 15 cables free, and this job "
                        "needs 16; waiting will not help; rails=15 would fit" CONFINES);
    assert_false(world->refusal.contended);
    world_free(world);
}

TEST(low_latency_trees_neither_block_cables_nor_are_blocked)
{
    struct world *world = world_sketch("n1@A n2@B A-B", "reservation_max_jobs_per_hca=0");

    world_grant(world, "1", "n[1-2]", "llt");
    assert_int_equal(holding_placement(world_grant(world, "2", "n[1-2]", ""))->type, TREE_SAT);
    assert_int_equal(holding_placement(world_grant(world, "3", "n[1-2]", ""))->type, TREE_LLT);
    world_free(world);
}

TEST(a_site_can_give_a_quantum_two_streaming_trees)
{
    const char *sketch = "n1@A n2@A n3@A n4@A n5@A n6@A A=0xd2f0";
    struct world *world = world_sketch(sketch, "switch_capacities=0xd2f0:63:2");
    struct error error;

    world_grant(world, "1", "n[1-2]", "sat");
    world_grant(world, "2", "n[3-4]", "sat");
    assert_contains(world_refuse(world, "3", "n[5-6]", "sat", REASON_SWITCH_FULL),
                    "carries 2 streaming trees for jobs 1 and 2 (limit 2)");
    world_set(world, "switch_capacities=0xd2f0:63:2,0xd2f2:2000:cable");
    assert_null(allocator_create(world->fabric, &world->settings, &error));
    assert_contains(error.text, "\"0xd2f2:2000:cable\" is not DEVICE:IDS:STREAMS");
    world_free(world);
}

/* The members' names, as "a:1 x:1 | b:1 y:1". */
static void assert_rails(const char *sketch, const char *words, const char *expected)
{
    struct world *world = world_sketch(sketch, "");
    const struct placement *placement = holding_placement(world_grant(world, "1", "n[1-2]", words));
    char text[256] = "";

    for (uint32_t i = 0; i < placement->tree_count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s %s", i ? " | " : "",
                 placement->trees[i].members[0].hca, placement->trees[i].members[1].hca);
    assert_string_equal(text, expected);
    world_free(world);
}

TEST(rails_go_by_name_and_else_by_position)
{
    assert_rails("n1/a@A n1/b@A n1/c@A n2/a@A n2/c@A", "", "a:1 a:1 | c:1 c:1");
    assert_rails("n1/a@A n1/b@A n1/c@A n2/x@A n2/y@A", "", "a:1 x:1 | b:1 y:1");
    assert_rails("n1/a@A n1/b@A n2/a@A n2/c@A", "", "a:1 a:1 | b:1 c:1");
    /* n3 shows that these two do not name them differently: each has one down. */
    assert_rails("n1/a@A n1/b@A n2/a@A n2/c@A n3/a@A n3/b@A n3/c@A", "", "a:1 a:1");
}

TEST(adapters_are_asked_for_with_or_without_their_port)
{
    const char *sketch = "n1/a:1@A n1/a:2@A n1/ab@A n2/a:1@A n2/a:2@A n2/ab@A";

    assert_rails(sketch, "hcas=ab+a:2", "ab:1 ab:1 | a:2 a:2");
    assert_rails(sketch, "hcas=A", "a:1 a:1");
    assert_rails(sketch, "hcas=a+a:1+a+a+a", "a:1 a:1");
}

TEST(two_jobs_share_nodes_on_different_adapters)
{
    struct world *world = world_generate((struct blueprint){.rails = 4}, "");

    world_grant(world, "1", "n[1-8]", "sat,hcas=mlx5_0+mlx5_2");
    world_refuse(world, "2", "n[1-8]", "sat,hcas=mlx5_1+mlx5_2", REASON_HCA_LIMIT);
    assert_string_equal(
        first_tree(world_grant(world, "2", "n[1-8]", "sat,rails=2"))[1].members->hca, "mlx5_3:1");
    world_free(world);
}

TEST(a_superpod_holds_8192_trees_at_once)
{
    struct world *world =
        world_generate((struct blueprint){.shape = SHAPE_SUPERPOD, .hosts = 2048}, "");
    struct holding *holdings[1024];
    unsigned trees = 0;
    char hosts[32];

    for (unsigned i = 0; i < COUNT_OF(holdings); i++) {
        snprintf(hosts, sizeof hosts, "n[%u-%u]", 2 * i + 1, 2 * i + 2);
        holdings[i] = world_grant(world, hosts, hosts, "sat");
        trees += holding_placement(holdings[i])->tree_count;
    }
    assert_int_equal(trees, 8192);
    for (unsigned i = 0; i < COUNT_OF(holdings); i++)
        world_release(world, holdings[i]);
    assert_true(allocator_is_empty(world->allocator));
    world_free(world);
}

TEST(sixteen_stages_of_512_nodes_use_128_trees)
{
    struct world *world = world_generate((struct blueprint){.shape = SHAPE_SUPERPOD, .hosts = 1024},
                                         "app_resources_default_limit=127");

    assert_string_equal(world_refuse(world, "1", "n[17-528]", "sat,groups=16", REASON_TENANT_LIMIT),
                        "a holds 0 trees (limit 127), and this job needs 128; waiting will not "
                        "help; rails=7 would fit" CONFINES);
    world_set(world, "app_resources_default_limit=128");
    assert_int_equal(
        holding_placement(world_grant(world, "1", "n[17-528]", "sat,groups=16"))->tree_count, 128);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_cables_scattered_over_static_trees_still_make_a_tree),
        cmocka_unit_test(jobs_share_a_static_tree_in_different_parts_of_it),
        cmocka_unit_test(an_empty_leaf_takes_no_static_tree_from_the_spines),
        cmocka_unit_test(few_static_trees_are_dealt_out_over_rails_that_are_cabled_apart),
        cmocka_unit_test(like_switches_of_a_hypercube_are_told_apart),
        cmocka_unit_test(one_id_serves_trees_in_separate_places),
        cmocka_unit_test(ids_stay_in_range_and_are_used_again),
        cmocka_unit_test(a_root_with_no_id_in_common_gives_way_to_one_that_has),
        cmocka_unit_test(a_detour_is_taken_only_within_the_slack_and_only_when_needed),
        cmocka_unit_test(a_rail_moves_aside_for_one_that_has_no_other_way),
        cmocka_unit_test(any_two_rails_means_even_those_that_the_first_would_block),
        cmocka_unit_test(of_any_rails_the_lowest_is_chosen),
        cmocka_unit_test(one_rail_too_many_for_the_spines_is_proved_without_spending_the_budget),
        cmocka_unit_test(low_latency_trees_neither_block_cables_nor_are_blocked),
        cmocka_unit_test(a_site_can_give_a_quantum_two_streaming_trees),
        cmocka_unit_test(rails_go_by_name_and_else_by_position),
        cmocka_unit_test(adapters_are_asked_for_with_or_without_their_port),
        cmocka_unit_test(two_jobs_share_nodes_on_different_adapters),
        cmocka_unit_test(a_superpod_holds_8192_trees_at_once),
        cmocka_unit_test(sixteen_stages_of_512_nodes_use_128_trees),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
