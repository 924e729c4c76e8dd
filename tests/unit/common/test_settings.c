#include "am/settings.h"
#include "tests/unit/unit.h"

static struct am_settings settings;
static struct error error;
static unsigned warnings;

static void count_warning(const char *message)
{
    (void)message;
    warnings++;
}

static int read_text(const char *text, struct error *failure)
{
    struct textfile file;

    am_settings_free(&settings);
    warnings = 0;
    assert_int_equal(am_settings_init(&settings, NULL), 0);
    assert_int_equal(textfile_from_bytes(&file, "f", text, strlen(text), NULL), 0);
    int result = setting_table_read(&am_settings_table, &settings, &file, count_warning, failure);
    textfile_close(&file);
    return result;
}

TEST(lines_take_every_usual_form)
{
    assert_int_equal(
        read_text("# title\n\n  MODE=Observe\ntopology_file = \"/a #b\" # why\n"
                  "host_map_file\t(NULL)\nlog_file /c#d\ndynamic_tree_allocation False\n"
                  "per_prio_default_quota 0x10,20,30\nsmx_sock_port 010 # decimal\n",
                  &error),
        0);
    assert_int_equal(warnings, 0);
    assert_int_equal(settings.model.mode, MODE_OBSERVE);
    assert_string_equal(settings.model.topology_file, "/a #b");
    assert_null(settings.model.host_map_file);
    assert_string_equal(settings.log_file, "/c#d");
    assert_false(settings.model.dynamic_tree_allocation);
    assert_int_equal(settings.model.per_prio_default_quota, 16);
    assert_int_equal(settings.smx_sock_port, 10);
}

TEST(a_tenants_own_limit_wins_whatever_its_case)
{
    assert_int_equal(
        read_text("tenant_max_jobs.Big.Lab 9\ntenant_max_jobs 2\ntenant_max_jobs.free -1\n",
                  &error),
        0);
    assert_int_equal(tenant_limit_for(&settings.model.tenant_max_jobs, "big.lab"), 9);
    assert_int_equal(tenant_limit_for(&settings.model.tenant_max_jobs, "free"), 0);
    assert_int_equal(tenant_limit_for(&settings.model.tenant_max_jobs, "other"), 2);
}

TEST(a_bad_value_names_file_line_and_range)
{
    static const char *const cases[][2] = {
        {"\nmode maybe", "f:2: mode must be one of enforce|observe|off"},
        {"tenant_max_jobs 1,000", "a number from -1 to 1000000"},
        {"tenant_max_jobs", "a number from"},
        {"mode.a off", "cannot be set for one tenant"},
        {"dynamic_tree_allocation 2", "TRUE or FALSE"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(read_text(cases[i][0], &error), -1);
        assert_contains(error.text, cases[i][1]);
    }
}

TEST(a_lenient_reader_warns_and_reads_on)
{
    assert_int_equal(read_text("mode maybe\nmdoe off\nsmx_sock_port 7\n", NULL), 0);
    assert_int_equal(warnings, 2);
    assert_int_equal(settings.model.mode, MODE_ENFORCE);
    assert_int_equal(settings.smx_sock_port, 7);
}

TEST(a_colon_and_a_word_processors_quotes_are_understood)
{
    assert_int_equal(read_text("mode: observe\nenforce_accounts \xe2\x80\x9c"
                               "a b\xe2\x80\x9d # c\n",
                               &error),
                     0);
    assert_int_equal(settings.model.mode, MODE_OBSERVE);
    assert_string_equal(settings.model.enforce_accounts, "a b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_take_every_usual_form),
        cmocka_unit_test(a_tenants_own_limit_wins_whatever_its_case),
        cmocka_unit_test(a_bad_value_names_file_line_and_range),
        cmocka_unit_test(a_lenient_reader_warns_and_reads_on),
        cmocka_unit_test(a_colon_and_a_word_processors_quotes_are_understood),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
