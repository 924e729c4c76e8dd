/* An open port of a verbs device, InfiniBand or RoCE. */
#ifndef COMMON_RDMA_VERBS_PORT_H
#define COMMON_RDMA_VERBS_PORT_H

#include <stdbool.h>

#include "common/rdma/loader.h"

struct verbs_port {
    const struct verbs_calls *verbs;
    struct ibv_context *context;
    char name[IBV_SYSFS_NAME_MAX + 8]; /* as "mlx5_0:1" */
    uint8_t number;
    struct ibv_port_attr attributes;
};

/* The adapter is named as for ud_open. Call verbs_port_close even after failure. */
int verbs_port_open(struct verbs_port *port, const char *adapter, struct error *error);
void verbs_port_close(struct verbs_port *port);

bool verbs_port_is_roce(const struct verbs_port *port);
/* The index of the best GID to reach the peer's from, or to publish if that is NULL; else -1. */
int verbs_port_choose_gid(const struct verbs_port *port, const uint8_t *peer, union ibv_gid *gid);

#endif
