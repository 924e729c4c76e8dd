/* This host's InfiniBand ports, as libibumad shows them. */
#ifndef COMMON_RDMA_IB_PORT_H
#define COMMON_RDMA_IB_PORT_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

enum {
    IB_MAX_PORTS = 64
};

/*
 * An XDR adapter is two devices. Its mlx5 device carries all but subnet management packets, and its
 * smi device, with a port for each plane, carries only those. Together they are one port here.
 */
struct ib_port {
    char device[32]; /* for the subnet administrator */
    int number;
    char smi_device[32]; /* for discovery; the same, unless the adapter has planes */
    int smi_number;
    uint64_t guid, subnet_prefix;
    uint16_t manager_lid, default_pkey_index;
    uint8_t manager_level; /* the service level to reach it on */
    bool has_link, is_active, runs_subnet_manager;
};

/*
 * Lists them in the order in which to try them: the subnet manager's, active ones, others with a
 * link, the rest. Returns how many, or -1 if there is none. Without a device it loads nothing.
 */
int ib_ports_list(struct ib_port ports[IB_MAX_PORTS], struct error *error);

#endif
