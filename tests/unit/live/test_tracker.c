/* Which cables are believed, and how changes are told. */
#include <stdio.h>
#include <stdlib.h>

#include "am/live/change.h"
#include "am/live/tracker.h"
#include "tests/unit/unit.h"

/* Switches are letters, hosts digits: "a1b2" cables port 1 of a to port 2 of b. "a1?" is silent. */
#define UPLINKS "a1s1 b1s2 "
#define HOSTS_OF_A "a211 a321 "
#define HOSTS_OF_B "b231 b341 b451 b561 b671 "
#define WHOLE UPLINKS HOSTS_OF_A HOSTS_OF_B

static struct am_settings settings;
static struct tracker tracker;
static struct tracker_news news;

static int set_up(void **state)
{
    (void)state;
    tracker = (struct tracker){.settings = &settings};
    return am_settings_init(&settings, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    tracker_free(&tracker);
    am_settings_free(&settings);
    return 0;
}

static struct link_end add_end(struct builder *builder, const char *text)
{
    enum node_kind kind = text[0] >= 'a' ? NODE_SWITCH : NODE_ADAPTER;
    uint64_t guid = (uint64_t)text[0] << 8;
    char name[16];

    snprintf(name, sizeof name, kind == NODE_SWITCH ? "%c" : "n%c mlx5_0", text[0]);
    assert_int_equal(
        builder_add_node(builder, &(struct node){guid, kind, .description = name}, NULL), 0);
    return (struct link_end){guid, guid + 1, kind, (uint8_t)(text[1] - '0'), false};
}

static void show(const char *cables, bool is_certain, int64_t seconds)
{
    struct survey survey = {.builder.source = "test"};
    struct error error = {""};

    for (const char *at = cables; *at; at = strchr(at, ' ') + 1) {
        if (at[2] == '?') {
            marks_add(&survey.silent, (uint64_t)at[0] << 8, (uint16_t)(at[1] - '0'), NULL);
            continue;
        }
        struct link link = {.near = add_end(&survey.builder, at),
                            .far = add_end(&survey.builder, at + 2)};
        assert_int_equal(builder_add_cable(&survey.builder, &link, NULL), 0);
    }
    if (builder_check(&survey.builder, &error) < 0 ||
        tracker_take(&tracker, &survey, is_certain, 1000 * seconds, &news, &error) < 0)
        fail_msg("%s", error.text);
    survey_free(&survey);
}

/* Returns how many cables are then believed. */
static size_t see(const char *cables, int64_t seconds)
{
    show(cables, false, seconds);
    size_t links = tracker.believed.link_count;
    tracker_compact(&tracker);
    assert_int_equal(tracker_believed(&tracker, NULL)->link_count, links);
    return links / 2;
}

TEST(the_same_survey_again_is_no_change)
{
    assert_int_equal(see(WHOLE, 0), 9);
    assert_true(news.changed);
    assert_int_equal(see(HOSTS_OF_B HOSTS_OF_A UPLINKS, 1), 9);
    assert_false(news.changed);
}

TEST(a_port_that_is_down_takes_two_surveys)
{
    see(WHOLE, 0);
    assert_int_equal(see(UPLINKS "a211 " HOSTS_OF_B, 1), 9);
    assert_int_equal(news.unconfirmed, 1);
    assert_false(news.changed);
    assert_int_equal(see(UPLINKS "a211 " HOSTS_OF_B, 2), 8);
    assert_int_equal(news.unconfirmed, 0);
    assert_true(news.changed);
    assert_int_equal(see(WHOLE, 3), 9);
}

TEST(a_port_that_is_silent_takes_three_and_is_no_flap)
{
    see(WHOLE, 0);
    for (int round = 0; round < 5; round++) {
        assert_int_equal(see(UPLINKS "a211 a3? " HOSTS_OF_B, 1), 9);
        assert_int_equal(see(UPLINKS "a211 a3? " HOSTS_OF_B, 1), 9);
        assert_int_equal(see(UPLINKS "a211 a3? " HOSTS_OF_B, 1), 8);
        assert_int_equal(see(WHOLE, 1), 9);
    }
}

TEST(a_certain_survey_takes_one)
{
    see(WHOLE, 0);
    show(UPLINKS "a211 " HOSTS_OF_B, true, 1);
    assert_int_equal(tracker.believed.link_count, 2 * 8);
}

TEST(a_cable_that_moved_replaces_the_old_one_at_once)
{
    see(WHOLE, 0);
    assert_int_equal(see(UPLINKS "a211 b721 " HOSTS_OF_B, 1), 9);
    assert_true(news.changed);
    assert_null(builder_find_link(&tracker.believed, 'a' << 8, 3));
}

TEST(most_of_the_fabric_out_of_sight_is_kept_for_the_grace)
{
    see(WHOLE, 0);
    see(HOSTS_OF_A, 10);
    for (int seconds = 11; seconds < 70; seconds++)
        assert_int_equal(see(HOSTS_OF_A, seconds), 8); /* but for the port that is seen down */
    assert_int_equal(news.out_of_sight, 6);
    assert_int_equal(see(HOSTS_OF_A, 70), 2);
    assert_int_equal(news.out_of_sight, 0);
    assert_int_equal(see(WHOLE, 71), 9);
}

TEST(a_small_part_out_of_sight_gets_no_grace)
{
    see(WHOLE, 0);
    see("b1s2 " HOSTS_OF_B, 1);
    see("b1s2 " HOSTS_OF_B, 1);
    assert_int_equal(see("b1s2 " HOSTS_OF_B, 1), 6);
}

TEST(another_fabric_gets_no_grace)
{
    see(WHOLE, 0);
    show("x181 x291 ", true, 1);
    assert_int_equal(tracker.believed.link_count, 2 * 2);
}

static void flap(int64_t seconds)
{
    see(UPLINKS "a211 " HOSTS_OF_B, seconds);
    see(WHOLE, seconds + 1);
}

TEST(a_flapping_cable_is_held_out_until_it_has_stayed_up)
{
    see(WHOLE, 0);
    flap(10);
    flap(20);
    assert_int_equal(see(WHOLE, 22), 9);
    assert_int_equal(see(UPLINKS "a211 " HOSTS_OF_B, 30), 8);
    assert_int_equal(news.newly_held, 1);
    assert_int_equal(see(WHOLE, 31), 8);
    assert_int_equal(news.held_out, 1);
    flap(200);
    assert_false(news.changed);
    assert_int_equal(see(WHOLE, 500), 8);
    assert_int_equal(see(WHOLE, 501), 9);
    assert_int_equal(news.held_out, 0);
}

TEST(drops_far_apart_or_with_no_limit_are_no_flapping)
{
    see(WHOLE, 0);
    for (int i = 1; i <= 5; i++) {
        flap(400 * i);
        assert_int_equal(news.held_out, 0);
    }
    settings.link_flap_limit = 0;
    for (int i = 1; i <= 5; i++) {
        flap(3000 + 2 * i);
        assert_int_equal(news.held_out, 0);
    }
}

static void assert_told(const char *before, const char *after, const char *expected)
{
    struct buffer summary = {0};

    settings.fabric_loss_grace = settings.link_flap_limit = 0;
    show(before, true, 0);
    struct fabric *old = builder_finish(&tracker.believed, &settings.model, NULL);
    show(after, true, 0);
    struct fabric *new = builder_finish(&tracker.believed, &settings.model, NULL);
    fabric_describe_change(old, new, &summary, NULL);
    assert_string_equal(buffer_text(&summary), expected);
    buffer_free(&summary);
    fabric_free(old);
    fabric_free(new);
}

TEST(a_change_is_told_in_one_line)
{
    assert_told(WHOLE, WHOLE, "");
    assert_told(WHOLE, "a1s1 " HOSTS_OF_A,
                "lost 1 switch (b), 1 cable (b:1-s:2), 5 adapters (n3 mlx5_0, ...)");
    assert_told(WHOLE, "a1s1 b1s3 a211 b721 " HOSTS_OF_B,
                "lost 1 cable (b:1-s:2); gained 1 cable (b:1-s:3); updated 1 adapter (n2 mlx5_0)");
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(the_same_survey_again_is_no_change),
        FRESH(a_port_that_is_down_takes_two_surveys),
        FRESH(a_port_that_is_silent_takes_three_and_is_no_flap),
        FRESH(a_certain_survey_takes_one),
        FRESH(a_cable_that_moved_replaces_the_old_one_at_once),
        FRESH(most_of_the_fabric_out_of_sight_is_kept_for_the_grace),
        FRESH(a_small_part_out_of_sight_gets_no_grace),
        FRESH(another_fabric_gets_no_grace),
        FRESH(a_flapping_cable_is_held_out_until_it_has_stayed_up),
        FRESH(drops_far_apart_or_with_no_limit_are_no_flapping),
        FRESH(a_change_is_told_in_one_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
