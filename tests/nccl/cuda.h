/* As much of CUDA's documented interface as the stand-in needs, so that it needs no toolkit. */
#ifndef TESTS_NCCL_CUDA_H
#define TESTS_NCCL_CUDA_H

#include <stddef.h>

enum cuda_status {
    CUDA_OK = 0,
    CUDA_INVALID = 1,
    CUDA_NO_MEMORY = 2,
    CUDA_NO_SUCH_DEVICE = 101,
    CUDA_UNSUPPORTED = 801,
};

/* The runtime and the driver number them alike. */
enum cuda_attribute {
    CUDA_MULTIPROCESSORS = 16,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_CAPABILITY_MINOR = 76,
    CUDA_MOST_SHARED_MEMORY = 97,
    CUDA_HAS_VIRTUAL_MEMORY = 102,
    CUDA_HAS_RDMA_TO_VIRTUAL_MEMORY = 110,
    CUDA_HAS_RDMA = 116,
    CUDA_HAS_FABRIC_HANDLES = 128,
    CUDA_HAS_MULTICAST = 132,
};

enum {
    CUDA_MEMORY_OF_DEVICE = 2,
    CUDA_HANDLE_OF_FABRIC = 8,
    CUDA_UUID_SIZE = 16
};

struct cuda_pointer {
    int type, device;
    void *on_device, *on_host;
};

/* Of these two, only the first members. */
struct cuda_multicast {
    unsigned devices;
    size_t size;
};

struct cuda_properties {
    char name[256];
    char uuid[CUDA_UUID_SIZE];
};

extern _Thread_local int cuda_current_gpu;

int cudaSetDevice(int gpu);
int cudaMalloc(void **address, size_t size);

#endif
