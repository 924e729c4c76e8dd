/* Host lists, the option's words, addresses, text files and JSON. */
#include <stdlib.h>

#include "common/hostlist.h"
#include "common/json.h"
#include "common/textfile.h"
#include "common/wire/address.h"
#include "common/words.h"
#include "tests/unit/unit.h"

static void assert_expands(const char *list, const char *names, const char *compressed)
{
    struct strlist hosts = {0};
    struct buffer joined = {0};

    assert_int_equal(hostlist_expand(list, &hosts, NULL), 0);
    for (size_t i = 0; i < hosts.count; i++)
        buffer_printf(&joined, "%s%s", i ? " " : "", hosts.items[i]);
    assert_string_equal(buffer_text(&joined), names);
    char *again = hostlist_compress((const char *const *)hosts.items, hosts.count);
    assert_string_equal(again, compressed);
    free(again);
    buffer_free(&joined);
    strlist_free(&hosts);
}

TEST(host_lists_expand_and_compress_as_slurms_do)
{
    assert_expands("gpu[01-03,07]", "gpu01 gpu02 gpu03 gpu07", "gpu[01-03,07]");
    assert_expands("n[8-11], login", "n8 n9 n10 n11 login", "n[8-11],login");
    assert_expands("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2", "r1n[1-2],r2n[1-2]");
    assert_expands("n[1-2]-ib", "n1-ib n2-ib", "n1-ib,n2-ib");
    assert_expands("n1,n02,n3,n", "n1 n02 n3 n", "n[1,02,3],n");
}

TEST(bad_host_lists_name_their_fault)
{
    static const char *const cases[][2] = {
        {"", "empty"},         {"n[1-", "not closed"}, {"n[3-1]", "backwards"},
        {"n[a]", "numbers"},   {"n1]", "byte 0x5d"},   {"n[1-4000000000]", "more than 65536"},
        {"n[[1]]", "numbers"}, {"n[1,]", "numbers"},   {"[1-300][1-300]", "more than 65536"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strlist hosts = {0};
        struct error error;
        assert_int_equal(hostlist_expand(cases[i][0], &hosts, &error), -1);
        assert_contains(error.text, cases[i][1]);
        assert_int_equal(hosts.count, 0);
    }
}

TEST(words_have_one_canonical_form)
{
    static const char *const cases[][2] = {
        {NULL, "preferred"},
        {"(null)", "preferred"},
        {"rails=2, SAT,Required", "required,sat,rails=2"},
        {"groups=1,wait,wait", "wait"},
        {"groups=4,hcas=mlx5_0+mlx5_1:1,llt", "preferred,llt,hcas=mlx5_0+mlx5_1:1,groups=4"},
        {"ANY,required", "required,any"},
        {"spare=2,groups=4:Cyclic,wait,wait=90", "wait=90,groups=4:cyclic,spare=2"},
        {"groups=1:cyclic,spare=0", "preferred"},
    };
    char text[WORDS_MAX_TEXT];
    struct words words;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(words_parse(cases[i][0], &words, NULL), 0);
        assert_string_equal(words_format(&words, text), cases[i][1]);
    }
}

TEST(wrong_or_contradictory_words_list_the_valid_ones)
{
    static const char *const cases[] = {"any,sat",        "llt,any",
                                        "groups=2:",      "groups=:cyclic",
                                        "groups=2:block", "groups=2,groups=2:cyclic",
                                        "spare=-1",       "spare=1,spare=2",
                                        "wait=0",         "wait=5,required",
                                        "wait=5,wait=6",  "off,required",
                                        "sat,llt",        "rails=0",
                                        "rails=2x",       "rails=1,rails=2",
                                        "hcas=",          "hcas=a++b",
                                        "hcas=a;b",       "rails=1,hcas=a"};
    struct words words;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(words_parse(cases[i], &words, &error), -1);
        assert_contains(error.text, "valid words: preferred, required");
    }
}

static struct words words_of(const char *text)
{
    struct words words;

    assert_int_equal(words_parse(text, &words, NULL), 0);
    return words;
}

TEST(only_a_named_type_counts_as_named)
{
    assert_false(words_of("required").type_named);
    assert_true(words_of("any").type_named);
    assert_true(words_of("llt").type_named);
}

TEST(a_grant_serves_a_step_that_repeats_its_words_or_leaves_them_out)
{
    static const struct {
        const char *step, *grant;
        bool served, equal;
    } cases[] = {
        {"", "sat,groups=2:cyclic,spare=1", true, false},
        {"any", "llt", true, false},
        {"sat", "llt", false, false},
        {"groups=2:cyclic", "groups=2:cyclic", true, true},
        {"groups=2:cyclic", "groups=2", false, false},
        {"groups=2", "groups=2:cyclic", false, false},
        {"groups=1:cyclic", "", true, true},
        {"spare=1", "spare=1", true, true},
        {"spare=1", "spare=2", false, false},
        {"spare=1", "", false, false},
        {"hcas=a", "hcas=b", false, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct words step = words_of(cases[i].step), grant = words_of(cases[i].grant);
        assert_int_equal(shape_served_by(&step.shape, &grant.shape), cases[i].served);
        assert_int_equal(shape_equal(&step.shape, &grant.shape), cases[i].equal);
    }
}

TEST(addresses_take_every_usual_form)
{
    static const char *const good[][3] = {
        {"am", "am", "6136"},           {"am:7", "am", "7"},
        {"[::1]:7", "::1", "7"},        {"[::1]", "::1", "6136"},
        {"fd00::1", "fd00::1", "6136"},
    };
    static const char *const bad[] = {"", "am:", "am:0", "am:65536", "[::1", "[::1]x", ":7"};
    struct address address;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(address_parse(good[i][0], &address, NULL), 0);
        assert_string_equal(address.host, good[i][1]);
        assert_string_equal(address.port, good[i][2]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(address_parse(bad[i], &address, NULL), -1);
}

#define BYTES(literal)                                                                             \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const struct {
        const char *bytes;
        size_t count;
    } saved[] = {
        BYTES("a \xc3\xa9\n\nz\n"),
        BYTES("\xef\xbb\xbf"
              "a \xc3\xa9\r\n\r\nz"),
        BYTES("a \xc3\xa9\r\rz\r"),
        BYTES("\033[1ma\xc2\xa0\xc3\xa9\033[0m \r\r\n\n\tz\n\x1a"),
    };

    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        struct textfile file;
        assert_int_equal(textfile_from_bytes(&file, "f", saved[i].bytes, saved[i].count, NULL), 0);
        assert_string_equal(textfile_next(&file), "a \xc3\xa9");
        assert_string_equal(textfile_next(&file), "");
        assert_string_equal(textfile_next(&file), "z");
        assert_int_equal(file.line, 3);
        assert_null(textfile_next(&file));
        textfile_close(&file);
    }
}

TEST(bytes_that_are_not_utf8_are_left_as_they_are)
{
    static const char path[] = "/caf\xe9/\xff\xef\xbb\xbf\xa0";
    struct textfile file;

    assert_int_equal(textfile_from_bytes(&file, "f", path, strlen(path), NULL), 0);
    assert_string_equal(textfile_next(&file), path);
    textfile_close(&file);
}

TEST(a_binary_file_is_refused_naming_the_line)
{
    struct textfile file;
    struct error error;

    assert_int_equal(textfile_from_bytes(&file, "f", "ab\nc\0d", 6, &error), -1);
    assert_contains(error.text, "f:2: not a text file");
    assert_int_equal(textfile_from_bytes(&file, "f", "a\0\0\xdcz\0", 6, &error), -1);
    assert_contains(error.text, "f:1: not a text file");
}

TEST(json_stays_valid_and_remembers_a_failure)
{
    json_object *outer = json_object_new_object(), *inner = json_object_new_array();

    json_put_text(outer, "name", "caf\xe9\n");
    assert_string_equal(json_text(outer), "{\"name\":\"caf\uFFFD\\n\"}");
    json_push(inner, NULL);
    json_put(outer, "list", inner);
    assert_null(json_text(outer));
    json_object_put(outer);
}

TEST(json_that_is_not_utf8_is_refused_and_never_written)
{
    static const char text[] = "{\"caf\xe9\":1}";
    json_object *value = json_object_new_object();
    struct error error;

    assert_null(json_parse_object(text, strlen(text), &error));
    assert_contains(error.text, "not UTF-8");
    json_put_text(value, "caf\xe9", "\xc3\xa9\xff");
    assert_string_equal(json_text(value), "{\"caf\uFFFD\":\"\xc3\xa9\uFFFD\"}");
    json_object_put(value);
}

TEST(a_request_is_weighed_by_its_values_and_not_by_its_texts)
{
    struct buffer objects = {0}, text = {0};
    struct error error;

    buffer_printf(&objects, "{\"a\":[");
    buffer_printf(&text, "{\"a\":\"\\\"");
    for (int i = 0; i < 20000; i++) {
        buffer_printf(&objects, "{},");
        buffer_printf(&text, "{},");
    }
    buffer_printf(&objects, "0]}");
    buffer_printf(&text, "\"}");
    assert_null(json_parse_request(objects.data, objects.length, &error));
    assert_contains(error.text, "too many values");
    assert_true(json_object_put(json_parse_request(text.data, text.length, &error)));
    buffer_free(&objects);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_lists_expand_and_compress_as_slurms_do),
        cmocka_unit_test(bad_host_lists_name_their_fault),
        cmocka_unit_test(words_have_one_canonical_form),
        cmocka_unit_test(wrong_or_contradictory_words_list_the_valid_ones),
        cmocka_unit_test(only_a_named_type_counts_as_named),
        cmocka_unit_test(a_grant_serves_a_step_that_repeats_its_words_or_leaves_them_out),
        cmocka_unit_test(addresses_take_every_usual_form),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(bytes_that_are_not_utf8_are_left_as_they_are),
        cmocka_unit_test(a_binary_file_is_refused_naming_the_line),
        cmocka_unit_test(json_stays_valid_and_remembers_a_failure),
        cmocka_unit_test(json_that_is_not_utf8_is_refused_and_never_written),
        cmocka_unit_test(a_request_is_weighed_by_its_values_and_not_by_its_texts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
