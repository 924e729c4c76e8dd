/*
 * Maps each port to its tenant, where tenants are PKeys. Each source of PKeys fills a table and
 * passes it to tenancy_replace(); the settings select the one active source. This code does no I/O.
 */
#ifndef MODEL_POLICY_TENANCY_H
#define MODEL_POLICY_TENANCY_H

#include "model/fabric/pkey_table.h"
#include "model/settings.h"

/* The values of the setting pkey_source, in the order in which the setting lists them. */
enum pkey_source {
    PKEYS_AUTO,
    PKEYS_FROM_FILE,
    PKEYS_FROM_UFM,
    PKEYS_FROM_FABRIC,
    PKEYS_FROM_REST,
    PKEY_SOURCE_COUNT
};

/* Returns the active source, which is never PKEYS_AUTO. Callers need not read the others. */
enum pkey_source pkey_source_of(const struct settings *settings);
const char *pkey_source_word(enum pkey_source source);

/* To start empty, zero the structure and set `settings`. Change it only through the functions. */
struct tenancy {
    const struct settings *settings;
    struct pkey_table tables[PKEY_SOURCE_COUNT];
    bool heard[PKEY_SOURCE_COUNT]; /* the source has delivered a table */
    struct claim *claims;          /* the full memberships in the active table, sorted by GUID */
    size_t claim_count;
    struct reservation *reservations; /* see reservations.h */
    struct reserved_port *reserved_ports;
};

/*
 * Replaces this source's table. It takes over the contents of *table and leaves it empty, also on
 * failure. Returns -1 when out of memory, and then the tenancy is unchanged.
 */
int tenancy_replace(struct tenancy *tenancy, enum pkey_source source, struct pkey_table *table);
/* Returns the active source's table, which the tenancy owns. */
const struct pkey_table *tenancy_table(const struct tenancy *tenancy);
/*
 * Returns the PKey that a port belongs to, or PKEY_NONE. Only full memberships count, and
 * PKEY_DEFAULT never does. If there are several, a partition that lists the port wins over one of
 * all ports, and then the lowest PKey wins. Unless NULL, *several is set to whether there were.
 */
uint16_t tenancy_pkey_of(const struct tenancy *tenancy, uint64_t port_guid, bool *several);
/* Returns false if tenant_entitled or the active source has switched SHARP off for the PKey. */
bool tenancy_is_entitled(const struct tenancy *tenancy, uint16_t pkey);
/* Parses a tenant's name as a PKey. Returns PKEY_NONE if it is none, or tenants are not PKeys. */
uint16_t tenant_pkey(const struct settings *settings, const char *tenant);
/* Returns -1 and sets the error if settings conflict. Warns of settings that have no effect. */
int tenancy_check_settings(const struct settings *settings, struct error *error);
/* Frees the tables and reservations, and leaves the tenancy empty but usable. */
void tenancy_free(struct tenancy *tenancy);

#endif
