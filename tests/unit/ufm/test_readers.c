/* What the ufm driver reads: its settings, the login, UFM's listings and its own names. */
#include "am/driver/ufm/access.h"
#include "am/driver/ufm/names.h"
#include "tests/unit/unit.h"

TEST(a_url_is_scheme_host_and_port)
{
    static const char *const good[] = {"https://ufm",           "HTTPS://ufm.example.org:8443",
                                       "https://[fd00::1]:443", "http://127.9.0.1:80",
                                       "http://localhost",      "http://[::1]:8080"};
    static const char *const bad[] = {"ufm",
                                      "https://",
                                      "https:///",
                                      "file:///x",
                                      "https://ufm/ufmRest",
                                      "https://ufm:",
                                      "https://ufm:0",
                                      "https://ufm:65536",
                                      "https://ufm:0x50",
                                      "https://ufm?a",
                                      "https://[::1",
                                      "http://ufm",
                                      "http://127.0.0.1.example.org",
                                      "http://localhost@ufm",
                                      NULL};
    char url[UFM_MAX_URL + 1];
    struct error error;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_int_equal(ufm_url_parse(good[i], url, &error), 0);
        assert_string_equal(url, good[i]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(ufm_url_parse(bad[i], url, &error), -1);
        assert_contains(error.text, "ufm_url");
    }
    assert_int_equal(ufm_url_parse("https://ufm:443/", url, &error), 0);
    assert_string_equal(url, "https://ufm:443");
}

static int read_login(const char *bytes, size_t count, struct ufm_login *login, struct error *error)
{
    struct textfile file;

    assert_int_equal(textfile_from_bytes(&file, "token", bytes, count, error), 0);
    int result = ufm_login_parse(&file, login, error);
    textfile_close(&file);
    return result;
}

TEST(a_login_is_one_line_however_it_was_saved)
{
    static const char *const tokens[] = {"xyz", "xyz\n", "\xef\xbb\xbfxyz\r\n", "\n xyz \n\n"};
    static const char *const bad[] = {"",           "\n",       "xyz\nxyz\n",
                                      "Bearer xyz", "xyz:a\tb", "{\"access_token\": \"xyz\"}",
                                      "\"xyz\"",    "token=xyz"};
    static const char password[] = "u:p w\r\n";
    struct ufm_login login;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        assert_int_equal(read_login(tokens[i], strlen(tokens[i]), &login, &error), 0);
        assert_string_equal(login.secret, "xyz");
        assert_false(login.is_password);
    }
    assert_int_equal(read_login(password, strlen(password), &login, &error), 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(read_login(bad[i], strlen(bad[i]), &login, &error), -1);
        assert_null(strstr(error.text, "xyz"));
    }
    assert_string_equal(login.secret, "u:p w");
    assert_true(login.is_password);
}

TEST(a_pool_is_a_range_below_the_default_pkey)
{
    static const char *const bad[] = {"0x0-0x5", "0x5-0x4", "0x7fff",     "0x1-",
                                      "-0x1",    "0x1,0x2", "0x1-0x10000"};
    struct pkey_pool pool;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(pkey_pool_parse(bad[i], &pool, NULL), -1);
    assert_int_equal(pkey_pool_parse("0xf000 - 0x70FF", &pool, NULL), 0);
    assert_true(pkey_pool_has(&pool, 0x7000) && pkey_pool_has(&pool, 0x70ff));
    assert_false(pkey_pool_has(&pool, 0x6fff) || pkey_pool_has(&pool, 0x7100));
    assert_int_equal(pkey_pool_parse(NULL, &pool, NULL), 0);
    assert_false(pkey_pool_has(&pool, 0));
}

static bool is_ours(const char *name, uint16_t pkey)
{
    return ufm_name_is_ours("east", &(struct listed){.name = (char *)name, .pkey = pkey});
}

TEST(only_names_that_we_could_have_made_are_ours)
{
    static const char *const theirs[] = {"east",
                                         "east_",
                                         "eastern_c-1-0123abcd",
                                         "east_c-1",
                                         "east_c-1-0123abcde",
                                         "east_../x-0123abcd",
                                         "12"};
    char name[UFM_NAME_SIZE], prefix[UFM_MAX_PREFIX + 1];

    ufm_name_reservation("east", "a b/%_\xc3\xa9-12-0123abcd", name);
    assert_string_equal(name, "east_a-b------12-0123abcd");
    assert_true(is_ours(name, 0));
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        assert_false(is_ours(theirs[i], 0));
    assert_true(is_ours("east_0070", 0x70));
    assert_false(is_ours("east_0070", 0x71));
    assert_false(ufm_name_is_ours("", &(struct listed){.name = (char *)"_c-1-0123abcd"}));
    assert_int_equal(ufm_prefix_set(prefix, "east_2", NULL), -1);
}

static const char pkeys[] =
    "{\"0x805b\":{\"partition\":\"b\",\"sharp_enabled\":\"False\",\"mtu_limit\":2,\"guids\":["
    "{\"guid\":\"0000000000000002\",\"membership\":\"limited\"},{\"guid\":\"0x1\"},\"0x3\","
    "{\"guid\":\"1\",\"membership\":\"Limited\"}]},\"0x5a\":{\"guids\":[]}}";

TEST(pkeys_are_read_in_every_spelling)
{
    struct listing listing;
    struct error error;

    assert_int_equal(listing_parse(LISTING_PKEYS, pkeys, strlen(pkeys), &listing, &error), 0);
    assert_int_equal(listing.count, 2);
    assert_int_equal(listing.entries[0].pkey, 0x5a);
    assert_false(listing.entries[0].sharp_off);
    const struct listed *entry = &listing.entries[1];
    assert_int_equal(entry->pkey, 0x5b);
    assert_true(entry->sharp_off);
    assert_int_equal(entry->port_count, 3);
    assert_true(listed_find_port(entry, 1)->full && listed_find_port(entry, 3)->full);
    assert_false(listed_find_port(entry, 2)->full);
    assert_null(listed_find_port(entry, 4));
    listing_free(&listing);
    assert_int_equal(listing_parse(LISTING_PKEYS, " [ ]\n", 5, &listing, &error), 0);
    assert_int_equal(listing.count, 0);
    listing_free(&listing);
}

TEST(a_damaged_listing_is_never_taken_for_a_short_one)
{
    static const char *const bad[] = {"[\"0x5a\"]",
                                      "{\"error\":\"busy\"}",
                                      "{\"total\":{}}",
                                      "{\"0x5a\":{\"guids\":3}}",
                                      "{\"0x5a\":{\"guids\":[{}]}}",
                                      "{\"0x5a\":{\"guids\":[null]}}",
                                      "null"};
    struct listing listing;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(listing_parse(LISTING_PKEYS, bad[i], strlen(bad[i]), &listing, &error),
                         -1);
        assert_contains(error.text, "UFM's list of PKeys is not understood");
    }
    for (size_t cut = 0; cut < strlen(pkeys); cut++)
        assert_int_equal(listing_parse(LISTING_PKEYS, pkeys, cut, &listing, &error), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_scheme_host_and_port),
        cmocka_unit_test(a_login_is_one_line_however_it_was_saved),
        cmocka_unit_test(a_pool_is_a_range_below_the_default_pkey),
        cmocka_unit_test(only_names_that_we_could_have_made_are_ours),
        cmocka_unit_test(pkeys_are_read_in_every_spelling),
        cmocka_unit_test(a_damaged_listing_is_never_taken_for_a_short_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
