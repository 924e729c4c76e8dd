/* The parts of Slurm's side that need no Slurm. */
#include <stdlib.h>
#include <unistd.h>

#include "spank/comment.h"
#include "spank/environment.h"
#include "spank/gpu_rails.h"
#include "tests/unit/unit.h"

static const struct verdict granted = {.status = VERDICT_GRANTED,
                                       .restart = 2,
                                       .rails = 1,
                                       .host_rails = 8,
                                       .groups = 1,
                                       .grant = "c-1-ab",
                                       .type = "sat",
                                       .driver = "advisory",
                                       .key = "secret",
                                       .hcas = "mlx5_0:1"};
static const struct verdict denied = {
    .status = VERDICT_DENIED, .reason = "hca_limit", .message = "n[1-2] {busy}"};

TEST(our_part_of_the_comment_is_replaced_and_the_sites_kept)
{
    char *first = comment_with_verdict("before sharp={old} after", &denied, FATE_RUNS,
                                       (struct attempts){2, 3, 0});
    char *second = comment_with_verdict(first, &granted, FATE_RUNS, (struct attempts){2, 3, 0});
    struct verdict read;

    assert_string_equal(first,
                        "before sharp={requeued 2 of 3, denied: hca_limit: n[1-2] ?busy?} after");
    assert_int_equal(comment_attempts(first).requeues, 2);
    assert_false(comment_read_grant(first, 2, &read));
    assert_int_equal(comment_attempts(second).requeues, 2);
    assert_null(strstr(second, "secret"));
    assert_false(comment_read_grant(second, 3, &read));
    assert_true(comment_read_grant(second, 2, &read));
    assert_string_equal(read.grant, "c-1-ab");
    assert_string_equal(read.hcas, "mlx5_0:1");
    assert_int_equal(read.rails, 1);
    assert_int_equal(read.host_rails, 8);
    free(first);
    free(second);
}

TEST(a_comment_that_is_json_still_parses)
{
    static const char *const comments[] = {"{}", " {\"a\": {\"b\": \"}\"}}\n",
                                           "{\"sharp_like\":1}"};
    const struct verdict quoting = {.status = VERDICT_DENIED, .reason = "x", .message = "\"a\\b\""};
    struct verdict read;

    for (size_t i = 0; i < COUNT_OF(comments); i++) {
        json_object *before = json_parse_object(comments[i], strlen(comments[i]), NULL);
        char *first = comment_with_verdict(comments[i], &quoting, FATE_STOPS, (struct attempts){0});
        char *second = comment_with_verdict(first, &granted, FATE_RUNS, (struct attempts){0});
        for (const char *text = first; text; text = text == first ? second : NULL) {
            json_object *after = json_parse_object(text, strlen(text), NULL);
            assert_non_null(json_get_text(after, "sharp", NULL));
            json_object_object_del(after, "sharp");
            assert_true(json_object_equal(before, after));
            json_object_put(after);
        }
        assert_true(comment_read_grant(second, 2, &read));
        json_object_put(before);
        free(first);
        free(second);
    }
}

TEST(each_host_gets_the_rails_beside_its_own_gpus)
{
    static const char map[] = "a,a,b,b,c+d,-";
    static const char *const cases[][3] = {
        {"gpu:h100:2(IDX:0-1)", "gpu(IDX:0-1)", "n[1-2]=a"},
        {"nic:1(IDX:0,2),gpu:2(IDX:2,4)", "gpu:3(IDX:2-4)", "n1=b+c+d;n2=b+c+d"},
        {"gpu:1(IDX:0)", "gpu:1(IDX:2)", "n1=a;n2=b"},
        {"gpu:6(IDX:0-5)", "gpu:6(IDX:0-5)", ""},
        {"gpu:1(IDX:0)", "gpu:0(IDX:N/A)", "n1=a;n2=^a+b+c+d"},
        {"", NULL, "n[1-2]=^a+b+c+d"},
    };
    struct strlist hosts = {(char *[]){(char *)"n1", (char *)"n2"}, 2, 2};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer list = {0};
        gpu_rails_list(map, &hosts, (char *const *)cases[i], 2, &list);
        assert_string_equal(buffer_text(&list), cases[i][2]);
        buffer_free(&list);
    }
}

static void no_warning(const char *message)
{
    fail_msg("%s", message);
}

TEST(variables_are_worked_out_afresh_and_a_users_own_stand)
{
    struct buffer warning = {0};
    struct verdict unavailable;
    struct site site;

    assert_int_equal(site_load(&site, "/dev/null", 0, NULL, no_warning), 0);
    clearenv();
    environment_apply(&process_environment, &site, &denied, &warning);
    assert_string_equal(getenv("NCCL_COLLNET_ENABLE"), "0");
    environment_apply(&process_environment, &site, &granted, &warning);
    assert_string_equal(getenv("NCCL_COLLNET_ENABLE"), "1");
    assert_null(getenv("SHARP_GRANT_REASON"));
    setenv("SHARP_COLL_ENABLE_SAT", "0", 1);
    verdict_set_unavailable(&unavailable, "down");
    environment_apply(&process_environment, &site, &unavailable, &warning);
    assert_null(getenv("NCCL_COLLNET_ENABLE"));
    assert_null(getenv("SHARP_GRANT_KEY"));
    environment_apply(&process_environment, &site, NULL, &warning);
    assert_string_equal(environ[0], "SHARP_COLL_ENABLE_SAT=0");
    assert_null(environ[1]);
    site_free(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_part_of_the_comment_is_replaced_and_the_sites_kept),
        cmocka_unit_test(a_comment_that_is_json_still_parses),
        cmocka_unit_test(each_host_gets_the_rails_beside_its_own_gpus),
        cmocka_unit_test(variables_are_worked_out_afresh_and_a_users_own_stand),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
