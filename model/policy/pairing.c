#include "model/policy/pairing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    NAME_SIZE = 80
};

static bool has_name(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = list; *at; at += strspn(at, "+")) {
        size_t item_length = strcspn(at, "+");
        if (item_length == length && !strncasecmp(at, name, length))
            return true;
        at += item_length;
    }
    return false;
}

static void add_name(char list[WORDS_MAX_HCAS_TEXT], const char *name)
{
    size_t used = strlen(list);

    if (has_name(list, name) || used + 1 + strlen(name) >= WORDS_MAX_HCAS_TEXT)
        return;
    if (used > 0)
        list[used++] = '+';
    memcpy(list + used, name, strlen(name) + 1);
}

static void add_rail(char list[WORDS_MAX_HCAS_TEXT], const struct fabric_adapter *adapter)
{
    char label[NAME_SIZE];

    snprintf(label, sizeof label, "%.31s:%u", adapter->name, adapter->port);
    if (!has_name(list, adapter->name))
        add_name(list, label);
}

static bool is_first_choice(const struct fabric_host *host, uint32_t adapter)
{
    for (uint32_t i = 0; i < host->gpu_count; i++)
        if (host->gpus[i].rail_count && host->gpus[i].rails[0] == adapter)
            return true;
    return false;
}

/* Of the rails that are equally near, a GPU leaves to its neighbours those that they would take. */
static void add_rails_of_gpu(const struct fabric *fabric, const struct fabric_host *host,
                             const struct fabric_gpu *gpu, char list[WORDS_MAX_HCAS_TEXT])
{
    for (uint32_t i = 0; i < gpu->rail_count; i++)
        if (i == 0 || !is_first_choice(host, gpu->rails[i]))
            add_rail(list, &fabric->adapters[gpu->rails[i]]);
}

bool pairing_list_rails(const struct fabric *fabric, const struct fabric_host *host,
                        const char *gpus, char list[WORDS_MAX_HCAS_TEXT])
{
    const char *total = strchr(gpus, '/');
    uint32_t down = host->usual_rails - host->rail_count;
    char name[NAME_SIZE];
    char *end;

    *list = '\0';
    /* With MIG, or with GPUs that Slurm is not given, its indexes are not the report's. */
    if (!total || strtoul(total + 1, NULL, 10) != host->gpu_count)
        return false;
    for (const char *at = gpus; at < total; at = end + 1) {
        unsigned long index = strtoul(at, &end, 10);
        if (end == at || index >= host->gpu_count)
            return false;
        add_rails_of_gpu(fabric, host, &host->gpus[index], list);
        if (host->gpus[index].rail_count == 0 && down > 0) {
            snprintf(name, sizeof name, "up beside GPU %lu", index);
            add_name(list, name);
            down--;
        }
    }
    return *list != '\0';
}

unsigned pairing_count_rails(const char *list)
{
    unsigned count = *list != '\0';

    for (const char *at = list; *at; at++)
        count += *at == '+';
    return count;
}

void pairing_widen(const struct fabric *fabric, const struct fabric_host *host, unsigned wanted,
                   char list[WORDS_MAX_HCAS_TEXT])
{
    for (uint32_t i = 0; i < host->rail_count && pairing_count_rails(list) < wanted; i++)
        add_rail(list, &fabric->adapters[host->rails[i]]);
}
