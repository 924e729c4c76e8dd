#include "spank/gpu_rails.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"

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

/* Adds the adapters beside these GPUs to the empty list, each once. */
static void list_beside(const struct strlist *map, uint64_t gpus, struct strlist *hcas)
{
    for (size_t gpu = 0; gpu < map->count && gpu < MAX_GPUS; gpu++) {
        struct strlist names = {0};
        if (gpus >> gpu & 1 && strcmp(map->items[gpu], "-"))
            strlist_split(&names, map->items[gpu], "+");
        for (size_t i = 0; i < names.count; i++)
            if (!strlist_contains(hcas, names.items[i]))
                strlist_add(hcas, names.items[i]);
        strlist_free(&names);
    }
}

/* Returns whether these hosts have fewer than all of the GPUs' adapters. */
static bool write_entry(const struct strlist *map, uint64_t gpus, const char *const *hosts,
                        size_t count, struct buffer *list)
{
    struct strlist all = {0}, own = {0};
    char *names = hostlist_compress(hosts, count);

    list_beside(map, UINT64_MAX, &all);
    list_beside(map, gpus, &own);
    const struct strlist *named = own.count ? &own : &all;
    buffer_printf(list, "%s%s=%s", list->length ? ";" : "", names ? names : "",
                  own.count ? "" : "^");
    for (size_t i = 0; i < named->count; i++)
        buffer_printf(list, "%s%s", i ? "+" : "", named->items[i]);
    bool has_fewer = own.count < all.count;
    list->failed |= !names;
    free(names);
    strlist_free(&all);
    strlist_free(&own);
    return has_fewer;
}

void gpu_rails_list(const char *text, const struct strlist *hosts, char *const *details,
                    size_t detail_count, struct buffer *list)
{
    struct strlist map = {0};
    bool has_fewer = false;

    strlist_split(&map, text, ", \t");
    for (size_t first = 0, end; first < hosts->count; first = end) {
        uint64_t gpus = gpus_of_node(first < detail_count ? details[first] : NULL);
        for (end = first + 1;
             end < hosts->count && gpus_of_node(end < detail_count ? details[end] : NULL) == gpus;)
            end++;
        has_fewer |=
            write_entry(&map, gpus, (const char *const *)hosts->items + first, end - first, list);
    }
    if (!has_fewer)
        buffer_free(list);
    strlist_free(&map);
}
