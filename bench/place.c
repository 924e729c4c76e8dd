/* How long a request takes, beside a plain search. */
#include <stdio.h>

#include "bench/first_fit.h"
#include "model/fabric/generate.h"

static void print_row(const char *name, const struct workload *workload, struct result result,
                      struct result baseline)
{
    printf("  %-22s %10.0f %10.0f %10.0f %8.1f%% %8.1f %8.1f\n", name, result.median_us,
           result.p99_us, result.mean_us, 100.0 * result.granted / workload->requests,
           baseline.median_us / result.median_us, baseline.mean_us / result.mean_us);
}

static void compare(const char *title, const struct workload *workload)
{
    static const char *const variants[][2] = {{"algorithm 0", "dynamic_tree_algorithm=0"},
                                              {"algorithm 1", "dynamic_tree_algorithm=1"},
                                              {"static", "dynamic_tree_allocation=FALSE"}};
    struct result baseline = workload_run(workload, contender_first_fit(workload->fabric));

    printf("%s\n", title);
    print_row("plain search", workload, baseline, baseline);
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        print_row(variants[i][0], workload,
                  workload_run(workload, contender_allocator(workload->fabric, variants[i][1])),
                  baseline);
}

int main(void)
{
    struct error error;
    struct fabric *fabric =
        fabric_generate(&(struct blueprint){.shape = SHAPE_SUPERPOD, .hosts = 2048}, NULL, &error);

    if (!fabric)
        bench_fail(error.text);
    printf("Placing a job on a SuperPOD of 2,048 nodes and 8 rails, in CPU microseconds\n");
    printf("  %-22s %10s %10s %10s %9s %17s\n", "", "median", "p99", "mean", "granted",
           "times as fast");
    printf("%77s %8s\n", "median", "mean");
    compare("2 to 32 scattered nodes, at 90% load",
            &(struct workload){fabric, 2, 32, 90, 500, 2000});
    compare("The whole machine", &(struct workload){fabric, 2048, 2048, 100, 0, 21});
    fabric_free(fabric);
    return 0;
}
