#include "tests/unit/unit.h"

#include <arpa/inet.h>

#include "am/rest/guesses.h"
#include "am/rest/target.h"
#include "am/rest/tokens.h"
#include "am/rest/ufm_input.h"

static struct error error;

static enum role role_of(const struct tokens *tokens, const char *header)
{
    const struct token *token = tokens_find(tokens, header);

    return token ? token->role : ROLE_NONE;
}

TEST(a_token_is_known_in_each_form_and_in_no_other)
{
    static const char text[] = "\xef\xbb\xbf# ours\r\nadmin\t0123456789abcdef \r\n\r\n"
                               "Read-Only  ann:password";
    static const char *const wrong[] = {
        NULL,
        "",
        "Basic",
        "Basic ",
        "Basic ====",
        "Basic !!!!",
        "0123456789abcdef",
        "Bearer 0123456789abcde",
        "Bearer 0123456789abcdef0",
        "Bearer YW5uOnBhc3N3b3Jk",
    };
    struct tokens tokens = {0};

    assert_int_equal(tokens_from_text("t", text, sizeof text - 1, &tokens, &error), 0);
    assert_int_equal(role_of(&tokens, "bearer 0123456789abcdef"), ROLE_ADMIN);
    assert_int_equal(role_of(&tokens, "Basic 0123456789abcdef"), ROLE_ADMIN);
    assert_int_equal(role_of(&tokens, "Basic MDEyMzQ1Njc4OWFiY2RlZg=="), ROLE_ADMIN);
    assert_int_equal(role_of(&tokens, "Basic YW5uOnBhc3N3b3Jk"), ROLE_READ_ONLY);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(role_of(&tokens, wrong[i]), ROLE_NONE);
    tokens_free(&tokens);
}

TEST(a_bad_tokens_file_is_explained_without_its_secrets)
{
    static const char *const cases[][2] = {
        {"SECRET-0123456789", "t:1: a line starts with admin or read-only"},
        {"SECRET-0123456789 admin", "a line starts with"},
        {"admin", "a token needs 16"},
        {"admin SECRET", "a token needs 16"},
        {"admin a-very-long-name:SECRET", "a password 8"},
        {"admin SECRET-0123456789 # ann", "no spaces"},
        {"admin SECRET-0123456789\nread-only SECRET-0123456789", "t:2: line 1 has the same"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tokens tokens = {0};
        assert_int_equal(tokens_from_text("t", cases[i][0], strlen(cases[i][0]), &tokens, &error),
                         -1);
        assert_contains(error.text, cases[i][1]);
        assert_null(strstr(error.text, "SECRET"));
        assert_int_equal(tokens.count, 0);
    }
}

static struct sockaddr_in6 peer_at(const char *address)
{
    struct sockaddr_in6 peer = {.sin6_family = AF_INET6};

    assert_int_equal(inet_pton(AF_INET6, address, &peer.sin6_addr), 1);
    return peer;
}

TEST(guesses_are_counted_by_network_and_forgiven_in_time)
{
    static const char *const cases[][3] = {
        {"2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"},
        {"::ffff:192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sockaddr_in6 guesser = peer_at(cases[i][0]), same = peer_at(cases[i][1]),
                            other = peer_at(cases[i][2]);
        struct guesses guesses = {0};
        for (int guess = 0; guess < GUESSES_AT_ONCE; guess++) {
            assert_false(guesses_are_spent(&guesses, (void *)&same, 0));
            assert_int_equal(guesses_add(&guesses, (void *)&guesser, 0), guess == 0);
        }
        assert_true(guesses_are_spent(&guesses, (void *)&same, GUESS_INTERVAL_S * 1000 - 1));
        assert_false(guesses_are_spent(&guesses, (void *)&same, GUESS_INTERVAL_S * 1000L));
        assert_false(guesses_are_spent(&guesses, (void *)&other, 0));
    }
}

TEST(a_path_is_split_before_it_is_decoded)
{
    const char *captures[TARGET_MAX_CAPTURES];
    struct target target;

    assert_int_equal(target_parse("//A/b/x%2Fy+z/c/n%5B1%5D/", "k=a+b%26&flag", &target, &error),
                     0);
    assert_true(target_matches(&target, "/a", "/b/{one}/c/{two}", captures));
    assert_string_equal(captures[0], "x/y+z");
    assert_string_equal(captures[1], "n[1]");
    assert_false(target_matches(&target, "/a", "/b/{one}/c", captures));
    assert_false(target_matches(&target, "/a", "/b/{one}/c/{two}/d", captures));
    assert_false(target_matches(&target, "/ab", "/b/{one}/c/{two}", captures));
    assert_string_equal(json_text(target.query), "{\"k\":\"a b&\",\"flag\":\"\"}");
    target_free(&target);
}

TEST(a_bad_target_is_refused)
{
    static const char *const cases[][2] = {{"/a%00b", NULL},
                                           {"/%ff", NULL},
                                           {"/", "a=%00"},
                                           {"/1/2/3/4/5/6/7/8/9/a/b/c/d/e/f/g/h", ""}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target target;
        assert_int_equal(target_parse(cases[i][0], cases[i][1], &target, &error), -1);
        target_free(&target);
    }
}

TEST(guids_are_read_as_ufm_takes_them)
{
    json_object *good = json_tokener_parse("[\"0002c90300000001\",\"0x00000002c90300000001\"]");
    json_object *bad = json_tokener_parse("[\"0\",\"10002c90300000001\",[7],[\"\"],{},\"x\"]");
    struct port_list ports = {0};

    assert_int_equal(ports_add_guids(&ports, good, &error), 0);
    for (size_t i = 0; i < json_length(bad); i++)
        assert_int_equal(ports_add_guids(&ports, json_object_array_get_idx(bad, i), &error), -1);
    assert_int_equal(ports.count, 2);
    assert_int_equal(ports.guids[0], 0x0002c90300000001);
    assert_int_equal(ports.guids[1], 0x0002c90300000001);
    ports_free(&ports);
    json_object_put(good);
    json_object_put(bad);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_known_in_each_form_and_in_no_other),
        cmocka_unit_test(a_bad_tokens_file_is_explained_without_its_secrets),
        cmocka_unit_test(guesses_are_counted_by_network_and_forgiven_in_time),
        cmocka_unit_test(a_path_is_split_before_it_is_decoded),
        cmocka_unit_test(a_bad_target_is_refused),
        cmocka_unit_test(guids_are_read_as_ufm_takes_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
