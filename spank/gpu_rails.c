#include "spank/gpu_rails.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/strlist.h"

enum {
    MAX_GPUS = 64
};

static uint64_t read_indexes(const char *at)
{
    uint64_t gpus = 0;

    for (char *end; *at >= '0' && *at <= '9'; at = end + (*end == ',')) {
        unsigned long first = strtoul(at, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (; first <= last && first < MAX_GPUS; first++)
            gpus |= UINT64_C(1) << first;
    }
    return gpus;
}

static uint64_t gpus_of_node(const char *detail)
{
    uint64_t gpus = 0;

    for (const char *at = detail; at && *at; at += strspn(at, "),")) {
        const char *open = at + strcspn(at, "(,");
        if (!strncmp(at, "gpu", 3) && (at[3] == ':' || at[3] == '(') && !strncmp(open, "(IDX:", 5))
            gpus |= read_indexes(open + 5);
        at = *open == '(' ? strchrnul(open, ')') : open;
    }
    return gpus;
}

/* A bit for each of `hcas` that is beside one of these GPUs; adds to `hcas` as it goes. */
static uint64_t hcas_beside(const struct strlist *map, uint64_t gpus, struct strlist *hcas)
{
    uint64_t beside = 0;

    for (size_t gpu = 0; gpu < map->count && gpu < MAX_GPUS; gpu++) {
        struct strlist names = {0};
        if (gpus >> gpu & 1 && strcmp(map->items[gpu], "-"))
            strlist_split(&names, map->items[gpu], "+");
        for (size_t n = 0, i; n < names.count; n++) {
            for (i = 0; i < hcas->count && strcmp(hcas->items[i], names.items[n]);)
                i++;
            if (i < WORDS_MAX_RAILS && (i < hcas->count || strlist_add(hcas, names.items[n]) == 0))
                beside |= UINT64_C(1) << i;
        }
        strlist_free(&names);
    }
    return beside;
}

void gpu_rails_choose(const char *text, char *const *nodes, size_t node_count, struct shape *shape)
{
    struct strlist map = {0}, hcas = {0};
    struct buffer list = {0};

    if (!text || node_count == 0 || shape->rails || shape->hcas[0])
        return;
    strlist_split(&map, text, ", \t");
    uint64_t all = hcas_beside(&map, UINT64_MAX, &hcas);
    uint64_t first = hcas_beside(&map, gpus_of_node(nodes[0]), &hcas), common = first;
    for (size_t node = 1; node < node_count; node++)
        common &= hcas_beside(&map, gpus_of_node(nodes[node]), &hcas);
    uint64_t chosen = common ? common : first;
    for (size_t i = 0; chosen != all && i < hcas.count; i++)
        if (chosen >> i & 1)
            buffer_printf(&list, "%s%s", list.length ? "+" : "", hcas.items[i]);
    if (!list.failed && list.length < sizeof shape->hcas)
        snprintf(shape->hcas, sizeof shape->hcas, "%s", buffer_text(&list));
    buffer_free(&list);
    strlist_free(&hcas);
    strlist_free(&map);
}
