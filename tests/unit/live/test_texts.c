/* What is read from others: surveys, virtual ports, service records and addresses. */
#include <stdlib.h>

#include "common/number.h"
#include "common/rdma/adapter_name.h"
#include "common/rdma/service_record.h"
#include "model/fabric/survey.h"
#include "model/fabric/virtual_ports.h"
#include "tests/unit/fabric/support.h"

static char *survey_text(const char *description)
{
    struct survey survey = {.builder.source = "test"};
    struct node sw = {0x10, NODE_SWITCH, DEVICE_QUANTUM, 41, .description = (char[]){"leaf"}};
    struct node host = {0x20, NODE_ADAPTER, 0x101b, 1, .description = (char *)description};
    struct link link = {
        {0x10, 0, NODE_SWITCH, 3, false}, {0x20, 0x21, NODE_ADAPTER, 1, true}, .line = 0};

    builder_add_node(&survey.builder, &sw, NULL);
    builder_add_node(&survey.builder, &host, NULL);
    builder_add_cable(&survey.builder, &link, NULL);
    marks_add(&survey.silent, 0x10, 41, NULL);
    marks_add(&survey.pkeys, 0x21, 0, NULL);
    marks_add(&survey.pkeys, 0x21, 0x8010, NULL);
    char *text = survey_write(&survey, NULL);
    survey_free(&survey);
    assert_non_null(text);
    return text;
}

TEST(a_survey_reads_back_whatever_a_node_calls_itself)
{
    const char *descriptions[] = {"n1 mlx5_0", "", "say \"hi\" # [1]", "x\n#sharp end", "\xff\xfe"};

    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        char *text = survey_text(descriptions[i]);
        struct survey survey = {.builder.source = "test"};
        assert_int_equal(survey_read(&survey, text, strlen(text), NULL), 0);
        assert_true(builder_find_link(&survey.builder, 0x20, 1)->near.runs_subnet_manager);
        assert_true(marks_have(&survey.silent, 0x10, 41));
        assert_true(marks_have(&survey.pkeys, 0x21, 0x8010));
        assert_int_equal(survey.pkeys.count, 2);
        survey_free(&survey);
        fabric_free(try_text(text, NULL, NULL));
        free(text);
    }
}

TEST(a_survey_cut_anywhere_is_refused)
{
    char *text = survey_text("n1 mlx5_0");

    for (size_t length = 0; length < strlen(text) - 1; length++) {
        struct survey survey = {.builder.source = "test"};
        struct error error;
        assert_int_equal(survey_read(&survey, text, length, &error), -1);
        survey_free(&survey);
    }
    free(text);
}

static int read_virtual(struct fabric *fabric, const char *text, size_t length, struct error *error)
{
    struct textfile file;

    free(fabric->virtual_ports);
    fabric->virtual_ports = NULL;
    fabric->virtual_port_count = 0;
    assert_int_equal(textfile_from_bytes(&file, "dump", text, length, error), 0);
    int result = virtual_ports_read(fabric, &file, error);
    textfile_close(&file);
    return result;
}

TEST(a_virtual_port_is_found_as_its_physical_port)
{
    struct fabric *fabric = sketch("a*3", NULL);
    uint64_t first = fabric->adapters[0].guid, second = fabric->adapters[1].guid;
    struct buffer text = {0};
    struct error error;

    buffer_printf(&text, "# VIRTUALIZATION_SMDB\r\nSTART_VPORTS\r\nState, VPortGUID, PortGUID\r\n");
    buffer_printf(&text, "ACTIVE, 0xaaa1, " GUID_FORMAT "\r\n\r\n", second);
    buffer_printf(&text, "DOWN, 0xaaa2, " GUID_FORMAT "\nACTIVE, 0xaaa2, " GUID_FORMAT "\n", second,
                  first);
    buffer_printf(&text, "ACTIVE, 0xaaa3, " GUID_FORMAT "\nACTIVE, 0xaaa3, " GUID_FORMAT "\n",
                  second, first);
    buffer_printf(&text, "ACTIVE, 0xaaa4, 0xdead\nEND_VPORTS");
    assert_int_equal(read_virtual(fabric, text.data, text.length, &error), 0);
    assert_int_equal(fabric_find_adapter(fabric, 0xaaa1), 1);
    assert_int_equal(fabric_find_adapter(fabric, 0xaaa2), 0);           /* it has moved */
    assert_int_equal(fabric_find_adapter(fabric, 0xaaa3), FABRIC_NONE); /* in two places */
    assert_int_equal(fabric_find_adapter(fabric, 0xaaa4), FABRIC_NONE); /* elsewhere */
    assert_reported(fabric, "virtual_ports", "2");
    for (size_t length = 0; length < text.length; length++)
        assert_int_equal(read_virtual(fabric, text.data, length, &error), -1);
    buffer_free(&text);
    fabric_free(fabric);
}

static uint32_t configured_rails(const char *parts, const char *assignment)
{
    struct fabric *fabric = sketch(parts, assignment);
    uint32_t rails = fabric->configured_rails;

    fabric_free(fabric);
    return rails;
}

TEST(the_sites_rails_are_counted_from_its_settings)
{
    const char *hosts = "a=n1 mlx5_0,a=n1 mlx5_1,a=n2 mlx5_0,a=n3 HCA-1";

    assert_int_equal(configured_rails(hosts, NULL), 0);
    assert_int_equal(configured_rails(hosts, "rails_per_host=8"), 8);
    assert_int_equal(configured_rails(hosts, "rail_adapters=mlx5_*"), 0);
    assert_int_equal(configured_rails(hosts, "rail_adapters=mlx5_0,mlx5_1,MLX5_1"), 2);
    assert_int_equal(configured_rails(hosts, "rail_adapters=mlx5_[0-3]"), 4);
    assert_int_equal(configured_rails(hosts, "rail_adapters=mlx5_0,HCA-1"), 1);
}

TEST(a_service_record_holds_only_a_network_address)
{
    const char *good[] = {"am.example.org:6136", "[fe80::1%ib0]:1", "10.0.0.1"};
    const char *bad[] = {"",        "/run/munge/munge.socket.2",
                         "a b",     "a\033[m:1",
                         "a:99999", "a-name-that-leaves-no-room-for-its-end.example.org:61360"};
    char address[SERVICE_ADDRESS_SIZE];

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(service_address_read(good[i], strlen(good[i]) + 1, address, NULL), 0);
        assert_string_equal(address, good[i]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(service_address_read(bad[i], strlen(bad[i]) + 1, address, NULL), -1);
    assert_int_equal(service_address_read("host", 4, address, NULL), -1);
}

TEST(an_adapters_name_matches_that_adapter_alone)
{
    struct adapter_name name;

    assert_int_equal(adapter_name_parse("mlx5_1:2", &name, NULL), 0);
    assert_true(adapter_name_matches(&name, "mlx5_1", 2));
    assert_false(adapter_name_matches(&name, "mlx5_1", 1));
    assert_false(adapter_name_matches(&name, "mlx5_10", 2));
    assert_int_equal(adapter_name_parse(":1", &name, NULL), -1);
    assert_int_equal(adapter_name_parse("mlx5_1:", &name, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_survey_reads_back_whatever_a_node_calls_itself),
        cmocka_unit_test(a_survey_cut_anywhere_is_refused),
        cmocka_unit_test(a_virtual_port_is_found_as_its_physical_port),
        cmocka_unit_test(the_sites_rails_are_counted_from_its_settings),
        cmocka_unit_test(a_service_record_holds_only_a_network_address),
        cmocka_unit_test(an_adapters_name_matches_that_adapter_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
