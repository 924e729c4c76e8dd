/* The part of NVML's published interface that tells a GPU's NVLink domain. */
#ifndef COMMON_NVML_H
#define COMMON_NVML_H

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_FABRIC_NOT_SUPPORTED = 0,
    NVML_FABRIC_COMPLETED = 3,
};

struct nvml_fabric_info {
    unsigned version;
    unsigned char cluster_uuid[16];
    int status;
    unsigned clique;
    unsigned char state;
    unsigned health_mask;
};

#define NVML_FABRIC_INFO_V2 ((unsigned)sizeof(struct nvml_fabric_info) | 2U << 24)

typedef int nvml_init(void);
typedef int nvml_get_device(unsigned index, void **device);
typedef int nvml_get_fabric_info(void *device, struct nvml_fabric_info *info);

#endif
