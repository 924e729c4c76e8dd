/* Damage is done to whole fabrics, and the report must name just that. */
#include <stdio.h>
#include <stdlib.h>

#include "common/buffer.h"
#include "common/number.h"
#include "model/fabric/without.h"
#include "tests/unit/fabric/support.h"

static const struct blueprint layered[] = {
    {.hosts = 96, .rails = 2, .hosts_per_leaf = 8},
    {.hosts = 96, .rails = 2, .hosts_per_leaf = 8, .parallel = 2, .spines = 8},
    {.hosts = 512, .hosts_per_leaf = 8, .levels = 3},
    {SHAPE_SUPERPOD, .hosts = 128},
    {SHAPE_QUASI_FAT_TREE, .hosts = 1024, .hosts_per_leaf = 16},
    {SHAPE_DRAGONFLY_PLUS, .hosts = 256, .hosts_per_leaf = 8},
};

static struct fabric *without(struct fabric *fabric, const char *const *places, size_t count)
{
    struct error error;

    if (fabric_remove_places(fabric, places, count, &error) < 0)
        fail_msg("%s", error.text);
    return fabric;
}

/* "MESSAGE [SWITCH:PORT PEER:PORT]; ...". Frees the fabric. */
static void assert_repairs(struct fabric *fabric, const char *expected)
{
    json_object *report = fabric_report(fabric),
                *repairs = json_get(report, "repairs", json_type_array);
    struct buffer text = {0};

    for (size_t i = 0; i < json_length(repairs); i++) {
        json_object *repair = json_object_array_get_idx(repairs, i);
        json_object *port =
            json_object_array_get_idx(json_get(repair, "ports", json_type_array), 0);
        buffer_printf(&text, "%s%s [%s:%d %s:%d]", i ? "; " : "",
                      json_get_text(repair, "message", ""), json_get_text(port, "switch", ""),
                      (int)json_get_int(port, "port", 0),
                      json_get_text(port, "peer", json_get_text(port, "adapter", "")),
                      (int)json_get_int(port, "peer_port", 0));
    }
    assert_non_null(repairs);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    json_object_put(report);
    fabric_free(fabric);
}

TEST(a_whole_fabric_needs_no_repair)
{
    for (size_t i = 0; i < COUNT_OF(layered); i++)
        assert_repairs(generated(layered[i]), "");
    assert_repairs(generated((struct blueprint){SHAPE_HYPERCUBE, .hosts = 64}), "");
    assert_repairs(generated((struct blueprint){.hosts = 13, .rails = 2, .levels = 3}), "");
    assert_repairs(generated((struct blueprint){SHAPE_SUPERPOD, .hosts = 600}), "");
    assert_repairs(sketch("a*2,b*2,c*2,a-x,a-y,b-x,b-y,c-x,c-x", NULL), "");
}

static bool has_cable(const struct fabric *fabric, json_object *port)
{
    uint64_t guid = 0, peer = 0;

    assert_true(guid_parse(json_get_text(port, "guid", ""), &guid) &&
                guid_parse(json_get_text(port, "peer_guid", ""), &peer));
    const struct fabric_switch *sw = &fabric->switches[fabric_find_switch(fabric, guid)];
    for (const struct fabric_end *end = sw->ends; end < sw->ends + sw->end_count; end++)
        if (end->port == json_get_int(port, "port", end->port) &&
            fabric->switches[end->peer].guid == peer &&
            end->peer_port == json_get_int(port, "peer_port", end->peer_port))
            return true;
    return false;
}

TEST(the_cables_that_are_named_are_those_that_were_taken_out)
{
    for (size_t i = 0; i < 5 * (COUNT_OF(layered) - 1); i++) {
        struct blueprint blueprint = layered[i / 5];
        struct fabric *whole = generated(blueprint);
        blueprint.missing_cables = 6;
        blueprint.seed = i;
        struct fabric *damaged = generated(blueprint);
        json_object *report = fabric_report(damaged),
                    *repairs = json_get(report, "repairs", json_type_array);
        size_t named = 0;
        for (size_t j = 0; j < json_length(repairs); j++) {
            json_object *ports =
                json_get(json_object_array_get_idx(repairs, j), "ports", json_type_array);
            for (size_t k = 0; k < json_length(ports); k++, named++) {
                if (!has_cable(whole, json_object_array_get_idx(ports, k)))
                    fail_msg("case %zu: no such cable: %s", i,
                             json_text(json_object_array_get_idx(repairs, j)));
                assert_false(has_cable(damaged, json_object_array_get_idx(ports, k)));
            }
        }
        assert_int_equal(named, blueprint.missing_cables);
        json_object_put(report);
        fabric_free(damaged);
        fabric_free(whole);
    }
}

TEST(the_worst_comes_first)
{
    static const char *const places[] = {"n9/mlx5_1", "leaf1:9", "leaf6:10-spine2:6", "spine3:6",
                                         "spine5"};

    assert_repairs(without(generated(layered[0]), places, COUNT_OF(places)),
                   "A whole spine seems to be missing: port 13 is empty on all 24 switches below "
                   "it [leaf1:13 :0]; "
                   "leaf6 lacks 2 of its 7 uplinks [leaf6:10 spine2:6]; "
                   "leaf1 lacks 1 of its 7 uplinks [leaf1:9 spine1:1]; "
                   "n9 lacks 1 of its 2 rails [leaf4:1 mlx5_1:0]");
}

TEST(a_fabric_without_a_place_is_the_fabric_that_never_had_it)
{
    const char *whole = "a=n1 mlx5_0,a-x,x-b,b=n2 mlx5_0,x-c,a-y,y-b,c=n2 mlx5_1,c=n3 mlx5_0";

    assert_same_fabric(without(sketch(whole, NULL), (const char *[]){"0x1003"}, 1),
                       without(sketch(whole, NULL), (const char *[]){"c", "c:1"}, 2));
    assert_same_fabric(without(sketch(whole, NULL), (const char *[]){"y", "c:2", "n3/mlx5_0"}, 3),
                       sketch("a=n1 mlx5_0,a-x,x-b,b=n2 mlx5_0,x-c", NULL));
}

TEST(a_place_that_is_not_there_is_refused)
{
    static const char *const cases[][2] = {{"leaf99", "no such switch"},
                                           {"leaf1:60", "that port has no cable"},
                                           {"n1/mlx5_7", "no such"},
                                           {"leaf1:9-spine2:1", "no such"},
                                           {"", "expected a switch"}};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fabric *fabric = generated(layered[0]);
        assert_int_equal(fabric_remove_places(fabric, cases[i], 1, &error), -1);
        assert_contains(error.text, cases[i][1]);
        fabric_free(fabric);
    }
    struct fabric *fabric = sketch("MF0;a:X/U1-MF0;a:Y/U1", NULL);
    assert_int_equal(fabric_remove_places(fabric, (const char *[]){"a"}, 1, &error), -1);
    assert_contains(error.text, "2 switches have that name");
    fabric_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_fabric_needs_no_repair),
        cmocka_unit_test(the_cables_that_are_named_are_those_that_were_taken_out),
        cmocka_unit_test(the_worst_comes_first),
        cmocka_unit_test(a_fabric_without_a_place_is_the_fabric_that_never_had_it),
        cmocka_unit_test(a_place_that_is_not_there_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
