/*
 * Which tenant each port belongs to, where tenants are PKeys. A source of PKeys fills a table, and
 * hands it to tenancy_replace. No I/O.
 */
#ifndef MODEL_POLICY_TENANCY_H
#define MODEL_POLICY_TENANCY_H

#include "model/fabric/pkey_table.h"
#include "model/settings.h"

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
    struct pkey_table tables[PKEY_SOURCE_COUNT];
    bool heard[PKEY_SOURCE_COUNT];
    struct claim *claims; /* the full memberships in the table that counts */
    size_t claim_count;
    struct reservation *reservations; /* see reservations.h */
    struct reserved_port *reserved_ports;
};

/*
 * Replaces all that this source has said, and empties the table, also on failure. Fails only when
 * out of memory, changing nothing.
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
/* Fails if the settings contradict each other, and logs those that have no effect. */
int tenancy_check_settings(const struct settings *settings, struct error *error);
void tenancy_free(struct tenancy *tenancy);

#endif
