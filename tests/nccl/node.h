/* What the stand-ins know of the lab's node that they run on. They read it from its sysfs. */
#ifndef TESTS_NCCL_NODE_H
#define TESTS_NCCL_NODE_H

#include <stdbool.h>

/* Exports a function under the name that CUDA gives it. Arguments beyond its own are ignored. */
#define EXPORT_AS(function, name)                                                                  \
    extern __typeof__(function) exported_##name __asm__(#name) __attribute__((alias(#function)))

enum {
    NODE_MAX_DEVICES = 32,
    NODE_NAME_SIZE = 32
};

/* The number in a variable of the environment. */
int node_setting(const char *name, int otherwise);

int node_gpu_count(void);
/* As "0000:03:00.0". The GPU must exist. */
const char *node_gpu_bus_id(int gpu);
/* -1 if no GPU is there. */
int node_gpu_at(const char *bus_id);
/* As 90 for 9.0. */
int node_gpu_capability(void);
/* The number of the node's NVLink domain, or 0 if it is in none. */
int node_nvlink_domain(void);

/* The adapters whose first port is active. */
int node_adapter_count(void);
const char *node_adapter_name(int adapter);

struct node_port {
    int gbps;
    bool is_ethernet;
};
struct node_port node_adapter_port(int adapter);

#endif
