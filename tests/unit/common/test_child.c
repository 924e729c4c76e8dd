/* Running another program. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/child.h"
#include "tests/unit/unit.h"

static int run_shell(const char *script, struct child child, int *status)
{
    child.argv = (const char *[]){"/bin/sh", "-c", script, NULL};
    return child_run(&child, status);
}

TEST(a_childs_streams_and_status_are_kept)
{
    struct buffer output = {0}, errors = {0};
    struct child child = {.timeout_ms = 60000, .cancel_fd = -1, &output, &errors};
    int status;

    assert_int_equal(run_shell("echo out; echo err >&2; exit 3", child, &status), 0);
    assert_int_equal(WEXITSTATUS(status), 3);
    assert_string_equal(buffer_text(&output), "out\n");
    assert_string_equal(buffer_text(&errors), "err\n");
    child.errors = &output;
    assert_int_equal(run_shell("echo both >&2", child, &status), 0);
    assert_string_equal(buffer_text(&output), "out\nboth\n");
    buffer_free(&output);
    buffer_free(&errors);
}

TEST(a_child_is_killed_and_reaped_at_its_deadline_or_when_cancelled)
{
    struct buffer output = {0};
    struct child child = {.timeout_ms = 20, .cancel_fd = -1, .output = &output};
    int status, cancel[2];

    assert_int_equal(run_shell("exec sleep 600", child, &status), ETIMEDOUT);
    assert_int_equal(run_shell("exec sleep 600 >&-", child, &status), ETIMEDOUT);
    assert_int_equal(pipe(cancel), 0);
    close(cancel[1]);
    child = (struct child){.timeout_ms = CHILD_NO_TIMEOUT, .cancel_fd = cancel[0]};
    assert_int_equal(run_shell("exec sleep 600", child, &status), ECANCELED);
    close(cancel[0]);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

TEST(a_missing_program_is_an_error_number)
{
    struct child child = {.argv = (const char *[]){"/nonexistent", NULL}, .cancel_fd = -1};
    int status;

    assert_int_equal(child_run(&child, &status), ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_childs_streams_and_status_are_kept),
        cmocka_unit_test(a_child_is_killed_and_reaped_at_its_deadline_or_when_cancelled),
        cmocka_unit_test(a_missing_program_is_an_error_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
