/* Fails each allocation in turn. The linker sends this project's calls to the wrappers here. */
#include <stdlib.h>

#include "model/fabric/topology.h"
#include "model/fabric/without.h"
#include "tests/unit/fabric/support.h"

static long allocations_left = -1;

static bool runs_out(void)
{
    return allocations_left >= 0 && allocations_left-- == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(function, parameters, arguments)                                                      \
    void *__real_##function parameters, *__wrap_##function parameters;                             \
    void *__wrap_##function parameters                                                             \
    {                                                                                              \
        return runs_out() ? NULL : __real_##function arguments;                                    \
    }
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t length), (text, length))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

/* From a blueprint through text to a report and a topology. False if any step says it failed. */
static bool do_everything(const struct settings *settings, json_object *request,
                          struct error *error)
{
    struct blueprint blueprint = {SHAPE_HYPERCUBE, .hosts = 8, .rails = 2, .hosts_per_leaf = 2,
                                  .missing_aggregation_nodes = 1};
    struct blueprint tree = {.hosts = 9,
                             .rails = 2,
                             .levels = 3,
                             .missing_cables = 2,
                             .planes = FABRIC_PLANES,
                             .missing_planes = 2};
    char *text = fabric_generate_text(&blueprint, error);
    struct fabric *cube = text ? fabric_from_text("text", text, strlen(text), NULL, error) : NULL;
    struct fabric *fabric = cube ? fabric_generate(&tree, settings, error) : NULL;
    bool is_cut = fabric && fabric_remove_places(fabric, (const char *[]){"core1"}, 1, error) == 0;
    json_object *reply = is_cut ? fabric_topology(fabric, request, error) : NULL;
    json_object *report = reply ? fabric_report(fabric) : NULL;
    bool succeeded = json_is_whole(report);

    if (reply && !succeeded)
        error_format(error, "no report: out of memory");
    json_object_put(report);
    json_object_put(reply);
    fabric_free(fabric);
    fabric_free(cube);
    free(text);
    return succeeded;
}

TEST(every_failed_allocation_is_reported)
{
    const char *text = "{\"hosts\":\"n[1-12]\",\"allow_missing\":true}";
    json_object *request = json_parse_object(text, strlen(text), NULL);
    struct settings settings;
    struct error error;
    long failures = 0;

    assert_int_equal(settings_init(&settings, NULL), 0);
    assert_int_equal(settings_assign(&settings, "rail_adapters=mlx5_[0-1],hca*", NULL), 0);
    assert_int_equal(
        settings_assign(&settings, file_setting("host_map_file", "0x0200000100001001 n10"), NULL),
        0);
    for (; allocations_left = failures, !do_everything(&settings, request, &error); failures++) {
        assert_int_equal(allocations_left, -1);
        assert_contains(error.text, "out of memory");
    }
    /* The run that succeeded must be the one in which nothing failed. */
    assert_int_equal(allocations_left, 0);
    allocations_left = -1;
    assert_true(failures > 100);
    settings_free(&settings);
    json_object_put(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_failed_allocation_is_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
