/* Which group a process joins, and as which rank: from the options, else from its launcher. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/number.h"
#include "libsharp/group/group.h"

enum {
    DEFAULT_TIMEOUT_MS = 300000,
    MAX_SPIN_US = 1000000,
};

/* Leaves the value alone if the variable is not set. */
static bool read_variable(const char *name, int64_t min, int64_t max, int64_t *value,
                          struct error *error)
{
    const char *text = getenv(name);

    if (!text || !*text || number_parse(text, min, max, value))
        return true;
    error_format(error, "%s must be from %" PRId64 " to %" PRId64 ", not \"%.60s\"", name, min, max,
                 text);
    return false;
}

/* Outside a step, as in a batch script, a process is alone. */
static enum sharp_status read_launcher(struct sharp_group_info *info, struct error *error)
{
    bool by_mpirun = getenv("OMPI_COMM_WORLD_SIZE") != NULL;
    int64_t ranks = 1, rank = 0;

    if (!by_mpirun && getenv("SLURM_HET_SIZE") && getenv("SLURM_STEP_NUM_TASKS"))
        return fail_with(SHARP_ERR_INVALID, error,
                         "each component of a heterogeneous job has its own grant: give the ranks");
    if (!read_variable(by_mpirun ? "OMPI_COMM_WORLD_SIZE" : "SLURM_STEP_NUM_TASKS", 1,
                       FRAME_MAX_RANKS, &ranks, error) ||
        (ranks > 1 && !read_variable(by_mpirun ? "OMPI_COMM_WORLD_RANK" : "SLURM_PROCID", 0,
                                     ranks - 1, &rank, error)))
        return SHARP_ERR_INVALID;
    info->rank = (unsigned)rank;
    info->ranks = (unsigned)ranks;
    return SHARP_OK;
}

/* Whether the step has the same number of tasks on each of the grant's hosts, in their order. */
static bool fills_hosts_evenly(unsigned ranks, unsigned hosts)
{
    const char *tasks = getenv("SLURM_STEP_TASKS_PER_NODE"), *spread = getenv("SLURM_DISTRIBUTION");
    char even[32];

    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return hosts && ranks % hosts == 0;
    snprintf(even, sizeof even, "%u(x%u)", hosts ? ranks / hosts : 0, hosts);
    return tasks && !strcmp(tasks, even) &&
           (ranks == hosts || !spread || !strncmp(spread, "block", strlen("block")));
}

static enum sharp_status narrow_to_block(struct sharp_group_info *info,
                                         const struct sharp_grant *grant, struct error *error)
{
    unsigned blocks = grant->info.group_count;

    if (blocks <= 1 || info->ranks == 1)
        return SHARP_OK;
    if (info->ranks % blocks || !fills_hosts_evenly(info->ranks, grant->info.host_count))
        return fail_with(SHARP_ERR_INVALID, error,
                         "the grant has groups=%u, and this step does not fill its hosts evenly "
                         "and in order: give the ranks",
                         blocks);
    info->ranks /= blocks;
    info->rank %= info->ranks; /* NOLINT(clang-analyzer-core.DivideZero): it was a multiple */
    return SHARP_OK;
}

static bool make_id(struct sharp_group *group, const struct sharp_grant *grant, const char *name)
{
    const char *step = getenv(getenv("OMPI_COMM_WORLD_SIZE") ? "PMIX_NAMESPACE" : "SLURM_STEP_ID");
    uint8_t digest[FRAME_PROOF_BYTES];
    struct buffer text = {0};

    buffer_printf(&text, "group %s %s", name ? "named" : "of step", name ? name : step ? step : "");
    /* Processes that are each alone must not take one another for the same rank. */
    if (group->info.ranks == 1)
        buffer_printf(&text, " %s %d %p", grant->source.host, (int)getpid(), (void *)group);
    bool made = !text.failed && keyed_digest(grant->source.key, text.data, text.length, digest);
    if (made)
        memcpy(group->id, digest, sizeof group->id);
    buffer_free(&text);
    return made;
}

enum sharp_status identity_read(struct sharp_group *group, const struct sharp_grant *grant,
                                const struct sharp_group_options *options, struct error *error)
{
    struct sharp_group_info *info = &group->info;
    enum sharp_status status = SHARP_OK;

    group->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    if ((!options->timeout_ms &&
         !read_variable("SHARP_GROUP_TIMEOUT_MS", 1, INT32_MAX, &group->timeout_ms, error)) ||
        !read_variable("SHARP_SPIN_US", 0, MAX_SPIN_US, &group->spin_us, error))
        return SHARP_ERR_INVALID;
    info->rank = options->rank;
    info->ranks = options->ranks;
    if (!options->ranks && (status = read_launcher(info, error)) == SHARP_OK)
        status = narrow_to_block(info, grant, error);
    if (status != SHARP_OK)
        return status;
    if (info->rank >= info->ranks || info->ranks > FRAME_MAX_RANKS)
        return fail_with(SHARP_ERR_INVALID, error,
                         "there is no rank %u among %u (a group has at most %d)", info->rank,
                         info->ranks, FRAME_MAX_RANKS);
    if (!make_id(group, grant, options->name))
        return fail_with(SHARP_ERR_NO_MEMORY, error, "out of memory");
    return SHARP_OK;
}
