/* Metrics, the walk of a tree, and files that are replaced whole. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "am/report/metrics.h"
#include "common/whole_file.h"
#include "model/alloc/drawing.h"
#include "tests/unit/unit.h"

TEST(metrics_are_in_seconds_and_leave_out_what_is_unknown)
{
    static const char text[] =
        "{\"saving\":false,\"history_key_violations\":7,"
        "\"watchers\":[{\"cluster\":\"A\\\"\\\\\\n\",\"silent_s\":3}],"
        "\"usage\":[{\"tenant\":\"ML\",\"observed\":true,\"tree_ms\":9007199254740005}],"
        "\"time_to_grant\":{\"count\":2,\"sum_ms\":45,\"buckets\":[{\"within_ms\":5,\"count\":1}]}"
        "}";
    json_object *snapshot = json_parse_object(text, strlen(text), NULL);
    struct buffer out = {0};

    metrics_write(snapshot, &out);
    assert_contains(out.data, "\nsharp_am_saving 0\n");
    assert_contains(out.data, "violations_total counter\nsharp_am_key_violations_total 7\n");
    assert_contains(out.data, "_seconds{cluster=\"A\\\"\\\\\\n\"} 3\n");
    assert_contains(out.data, "_total{tenant=\"ml\",mode=\"observed\"} 9007199254740.005\n");
    assert_contains(out.data, "_bucket{le=\"0.005\"} 1\n"
                              "sharp_am_time_to_grant_seconds_bucket{le=\"+Inf\"} 2\n"
                              "sharp_am_time_to_grant_seconds_sum 0.045\n");
    assert_null(strstr(out.data, "\nsharp_am_driver_answers"));
    buffer_free(&out);
    json_object_put(snapshot);
}

TEST(a_height_needs_no_order_of_links_and_a_ring_ends)
{
    struct tree_link links[] = {{5, 2, 1, 1}, {7, 9, 1, 2}, {2, 9, 1, 1}, {9, 5, 1, 1}};

    assert_int_equal(tree_height(&(struct tree){.root = 9}), 0);
    assert_int_equal(tree_height(&(struct tree){.root = 9, .links = links, .link_count = 3}), 2);
    assert_in_range(tree_height(&(struct tree){.root = 9, .links = links, .link_count = 4}), 2, 4);
}

TEST(a_write_that_fails_halfway_leaves_the_old_file_and_no_other)
{
    char directory[] = "/tmp/sharp-whole-XXXXXX", path[64];
    struct rlimit usual;
    struct error error;
    struct stat status;

    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/file", directory);
    assert_int_equal(whole_file_write(path, "old", 3, 0600, &error), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, usual.rlim_max}), 0);
    int result = whole_file_write(path, "much longer", 11, 0600, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(result, -1);
    assert_contains(error.text, "File too large");
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_size, 3);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(directory), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metrics_are_in_seconds_and_leave_out_what_is_unknown),
        cmocka_unit_test(a_height_needs_no_order_of_links_and_a_ring_ends),
        cmocka_unit_test(a_write_that_fails_halfway_leaves_the_old_file_and_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
