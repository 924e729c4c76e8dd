#include "tests/unit/fabric/support.h"

#define TWO_LEVELS "l1*4, l2*4, l3*4, l1-s1, l1-s2, l2-s1, l2-s2, l3-s1, l3-s2"
#define THREE_LEVELS                                                                               \
    "l1*4, l2*4, l3*4, l4*4, l1-s1, l1-s2, l2-s1, l2-s2, l3-s3, l3-s4, l4-s3, l4-s4,"              \
    "s1-c1, s3-c1, s1-c2, s3-c2, s2-c3, s4-c3, s2-c4, s4-c4"

/* Names start with l, s or c: leaf, spine or core. */
static void assert_levels_fit_names(const struct fabric *fabric)
{
    static const char letters[] = "lsc";

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        if (sw->level >= strlen(letters) || *sw->name != letters[sw->level])
            fail_msg("%s is on level %u", sw->name, sw->level);
    }
}

static void assert_sketch(const char *parts, const char *oddity, int64_t count)
{
    struct fabric *fabric = sketch(parts, "assume_aggregation_nodes=quantum2");

    assert_levels_fit_names(fabric);
    assert_reported(fabric, "shape", "\"fat-tree\"");
    assert_int_equal(oddity_count(fabric, oddity), count);
    assert_int_equal(oddity_count(fabric, NULL), count);
    fabric_free(fabric);
}

TEST(hosts_on_a_spine_do_not_make_it_a_leaf)
{
    assert_sketch(TWO_LEVELS ", s1*1", "adapters_above_leaves", 1);
    assert_sketch(TWO_LEVELS ", s1*4, s2*2", "adapters_above_leaves", 6);
    assert_sketch(THREE_LEVELS ", s3*1", "adapters_above_leaves", 1);
}

TEST(hosts_on_a_core_do_not_make_it_a_leaf)
{
    assert_sketch(THREE_LEVELS ", c1*1", "adapters_above_leaves", 1);
    assert_sketch(THREE_LEVELS ", c1*1, c2*1", "adapters_above_leaves", 2);
}

TEST(an_empty_leaf_is_not_a_core)
{
    assert_sketch(TWO_LEVELS ", l4-s1, l4-s2", NULL, 0);
    assert_sketch(TWO_LEVELS ", l4-s1", NULL, 0);
    assert_sketch(THREE_LEVELS ", l5-s1, l5-s2", NULL, 0);
}

TEST(empty_management_switches_are_not_above_the_cores)
{
    assert_sketch(THREE_LEVELS ", s9-c1, s9-c2, l9-s9", NULL, 0);
}

TEST(roots_that_miss_leaves_are_counted)
{
    assert_sketch(TWO_LEVELS ", l4*4, l4-s1", "roots_missing_leaves", 1);
    assert_sketch(THREE_LEVELS ", l5*4, l5-s1", "roots_missing_leaves", 2);
}

TEST(no_root_is_blamed_for_a_management_leaf)
{
    assert_sketch("l1=n1 mlx5_0, l2=n1 mlx5_1, l1=n2 mlx5_0, l2=n2 mlx5_1, l3=login mlx5_0,"
                  "l1-s1, l1-s2, l2-s1, l2-s2, l3-s1",
                  "hosts_lacking_rails", 1);
}

TEST(switches_with_no_path_to_the_rest_are_reported)
{
    struct fabric *fabric = sketch("l9*1, " TWO_LEVELS, NULL);

    assert_int_equal(oddity_count(fabric, "cut_off_switches"), 1);
    fabric_free(fabric);
}

TEST(generated_shapes_are_recognised)
{
    static const struct {
        struct blueprint blueprint;
        const char *shape, *rail_optimised;
    } cases[] = {
        {{.hosts = 13, .rails = 2}, "\"fat-tree\"", "true"},
        {{.hosts = 8, .rails = 2, .rails_share_leaves = true}, "\"fat-tree\"", "false"},
        {{.hosts = 8, .levels = 3}, "\"fat-tree\"", "false"},
        {{.hosts = 65, .levels = 3, .missing_cables = 8}, "\"fat-tree\"", "false"},
        {{SHAPE_QUASI_FAT_TREE, .hosts = 32}, "\"fat-tree\"", "false"},
        {{SHAPE_QUASI_FAT_TREE, .hosts = 101}, "\"fat-tree\"", "false"},
        {{SHAPE_DRAGONFLY_PLUS, .hosts = 97}, "\"dragonfly+\"", "false"},
        {{SHAPE_HYPERCUBE, .hosts = 17}, "\"hypercube\"", "false"},
        {{SHAPE_HYPERCUBE, .dimensions = 6, .parallel = 2}, "\"hypercube\"", "false"},
        {{SHAPE_HYPERCUBE, .dimensions = 4, .missing_cables = 1}, "\"irregular\"", "false"},
        {{SHAPE_HYPERCUBE, .hosts = 2}, "\"single-switch\"", "false"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fabric *fabric = generated(cases[i].blueprint);
        assert_reported(fabric, "shape", cases[i].shape);
        assert_reported(fabric, "rail_optimised", cases[i].rail_optimised);
        assert_levels_fit_names(fabric);
        fabric_free(fabric);
    }
}

TEST(switches_of_one_description_are_told_apart_by_guid)
{
    struct fabric *fabric =
        sketch("a-b, b-c, c-a, a*1, b*1, c*1",
               file_setting("host_map_file", "0x1000 Quantum\n0x1001 Quantum\n0x1002 Quantum"));

    assert_reported(fabric, "switches", "3");
    assert_reported(fabric, "shape", "\"irregular\"");
    fabric_free(fabric);
}

TEST(rails_are_listed_by_their_names)
{
    struct fabric *fabric =
        sketch("s=n1 HCA-1, s=n2 mlx5_0, s=n2 mlx5_1, s=n3 mlx5_1, s=n3 mlx5_0", NULL);

    assert_reported(fabric, "rails", "2");
    assert_reported(fabric, "rail_sets",
                    "[{\"hosts\":2,\"rails\":2,\"adapters\":\"mlx5_0,mlx5_1\"},"
                    "{\"hosts\":1,\"rails\":1,\"adapters\":\"HCA-1\"}]");
    fabric_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_on_a_spine_do_not_make_it_a_leaf),
        cmocka_unit_test(hosts_on_a_core_do_not_make_it_a_leaf),
        cmocka_unit_test(an_empty_leaf_is_not_a_core),
        cmocka_unit_test(empty_management_switches_are_not_above_the_cores),
        cmocka_unit_test(roots_that_miss_leaves_are_counted),
        cmocka_unit_test(no_root_is_blamed_for_a_management_leaf),
        cmocka_unit_test(switches_with_no_path_to_the_rest_are_reported),
        cmocka_unit_test(generated_shapes_are_recognised),
        cmocka_unit_test(switches_of_one_description_are_told_apart_by_guid),
        cmocka_unit_test(rails_are_listed_by_their_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
