/* The lab's stand-in for libnvidia-ml. It knows only the node's NVLink domain. */
#include "common/nvml.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
nvml_init nvmlInit_v2;
nvml_get_device nvmlDeviceGetHandleByIndex_v2;
nvml_get_fabric_info nvmlDeviceGetGpuFabricInfoV;
#pragma GCC visibility pop

int nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    (void)index;
    *device = NULL;
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(void *device, struct nvml_fabric_info *info)
{
    FILE *file = fopen("/sys/bus/pci/drivers/nvidia/lab_clique", "re");
    char clique[16] = "";

    (void)device;
    if (!file)
        return NVML_ERROR_NOT_SUPPORTED;
    bool is_known = fgets(clique, sizeof clique, file) != NULL;
    fclose(file);
    if (!is_known)
        return NVML_ERROR_NOT_SUPPORTED;
    memset(info->cluster_uuid, 0x1a, sizeof info->cluster_uuid);
    info->status = NVML_SUCCESS;
    info->clique = (unsigned)strtoul(clique, NULL, 10);
    info->state = NVML_FABRIC_COMPLETED;
    return NVML_SUCCESS;
}
