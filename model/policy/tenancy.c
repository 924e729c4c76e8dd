#include "model/policy/tenancy.h"

#include <stdlib.h>

#include "common/log.h"
#include "model/policy/reservations.h"

/* No real port has this GUID, so a claim uses it to mean every port. */
#define ALL_PORTS UINT64_MAX

/* One full membership of a port in a partition. */
struct claim {
    uint64_t guid;
    uint16_t pkey;
};

enum pkey_source pkey_source_of(const struct settings *settings)
{
    if (settings->pkey_source != PKEYS_AUTO)
        return (enum pkey_source)settings->pkey_source;
    if (settings->partitions_file)
        return PKEYS_FROM_FILE;
    if (settings->driver == DRIVER_UFM)
        return PKEYS_FROM_UFM;
    if (settings->topology_file)
        return PKEYS_FROM_REST;
    return PKEYS_FROM_FABRIC;
}

const char *pkey_source_word(enum pkey_source source)
{
    static const char *const words[] = {
        [PKEYS_AUTO] = "auto",          [PKEYS_FROM_FILE] = "file", [PKEYS_FROM_UFM] = "ufm",
        [PKEYS_FROM_FABRIC] = "fabric", [PKEYS_FROM_REST] = "rest",
    };

    return words[source];
}

const struct pkey_table *tenancy_table(const struct tenancy *tenancy)
{
    return &tenancy->tables[pkey_source_of(tenancy->settings)];
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    if (a->guid != b->guid)
        return (a->guid > b->guid) - (a->guid < b->guid);
    return a->pkey - b->pkey;
}

/* Writes the partition's full memberships to `claims`, and returns how many there are. */
static size_t list_claims(const struct partition *partition, struct claim *claims)
{
    size_t count = 0;

    if (partition->pkey == PKEY_DEFAULT || partition->pkey == PKEY_NONE)
        return 0;
    if (partition->everyone == MEMBER_FULL)
        claims[count++] = (struct claim){.guid = ALL_PORTS, .pkey = partition->pkey};
    for (size_t i = 0; i < partition->member_count; i++) {
        const struct pkey_member *member = &partition->members[i];

        if (member->full && member->guid != ALL_PORTS)
            claims[count++] = (struct claim){.guid = member->guid, .pkey = partition->pkey};
    }
    return count;
}

/* Rebuilds the sorted index that tenancy_pkey_of() searches. Returns -1 when out of memory. */
static int index_claims(struct tenancy *tenancy, const struct pkey_table *table)
{
    size_t capacity = table->count + 1;
    size_t count = 0;

    for (size_t i = 0; i < table->count; i++)
        capacity += table->partitions[i].member_count;

    struct claim *claims = calloc(capacity, sizeof *claims);
    if (!claims)
        return -1;
    for (size_t i = 0; i < table->count; i++)
        count += list_claims(&table->partitions[i], claims + count);
    qsort(claims, count, sizeof *claims, compare_claims);
    free(tenancy->claims);
    tenancy->claims = claims;
    tenancy->claim_count = count;
    return 0;
}

int tenancy_replace(struct tenancy *tenancy, enum pkey_source source, struct pkey_table *table)
{
    bool is_active = source == pkey_source_of(tenancy->settings);

    if (is_active && index_claims(tenancy, table) < 0) {
        pkey_table_free(table);
        return -1;
    }
    pkey_table_free(&tenancy->tables[source]);
    tenancy->tables[source] = *table;
    tenancy->heard[source] = true;
    *table = (struct pkey_table){0};
    return 0;
}

/* Returns the index of the first claim whose GUID is not below `guid`. */
static size_t first_claim(const struct tenancy *tenancy, uint64_t guid)
{
    size_t low = 0, high = tenancy->claim_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tenancy->claims[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint16_t tenancy_pkey_of(const struct tenancy *tenancy, uint64_t port_guid, bool *several)
{
    const struct claim *claims = tenancy->claims;
    size_t end = tenancy->claim_count;
    /* The first match is the answer, and a second shows that there are several. */
    uint16_t found[2] = {PKEY_NONE, PKEY_NONE};
    size_t count = 0;

    for (size_t i = first_claim(tenancy, port_guid); count < 2 && i < end; i++) {
        if (claims[i].guid != port_guid)
            break;
        found[count++] = claims[i].pkey;
    }
    /* A partition of all ports counts unless it also lists this port, whose own entry then wins. */
    for (size_t i = first_claim(tenancy, ALL_PORTS); count < 2 && i < end; i++) {
        const struct partition *partition = pkey_table_find(tenancy_table(tenancy), claims[i].pkey);

        if (partition && !partition_find(partition, port_guid))
            found[count++] = claims[i].pkey;
    }
    if (several)
        *several = count > 1;
    return found[0];
}

bool tenancy_is_entitled(const struct tenancy *tenancy, uint16_t pkey)
{
    const struct partition *partition = pkey_table_find(tenancy_table(tenancy), pkey);
    char name[PKEY_TEXT_SIZE];

    if (partition && partition->sharp_off)
        return false;
    return tenant_limit_for(&tenancy->settings->tenant_entitled, pkey_format(pkey, name)) != 0;
}

uint16_t tenant_pkey(const struct settings *settings, const char *tenant)
{
    uint16_t pkey;

    if (settings->tenant_source != TENANT_BY_PKEY)
        return PKEY_NONE;
    if (!pkey_parse(tenant, &pkey))
        return PKEY_NONE;
    return pkey;
}

void tenancy_free(struct tenancy *tenancy)
{
    for (size_t i = 0; i < PKEY_SOURCE_COUNT; i++)
        pkey_table_free(&tenancy->tables[i]);
    free(tenancy->claims);
    while (tenancy->reservations)
        reservation_remove(tenancy, tenancy->reservations);
    *tenancy = (struct tenancy){.settings = tenancy->settings};
}

/* Where tenants are PKeys, warns of each per-tenant value whose name is not a PKey. */
static void warn_of_idle_limits(const struct settings *settings, const struct tenant_limit *limit,
                                const char *key)
{
    if (settings->tenant_source != TENANT_BY_PKEY)
        return;
    for (size_t i = 0; i < limit->override_count; i++)
        if (tenant_pkey(settings, limit->overrides[i].tenant) == PKEY_NONE)
            log_warning("%s.%s has no effect: tenants are PKeys here, written as 0x5a", key,
                        limit->overrides[i].tenant);
}

int tenancy_check_settings(const struct settings *settings, struct error *error)
{
    enum pkey_source source = pkey_source_of(settings);

    if (source == PKEYS_FROM_FILE && !settings->partitions_file)
        return fail(error, "pkey_source file needs partitions_file");
    if (source == PKEYS_FROM_UFM && settings->driver != DRIVER_UFM)
        return fail(error, "pkey_source ufm needs driver ufm");
    if (settings->reservation_mode && !reservations_apply(settings))
        log_warning("reservation_mode has no effect under driver ufm: UFM holds the reservations");
    warn_of_idle_limits(settings, &settings->tenant_max_jobs, "tenant_max_jobs");
    warn_of_idle_limits(settings, &settings->app_resources_default_limit,
                        "app_resources_default_limit");
    warn_of_idle_limits(settings, &settings->tenant_entitled, "tenant_entitled");
    return 0;
}
