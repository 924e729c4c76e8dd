#include "common/buffer.h"
#include "tests/unit/fabric/support.h"

#define FACTORY "MT4123 ConnectX6   Mellanox Technologies"
#define ODD "odd.ibnetdiscover-g"

/* Takes "n1: mlx5_0 mlx5_1; n2:", and frees the fabric. */
static void assert_hosts(struct fabric *fabric, const char *expected)
{
    struct buffer text = {0};

    for (uint32_t i = 0; i < fabric->host_count; i++) {
        const struct fabric_host *host = &fabric->hosts[i];
        assert_int_equal(fabric_find_host(fabric, host->name), i);
        buffer_printf(&text, "%s%s:", i ? "; " : "", host->name);
        for (uint32_t rail = 0; rail < host->rail_count; rail++)
            buffer_printf(&text, " %s", fabric->adapters[host->rails[rail]].name);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    fabric_free(fabric);
}

TEST(factory_descriptions_do_not_collapse_into_one_host)
{
    struct fabric *fabric =
        sketch("s=" FACTORY ", s=MT4119 ConnectX5, s=localhost mlx5_0, s=, s=mlx5_0, s=HCA-1,"
               "s=localhost.localdomain HCA-1, s=(none) HCA-1, s=QLogic Infiniband HCA,"
               "s=NVIDIA ConnectX-7, s=nvidia mlx5_0, s=mt1001 ibp3s0, s=n7, s=n8 HCA-1 (Topspin)",
               NULL);

    assert_int_equal(oddity_count(fabric, "unnamed_adapters"), 10);
    assert_hosts(fabric, "mt1001: ibp3s0; n7: hca0; n8: HCA-1; nvidia: mlx5_0");
}

TEST(hosts_and_rails_are_in_the_order_of_their_numbers)
{
    assert_hosts(sketch("s=n10 mlx5_10, s=n10 mlx5_9, s=N9 mlx5_0, s=n09 mlx5_0", NULL),
                 "N9: mlx5_0; n09: mlx5_0; n10: mlx5_9 mlx5_10");
}

TEST(a_host_is_found_whatever_its_case_or_domain)
{
    struct fabric *fabric =
        sketch("s=GPU1.Example.org mlx5_0, s=gpu1 mlx5_1, s=10.0.0.1 mlx5_0", NULL);

    assert_int_equal(fabric_find_host(fabric, "Gpu1"), 1);
    assert_int_equal(fabric_find_host(fabric, "gpu1.cluster.local."), 1);
    assert_int_equal(fabric_find_host(fabric, "gpu"), FABRIC_NONE);
    assert_int_equal(fabric_find_host(fabric, "gpu01"), FABRIC_NONE);
    assert_int_equal(fabric_find_host(fabric, "10.0.0.2"), FABRIC_NONE);
    assert_int_equal(fabric_find_host(fabric, ""), FABRIC_NONE);
    assert_false(fabric_host_is_ambiguous(fabric, "gpu2"));
    assert_hosts(fabric, "10.0.0.1: mlx5_0; gpu1: mlx5_0 mlx5_1");
}

TEST(a_short_name_in_two_domains_is_not_guessed)
{
    struct fabric *fabric = sketch("s=n1.west mlx5_0, s=n1.east mlx5_0, s=n2.east mlx5_0", NULL);

    assert_int_equal(fabric_find_host(fabric, "n1"), FABRIC_NONE);
    assert_int_equal(fabric_find_host(fabric, "n1.north"), FABRIC_NONE);
    assert_true(fabric_host_is_ambiguous(fabric, "N1"));
    assert_int_equal(fabric_find_host(fabric, "N1.WEST"), 1);
    assert_int_equal(oddity_count(fabric, "ambiguous_hosts"), 2);
    assert_hosts(fabric, "n1.east: mlx5_0; n1.west: mlx5_0; n2: mlx5_0");
}

TEST(a_bare_name_beside_two_domains_joins_neither)
{
    struct fabric *fabric = sketch("s=n1.west mlx5_0, s=n1.east mlx5_0, s=n1 mlx5_1", NULL);

    assert_int_equal(fabric->host_count, 3);
    assert_true(fabric_host_is_ambiguous(fabric, "n1"));
    assert_int_equal(fabric->hosts[fabric_find_host(fabric, "n1.east")].rail_count, 1);
    fabric_free(fabric);
}

TEST(two_machines_of_one_name_have_no_rail_of_that_name)
{
    const char *parts = "s=ubuntu mlx5_0, s=ubuntu mlx5_0, s=n1 mlx5_0";
    struct fabric *fabric = sketch(parts, NULL);

    assert_int_equal(oddity_count(fabric, "namesake_adapters"), 2);
    assert_hosts(fabric, "n1: mlx5_0; ubuntu:");
    assert_hosts(sketch(parts, file_setting("host_map_file", "0x2 n2")),
                 "n1: mlx5_0; n2: mlx5_0; ubuntu: mlx5_0");
}

TEST(the_host_map_is_read_in_every_form)
{
    const char *parts =
        "s=" FACTORY ", s=" FACTORY ", s=localhost mlx5_3, s=old mlx5_0, s=n5 mlx5_0";
    const char *map = "# names\r\n"
                      "H-0000000000000001\tintel # a comment\r\n"
                      "\r\n"
                      "0X2 \"n2.example.org mlx5_1\"\r\n"
                      "n3: 0x0003\r\n"
                      "0000000000000004,n4\r\n"
                      "0x4 N4\r\n"
                      "0x5 \"" FACTORY "\"\r\n"
                      "0x1000 \"leaf #1\"\r\n"
                      "0x77 absent";
    struct fabric *fabric = sketch(parts, file_setting("host_map_file", map));

    assert_string_equal(fabric->switches[0].name, "leaf #1");
    assert_hosts(fabric, "intel: hca0; n2: mlx5_1; n3: mlx5_3; n4: mlx5_0; n5: mlx5_0");
}

TEST(the_host_map_takes_node_and_port_guids)
{
    const char *map = "H-0200000000000200 cpu1\n0x0200000000000211 cpu1\n";

    assert_hosts(read_fixture(ODD, file_setting("host_map_file", map)),
                 "cpu1: hca0 hca1; gpu01: ibp2s0 ibp11s0f0 ibp11s0f0; store1:");
}

TEST(a_mapped_adapter_keeps_its_name_while_another_is_down)
{
    const char *map = "0x0200000000000300 cpu1\n0x0200000000000210 cpu1\n0x0200000000000150 cpu1\n";

    assert_hosts(read_fixture(ODD, file_setting("host_map_file", map)),
                 "cpu1: hca1 mlx5_3; gpu01: ibp2s0 ibp11s0f0 ibp11s0f0; store1:");
}

TEST(a_heading_names_the_columns)
{
    static const char *const maps[] = {
        "guid,rack,host,adapter\n0x1,r1,gpu01,mlx5_2\n0x2,r1,,mlx5_3\n",
        "sep=;\nHCA;Host name;Rack;Port GUID;Node GUID\nmlx5_2;gpu01;\"r1; top\";0x1;0x2\n;;;;\n",
        "Switch\tSwitch GUID\tNode\tNode type\tGUID\tDevice\n\t0x2\tgpu01\tdgx\t0x1\tmlx5_2\t\n",
        "#guid,rack,host,hca\n0x1,r1,gpu01,mlx5_2 \n",
        "rack  guid  adapter  host\nr1    0x1   mlx5_2   gpu01  # spare\n",
        "\"guid\",\"host\",\"adapter\"\n\"0x1\",\"gpu01\",\"mlx5_2\"\n",
        "guid,host\n0x1,gpu01,mlx5_2:1\n",
        ("# The GUID, then the rack's host, please\n"
         "\"0x1\",\"gpu01\",\"mlx5_2\"\n0x2 # not fitted\n"),
        "gpu01,mlx5_2,0000:0000:0000:0001\n0x1000 Leaf of rack 1\n",
    };

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        assert_hosts(sketch("s=" FACTORY ", s=" FACTORY, file_setting("host_map_file", maps[i])),
                     "gpu01: mlx5_2");
    assert_hosts(
        sketch("s=" FACTORY ", s=" FACTORY, file_setting("host_map_file", "gpu01: 0x1, 0x2")),
        "gpu01: hca0 hca1");
}

TEST(every_guid_on_a_line_is_ignored_however_it_is_spelt)
{
    static const char *const files[] = {
        "200000100001001,200000100002001\n",
        "H-0200000100001000 H-0200000100002000\n",
        "0x0200:0001:0000:1001\n0200:0001:0000:2001 n2\n",
        "02:00:00:01:00:00:10:01; 02-00-00-01-00-00-20-01\n",
        "fe80:0000:0000:0000:0200:0001:0000:1001 fe80::200:1:0:2001\n",
        "00:00:10:49:fe:80:00:00:00:00:00:00:02:00:00:01:00:00:10:01\nn2:0x0200000100002001\n",
        ("host,switch guid,port guid\n"
         "n1,0x0200000100003001,0x0200000100001001\nn2,,0x0200000100002001\n"),
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct fabric *fabric =
            read_fixture("small.ibnetdiscover", file_setting("ignore_host_guids_file", files[i]));
        assert_reported(fabric, "ignored", "2");
        assert_true(fabric->adapters[fabric_find_adapter(fabric, 0x0200000100001001)].ignored);
        assert_true(fabric->adapters[fabric_find_adapter(fabric, 0x0200000100002001)].ignored);
        fabric_free(fabric);
    }
}

TEST(bad_guid_files_are_refused_by_line)
{
    static const char *const cases[][3] = {
        {"host_map_file", "0x1 n1\nn2\n", ":2: expected a GUID and a name"},
        {"host_map_file", "0x1 \"n1\n", ":1: expected a GUID and a name"},
        {"host_map_file", "0x1 n1\n\n0x01 n2\n",
         ":3: 0x0000000000000001 is \"n2\" here, but \"n1\" on line 1"},
        {"ignore_host_guids_file", "0x1\nc01\n", ":2: expected a GUID"},
        {"ignore_host_guids_file", "0x12345678901234567\n", ":1: expected a GUID"},
        {"ignore_host_guids_file", "0x12g4\n", ":1: expected a GUID"},
        {"ignore_host_guids_file", "0x1, 0x2g\n",
         ":1: expected a GUID, as 0x0002c90300080e84, not \"0x2g\""},
        {"ignore_host_guids_file", "0x1 H-020000010000300z\n", "not \"H-020000010000300z\""},
        {"ignore_host_guids_file", "0x1-0x5\n", "not \"0x1-0x5\""},
        {"ignore_host_guids_file", "0x0200:0001:0000\n", ":1: expected a GUID"},
        {"ignore_host_guids_file", "0x0200 0001 0000 1001\n", ":1: expected a GUID"},
        {"ignore_host_guids_file", "0x1,2.00E+14\n", "a spreadsheet has rounded it"},
        {"host_map_file", "0x1 n1 0x2 n2\n", ":1: expected one GUID a line"},
        {"host_map_file", "0x0200000000000200,r1,gpu01,mlx5_0\n",
         ":1: \"r1 gpu01 mlx5_0\" is more than a host and an adapter"},
        {"host_map_file", "0x0200000000000200 \"r1 gpu01\" mlx5_0\n", "is more than a host"},
        {"host_map_file", "guid,rack,slot\n0x1,r1,u2\n",
         ":1: the heading does not say which column is the host"},
        {"host_map_file", "guid,rack,host\n0x1,r1,u2,n1\n", ":2: \"n1\" is in column 4"},
        {"host_map_file", "guid,rack,host\nn1,r1,0x1\n", ":2: expected a GUID in column 1"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(try_fixture(ODD, file_setting(cases[i][0], cases[i][1]), &error));
        assert_contains(error.text, cases[i][2]);
    }
    assert_null(try_fixture(ODD, "host_map_file=/nonexistent/map", &error));
    assert_contains(error.text, "cannot read /nonexistent/map");
}

TEST(rail_adapters_keeps_storage_adapters_out)
{
    static const char *const cases[][2] = {
        {"rail_adapters=mlx5_0,MLX5_10", "n1: mlx5_0 mlx5_10"},
        {"rail_adapters=mlx5_0+ibp*", "n1: ibp3s0 mlx5_0"},
        {"rail_adapters=mlx5_[1,10-11] ibp3s0:1", "n1: ibp3s0 mlx5_1 mlx5_10"},
        {"rail_adapters=mlx5_[01]", "n1: mlx5_0 mlx5_1"},
        {"rail_adapters=mlx*_[0-1]", "n1: mlx5_0 mlx5_1"},
        {"rail_adapters=mlx5_0:2", "n1:"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_hosts(sketch("s=n1 mlx5_0, s=n1 mlx5_1, s=n1 mlx5_10, s=n1 ibp3s0", cases[i][0]),
                     cases[i][1]);
    assert_null(try_fixture(ODD, "rail_adapters=mlx5_[0-3", &error));
    assert_contains(error.text, "rail_adapters: a [ is never closed");
    assert_null(try_fixture(ODD, "rail_adapters=mlx5_[0-999]", &error));
    assert_contains(error.text, "rail_adapters: more than 256 names");
}

TEST(ignored_adapters_are_left_out_quietly)
{
    const char *guids = "0x0200000100001000\n0x0200000100001011 # by port\n0x0200000100002011\n";
    struct fabric *fabric =
        read_fixture("small.ibnetdiscover", file_setting("ignore_host_guids_file", guids));

    assert_reported(fabric, "adapters", "8");
    assert_reported(fabric, "ignored", "3");
    assert_int_equal(oddity_count(fabric, NULL), 0);
    assert_hosts(fabric, "n1:; n2: mlx5_0; n3: mlx5_0 mlx5_1; n4: mlx5_0 mlx5_1");
}

TEST(the_subnet_managers_port_is_left_out_quietly)
{
    struct fabric *fabric = read_fixture("small.subnet.lst", NULL);

    assert_reported(fabric, "ignored_adapters",
                    "[{\"guid\":\"0x0200000100001001\",\"host\":\"n1\",\"adapter\":\"mlx5_0\"}]");
    assert_int_equal(oddity_count(fabric, NULL), 0);
    assert_hosts(fabric, "n1: mlx5_1; n2: mlx5_0 mlx5_1; n3: mlx5_0 mlx5_1; n4: mlx5_0 mlx5_1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(factory_descriptions_do_not_collapse_into_one_host),
        cmocka_unit_test(hosts_and_rails_are_in_the_order_of_their_numbers),
        cmocka_unit_test(a_host_is_found_whatever_its_case_or_domain),
        cmocka_unit_test(a_short_name_in_two_domains_is_not_guessed),
        cmocka_unit_test(a_bare_name_beside_two_domains_joins_neither),
        cmocka_unit_test(two_machines_of_one_name_have_no_rail_of_that_name),
        cmocka_unit_test(the_host_map_is_read_in_every_form),
        cmocka_unit_test(the_host_map_takes_node_and_port_guids),
        cmocka_unit_test(a_mapped_adapter_keeps_its_name_while_another_is_down),
        cmocka_unit_test(a_heading_names_the_columns),
        cmocka_unit_test(every_guid_on_a_line_is_ignored_however_it_is_spelt),
        cmocka_unit_test(bad_guid_files_are_refused_by_line),
        cmocka_unit_test(rail_adapters_keeps_storage_adapters_out),
        cmocka_unit_test(ignored_adapters_are_left_out_quietly),
        cmocka_unit_test(the_subnet_managers_port_is_left_out_quietly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
