/* How many scattered jobs get their trees, beside first fit and a bound. */
#include <stdio.h>

#include "bench/first_fit.h"
#include "model/fabric/generate.h"

static const struct {
    const char *name;
    struct blueprint blueprint;
} fabrics[] = {
    {"two-level fat tree", {.leaves = 64, .hosts_per_leaf = 32}},
    {"the same, 5% of cables lost", {.leaves = 64, .hosts_per_leaf = 32, .missing_cables = 102}},
    {"three-level fat tree", {.hosts = 2048, .hosts_per_leaf = 16, .levels = 3}},
    {"SuperPOD, 8 rails", {.shape = SHAPE_SUPERPOD, .hosts = 2048}},
    {"quasi fat tree", {.shape = SHAPE_QUASI_FAT_TREE, .hosts = 2048, .hosts_per_leaf = 16}},
    {"dragonfly+", {.shape = SHAPE_DRAGONFLY_PLUS, .hosts = 2048, .hosts_per_leaf = 16}},
    {"hypercube", {.shape = SHAPE_HYPERCUBE, .dimensions = 8, .hosts_per_leaf = 8}},
};

static void print_cell(const struct workload *workload, struct contender contender)
{
    printf(" %11.1f", 1000.0 * workload_run(workload, contender).granted / workload->requests);
}

int main(void)
{
    printf("Grants in 1,000 streaming jobs of 2 to 32 scattered nodes; 2,048 nodes at 90%% load\n");
    printf("  %-28s %11s %11s %11s %11s %11s\n", "", "algorithm 0", "algorithm 1", "first fit",
           "static", "bound");
    for (size_t i = 0; i < COUNT_OF(fabrics); i++) {
        struct error error;
        struct fabric *fabric = fabric_generate(&fabrics[i].blueprint, NULL, &error);
        struct workload workload = {fabric, 2, 32, 90, 500, 10000};
        if (!fabric)
            bench_fail(error.text);
        printf("  %-28s", fabrics[i].name);
        print_cell(&workload, contender_allocator(fabric, "dynamic_tree_algorithm=0"));
        print_cell(&workload, contender_allocator(fabric, "dynamic_tree_algorithm=1"));
        print_cell(&workload, contender_first_fit(fabric));
        print_cell(&workload, contender_allocator(fabric, "dynamic_tree_allocation=FALSE"));
        print_cell(&workload, contender_uplink_bound(fabric));
        putchar('\n');
        fabric_free(fabric);
    }
    return 0;
}
