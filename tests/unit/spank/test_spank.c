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
    char *first = comment_with_verdict("before sharp={old} after", &denied, false, 2, 3);
    char *second = comment_with_verdict(first, &granted, false, 2, 3);
    struct verdict read;

    assert_string_equal(first,
                        "before sharp={requeued 2 of 3, denied: hca_limit: n[1-2] ?busy?} after");
    assert_int_equal(comment_requeues(first), 2);
    assert_false(comment_read_grant(first, 2, &read));
    assert_int_equal(comment_requeues(second), 2);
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

TEST(rails_follow_the_gpus_that_a_job_holds)
{
    static const char map[] = "a,a,b,b,c+d,-";
    static const char *const cases[][3] = {
        {"gpu:h100:2(IDX:0-1)", "gpu(IDX:1)", "a"},
        {"nic:1(IDX:0,2),gpu:2(IDX:2,4)", "gpu:3(IDX:2-4)", "b+c+d"},
        {"gpu:4(IDX:0-3)", "gpu:2(IDX:2-3)", "b"},
        {"gpu:1(IDX:0)", "gpu:1(IDX:2)", "a"},
        {"gpu:6(IDX:0-5)", "gpu:6(IDX:0-5)", ""},
        {"gpu:1(IDX:5)", "gpu:0(IDX:N/A)", ""},
        {"", NULL, ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shape shape = {0}, named = {.rails = 1};
        gpu_rails_choose(map, (char *const *)cases[i], 2, &shape);
        gpu_rails_choose(map, (char *const *)cases[i], 2, &named);
        assert_string_equal(shape.hcas, cases[i][2]);
        assert_string_equal(named.hcas, "");
    }
}

static void no_warning(const char *message)
{
    fail_msg("%s", message);
}

TEST(variables_are_worked_out_afresh_and_a_users_own_stand)
{
    struct verdict unavailable;
    struct site site;

    assert_int_equal(site_load(&site, "/dev/null", 0, NULL, no_warning), 0);
    clearenv();
    environment_apply(&process_environment, &site, &denied);
    assert_string_equal(getenv("NCCL_COLLNET_ENABLE"), "0");
    environment_apply(&process_environment, &site, &granted);
    assert_string_equal(getenv("NCCL_COLLNET_ENABLE"), "1");
    assert_null(getenv("SHARP_GRANT_REASON"));
    setenv("SHARP_COLL_ENABLE_SAT", "0", 1);
    verdict_set_unavailable(&unavailable, "down");
    environment_apply(&process_environment, &site, &unavailable);
    assert_null(getenv("NCCL_COLLNET_ENABLE"));
    assert_null(getenv("SHARP_GRANT_KEY"));
    environment_apply(&process_environment, &site, NULL);
    assert_string_equal(environ[0], "SHARP_COLL_ENABLE_SAT=0");
    assert_null(environ[1]);
    site_free(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_part_of_the_comment_is_replaced_and_the_sites_kept),
        cmocka_unit_test(rails_follow_the_gpus_that_a_job_holds),
        cmocka_unit_test(variables_are_worked_out_afresh_and_a_users_own_stand),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
