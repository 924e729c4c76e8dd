/* What sharp_an makes of sharp_am's datagrams, and of frames that are damaged. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/number.h"
#include "soft/an/link.h"
#include "tests/unit/unit.h"

enum {
    KEY = 0x1234
};

static struct an an;
static struct an_settings settings;
static struct datagram request;
static json_object *reply;
static char session[32];
static int sequence;

/* Sends the last request again. */
static bool deliver(uint64_t key)
{
    json_object_put(reply);
    reply = NULL;
    if (control_handle(&an, request.bytes, request.length, "192.0.2.7"))
        reply = datagram_open(an.control.buffer.bytes, an.control.buffer.length, key);
    return reply != NULL;
}

static bool ask(uint64_t key, int number, const char *operations)
{
    char text[2048];

    snprintf(text, sizeof text, "{'request':'0x1','session':'%s','sequence':%d,'operations':[%s]}",
             session, number, operations);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_object *message = json_parse_object(text, strlen(text), NULL);
    assert_int_equal(datagram_seal(&request, message, key), 0);
    json_object_put(message);
    return deliver(key);
}

static void begin_session(void)
{
    *session = '\0';
    assert_true(ask(KEY, 1, ""));
    snprintf(session, sizeof session, "%s", json_get_text(reply, "offer", ""));
    sequence = 0;
}

static const char *run(const char *operation)
{
    assert_true(ask(KEY, ++sequence, operation));
    return json_as_text(json_object_array_get_idx(json_get(reply, "refusals", json_type_array), 0));
}

/* On a switch with 63 ids and two streaming trees. A share of 3 is a streaming tree's. */
static const char *setting(const char *tree, int id, int share, int port)
{
    static char text[512];

    snprintf(text, sizeof text,
             "{'op':'set','tree':'%s','node':'0xa','key':'the-job-key','id':%d,'share':%d,"
             "'streams':%s,'node_ids':63,'node_streams':2,'children':[{'guid':'0x1','port':%d}]}",
             tree, id, share, share == 3 ? "true" : "false", port);
    return text;
}

static int set_up(void **state)
{
    (void)state;
    settings = (struct an_settings){.am_key = (char *)"0x1234"};
    an = (struct an){.settings = &settings};
    begin_session();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    an_close(&an);
    return 0;
}

TEST(a_node_counts_ids_cables_streams_and_shares_itself)
{
    assert_string_equal(run(setting("a", 0, 3, 1)), "");
    assert_string_equal(run(setting("a", 0, 3, 1)), "");
    assert_contains(run(setting("b", 0, 3, 2)), "tree id 0 is in use");
    assert_contains(run(setting("b", 63, 3, 2)), "no tree id 63");
    assert_contains(run(setting("b", 1, 3, 1)), "port 1 carries another streaming tree");
    assert_string_equal(run(setting("b", 1, 3, 2)), "");
    assert_contains(run(setting("c", 2, 3, 3)), "at most 2 streaming trees");
    assert_contains(run(setting("c", 2, 95, 1)), "101%");
    assert_string_equal(run(setting("c", 2, 94, 1)), "");
    assert_int_equal(an.part_count, 3);
    run("{'op':'drop','tree':'a','node':'0xa'}");
    settings.max_trees_per_node = 2;
    assert_contains(run(setting("d", 0, 3, 1)), "max_trees_per_node 2");
    settings.max_trees_per_node = 0;
    assert_string_equal(run(setting("d", 0, 3, 1)), "");
}

TEST(a_wrong_key_gets_silence_and_a_trap)
{
    assert_false(ask(KEY + 1, 1, setting("a", 0, 3, 1)));
    assert_false(ask(0, 1, setting("a", 0, 3, 1)));
    assert_true(ask(KEY, 1, ""));
    request.bytes[request.length - 2] ^= 1;
    assert_false(deliver(KEY));
    assert_int_equal(an.part_count, 0);
    assert_int_equal(an.traps.total, 3);
    assert_true(ask(KEY, 2, ""));
    assert_string_equal(json_text(json_get(reply, "traps", json_type_array)),
                        "[{\"trap\":257,\"source\":\"192.0.2.7\",\"am_key\":1,\"job_key\":0}]");
}

TEST(the_job_key_does_not_travel_in_the_clear)
{
    run(setting("a", 0, 3, 1));
    assert_null(memmem(request.bytes, request.length, "the-job-key", 11));
}

TEST(the_previous_key_is_taken_only_while_it_is_set)
{
    settings.previous_am_key = (char *)"77";
    assert_true(ask(0x77, 1, setting("a", 0, 3, 1)));
    settings.previous_am_key = NULL;
    assert_false(ask(0x77, 2, setting("b", 1, 3, 2)));
    assert_int_equal(an.part_count, 1);
}

TEST(a_late_or_recorded_request_changes_nothing)
{
    static struct datagram recorded;

    run(setting("a", 0, 3, 1));
    recorded = request;
    assert_true(deliver(KEY)); /* as if the reply had been lost */
    run("{'op':'drop','tree':'a','node':'0xa'}");
    request = recorded;
    assert_false(deliver(KEY));
    assert_false(ask(KEY, sequence + 2, setting("a", 0, 3, 1)));
    begin_session();
    run("{'op':'sweep'}");
    request = recorded;
    deliver(KEY);
    assert_int_equal(an.part_count, 0);
}

TEST(a_sweep_leaves_what_this_session_has_set)
{
    run(setting("kept", 0, 3, 1));
    run(setting("orphan", 1, 3, 2));
    begin_session();
    run(setting("kept", 0, 3, 1));
    run("{'op':'sweep'}");
    assert_non_null(part_find(&an, 0xa, "kept"));
    assert_null(part_find(&an, 0xa, "orphan"));
}

TEST(operations_that_make_no_sense_are_refused)
{
    assert_contains(run("{'op':'set','tree':'a'}"), "lacks something");
    assert_contains(run(setting("a", -1, 3, 1)), "out of range");
    assert_contains(run(setting("a", 0, 3, 256)), "no GUID or port");
    assert_contains(run("7"), "does not know");
    assert_int_equal(an.part_count, 0);
}

TEST(many_sources_take_bounded_room_and_are_all_counted)
{
    char source[16];

    for (int i = 0; i < 1000; i++) {
        snprintf(source, sizeof source, "%d", i);
        traps_raise(&an.traps, source, false);
    }
    assert_int_equal(an.traps.count, AN_MAX_SOURCES);
    assert_string_equal(an.traps.entries[AN_MAX_SOURCES - 1].source, "others");
    assert_int_equal(an.traps.entries[AN_MAX_SOURCES - 1].job_key, 1000 - AN_MAX_SOURCES + 1);
}

static void add_frame(struct buffer *stream, struct frame frame, const void *payload)
{
    buffer_append(stream, (const char *)&frame, sizeof frame);
    buffer_append(stream, payload, frame.length);
}

/* What a group of one rank sends, which repeats its hello. Round 0 leaves it whole. */
static void send_damaged_stream(int fd, uint64_t round)
{
    struct hello hello = {.magic = FRAME_MAGIC, .ranks = 1, .node = 0xa, .sender = 1, .tree = "a"};
    struct census census = census_of_rank(0);
    struct buffer stream = {0};

    assert_true(hello_sign(&hello, "the-job-key"));
    add_frame(&stream, (struct frame){.kind = FRAME_HELLO, .length = sizeof hello}, &hello);
    add_frame(&stream, (struct frame){.kind = FRAME_HELLO, .length = sizeof hello}, &hello);
    size_t from = round % 8 ? stream.length : 0;
    add_frame(&stream, (struct frame){.kind = FRAME_CENSUS, .length = sizeof census}, &census);
    for (uint32_t lost = 0; lost < 2; lost++) {
        add_frame(&stream, (struct frame){.kind = FRAME_RESET, .lost_rails = lost}, "");
        add_frame(&stream, (struct frame){.kind = FRAME_DATA, .length = 4, .lost_rails = lost},
                  "data");
    }
    for (uint64_t i = 0; round && i <= round % 3; i++) {
        uint64_t random = mix_bits(round << 2 | i);
        stream.data[from + random % (stream.length - from)] =
            (char)(random >> 40 & (round % 2 ? 15 : 255));
    }
    assert_int_equal(write(fd, stream.data, stream.length), stream.length);
    buffer_free(&stream);
}

TEST(damaged_frames_end_at_most_their_own_link)
{
    an.base = event_base_new();
    settings.max_groups_per_tree = 1;
    run(setting("a", 0, 3, 1));
    for (uint64_t round = 0; round <= 5000; round++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        an.fragment_count = 0;
        assert_non_null(link_new(&an, ends[0], LINK_STRANGER));
        send_damaged_stream(ends[1], round % 5000);
        event_base_loop(an.base, EVLOOP_ONCE);
        assert_true(round % 5000 || an.fragment_count == 2);
        links_free(&an);
        close(ends[1]);
        assert_true(!an.group_count && !an.connection_count && !an.stranger_count);
    }
    event_base_free(an.base);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_node_counts_ids_cables_streams_and_shares_itself),
        CASE(a_wrong_key_gets_silence_and_a_trap),
        CASE(the_job_key_does_not_travel_in_the_clear),
        CASE(the_previous_key_is_taken_only_while_it_is_set),
        CASE(a_late_or_recorded_request_changes_nothing),
        CASE(a_sweep_leaves_what_this_session_has_set),
        CASE(operations_that_make_no_sense_are_refused),
        CASE(many_sources_take_bounded_room_and_are_all_counted),
        CASE(damaged_frames_end_at_most_their_own_link),
    };

    log_open(&(struct log_options){.level = LEVEL_OFF}, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
