#include <stdlib.h>

#include "tests/unit/fabric/support.h"

static const struct blueprint shapes[] = {
    {SHAPE_FAT_TREE, .hosts = 7, .rails = 2, .hosts_per_leaf = 2},
    {SHAPE_FAT_TREE, .leaves = 8, .levels = 3, .parallel = 2, .device_id = DEVICE_SWITCH_IB2},
    {SHAPE_SUPERPOD, .hosts = 40, .device_id = DEVICE_QUANTUM3},
    {SHAPE_QUASI_FAT_TREE, .hosts = 64},
    {SHAPE_DRAGONFLY_PLUS, .hosts = 48},
    {SHAPE_HYPERCUBE, .dimensions = 4, .rails = 2},
};

static void assert_cables_match(const struct fabric *fabric)
{
    uint32_t ends = 0;

    for (uint32_t i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *sw = &fabric->switches[i];
        for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++) {
            const struct fabric_switch *peer = &fabric->switches[end->peer];
            uint32_t matches = 0;
            for (uint32_t j = 0; j < peer->end_count; j++)
                matches += peer->ends[j].cable == end->cable && peer->ends[j].peer == i &&
                           peer->ends[j].port == end->peer_port;
            assert_int_equal(matches, 1);
            assert_in_range(end->cable, 0, fabric->cable_count - 1);
            ends++;
        }
    }
    assert_int_equal(ends, 2 * fabric->cable_count);
}

TEST(the_text_reads_back_as_the_same_fabric)
{
    for (size_t i = 0; i < 10 * COUNT_OF(shapes); i++) {
        struct blueprint blueprint = shapes[i % COUNT_OF(shapes)];
        blueprint.seed = i / COUNT_OF(shapes);
        blueprint.missing_cables = blueprint.missing_aggregation_nodes = (uint32_t)blueprint.seed;
        char *text = fabric_generate_text(&blueprint, NULL);
        struct fabric *fabric = generated(blueprint);
        assert_cables_match(fabric);
        assert_same_fabric(try_text(text, NULL, NULL), fabric);
        free(text);
    }
}

TEST(superpods_have_the_sizes_in_nvidias_table)
{
    static const struct {
        uint32_t hosts, cables;
        const char *levels;
    } sizes[] = {
        {64, 512, "[16,8]"},         {128, 1024, "[32,16]"},         {256, 2048, "[64,32]"},
        {512, 8192, "[128,128,64]"}, {1024, 16384, "[256,256,128]"}, {2048, 32768, "[512,512,256]"},
    };

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct fabric *fabric =
            generated((struct blueprint){SHAPE_SUPERPOD, .hosts = sizes[i].hosts});
        assert_reported(fabric, "switches_by_level", sizes[i].levels);
        assert_reported(fabric, "rail_optimised", "true");
        assert_int_equal(fabric->adapter_count, 8 * sizes[i].hosts);
        assert_int_equal(fabric->cable_count, sizes[i].cables);
        for (uint32_t j = 0; j < fabric->switch_count; j++)
            assert_int_equal(fabric->switches[j].end_count + fabric->switches[j].adapter_count, 64);
        assert_int_equal(oddity_count(fabric, NULL), 0);
        fabric_free(fabric);
    }
}

TEST(a_fat_tree_takes_any_number_of_hosts)
{
    static const uint32_t counts[] = {1, 2, 3, 8, 252, 253, 600, 4001};

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct fabric *fabric =
            generated((struct blueprint){.hosts = counts[i], .rails = 2, .hosts_per_leaf = 2});
        assert_int_equal(fabric->host_count, counts[i]);
        assert_string_equal(fabric->hosts[0].name, "n1");
        for (uint32_t j = 0; j < 2 * counts[i]; j++) {
            const struct fabric_adapter *adapter =
                &fabric->adapters[fabric->hosts[j / 2].rails[j % 2]];
            assert_string_equal(adapter->name, j % 2 ? "mlx5_1" : "mlx5_0");
            assert_int_equal(adapter->switch_index, j / 4 * 2 + j % 2);
            assert_int_equal(fabric->switches[adapter->switch_index].end_count, 2);
        }
        assert_int_equal(oddity_count(fabric, NULL), 0);
        fabric_free(fabric);
    }
}

static uint32_t shared_peers(const struct fabric *fabric, const char *first, const char *second)
{
    const struct fabric_switch *a = switch_named(fabric, first), *b = switch_named(fabric, second);
    uint32_t shared = 0;

    for (uint32_t i = 0; i < a->end_count; i++)
        for (uint32_t j = 0; j < b->end_count; j++)
            shared += a->ends[i].peer == b->ends[j].peer;
    return shared;
}

TEST(the_pods_of_a_quasi_fat_tree_overlap)
{
    struct fabric *fabric = generated((struct blueprint){SHAPE_QUASI_FAT_TREE, .hosts = 64});

    assert_int_equal(shared_peers(fabric, "leaf1", "leaf3"), 4);
    assert_int_equal(shared_peers(fabric, "leaf1", "leaf2"), 2);
    assert_int_equal(shared_peers(fabric, "leaf1", "leaf5"), 2);
    assert_int_equal(shared_peers(fabric, "leaf1", "leaf9"), 0);
    fabric_free(fabric);
}

TEST(damage_is_exact_and_follows_the_seed)
{
    struct blueprint blueprint = {.leaves = 8, .missing_cables = 5, .missing_aggregation_nodes = 3};
    struct fabric *fabric = generated(blueprint);
    char *first = fabric_dump(fabric);

    assert_int_equal(fabric->cable_count, 8 * 4 - 5);
    assert_int_equal(oddity_count(fabric, "missing_aggregation_nodes"), 3);
    assert_same_fabric(fabric, generated(blueprint));
    blueprint.seed++;
    fabric = generated(blueprint);
    char *second = fabric_dump(fabric);
    assert_string_not_equal(first, second);
    free(first);
    free(second);
    fabric_free(fabric);
}

TEST(impossible_blueprints_are_refused_with_the_cause)
{
    static const struct {
        struct blueprint blueprint;
        const char *expected;
    } cases[] = {
        {{.leaves = 300, .levels = 2}, "spine1 would need more than the 254 ports"},
        {{.hosts = 65537, .rails = 2}, "at most 131072 adapters"},
        {{.hosts = UINT32_MAX}, "at most 131072 hosts"},
        {{.hosts = 4, .leaves = 1}, "hosts or leaves, not both"},
        {{.levels = 1}, "2 or 3 levels"},
        {{.levels = 2, .cores = 2}, "no pods or cores"},
        {{.missing_cables = 33}, "there are 32"},
        {{.missing_aggregation_nodes = 13}, "there are 12"},
        {{.device_id = 1}, "device 0x1 is not"},
        {{.hosts = 60000, .spines = 200, .parallel = 200}, "more than 524288 cables"},
        {{SHAPE_SUPERPOD, .hosts = 2049}, "at most 2048 hosts"},
        {{SHAPE_SUPERPOD, .spines = 2}, "spines cannot be chosen for a superpod"},
        {{SHAPE_HYPERCUBE, .hosts = 64, .dimensions = 2}, "need 16 switches"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(fabric_generate(&cases[i].blueprint, NULL, &error));
        assert_contains(error.text, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_reads_back_as_the_same_fabric),
        cmocka_unit_test(superpods_have_the_sizes_in_nvidias_table),
        cmocka_unit_test(a_fat_tree_takes_any_number_of_hosts),
        cmocka_unit_test(the_pods_of_a_quasi_fat_tree_overlap),
        cmocka_unit_test(damage_is_exact_and_follows_the_seed),
        cmocka_unit_test(impossible_blueprints_are_refused_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
