/*
 * Which ports are in which partitions, and so which tenant each port belongs to. No I/O.
 *
 * A source fills a table and hands it to tenancy_replace. A PKey is always held without its
 * membership bit: the functions here drop it.
 */
#ifndef AM_TENANCY_PKEYS_H
#define AM_TENANCY_PKEYS_H

#include <stdint.h>

#include "common/settings/settings.h"

enum {
    PKEY_NONE = 0,
    PKEY_DEFAULT = 0x7fff, /* every port is in it, so it is nobody's tenant */
    PKEY_FULL_BIT = 0x8000,
    PKEY_TEXT_SIZE = 7,
    PARTITION_NAME_SIZE = 64,
};

/* Takes 0x5a, 0x805a or 0x005A, as in a tenant's name. False for anything else, and for PKey 0. */
bool pkey_parse(const char *text, uint16_t *pkey);
/* Writes the name of that PKey's tenant, as 0x5a, and returns text. */
const char *pkey_format(uint16_t pkey, char text[PKEY_TEXT_SIZE]);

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

/* The choices of the setting pkey_source, in its order. */
enum pkey_source {
    PKEYS_AUTO,
    PKEYS_FROM_FILE,
    PKEYS_FROM_UFM,
    PKEYS_FROM_FABRIC,
    PKEYS_FROM_REST,
    PKEY_SOURCE_COUNT
};

/* The source that counts under these settings; never PKEYS_AUTO. The others need not be read. */
enum pkey_source pkey_source_of(const struct settings *settings);
const char *pkey_source_word(enum pkey_source source);

/* Zero, with the settings filled in, knows nothing. Change it only through functions. */
struct tenancy {
    const struct settings *settings;
    /* Optional: called when the table that counts has been replaced. */
    void (*changed)(struct tenancy *tenancy);
    struct pkey_table tables[PKEY_SOURCE_COUNT];
    bool heard[PKEY_SOURCE_COUNT];
    struct claim *claims; /* the full memberships in the table that counts */
    size_t claim_count;
    struct reservation *reservations; /* see reservations.h */
    struct reserved_port *reserved_ports;
};

/*
 * Replaces all that this source has said, and empties the table, also on failure. Fails only when
 * out of memory, changing nothing. In the daemon, the jobs that wait are then tried again.
 */
int tenancy_replace(struct tenancy *tenancy, enum pkey_source source, struct pkey_table *table);
/* The table that counts. */
const struct pkey_table *tenancy_table(const struct tenancy *tenancy);
/*
 * The one PKey that a port belongs to, or PKEY_NONE. Only full memberships count, and not that of
 * PKEY_DEFAULT. Of several, one that names the port goes before one for all ports, then the lowest;
 * *several, unless NULL, says whether there was such a choice.
 */
uint16_t tenancy_pkey_of(const struct tenancy *tenancy, uint64_t port_guid, bool *several);
/* Whether neither tenant_entitled nor the source has switched SHARP off for it. */
bool tenancy_is_entitled(const struct tenancy *tenancy, uint16_t pkey);
/* The PKey of a grant's tenant; PKEY_NONE unless tenants are PKeys. */
uint16_t tenant_pkey(const struct settings *settings, const char *tenant);
void tenancy_free(struct tenancy *tenancy);

#endif
