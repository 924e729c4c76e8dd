/* Which group a process joins, and as which rank: from the options, else from its launcher. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/hostlist.h"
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

/* What the launcher says of this process. */
struct launch {
    int64_t rank, ranks;
    int64_t local_rank, local_ranks; /* 0 ranks if the hosts have unequal numbers */
};

/* The innermost first: srun starts mpirun's daemons, and either may start torchrun. */
static const struct launcher {
    const char *sign, *ranks, *rank, *local_ranks, *local_rank, *names[4];
} launchers[] = {
    {"TORCHELASTIC_RUN_ID",
     "WORLD_SIZE",
     "RANK",
     "LOCAL_WORLD_SIZE",
     "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"}},
    {"OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE"}},
    {NULL, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", NULL, "SLURM_LOCALID", {"SLURM_STEP_ID"}},
};

static const struct launcher *find_launcher(void)
{
    const struct launcher *launcher = launchers;

    while (launcher->sign && !getenv(launcher->sign))
        launcher++;
    return launcher;
}

/* SLURM_STEP_TASKS_PER_NODE is "8" or "8(x4)" if every node has 8. */
static int64_t even_tasks_per_node(void)
{
    const char *text = getenv("SLURM_STEP_TASKS_PER_NODE");

    return text && !strchr(text, ',') ? strtol(text, NULL, 10) : 0;
}

/* Outside a step, as in a batch script, a process is alone. */
static enum sharp_status read_launch(struct launch *launch, struct error *error)
{
    const struct launcher *launcher = find_launcher();

    *launch = (struct launch){.ranks = 1};
    if (!launcher->sign && getenv("SLURM_HET_SIZE") && getenv(launcher->ranks))
        return fail_with(SHARP_ERR_INVALID, error,
                         "each component of a heterogeneous job has its own grant: give the ranks");
    if (!launcher->local_ranks)
        launch->local_ranks = even_tasks_per_node();
    bool is_valid =
        read_variable(launcher->ranks, 1, FRAME_MAX_RANKS, &launch->ranks, error) &&
        (launch->ranks == 1 ||
         (read_variable(launcher->rank, 0, launch->ranks - 1, &launch->rank, error) &&
          read_variable(launcher->local_rank, 0, launch->ranks - 1, &launch->local_rank, error) &&
          (!launcher->local_ranks ||
           read_variable(launcher->local_ranks, 1, launch->ranks, &launch->local_ranks, error))));
    return is_valid ? SHARP_OK : SHARP_ERR_INVALID;
}

static size_t count_common(const struct strlist *some, const struct strlist *others)
{
    size_t count = 0;

    for (size_t i = 0; i < some->count; i++)
        count += strlist_contains(others, some->items[i]);
    return count;
}

enum extent {
    WITHIN_GROUP,
    COVERS_GROUP, /* and has other hosts too */
    STRADDLES,
};

/* How the launch's hosts lie to those of this host's group. Only srun says which they are. */
static enum extent find_extent(const struct launch *launch, const struct sharp_grant *grant,
                               const struct strlist *group)
{
    bool is_even = launch->local_ranks > 0 && launch->ranks % launch->local_ranks == 0;
    size_t host_count = is_even ? (size_t)(launch->ranks / launch->local_ranks) : 0;
    const char *list = getenv("SLURM_STEP_NODELIST");
    struct strlist step = {0};
    enum extent extent = STRADDLES;

    if (list && hostlist_expand(list, &step, NULL) == 0 &&
        (step.count == host_count || !find_launcher()->sign)) {
        size_t common = count_common(group, &step);
        if (common == step.count)
            extent = WITHIN_GROUP;
        else if (common == group->count && is_even)
            extent = COVERS_GROUP;
    } else if (is_even && host_count <= group->count) {
        extent = WITHIN_GROUP;
    } else if (host_count >= grant->info.host_count) {
        extent = COVERS_GROUP;
    }
    strlist_free(&step);
    return extent;
}

/* With groups=N or spare=K, a tree joins only some of the job's hosts, and so of its ranks. */
static enum sharp_status narrow_to_group(struct sharp_group_info *info, const struct launch *launch,
                                         const struct sharp_grant *grant, bool ranks_are_given,
                                         struct error *error)
{
    const char *list = json_get_text(grant->reply, "group_hosts", NULL);
    struct strlist group = {0};
    unsigned position = 0;

    if (!list || launch->ranks == 1 || info->ranks != launch->ranks)
        return SHARP_OK;
    if (hostlist_expand(list, &group, error) < 0)
        return SHARP_ERR_PROTOCOL;
    enum extent extent = find_extent(launch, grant, &group);
    while (position < group.count && strcmp(group.items[position], grant->source.host))
        position++;
    if (extent == COVERS_GROUP && !ranks_are_given) {
        info->ranks = (unsigned)group.count * (unsigned)launch->local_ranks;
        info->rank = position * (unsigned)launch->local_ranks + (unsigned)launch->local_rank;
    }
    strlist_free(&group);
    if (extent == WITHIN_GROUP || (extent == COVERS_GROUP && !ranks_are_given))
        return SHARP_OK;
    return fail_with(SHARP_ERR_INVALID, error,
                     "the grant has groups=%u, and no tree joins all of these ranks' hosts: this "
                     "host's group is %.200s; run on whole groups, with as many ranks on each "
                     "host, or give the ranks of one group",
                     grant->info.group_count, list);
}

static bool make_id(struct sharp_group *group, const struct sharp_grant *grant, const char *name)
{
    uint8_t digest[FRAME_PROOF_BYTES];
    struct buffer text = {0};

    buffer_printf(&text, "group %s %s", name ? "named" : "of step", name ? name : "");
    for (const char *const *variable = find_launcher()->names; !name && *variable; variable++) {
        const char *value = getenv(*variable);
        buffer_printf(&text, "%s%s", value ? value : "", variable[1] ? " " : "");
    }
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
    enum sharp_status status;
    struct launch launch;

    group->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    if ((!options->timeout_ms &&
         !read_variable("SHARP_GROUP_TIMEOUT_MS", 1, INT32_MAX, &group->timeout_ms, error)) ||
        !read_variable("SHARP_SPIN_US", 0, MAX_SPIN_US, &group->spin_us, error))
        return SHARP_ERR_INVALID;
    if (json_get_bool(grant->reply, "spare"))
        return fail_with(SHARP_ERR_INVALID, error, "%s is a spare, and in no tree",
                         grant->source.host);
    status = read_launch(&launch, error);
    info->rank = options->ranks ? options->rank : (unsigned)launch.rank;
    info->ranks = options->ranks ? options->ranks : (unsigned)launch.ranks;
    if (status == SHARP_OK)
        status = narrow_to_group(info, &launch, grant, options->ranks != 0, error);
    else if (options->ranks)
        status = SHARP_OK; /* the launcher's variables are not needed */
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
