#include "spank/gpu_rails.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "spank/text.h"

enum {
    MAX_GPUS = 64
};

/* Reads a list such as "0-3,6" into a mask. */
static uint64_t read_indexes(const char *at)
{
    uint64_t gpus = 0;

    while (*at >= '0' && *at <= '9') {
        char *end;
        unsigned long first = strtoul(at, &end, 10);
        unsigned long last = first;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        for (unsigned long gpu = first; gpu <= last && gpu < MAX_GPUS; gpu++)
            gpus |= UINT64_C(1) << gpu;
        at = end;
        if (*at == ',')
            at++;
    }
    return gpus;
}

/* A host's detail lists all its GRES, as "gpu:a100:4(IDX:0-3),nic:1". */
static uint64_t gpus_of_host(char *const *details, size_t detail_count, size_t host)
{
    uint64_t gpus = 0;

    if (host >= detail_count)
        return 0;
    const char *at = or_empty(details[host]);
    while (*at) {
        bool is_gpu = has_prefix(at, "gpu:") || has_prefix(at, "gpu(");
        at += strcspn(at, "(,");
        if (is_gpu && has_prefix(at, "(IDX:"))
            gpus |= read_indexes(at + strlen("(IDX:"));
        if (*at == '(')
            at = strchrnul(at, ')');
        at += strspn(at, "),");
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

static void write_names(const struct strlist *hcas, struct buffer *list)
{
    for (size_t i = 0; i < hcas->count; i++) {
        if (i > 0)
            buffer_printf(list, "+");
        buffer_printf(list, "%s", hcas->items[i]);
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
    add_separator(list, ";");
    buffer_printf(list, "%s=", or_empty(names));
    if (own.count > 0) {
        write_names(&own, list);
    } else {
        buffer_printf(list, "^");
        write_names(&all, list);
    }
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
    /* Consecutive hosts on which the job has the same GPUs share one entry. */
    size_t first = 0;
    while (first < hosts->count) {
        uint64_t gpus = gpus_of_host(details, detail_count, first);
        size_t end = first + 1;
        while (end < hosts->count && gpus_of_host(details, detail_count, end) == gpus)
            end++;
        if (write_entry(&map, gpus, (const char *const *)hosts->items + first, end - first, list))
            has_fewer = true;
        first = end;
    }
    if (!has_fewer)
        buffer_free(list);
    strlist_free(&map);
}

static void write_gpus(uint64_t gpus, int64_t total, const char *const *hosts, size_t count,
                       struct buffer *list)
{
    char *names = hostlist_compress(hosts, count);
    char separator = '=';

    add_separator(list, ";");
    buffer_printf(list, "%s", or_empty(names));
    for (unsigned gpu = 0; gpu < MAX_GPUS; gpu++) {
        if (!(gpus >> gpu & 1))
            continue;
        buffer_printf(list, "%c%u", separator, gpu);
        separator = '+';
    }
    buffer_printf(list, "/%d", (int)total);
    list->failed |= !names;
    free(names);
}

void gpu_rails_list_gpus(json_object *totals, const struct strlist *hosts, char *const *details,
                         size_t detail_count, struct buffer *list)
{
    bool is_share = false;

    for (size_t first = 0, end; first < hosts->count; first = end) {
        uint64_t gpus = gpus_of_host(details, detail_count, first);
        int64_t total = json_get_int(totals, hosts->items[first], 0);
        if (!gpus || total > MAX_GPUS) {
            buffer_free(list);
            return;
        }
        end = first + 1;
        while (end < hosts->count && gpus_of_host(details, detail_count, end) == gpus &&
               json_get_int(totals, hosts->items[end], 0) == total)
            end++;
        write_gpus(gpus, total, (const char *const *)hosts->items + first, end - first, list);
        if (__builtin_popcountll(gpus) < total)
            is_share = true;
    }
    if (!is_share)
        buffer_free(list);
}

unsigned gpu_rails_count_gpus(const char *gres)
{
    unsigned count = 0;

    for (const char *at = gres; *at; at += strspn(at, "),")) {
        size_t length = strcspn(at, "(,");
        if (has_prefix(at, "gpu:"))
            count += (unsigned)strtoul((const char *)memrchr(at, ':', length) + 1, NULL, 10);
        at += length;
        if (*at == '(')
            at = strchrnul(at, ')');
    }
    return count;
}
