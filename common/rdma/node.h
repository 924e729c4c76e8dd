/* What this node offers, as its kernel tells it. These load no library and cannot fail. */
#ifndef COMMON_RDMA_NODE_H
#define COMMON_RDMA_NODE_H

#include <stdbool.h>

/* Whether a verbs device file is in sight; in a container, only if it was passed in. */
bool rdma_node_has_device(void);
/* Whether it has the adapter of "mlx5_0" or "mlx5_0:1", in whatever state. */
bool rdma_node_has_adapter(const char *name);

/*
 * Whether a process without CAP_NET_RAW may set a privileged QKey. A kernel too old to be asked
 * may forbid it all the same, so that counts as no.
 */
bool rdma_node_allows_privileged_qkey(void);

#endif
