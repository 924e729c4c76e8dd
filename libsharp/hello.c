/* sharp_hello: run as the tasks of a job, checks its grant through the public interface. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/options.h"
#include "libsharp/include/slurm-sharp/collectives.h"
#include "libsharp/probe.h"

static const char help[] =
    "Usage: srun --sharp sharp_hello [-d DEVICE[:PORT]] [-v LEVEL]\n"
    "Checks the job's grant on each node, and ends with \"Test Passed.\" and status 0.\n"
    "Under driver soft, all the tasks do an allreduce on every rail, and check the sums.\n"
    "In a job that did not ask for SHARP, it only says whether the cluster has it.\n"
    "\n"
    "  -d DEVICE[:PORT]  fail unless this adapter is in the grant\n"
    "  -v LEVEL          from 3 up, every task lists the trees; otherwise only the first\n"
    "  --help, --version\n";

enum {
    PATIENCE_MS = 30000,
    VALUE_COUNT = 64,
};

static bool is_device(const char *hca, const char *device)
{
    size_t length = strlen(device);

    return !strncmp(hca, device, length) && (!hca[length] || hca[length] == ':');
}

static void print_trees(const struct sharp_grant *grant)
{
    const struct sharp_grant_info *info = sharp_grant_info(grant);
    const struct sharp_tree_info *tree;

    printf("job %s holds %u %s tree%s over %u hosts (grant %s)\n", info->job, info->tree_count,
           info->type == SHARP_TREE_STREAMING ? "streaming" : "low-latency",
           info->tree_count == 1 ? "" : "s", info->host_count, info->id);
    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++)
        if (tree->hca)
            printf("  %s %s: tree %u, root 0x%016" PRIx64 ", %u members, %u switch%s\n", info->host,
                   tree->hca, tree->id, tree->root_guid, tree->member_count, tree->switch_count,
                   tree->switch_count == 1 ? "" : "es");
}

static bool check_node(const struct sharp_grant *grant, const char *device,
                       struct sharp_error *error)
{
    const struct sharp_tree_info *tree;
    const char *host = sharp_grant_info(grant)->host;
    bool found = false;

    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++)
        found |= tree->hca && (!device || is_device(tree->hca, device));
    if (!found)
        snprintf(error->message, sizeof error->message, "%s%s%s is in none of the job's trees",
                 host, device ? " " : "", device ? device : "");
    return found;
}

/* A step whose ranks the library cannot tell, as across groups=N, is checked task by task. */
static bool join(const struct sharp_grant *grant, struct sharp_group **group,
                 struct sharp_error *error)
{
    struct sharp_group_options options = {.size = sizeof options};

    if (!getenv("SHARP_GROUP_TIMEOUT_MS"))
        options.timeout_ms = PATIENCE_MS;
    enum sharp_status status = sharp_group_join(grant, &options, group, error);
    options.ranks = 1;
    if (status == SHARP_ERR_INVALID)
        status = sharp_group_join(grant, &options, group, error);
    return status == SHARP_OK;
}

static bool check_sum(struct sharp_group *group, uint64_t round, struct sharp_error *error)
{
    const struct sharp_group_info *info = sharp_group_info(group);
    uint64_t values[VALUE_COUNT], ranks = info->ranks;

    for (uint64_t i = 0; i < VALUE_COUNT; i++)
        values[i] = (info->rank + 1) * (round + i + 1);
    if (sharp_allreduce(group, values, values, VALUE_COUNT, SHARP_UINT64, SHARP_SUM, NULL, error))
        return false;
    for (uint64_t i = 0; i < VALUE_COUNT; i++) {
        if (values[i] != ranks * (ranks + 1) / 2 * (round + i + 1)) {
            snprintf(error->message, sizeof error->message, "the allreduce gave a wrong sum");
            return false;
        }
    }
    return true;
}

/* Short messages take the rails in turn. */
static bool check_rails(const struct sharp_grant *grant, struct sharp_group *group,
                        struct sharp_error *error)
{
    const struct sharp_tree_info *tree;

    for (unsigned round = 0; round < sharp_group_info(group)->rail_count; round++)
        if (!check_sum(group, round, error))
            return false;
    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++) {
        if (tree->hca && tree->rail < SHARP_MAX_RAILS &&
            !sharp_group_info(group)->rail_fragments[tree->rail]) {
            snprintf(error->message, sizeof error->message, "the tree of %s %s carries no data",
                     sharp_grant_info(grant)->host, tree->hca);
            return false;
        }
    }
    return true;
}

static bool check_data(const struct sharp_grant *grant, bool speaks, struct sharp_error *error)
{
    const char *driver = sharp_grant_info(grant)->driver;
    struct sharp_group *group;

    if (strcmp(driver, "soft")) {
        if (speaks)
            printf("Driver %s: the key and the trees were checked with sharp_am; no data was sent "
                   "through a switch.\n",
                   driver);
        return true;
    }
    bool passed = join(grant, &group, error) && check_rails(grant, group, error);
    const struct sharp_group_info *info = sharp_group_info(group);
    if (passed && speaks)
        printf("Driver soft: an allreduce of %u rank%s gave the right sums on every rail, through "
               "software aggregation nodes (joined over %s).\n",
               info->ranks, info->ranks == 1 ? "" : "s", info->joined_over_rdma ? "RDMA" : "TCP");
    sharp_group_leave(group);
    return passed;
}

/* Across NVLink domains, a task's host may have granted adapters and yet be in no tree. */
static bool is_left_to_nvlink(const struct sharp_grant *grant)
{
    const struct sharp_tree_info *tree;
    unsigned members = 0;

    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++) {
        if (tree->hca)
            return false;
        if (tree->rail == sharp_grant_tree(grant, 0)->rail)
            members += tree->member_count;
    }
    if (!getenv("SLURM_PROCID") || !getenv("SHARP_GRANT_HCAS"))
        return false;
    return members > 0 && members < sharp_grant_info(grant)->host_count;
}

static bool needs_no_trees(void)
{
    const char *verdict = getenv("SHARP_GRANT");

    return verdict && !strcmp(verdict, "not_needed");
}

static int run(const char *device, bool lists_trees)
{
    struct sharp_grant *grant;
    struct sharp_error error;
    bool passed = sharp_grant_open(NULL, &grant, &error) == SHARP_OK;

    if (passed && sharp_grant_info(grant)->is_spare) {
        printf("%s is a spare: it has the job's key, and is in no tree.\n",
               sharp_grant_info(grant)->host);
    } else if (passed && is_left_to_nvlink(grant)) {
        printf("%s has the job's key, and is in no tree: NVLink joins it to a host that is.\n",
               sharp_grant_info(grant)->host);
    } else if (passed) {
        passed = check_node(grant, device, &error);
        if (passed && lists_trees)
            print_trees(grant);
        passed = passed && check_data(grant, lists_trees, &error);
    } else if (needs_no_trees()) {
        puts("The job is within one NVLink domain, so it has no trees to test.");
        passed = true;
    } else if (is_in_unasked_job()) {
        passed = probe_cluster(error.message, sizeof error.message);
    }
    if (!passed)
        fprintf(stderr, "sharp_hello: %s\n", error.message);
    puts(passed ? "Test Passed." : "Test Failed.");
    sharp_grant_close(grant);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"help", 0, NULL, 'h'}, {"version", 0, NULL, 'V'}, {0}};
    const char *rank = getenv("SLURM_PROCID"), *device = NULL;
    bool lists_trees = !rank || !strcmp(rank, "0");

    for (int code; (code = options_next(argc, argv, "d:v:h", options)) != -1;) {
        if (code == 'v' && (!*optarg || optarg[strspn(optarg, "0123456789")])) {
            fprintf(stderr, "sharp_hello: -v takes a number, not \"%s\"\n", optarg);
            return 2;
        }
        if (code == 'd')
            device = optarg;
        else if (code == 'v')
            lists_trees |= strtol(optarg, NULL, 10) >= 3;
        else if (code == 'V')
            return printf("sharp_hello (slurm-sharp) %s\n", sharp_version()) < 0;
        else
            return fputs(help, code == 'h' ? stdout : stderr) < 0 || code != 'h' ? 2 : 0;
    }
    if (optind < argc) {
        fputs(help, stderr);
        return 2;
    }
    return run(device, lists_trees);
}
