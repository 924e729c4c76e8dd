/* The daemon's policy and an empty ledger, for the verbs that decide without a daemon. */
#ifndef CMD_WHATIF_OFFLINE_H
#define CMD_WHATIF_OFFLINE_H

#include "model/policy/policy.h"

/* It must not be moved. */
struct offline {
    struct policy policy;
    struct tenancy tenancy;
};

/*
 * Borrows the fabric and the settings. Where tenants are PKeys and partitions_file gives them, it
 * reads that file. Call offline_close even after failure.
 */
int offline_open(struct offline *offline, const struct fabric *fabric,
                 const struct settings *settings, struct error *error);
void offline_close(struct offline *offline);

#endif
