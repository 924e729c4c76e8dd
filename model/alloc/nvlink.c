#include "model/alloc/nvlink.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* NCCL_MAX_NVLS_ARITY: the most adapters of one domain that lead a group. */
    MAX_HEADS = 32
};

bool nvlink_applies(const struct shape *shape)
{
    return shape->type == TREE_SAT && !shape->ignores_nvlink;
}

bool nvlink_joins_all(const struct fabric *fabric, const uint32_t *hosts, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t domain = fabric->hosts[hosts[i]].nvlink_domain;
        if (!domain || domain != fabric->hosts[hosts[0]].nvlink_domain)
            return false;
    }
    return count > 0;
}

/* One host without a domain makes NCCL treat every host as a node of its own. */
static bool all_have_domains(const struct fabric *fabric, const uint32_t *hosts, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!fabric->hosts[hosts[i]].nvlink_domain)
            return false;
    return true;
}

/* A head is a GPU with an adapter of its own. */
static unsigned heads_per_host(const struct fabric *fabric, const uint32_t *hosts, uint32_t count,
                               unsigned rails)
{
    unsigned heads = rails;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t gpus = fabric->hosts[hosts[i]].gpu_count;
        if (gpus && gpus < heads)
            heads = gpus;
    }
    return heads;
}

int nvlink_divide(const struct fabric *fabric, const uint32_t *hosts, uint32_t count,
                  unsigned rails, uint32_t *group_of)
{
    if (!all_have_domains(fabric, hosts, count)) {
        memset(group_of, 0, count * sizeof *group_of);
        return 1;
    }
    uint32_t *sizes = calloc((size_t)fabric->host_count + 1, sizeof *sizes); /* by domain */
    if (!sizes)
        return -1;
    for (uint32_t i = 0; i < count; i++)
        group_of[i] = sizes[fabric->hosts[hosts[i]].nvlink_domain]++;

    uint32_t groups = howmany(MAX_HEADS, heads_per_host(fabric, hosts, count, rails));
    for (uint32_t i = 0; i < count; i++)
        groups = MIN(groups, sizes[fabric->hosts[hosts[i]].nvlink_domain]);
    if (nvlink_joins_all(fabric, hosts, count))
        groups = 0;
    for (uint32_t i = 0; i < count; i++)
        if (group_of[i] >= groups)
            group_of[i] = NVLINK_NO_GROUP;
    free(sizes);
    return (int)groups;
}
