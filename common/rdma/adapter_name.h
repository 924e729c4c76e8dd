/* An adapter as people name it: "mlx5_0", or with its port, "mlx5_0:1". */
#ifndef COMMON_RDMA_ADAPTER_NAME_H
#define COMMON_RDMA_ADAPTER_NAME_H

#include <stdbool.h>

#include "common/error.h"

struct adapter_name {
    char device[64]; /* "" is any */
    unsigned port;   /* 0 is any */
};

/* NULL and "" name any adapter. */
int adapter_name_parse(const char *text, struct adapter_name *name, struct error *error);
/* Port 0 asks about the device alone. */
bool adapter_name_matches(const struct adapter_name *name, const char *device, unsigned port);

#endif
