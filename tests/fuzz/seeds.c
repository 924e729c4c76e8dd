/* Runs every seed through its target, without libFuzzer. Past findings are among the seeds. */
#include <glob.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

static void run_file(fuzz_fn *target, const char *path)
{
    static char bytes[1 << 16];
    FILE *file = fopen(path, "re");

    assert_non_null(file);
    size_t count = fread(bytes, 1, sizeof bytes, file);
    assert_true(feof(file));
    fclose(file);
    print_message("%s\n", path);
    fuzz_run(target, bytes, count);
}

static void run_seeds(const char *name)
{
    const char *source = getenv("SOURCE_DIR");
    char pattern[4096];
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/tests/fuzz/seeds/%s/*", source ? source : ".", name);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        run_file(fuzz_find(name), found.gl_pathv[i]);
    globfree(&found);
}

#define TARGET(name)                                                                               \
    static void seeds_of_##name(void **state)                                                      \
    {                                                                                              \
        (void)state;                                                                               \
        run_seeds(#name);                                                                          \
    }
#include "tests/fuzz/targets.def"
#undef TARGET

int main(void)
{
    const struct CMUnitTest tests[] = {
#define TARGET(name) cmocka_unit_test(seeds_of_##name),
#include "tests/fuzz/targets.def"
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
