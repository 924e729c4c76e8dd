/* Which ports are in which partitions. A PKey is always held without its membership bit. */
#ifndef MODEL_FABRIC_PKEY_TABLE_H
#define MODEL_FABRIC_PKEY_TABLE_H

#include <stddef.h>

#include "common/tenant.h"

enum {
    PARTITION_NAME_SIZE = 64
};

enum membership {
    MEMBER_NONE,
    MEMBER_LIMITED,
    MEMBER_FULL,
};

struct pkey_member {
    uint64_t guid; /* the port's */
    bool full, index0;
};

struct partition {
    uint16_t pkey;
    char name[PARTITION_NAME_SIZE]; /* may be "" */
    bool sharp_off;                 /* the source has switched SHARP off for it */
    bool ip_over_ib;
    enum membership everyone;    /* of the ports that are not among the members */
    struct pkey_member *members; /* by GUID */
    size_t member_count, capacity;
};

/* Zero is an empty table. */
struct pkey_table {
    struct partition *partitions; /* by PKey */
    size_t count;
};

/* A partition moves when the table gains or loses another. */
struct partition *pkey_table_find(const struct pkey_table *table, uint16_t pkey);
/* Finds it or adds it empty. NULL when out of memory. */
struct partition *pkey_table_add(struct pkey_table *table, uint16_t pkey);
/* Adds the partition if need be, and the port to it. Fails only when out of memory. */
int pkey_table_join(struct pkey_table *table, uint16_t pkey, uint64_t port_guid, bool full);
void pkey_table_remove(struct pkey_table *table, uint16_t pkey);
/* Fails only when out of memory, and leaves the copy empty then. */
int pkey_table_copy(const struct pkey_table *table, struct pkey_table *copy);
void pkey_table_free(struct pkey_table *table);

struct pkey_member *partition_find(const struct partition *partition, uint64_t port_guid);
/* Adds the port, or changes its membership. Fails only when out of memory. */
int partition_join(struct partition *partition, struct pkey_member member);
void partition_leave(struct partition *partition, uint64_t port_guid);

#endif
