/* Gathers adapters into hosts, and picks each host's rails. */
#ifndef MODEL_FABRIC_HOSTS_H
#define MODEL_FABRIC_HOSTS_H

#include "model/fabric/fabric.h"
#include "model/fabric/guid_file.h"

/*
 * On entry each adapter's name is its node's description. rail_adapters is the setting, or NULL.
 * After failure the fabric is good only for fabric_free.
 */
int hosts_gather(struct fabric *fabric, const struct guid_file *host_map, const char *rail_adapters,
                 struct error *error);

#endif
