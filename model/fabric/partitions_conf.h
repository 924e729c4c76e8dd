/* OpenSM's partitions.conf, read as OpenSM reads it. */
#ifndef MODEL_FABRIC_PARTITIONS_CONF_H
#define MODEL_FABRIC_PARTITIONS_CONF_H

#include "common/error.h"
#include "model/fabric/pkey_table.h"

enum {
    PARTITION_MAX_MEMBERS = 49152 /* a subnet has no more unicast addresses */
};

/* Both fill the empty table. A failure names the file and line, and leaves it empty. */
int partitions_load(const char *path, struct pkey_table *table, struct error *error);
int partitions_from_text(const char *name, const char *bytes, size_t count,
                         struct pkey_table *table, struct error *error);

#endif
