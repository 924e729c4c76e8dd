/* OpenSM's opensm-virtualization.dump: which physical port each SR-IOV port is on. */
#ifndef MODEL_FABRIC_VIRTUAL_PORTS_H
#define MODEL_FABRIC_VIRTUAL_PORTS_H

#include "common/textfile.h"
#include "model/fabric/fabric.h"

enum {
    VIRTUAL_PORTS_MAX = 1 << 20
};

/*
 * Both give the fabric, which has its adapters and no virtual ports yet, those that are on them.
 * A NULL path is no file. After failure the fabric is good only for fabric_free.
 */
int virtual_ports_load(struct fabric *fabric, const char *path, struct error *error);
int virtual_ports_read(struct fabric *fabric, struct textfile *file, struct error *error);

#endif
