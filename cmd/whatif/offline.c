#include "cmd/whatif/offline.h"

#include "model/fabric/partitions_conf.h"

int offline_open(struct offline *offline, const struct fabric *fabric,
                 const struct settings *settings, struct error *error)
{
    struct pkey_table table = {0};

    *offline = (struct offline){
        .policy = {settings, fabric, allocator_create(fabric, settings, error), NULL, NULL},
        .tenancy = {.settings = settings}};
    if (!offline->policy.allocator)
        return -1;
    /* Reservations, and the other sources of PKeys, exist only in a running daemon. */
    if (settings->tenant_source != TENANT_BY_PKEY || pkey_source_of(settings) != PKEYS_FROM_FILE ||
        !settings->partitions_file || reservations_apply(settings))
        return 0;
    if (partitions_load(settings->partitions_file, &table, error) < 0)
        return -1;
    offline->policy.tenancy = &offline->tenancy;
    return tenancy_replace(&offline->tenancy, PKEYS_FROM_FILE, &table) < 0 ? fail_memory(error) : 0;
}

void offline_close(struct offline *offline)
{
    allocator_free(offline->policy.allocator);
    tenancy_free(&offline->tenancy);
}
