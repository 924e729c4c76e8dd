/* The calls of NVML that NCCL makes. A handle is the GPU's index plus one. */
#include "common/nvml.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "tests/nccl/node.h"

enum {
    NOT_FOUND = 6,
    FIELD_LINK_COUNT = 91,
    FIELD_LINK_STATE = 165,
    REMOTE_IS_SWITCH = 2
};
enum {
    LINKS = 18,
    BUS_ID_SIZE = 16,
    PCI_INFO_SIZE = 36
};

struct field {
    unsigned id, scope;
    int64_t time, latency;
    int type, status;
    uint64_t value;
};

static int do_nothing(void)
{
    return NVML_SUCCESS;
}
EXPORT_AS(do_nothing, nvmlInit);
EXPORT_AS(do_nothing, nvmlInit_v2);
EXPORT_AS(do_nothing, nvmlShutdown);

static const char *error_text(void)
{
    return "an error of the stand-in for NVML";
}
EXPORT_AS(error_text, nvmlErrorString);

static int count_gpus(int *count)
{
    *count = node_gpu_count();
    return NVML_SUCCESS;
}
EXPORT_AS(count_gpus, nvmlDeviceGetCount_v2);

static int get_handle(unsigned gpu, intptr_t *handle)
{
    *handle = gpu + 1;
    return NVML_SUCCESS;
}
EXPORT_AS(get_handle, nvmlDeviceGetHandleByIndex);

static int get_index(intptr_t handle, unsigned *gpu)
{
    *gpu = (unsigned)handle - 1;
    return NVML_SUCCESS;
}
EXPORT_AS(get_index, nvmlDeviceGetIndex);

static int find_handle(const char *bus_id, intptr_t *handle)
{
    *handle = node_gpu_at(bus_id) + 1;
    if (!*handle)
        return NOT_FOUND;
    return NVML_SUCCESS;
}
EXPORT_AS(find_handle, nvmlDeviceGetHandleByPciBusId);

static int get_capability(intptr_t handle, int *major, int *minor)
{
    (void)handle;
    *major = node_gpu_capability() / 10;
    *minor = node_gpu_capability() % 10;
    return NVML_SUCCESS;
}
EXPORT_AS(get_capability, nvmlDeviceGetCudaComputeCapability);

static int get_peer_status(intptr_t handle, intptr_t peer, int kind, int *status)
{
    (void)handle;
    (void)peer;
    (void)kind;
    *status = NVML_SUCCESS;
    return NVML_SUCCESS;
}
EXPORT_AS(get_peer_status, nvmlDeviceGetP2PStatus);

static int get_link_state(intptr_t handle, int link, int *is_active)
{
    (void)handle;
    (void)link;
    *is_active = 1;
    return NVML_SUCCESS;
}
EXPORT_AS(get_link_state, nvmlDeviceGetNvLinkState);

static int get_link_capability(intptr_t handle, int link, int kind, int *has)
{
    (void)kind;
    return get_link_state(handle, link, has);
}
EXPORT_AS(get_link_capability, nvmlDeviceGetNvLinkCapability);

static int get_remote_bus_id(intptr_t handle, int link, char *bus_id)
{
    (void)handle;
    (void)link;
    /* NCCL takes this for an NVSwitch that a virtual machine cannot see. */
    snprintf(bus_id, BUS_ID_SIZE, "fffffff:ffff:ff");
    return NVML_SUCCESS;
}
EXPORT_AS(get_remote_bus_id, nvmlDeviceGetNvLinkRemotePciInfo);

static int get_remote_type(intptr_t handle, int link, int *type)
{
    (void)handle;
    (void)link;
    *type = REMOTE_IS_SWITCH;
    return NVML_SUCCESS;
}
EXPORT_AS(get_remote_type, nvmlDeviceGetNvLinkRemoteDeviceType);

static int get_pci_generation(intptr_t handle, int *generation)
{
    (void)handle;
    *generation = 5;
    return NVML_SUCCESS;
}
EXPORT_AS(get_pci_generation, nvmlDeviceGetCurrPcieLinkGeneration);

static int get_pci_width(intptr_t handle, int *width)
{
    (void)handle;
    *width = 16;
    return NVML_SUCCESS;
}
EXPORT_AS(get_pci_width, nvmlDeviceGetCurrPcieLinkWidth);

static int get_pci_info(intptr_t handle, char *info)
{
    memset(info, 0, PCI_INFO_SIZE);
    snprintf(info, BUS_ID_SIZE, "%s", node_gpu_bus_id((int)handle - 1));
    return NVML_SUCCESS;
}
EXPORT_AS(get_pci_info, nvmlDeviceGetPciInfo_v3);

static int get_fields(intptr_t handle, int count, struct field *fields)
{
    (void)handle;
    for (struct field *field = fields; field < fields + count; field++) {
        field->status = NVML_SUCCESS;
        if (field->id == FIELD_LINK_COUNT)
            field->value = LINKS;
        else if (field->id == FIELD_LINK_STATE)
            field->value = 1;
        else
            field->status = NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
}
EXPORT_AS(get_fields, nvmlDeviceGetFieldValues);

static int get_fabric(intptr_t handle, struct nvml_fabric_info *info)
{
    (void)handle;
    *info = (struct nvml_fabric_info){.version = info->version};
    if (node_nvlink_domain()) {
        memset(info->cluster_uuid, 0x1a, sizeof info->cluster_uuid);
        info->clique = (unsigned)node_nvlink_domain();
        info->state = NVML_FABRIC_COMPLETED;
    }
    return NVML_SUCCESS;
}
EXPORT_AS(get_fabric, nvmlDeviceGetGpuFabricInfoV);
