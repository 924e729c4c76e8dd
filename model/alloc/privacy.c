#include "model/alloc/privacy.h"

#include <stdio.h>
#include <string.h>

static size_t find(const struct privacy *privacy, const char *cluster)
{
    size_t i = 0;

    while (i < privacy->count && strcmp(privacy->clusters[i].cluster, cluster))
        i++;
    return i;
}

static unsigned parse(const char *private_data)
{
    unsigned hidden = 0;

    /* slurmctld, too, looks for these stems anywhere in the value. */
    if (strcasestr(private_data, "all"))
        hidden |= PRIVATE_ALL;
    if (strcasestr(private_data, "job"))
        hidden |= PRIVATE_JOBS;
    if (strcasestr(private_data, "node"))
        hidden |= PRIVATE_NODES;
    if (strcasestr(private_data, "usage"))
        hidden |= PRIVATE_USAGE;
    if (strcasestr(private_data, "account"))
        hidden |= PRIVATE_ACCOUNTS;
    return hidden;
}

int privacy_set(struct privacy *privacy, const char *cluster, const char *private_data,
                struct error *error)
{
    size_t i = find(privacy, cluster);

    if (i == PRIVACY_MAX_CLUSTERS)
        return fail(error, "there may be at most %d clusters", PRIVACY_MAX_CLUSTERS);
    privacy->clusters[i].hidden = parse(private_data);
    if (i < privacy->count)
        return 0;
    snprintf(privacy->clusters[i].cluster, PRIVACY_NAME_SIZE, "%s", cluster);
    privacy->count++;
    return 0;
}

unsigned privacy_of(const struct privacy *privacy, const char *cluster)
{
    const size_t count = privacy->count;

    for (size_t i = 0; i < count; i++)
        if (!strcmp(privacy->clusters[i].cluster, cluster))
            return privacy->clusters[i].hidden;
    return PRIVATE_ALL;
}

unsigned privacy_of_any(const struct privacy *privacy)
{
    unsigned hidden = 0;

    if (privacy->count == 0)
        return PRIVATE_ALL;
    for (size_t i = 0; i < privacy->count; i++)
        hidden |= privacy->clusters[i].hidden;
    return hidden;
}
