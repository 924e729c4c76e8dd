#include "common/buffer.h"
#include "model/fabric/topology.h"
#include "tests/unit/fabric/support.h"

/* Takes each switch's children, as "n[1-2] n[3-4] ibsw[1-2]", or the error. Frees the fabric. */
static void assert_topology(struct fabric *fabric, const char *request_text, const char *expected)
{
    struct error error;
    json_object *request = json_parse_object(request_text, strlen(request_text), &error);
    json_object *reply = fabric_topology(fabric, request, &error);
    json_object *switches = json_get(reply, "switches", json_type_array);
    struct buffer text = {0};

    for (size_t i = 0; i < json_length(switches); i++) {
        json_object *entry = json_object_array_get_idx(switches, i);
        buffer_printf(&text, "%s%s", i ? " " : "",
                      json_get_text(entry, "nodes", json_get_text(entry, "switches", "?")));
    }
    assert_string_equal(reply ? buffer_text(&text) : error.text, expected);
    buffer_free(&text);
    json_object_put(reply);
    json_object_put(request);
    fabric_free(fabric);
}

static struct fabric *six_hosts(void)
{
    return generated((struct blueprint){.hosts = 6, .rails = 4, .hosts_per_leaf = 2});
}

TEST(hosts_that_share_their_leaves_are_one_switch)
{
    assert_topology(six_hosts(), "{}", "n[1-2] n[3-4] n[5-6] ibsw[1-3]");
    assert_topology(generated((struct blueprint){.hosts = 3}), "{}", "n[1-3]");
}

TEST(pods_are_the_tier_above)
{
    assert_topology(generated((struct blueprint){.hosts = 16, .rails = 2, .levels = 3}), "{}",
                    "n[1-4] n[5-8] n[9-12] n[13-16] ibsw[1-2] ibsw[3-4] ibsw[5-6]");
    assert_topology(
        generated((struct blueprint){SHAPE_DRAGONFLY_PLUS, .hosts = 16, .leaves_per_pod = 2}), "{}",
        "n[1-4] n[5-8] n[9-12] n[13-16] ibsw[1-2] ibsw[3-4] ibsw[5-6]");
    assert_topology(generated((struct blueprint){SHAPE_SUPERPOD, .hosts = 2048}),
                    "{\"hosts\":\"n[32-33,1024-1025,2048]\"}",
                    "n32 n33 n1024 n1025 n2048 ibsw[1-3] ibsw[4-5] ibsw[6-7]");
}

TEST(a_rail_down_or_a_cable_astray_does_not_move_a_host)
{
    assert_topology(sketch("a1=n1 x0, a2=n1 x1, a3=n1 x2, a1=n2 x0, a2=n2 x1, a3=n2 x2, a2=n3 x1,"
                           "b1=n4 x0, b2=n4 x1, b3=n4 x2, b1=n5 x0, b2=n5 x1, b3=n5 x2,"
                           "a1=n6 x0, b2=n6 x1, b3=n6 x2, a1-s, a2-s, a3-s, b1-s, b2-s, b3-s",
                           NULL),
                    "{}", "n[1-3] n[4-6] ibsw[1-2]");
}

TEST(a_storage_switch_does_not_join_the_racks)
{
    const char *parts = "a=n1 x0, a=n2 x0, b=n3 x0, b=n4 x0, a-s, b-s, d-s, e-s,"
                        "d=n1 y0, e=n2 y0, d=n3 y0, e=n4 y0, d=store y0";

    assert_topology(sketch(parts, "rail_adapters=x*"), "{}", "n[1-2] n[3-4] store ibsw[1-3]");
    assert_topology(
        sketch("a=n1 x0, a=n2 x0, b=n3 x0, d=n1 y0, d=n2 y0, d=n3 y0, a-s, b-s, d-s", NULL), "{}",
        "n[1-2] n3 ibsw[1-2]");
}

TEST(fabrics_with_no_path_between_them_get_no_common_root)
{
    assert_topology(sketch("a*2, b*2, c*2, a-s, b-s", NULL), "{}",
                    "h[1-2] h[3-4] h[5-6] ibsw[1-2] ibsw3");
}

TEST(a_host_list_restricts_and_spells_the_nodes)
{
    assert_topology(six_hosts(), "{\"hosts\":\"N5,N[1-2],N1\"}", "N[1-2] N5 ibsw[1-2]");
}

TEST(missing_hosts_are_refused_unless_allowed)
{
    assert_topology(six_hosts(), "{\"hosts\":\"n[5-8]\"}",
                    "not in the fabric (--allow-missing lists them apart): n[7-8]");
    assert_topology(six_hosts(), "{\"hosts\":\"n[5-8]\",\"allow_missing\":true}",
                    "n[5-6] n[7-8] ibsw[1-2]");
    assert_topology(six_hosts(), "{\"hosts\":\"x1\",\"allow_missing\":true}",
                    "not in the fabric: x1");
}

TEST(guids_are_listed_whole_and_as_spelt)
{
    assert_topology(
        six_hosts(),
        "{\"guids\":[\"0x200000100001001\",\"0x200000100002001\",\"0x0200000100001011\"]}",
        "0x200000100001001,0x200000100002001 0x0200000100001011 ibsw[1-2]");
}

TEST(bad_requests_say_what_is_wrong)
{
    assert_topology(six_hosts(), "{\"guids\":[7]}", "item 1 of guids is not a GUID");
    assert_topology(six_hosts(), "{\"guids\":\"0x1\"}", "guids must be a list of 1 to 65536 GUIDs");
    assert_topology(six_hosts(), "{\"guids\":[\"0x1\"],\"hosts\":\"n1\"}",
                    "give hosts or GUIDs, not both");
    assert_topology(sketch("s=localhost mlx5_0", NULL), "{}",
                    "no adapter names its host: set host_map_file");
    assert_topology(sketch("s=n1.a x0, s=n1.b x0", NULL), "{\"hosts\":\"n1\"}",
                    "several domains have a host n1: give its whole name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_share_their_leaves_are_one_switch),
        cmocka_unit_test(pods_are_the_tier_above),
        cmocka_unit_test(a_rail_down_or_a_cable_astray_does_not_move_a_host),
        cmocka_unit_test(a_storage_switch_does_not_join_the_racks),
        cmocka_unit_test(fabrics_with_no_path_between_them_get_no_common_root),
        cmocka_unit_test(a_host_list_restricts_and_spells_the_nodes),
        cmocka_unit_test(missing_hosts_are_refused_unless_allowed),
        cmocka_unit_test(guids_are_listed_whole_and_as_spelt),
        cmocka_unit_test(bad_requests_say_what_is_wrong),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
