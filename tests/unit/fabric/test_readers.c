#include <stdio.h>
#include <stdlib.h>

#include "common/buffer.h"
#include "common/strlist.h"
#include "model/fabric/builder.h"
#include "tests/unit/fabric/support.h"

#define PLAIN "small.ibnetdiscover"
#define PORTS "small.ibnetdiscover-p"
#define SUBNET "small.subnet.lst"
#define LINKS "small.iblinkinfo"
#define ODD "odd.ibnetdiscover-g"

static const char *const fixtures[] = {
    PLAIN,       "small.ibnetdiscover-g", PORTS, SUBNET, "small.old-subnet.lst", ODD, LINKS,
    (LINKS "-l")};

TEST(every_format_gives_the_fabric_that_was_simulated)
{
    struct blueprint small = {.hosts = 4,
                              .rails = 2,
                              .hosts_per_leaf = 2,
                              .rails_share_leaves = true,
                              .spines = 1,
                              .parallel = 2,
                              .device_id = DEVICE_QUANTUM};

    for (size_t i = 0; i < COUNT_OF(fixtures); i++)
        if (!strncmp(fixtures[i], "small", 5))
            assert_same_fabric(read_fixture(fixtures[i], "ignore_sm_guids=FALSE"),
                               generated(small));
}

TEST(chassis_loops_routers_and_two_port_cards_are_read)
{
    struct fabric *fabric = read_fixture(ODD, NULL);
    const struct fabric_switch *spine = switch_named(fabric, "director # \"S01\"");
    const struct fabric_adapter *second =
        &fabric->adapters[fabric_find_adapter(fabric, 0x0200000000000102)];

    assert_reported(fabric, "adapters", "8");
    assert_reported(fabric, "links", "3");
    assert_int_equal(fabric->cable_count, 2);
    assert_true(spine->has_aggregation_node);
    assert_int_equal(switch_named(fabric, "director L01")->end_count, 2);
    assert_int_equal(second->node_guid, 0x0200000000000100);
    assert_int_equal(second->port, 2);
    assert_int_equal(second->switch_port, 8);
    assert_int_equal(fabric_find_adapter(fabric, 0x0200000000000401), FABRIC_NONE);
    assert_int_equal(fabric_find_switch(fabric, spine->guid), spine - fabric->switches);
    assert_int_equal(oddity_count(fabric, "adapters_without_switch"), 2);
    assert_int_equal(oddity_count(fabric, "looped_cables"), 1);
    fabric_free(fabric);
}

static char *as_captured(const char *text, const char *tab)
{
    struct buffer capture = {0};

    buffer_printf(&capture, "Last login: today\r\n\033[1m[root@n1 ~]#\033[0m ibnetdiscover &\r\n"
                            "[1] 4711\r\n");
    for (; *text; text++) {
        if (*text == '\n')
            buffer_printf(&capture, "\r\nibwarn: [4711] mad_rpc: failed; dport (0,1)\r\n");
        else if (*text == '\t')
            buffer_printf(&capture, "%s", tab);
        else
            buffer_append(&capture, text, 1);
    }
    buffer_printf(&capture, "[1]+  Done  ibnetdiscover\r\n[root@n1 ~]# ");
    return buffer_take(&capture);
}

TEST(terminal_captures_are_read_with_or_without_tabs)
{
    for (size_t i = 0; i < 2 * COUNT_OF(fixtures); i++) {
        char *text = fixture_text(fixtures[i / 2]), *capture = as_captured(text, i % 2 ? "" : "  ");
        assert_same_fabric(try_text(capture, NULL, NULL), try_text(text, NULL, NULL));
        free(capture);
        free(text);
    }
}

TEST(the_order_of_lines_changes_nothing)
{
    for (size_t i = 0; i < 2 * 30; i++) {
        char *text = fixture_text(i % 2 ? PORTS : SUBNET);
        struct strlist lines = {0};
        struct buffer shuffled = {0};
        assert_int_equal(strlist_split(&lines, text, "\n"), 0);
        for (size_t j = 0; j < lines.count; j++)
            buffer_printf(&shuffled, "%s\n", lines.items[(i / 2 + j * 101) % lines.count]);
        assert_same_fabric(try_text(shuffled.data, NULL, NULL), try_text(text, NULL, NULL));
        buffer_free(&shuffled);
        strlist_free(&lines);
        free(text);
    }
}

static void assert_names_a_line(const struct error *error)
{
    if (strncmp(error->text, "text:", 5) || error->text[5] < '1' || error->text[5] > '9')
        fail_msg("no line is named in \"%s\"", error->text);
}

static void assert_no_cut_is_misread(const char *text)
{
    for (size_t length = 1; length < strlen(text); length++) {
        struct error error;
        struct fabric *cut = fabric_from_text("text", text, length, NULL, &error);
        if (cut)
            assert_same_fabric(cut, try_text(text, NULL, NULL));
        else
            assert_names_a_line(&error);
    }
}

TEST(a_file_cut_at_any_byte_is_refused_or_whole)
{
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        char *text = fixture_text(fixtures[i]);
        assert_no_cut_is_misread(text);
        free(text);
    }
}

TEST(a_port_list_cut_between_hosts_and_uplinks_is_refused)
{
    assert_no_cut_is_misread("CA 1 1 0xa1 4x HDR - SW 3 3 0xb1 ( 'n1 mlx5_0' - 'leaf' )\n"
                             "CA 2 1 0xa2 4x HDR - SW 3 2 0xb1 ( 'n2 mlx5_0' - 'leaf' )\n"
                             "SW 3 3 0xb1 4x HDR - CA 1 1 0xa1 ( 'leaf' - 'n1 mlx5_0' )\n"
                             "SW 3 2 0xb1 4x HDR - CA 2 1 0xa2 ( 'leaf' - 'n2 mlx5_0' )\n"
                             "SW 3 1 0xb1 4x HDR - SW 4 1 0xb2 ( 'leaf' - 'spine' )\n"
                             "SW 4 1 0xb2 4x HDR - SW 3 1 0xb1 ( 'spine' - 'leaf' )\n");
}

TEST(contradictions_are_refused_by_line)
{
    static const struct {
        const char *fixture, *old, *replacement, *expected;
    } cases[] = {
        {ODD, "\"S-0200000000000020\"[2]", "\"S-0200000000000020\"[1]",
         "text:16: port 2 of 0x0200000000000010 leads to port 1 of 0x0200000000000020, but line "
         "27"},
        {ODD, "[2]\t\"S-", "[1]\t\"S-",
         "text:16: port 1 of 0x0200000000000010 is also listed on line 15"},
        {ODD, "Switch\t129", "Switch\t65", "text:20: there is no port 129"},
        {ODD, "Switch\t129", "Switch\t300", "text:14: a node has 1 to 255 ports"},
        {ODD, "[129]\t", "[385]\t", "text:20: expected a cable"},
        {ODD, "[129]\t", "[0]\t", "text:20: a cable's ports must be from 1 to 254"},
        {ODD, "[1](200000000000111)", "[1](200000000000999)",
         "text:19: port 1 of 0x0200000000000110 has another port GUID"},
        {ODD, "\"H-0200000000000110\"[1]", "\"S-0200000000000110\"[1]",
         "text:19: 0x0200000000000110 is another kind of node"},
        {ODD, "\"H-0200000000000110\"[1]", "\"H-0200000000000999\"[1]",
         "text:19: port 9 of 0x0200000000000010 leads to 0x0200000000000999, which is never "
         "described"},
        {ODD, "[14][ext 5]\t\t", "[13][ext 5]\t\t",
         "text:29: port 13 of 0x0200000000000020 is cabled to itself"},
        {ODD, "switchguid=0x200000000000010", "switchguid=0x200000000000011",
         "text:14: this node is"},
        {ODD, "devid=0xd2f2", "devid=0x1d2f2", "text:11: a device id is at most"},
        {ODD, "Switch\t129", "Swatch\t129", "text:15: a port with no Switch or Ca line"},
        {PORTS, "( 'leaf1' -", "( 'leaf9' -", "is described differently on line"},
        {SUBNET, "DevID:D2F0 ", "DevID:D2F2 ", "is described differently on line"},
        {SUBNET, "PN:01", "PN:1FF", "text:1: expected a cable"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = fixture_text(cases[i].fixture);
        char *edited = text_replace(text, cases[i].old, cases[i].replacement);
        struct error error;
        assert_null(try_text(edited, NULL, &error));
        assert_contains(error.text, cases[i].expected);
        free(edited);
        free(text);
    }
}

TEST(two_ports_cannot_share_a_guid)
{
    char *text = fixture_text(ODD);
    char *once = text_replace(text, "(200000000000211)", "(200000000000201)");
    char *twice = text_replace(once, "(200000000000211)", "(200000000000201)");
    struct error error;

    assert_null(try_text(twice, NULL, &error));
    assert_contains(error.text,
                    "text:76: port GUID 0x0200000000000201 belongs to another port on line 70");
    free(twice);
    free(once);
    free(text);
}

/* One end of the cable is enough. */
TEST(a_link_that_is_not_active_is_no_cable)
{
    static const struct {
        const char *fixture, *active, *other;
    } cases[] = {{SUBNET, "LOG=ACT", "LOG=INI"},
                 {SUBNET, "LOG=ACT", "LOG=ARM"},
                 {SUBNET, "LOG=ACT", "LOG=DWN"},
                 {LINKS, "Active/", "Initialize/"},
                 {LINKS "-l", "Active/", "Armed/"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = fixture_text(cases[i].fixture);
        struct error error;
        for (char *at = text; (at = strstr(at, cases[i].active)); at++) {
            char *rest = text_replace(at, cases[i].active, cases[i].other), *edited;
            assert_true(asprintf(&edited, "%.*s%s", (int)(at - text), text, rest) > 0);
            struct fabric *fabric = try_text(edited, NULL, NULL);
            assert_non_null(fabric);
            uint32_t cables = fabric->cable_count + fabric->adapter_count;
            for (uint32_t j = 0; j < fabric->switch_count; j++)
                cables += fabric->switches[j].has_aggregation_node;
            assert_int_equal(cables, 4 + 8 + 3 - 1);
            fabric_free(fabric);
            free(edited);
            free(rest);
        }
        while (strstr(text, cases[i].active)) {
            char *edited = text_replace(text, cases[i].active, cases[i].other);
            free(text);
            text = edited;
        }
        assert_null(try_text(text, NULL, &error));
        assert_contains(error.text, "no link is active");
        free(text);
    }
}

TEST(two_dumps_in_one_file_are_refused)
{
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        char *text = fixture_text(fixtures[i]), *doubled;
        struct error error;
        assert_true(asprintf(&doubled, "%s%s", text, text) > 0);
        assert_null(try_text(doubled, NULL, &error));
        assert_contains(error.text, "is also listed on line");
        free(doubled);
        free(text);
    }
}

TEST(limits_are_refused_by_name)
{
    struct buffer text = {0};
    struct error error;

    buffer_printf(&text, "Switch 1 \"S-1\" # \"%0*d\"\n", BUILDER_MAX_DESCRIPTION + 1, 0);
    assert_null(try_text(text.data, NULL, &error));
    assert_contains(error.text, "text:1: the description is longer than 255 bytes");
    buffer_free(&text);
    for (int i = 0; i <= BUILDER_MAX_NODES; i++)
        buffer_printf(&text, "Ca 1 \"H-%x\"\n", i + 1);
    assert_null(try_text(text.data, NULL, &error));
    assert_contains(error.text, "text:262145: more than 262144 nodes");
    buffer_free(&text);
}

static void assert_kind(struct fabric *fabric, uint16_t device_id)
{
    assert_int_equal(switch_named(fabric, "leaf1")->device_id, device_id);
    fabric_free(fabric);
}

TEST(a_switch_with_no_device_id_gets_its_kind_from_its_port_or_a_setting)
{
    assert_kind(read_fixture(PORTS, NULL), DEVICE_QUANTUM);
    assert_kind(read_fixture(PORTS, "default_switch_kind=quantum3"), DEVICE_QUANTUM3);
    assert_kind(read_fixture(PORTS, "default_switch_kind=switch-ib2"), DEVICE_SWITCH_IB2);
    assert_kind(read_fixture(PLAIN, "default_switch_kind=quantum3"), DEVICE_QUANTUM);
    assert_kind(read_fixture(PLAIN, "assume_aggregation_nodes=quantum2"), DEVICE_QUANTUM2);
}

TEST(a_split_switch_is_known_by_its_port_and_a_strange_one_is_reported)
{
    static const struct {
        int port;
        uint16_t device_id;
    } cases[] = {{81, DEVICE_QUANTUM}, {129, DEVICE_QUANTUM2}, {50, 0}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "SW 3 %d 0xb1 4x HDR - CA 1 1 0xa1 ( 'leaf1 ' - 'an' )\n"
                 "CA 1 1 0xa1 4x HDR - SW 3 %d 0xb1 ( '" AGGREGATION_NODE_DESCRIPTION
                 "' - 'leaf1' )\n",
                 cases[i].port, cases[i].port);
        struct fabric *fabric = try_text(text, NULL, NULL);
        assert_int_equal(oddity_count(fabric, "unknown_switch_kinds"), !cases[i].device_id);
        assert_kind(fabric, cases[i].device_id);
    }
}

TEST(a_changed_byte_is_refused_by_line_or_loses_no_cable)
{
    static const char bytes[] = "0f9\"'[]()- \n#{}.";

    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        char *text = fixture_text(fixtures[i]);
        for (size_t at = i; at < strlen(text); at += 7) {
            char original = text[at];
            struct error error;
            text[at] = bytes[at % strlen(bytes)];
            struct fabric *fabric = try_text(text, NULL, &error);
            if (fabric)
                assert_reported(fabric, "links", strcmp(fixtures[i], ODD) ? "4" : "3");
            else
                assert_names_a_line(&error);
            fabric_free(fabric);
            text[at] = original;
        }
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_fabric_that_was_simulated),
        cmocka_unit_test(chassis_loops_routers_and_two_port_cards_are_read),
        cmocka_unit_test(terminal_captures_are_read_with_or_without_tabs),
        cmocka_unit_test(the_order_of_lines_changes_nothing),
        cmocka_unit_test(a_file_cut_at_any_byte_is_refused_or_whole),
        cmocka_unit_test(a_port_list_cut_between_hosts_and_uplinks_is_refused),
        cmocka_unit_test(contradictions_are_refused_by_line),
        cmocka_unit_test(two_ports_cannot_share_a_guid),
        cmocka_unit_test(a_link_that_is_not_active_is_no_cable),
        cmocka_unit_test(two_dumps_in_one_file_are_refused),
        cmocka_unit_test(limits_are_refused_by_name),
        cmocka_unit_test(a_switch_with_no_device_id_gets_its_kind_from_its_port_or_a_setting),
        cmocka_unit_test(a_split_switch_is_known_by_its_port_and_a_strange_one_is_reported),
        cmocka_unit_test(a_changed_byte_is_refused_by_line_or_loses_no_cable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
