/*
 * NCCL's interfaces for a network plugin. Every release from 2.13 takes version 6. But 2.30.7
 * leaves an adapter's rail unset when it converts CollNet's version 6, and then lists the adapter
 * once for each rank, so CollNet is also offered as version 12.
 */
#ifndef TESTS_NCCL_NET_H
#define TESTS_NCCL_NET_H

#include <stddef.h>
#include <stdint.h>

enum {
    NET_HANDLE_SIZE = 128,
    NET_HOST_MEMORY = 1,
    NET_GPU_MEMORY = 2,
    NET_NO_ID = -1
};
enum {
    NET_LOG_WARN = 2,
    NET_LOG_INFO = 3,
    NET_LOG_INIT = 1
};

typedef void net_logger(int level, unsigned long subsystems, const char *file, int line,
                        const char *format, ...);

/* A member of this type is a call that the stand-in leaves out, or whose arguments it ignores. */
typedef int net_call(void);

struct net_link;

struct net_properties_v6 {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, mbps, port;
    float latency;
    int max_links, max_receives;
};

struct net_properties_v12 {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, registers_globally, forces_flush, mbps, port;
    float latency;
    int max_links, max_receives, device_type, device_version;
    int part_count, parts[8];
    size_t max_message, max_collective;
    int max_requests;
    int16_t rail, plane;
};

struct net_v6 {
    const char *name;
    int (*init)(net_logger *logger);
    int (*devices)(int *count);
    int (*get_properties)(int device, struct net_properties_v6 *properties);
    int (*listen)(int device, void *handle, struct net_link **listener);
    int (*connect)(int device, void *handle, struct net_link **link);
    int (*accept)(struct net_link *listener, struct net_link **link);
    int (*reg_mr)(struct net_link *link, void *data, size_t size, int kind, void **key);
    net_call *reg_mr_dma_buf, *dereg_mr, *isend, *irecv, *iflush, *test;
    int (*close_send)(struct net_link *link);
    int (*close_recv)(struct net_link *link);
    int (*close_listen)(struct net_link *listener);
};

struct collnet_v6 {
    const char *name;
    int (*init)(net_logger *logger);
    int (*devices)(int *count);
    int (*get_properties)(int device, struct net_properties_v6 *properties);
    int (*listen)(int device, void *handle, struct net_link **listener);
    int (*connect)(void *handles[], int ranks, int rank, struct net_link *listener,
                   struct net_link **link);
    int (*reduce_support)(int type, int operation, int *is_supported);
    int (*reg_mr)(struct net_link *link, void *data, size_t size, int kind, void **key);
    net_call *reg_mr_dma_buf, *dereg_mr, *iallreduce, *iflush, *test;
    int (*close_coll)(struct net_link *link);
    int (*close_listen)(struct net_link *listener);
};

struct collnet_v12 {
    const char *name;
    int (*init)(void **context, uint64_t comm_id, net_logger *logger);
    int (*devices)(int *count);
    int (*get_properties)(int device, struct net_properties_v12 *properties);
    int (*listen)(void *context, int device, void *handle, struct net_link **listener);
    int (*connect)(void *handles[], int ranks, int rank, struct net_link *listener,
                   struct net_link **link);
    int (*reduce_support)(int type, int operation, int *is_supported);
    int (*reg_mr)(struct net_link *link, void *data, size_t size, int kind, void **key);
    net_call *reg_mr_dma_buf, *dereg_mr, *iallreduce, *iallgather, *ireducescatter, *iflush, *test;
    int (*close_coll)(struct net_link *link);
    int (*close_listen)(struct net_link *listener);
    net_call *make_virtual_device, *finalize;
};

#endif
