#include "model/policy/tenancy.h"

#include <stdlib.h>

#include "common/log.h"
#include "model/policy/reservations.h"

/* No port has this GUID, so it stands for all of them. */
#define ALL_PORTS UINT64_MAX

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
    return settings->topology_file ? PKEYS_FROM_REST : PKEYS_FROM_FABRIC;
}

const char *pkey_source_word(enum pkey_source source)
{
    static const char *const words[] = {"auto", "file", "ufm", "fabric", "rest"};

    return words[source];
}

const struct pkey_table *tenancy_table(const struct tenancy *tenancy)
{
    return &tenancy->tables[pkey_source_of(tenancy->settings)];
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return a->guid != b->guid ? (a->guid > b->guid) - (a->guid < b->guid) : a->pkey - b->pkey;
}

static int index_claims(struct tenancy *tenancy, const struct pkey_table *table)
{
    size_t count = 0, most = table->count + 1;

    for (size_t i = 0; i < table->count; i++)
        most += table->partitions[i].member_count;
    struct claim *claims = calloc(most, sizeof *claims);
    if (!claims)
        return -1;
    for (size_t i = 0; i < table->count; i++) {
        const struct partition *partition = &table->partitions[i];
        if (partition->pkey == PKEY_DEFAULT || partition->pkey == PKEY_NONE)
            continue;
        if (partition->everyone == MEMBER_FULL)
            claims[count++] = (struct claim){ALL_PORTS, partition->pkey};
        for (size_t j = 0; j < partition->member_count; j++)
            if (partition->members[j].full && partition->members[j].guid != ALL_PORTS)
                claims[count++] = (struct claim){partition->members[j].guid, partition->pkey};
    }
    qsort(claims, count, sizeof *claims, compare_claims);
    free(tenancy->claims);
    tenancy->claims = claims;
    tenancy->claim_count = count;
    return 0;
}

int tenancy_replace(struct tenancy *tenancy, enum pkey_source source, struct pkey_table *table)
{
    bool counts = source == pkey_source_of(tenancy->settings);

    if (counts && index_claims(tenancy, table) < 0) {
        pkey_table_free(table);
        return -1;
    }
    pkey_table_free(&tenancy->tables[source]);
    tenancy->tables[source] = *table;
    tenancy->heard[source] = true;
    *table = (struct pkey_table){0};
    return 0;
}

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
    uint16_t found[2] = {PKEY_NONE, PKEY_NONE};
    size_t count = 0, end = tenancy->claim_count;

    for (size_t i = first_claim(tenancy, port_guid);
         count < 2 && i < end && claims[i].guid == port_guid; i++)
        found[count++] = claims[i].pkey;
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

    return tenant_limit_for(&tenancy->settings->tenant_entitled, pkey_format(pkey, name)) &&
           !(partition && partition->sharp_off);
}

uint16_t tenant_pkey(const struct settings *settings, const char *tenant)
{
    uint16_t pkey;

    return settings->tenant_source == TENANT_BY_PKEY && pkey_parse(tenant, &pkey) ? pkey
                                                                                  : PKEY_NONE;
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

static void warn_of_idle_limits(const struct settings *settings, const struct tenant_limit *limit,
                                const char *key)
{
    for (size_t i = 0; settings->tenant_source == TENANT_BY_PKEY && i < limit->override_count; i++)
        if (!tenant_pkey(settings, limit->overrides[i].tenant))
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
