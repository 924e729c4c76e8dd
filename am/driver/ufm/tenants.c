/* UFM as the source of the tenants' PKeys. */
#include "am/driver/ufm/ufm.h"

bool tenants_come_from_ufm(const struct ufm *ufm)
{
    const struct settings *settings = ufm->settings;

    return pkey_source_of(settings) == PKEYS_FROM_UFM &&
           (settings->tenant_source == TENANT_BY_PKEY || settings->ufm_flow == FLOW_PKEY);
}

bool is_tenant_pkey(const struct ufm *ufm, const struct listed *entry)
{
    return entry->pkey != PKEY_DEFAULT && !pkey_pool_has(&ufm->pool, entry->pkey) &&
           !ufm_name_is_ours(ufm->prefix, entry) && !ufm_claim_of(ufm, entry);
}

static int add_partition(struct pkey_table *table, const struct listed *entry)
{
    struct partition *partition = pkey_table_add(table, entry->pkey);

    if (!partition)
        return -1;
    snprintf(partition->name, sizeof partition->name, "%s", entry->name);
    partition->sharp_off = entry->sharp_off;
    for (size_t i = 0; i < entry->port_count; i++) {
        struct pkey_member member = {.guid = entry->ports[i].guid, .full = entry->ports[i].full};
        if (partition_join(partition, member) < 0)
            return -1;
    }
    return 0;
}

void tenants_feed(struct ufm *ufm, const struct listing *pkeys)
{
    struct pkey_table table = {0};
    int result = 0;

    for (size_t i = 0; i < pkeys->count && result == 0; i++)
        if (is_tenant_pkey(ufm, &pkeys->entries[i]))
            result = add_partition(&table, &pkeys->entries[i]);
    if (result < 0 || core_set_pkeys(ufm->driver.core, PKEYS_FROM_UFM, &table, NULL) < 0)
        health_note_error(ufm, "out of memory while reading UFM's PKeys", "");
    pkey_table_free(&table);
}
