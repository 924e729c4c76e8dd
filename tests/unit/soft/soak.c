/*
 * soft_soak STOP_FILE [GO_FILE]: the tasks of a step check sums until rank 0 sees STOP_FILE. With
 * GO_FILE they open the grant, and wait for that file before they join.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libsharp/include/slurm-sharp/collectives.h"

enum {
    LONG_COUNT = 100003
};

static struct sharp_error error = {"a sum is wrong"};
static uint32_t values[LONG_COUNT];

static bool add(struct sharp_group *group, uint32_t round, uint32_t salt)
{
    const struct sharp_group_info *info = sharp_group_info(group);
    uint32_t count = round % 3 ? 5 : LONG_COUNT, ranks = info->ranks;

    for (uint32_t i = 0; i < count; i++)
        values[i] = (info->rank + 1) * (i + round + salt);
    if (sharp_allreduce(group, values, values, count, SHARP_UINT32, SHARP_SUM, NULL, &error))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (values[i] != ranks * (ranks + 1) / 2 * (i + round + salt))
            return false;
    return true;
}

static bool soak(struct sharp_group *group, const char *stop_file, uint32_t salt)
{
    const struct sharp_group_info *info = sharp_group_info(group);
    char stop = 0;

    for (uint32_t round = 0; !stop; round++) {
        stop = (char)(access(stop_file, F_OK) == 0);
        if (!add(group, round, salt) || sharp_broadcast(group, &stop, 1, 0, NULL, &error))
            return false;
        if (round == 0)
            printf("rank %u of %u runs as %d with %u on its host\n", info->rank, info->ranks,
                   (int)getpid(), info->host_ranks);
        if (info->rank == 0)
            printf("round %u, lost rails %d\n", round,
                   __builtin_popcount(sharp_group_info(group)->lost_rails));
        usleep(10000);
    }
    return true;
}

int main(int argc, char **argv)
{
    struct sharp_grant *grant = NULL;
    struct sharp_group *group = NULL;

    setvbuf(stdout, NULL, _IOLBF, 0);
    bool right = argc > 1 && !sharp_grant_open(NULL, &grant, &error);
    if (right && argc > 2)
        puts("opened");
    while (right && argc > 2 && access(argv[2], F_OK) < 0)
        usleep(10000);
    right = right && !sharp_group_join(grant, NULL, &group, &error) &&
            soak(group, argv[1], (uint32_t)strtoul(sharp_grant_info(grant)->job, NULL, 10));
    printf("%s%s\n", right ? "every sum was right" : "error: ", right ? "" : error.message);
    sharp_group_leave(group);
    sharp_grant_close(grant);
    return !right;
}
