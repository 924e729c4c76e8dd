#include "model/fabric/pkey_table.h"

#include <stdlib.h>
#include <string.h>

static size_t partition_position(const struct pkey_table *table, uint16_t pkey)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->partitions[middle].pkey < pkey)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct partition *pkey_table_find(const struct pkey_table *table, uint16_t pkey)
{
    pkey &= PKEY_DEFAULT;
    size_t at = partition_position(table, pkey);

    return at < table->count && table->partitions[at].pkey == pkey ? &table->partitions[at] : NULL;
}

struct partition *pkey_table_add(struct pkey_table *table, uint16_t pkey)
{
    struct partition *all = pkey_table_find(table, pkey);

    if (all)
        return all;
    pkey &= PKEY_DEFAULT;
    size_t at = partition_position(table, pkey);
    if (!(all = reallocarray(table->partitions, table->count + 1, sizeof *all)))
        return NULL;
    memmove(all + at + 1, all + at, (table->count++ - at) * sizeof *all);
    all[at] = (struct partition){.pkey = pkey};
    table->partitions = all;
    return &all[at];
}

int pkey_table_join(struct pkey_table *table, uint16_t pkey, uint64_t port_guid, bool full)
{
    struct partition *partition = pkey_table_add(table, pkey);

    return partition ? partition_join(partition, (struct pkey_member){port_guid, full, false}) : -1;
}

void pkey_table_remove(struct pkey_table *table, uint16_t pkey)
{
    struct partition *gone = pkey_table_find(table, pkey);

    if (!gone)
        return;
    free(gone->members);
    memmove(gone, gone + 1, (size_t)(table->partitions + --table->count - gone) * sizeof *gone);
}

int pkey_table_copy(const struct pkey_table *table, struct pkey_table *copy)
{
    *copy = (struct pkey_table){calloc(table->count + 1, sizeof *copy->partitions), 0};
    if (!copy->partitions)
        return -1;
    for (size_t i = 0; i < table->count; i++) {
        struct partition partition = table->partitions[i];
        partition.capacity = partition.member_count + 1;
        if (!(partition.members = calloc(partition.capacity, sizeof *partition.members))) {
            pkey_table_free(copy);
            return -1;
        }
        for (size_t j = 0; j < partition.member_count; j++)
            partition.members[j] = table->partitions[i].members[j];
        copy->partitions[copy->count++] = partition;
    }
    return 0;
}

void pkey_table_free(struct pkey_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->partitions[i].members);
    free(table->partitions);
    *table = (struct pkey_table){0};
}

static size_t member_position(const struct partition *partition, uint64_t guid)
{
    size_t low = 0, high = partition->member_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (partition->members[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct pkey_member *partition_find(const struct partition *partition, uint64_t port_guid)
{
    size_t at = member_position(partition, port_guid);
    bool found = at < partition->member_count && partition->members[at].guid == port_guid;

    return found ? &partition->members[at] : NULL;
}

int partition_join(struct partition *partition, struct pkey_member member)
{
    struct pkey_member *known = partition_find(partition, member.guid), *all = partition->members;
    size_t at = member_position(partition, member.guid);

    if (known) {
        *known = member;
        return 0;
    }
    if (partition->member_count == partition->capacity) {
        if (!(all = reallocarray(all, 2 * partition->capacity + 8, sizeof *all)))
            return -1;
        partition->members = all;
        partition->capacity = 2 * partition->capacity + 8;
    }
    memmove(all + at + 1, all + at, (partition->member_count++ - at) * sizeof *all);
    all[at] = member;
    return 0;
}

void partition_leave(struct partition *partition, uint64_t port_guid)
{
    struct pkey_member *gone = partition_find(partition, port_guid);

    if (gone)
        memmove(gone, gone + 1,
                (size_t)(partition->members + --partition->member_count - gone) * sizeof *gone);
}
