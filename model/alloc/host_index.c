#include "model/alloc/host_index.h"

int host_index_init(struct host_index *index, const struct fabric *fabric)
{
    *index =
        (struct host_index){fabric, calloc(fabric->host_count + 1, sizeof *index->entries), NULL};
    if (!index->entries)
        return -1;
    for (uint32_t i = 0; i < fabric->host_count; i++) {
        const char *name = fabric->hosts[i].name;
        struct host_entry *entry = &index->entries[i];
        if (fabric_find_host(fabric, name) != i)
            continue;
        HASH_ADD_KEYPTR(hh, index->table, name, strlen(name), entry);
        if (!entry->hh.tbl)
            return -1;
    }
    return 0;
}

void host_index_free(struct host_index *index)
{
    HASH_CLEAR(hh, index->table);
    free(index->entries);
}

uint32_t host_index_find(const struct host_index *index, const char *name)
{
    struct host_entry *entry;

    HASH_FIND_STR(index->table, name, entry);
    return entry ? (uint32_t)(entry - index->entries) : fabric_find_host(index->fabric, name);
}
