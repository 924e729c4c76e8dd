/*
 * The calls of CUDA's runtime and driver that NCCL makes, but for memory. It is linked ahead of
 * NCCL. Streams are synchronous, and a kernel does nothing.
 */
#include "tests/nccl/cuda.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/nccl/node.h"

_Thread_local int cuda_current_gpu;

static int do_nothing(void)
{
    return CUDA_OK;
}
EXPORT_AS(do_nothing, cudaGetLastError);
EXPORT_AS(do_nothing, cudaThreadExchangeStreamCaptureMode);
EXPORT_AS(do_nothing, cudaStreamSynchronize);
EXPORT_AS(do_nothing, cudaStreamDestroy);
EXPORT_AS(do_nothing, cudaStreamWaitEvent);
EXPORT_AS(do_nothing, cudaStreamQuery);
EXPORT_AS(do_nothing, cudaEventRecord);
EXPORT_AS(do_nothing, cudaEventDestroy);
EXPORT_AS(do_nothing, cudaEventQuery);
EXPORT_AS(do_nothing, cudaEventSynchronize);
EXPORT_AS(do_nothing, cudaDeviceSynchronize);
EXPORT_AS(do_nothing, cudaDeviceSetLimit);
EXPORT_AS(do_nothing, cudaDeviceEnablePeerAccess);
EXPORT_AS(do_nothing, cudaFuncGetAttributes);
EXPORT_AS(do_nothing, cudaFuncSetAttribute);
EXPORT_AS(do_nothing, cudaHostRegister);
EXPORT_AS(do_nothing, cudaHostUnregister);
EXPORT_AS(do_nothing, cudaMemPoolDestroy);
EXPORT_AS(do_nothing, cudaMemPoolSetAttribute);
EXPORT_AS(do_nothing, cudaLaunchKernel);
EXPORT_AS(do_nothing, cudaLaunchKernelExC);
EXPORT_AS(do_nothing, cuLaunchKernel);
EXPORT_AS(do_nothing, cuLaunchKernelEx);
EXPORT_AS(do_nothing, cuCtxSetCurrent);
EXPORT_AS(do_nothing, cuCtxDestroy);
EXPORT_AS(do_nothing, cuInit);
EXPORT_AS(do_nothing, cuMemSetAccess);
EXPORT_AS(do_nothing, cuMemRelease);
EXPORT_AS(do_nothing, cuMemAddressFree);
EXPORT_AS(do_nothing, cuMemGetAllocationPropertiesFromHandle);
EXPORT_AS(do_nothing, cuMulticastAddDevice);
EXPORT_AS(do_nothing, cuMulticastBindMem);
EXPORT_AS(do_nothing, cuMulticastBindAddr);
EXPORT_AS(do_nothing, cuMulticastUnbind);

static int refuse(void)
{
    return CUDA_UNSUPPORTED;
}
EXPORT_AS(refuse, cuMemGetHandleForAddressRange);
EXPORT_AS(refuse, cudaGraphAddDependencies);
EXPORT_AS(refuse, cudaGraphAddEventRecordNode);
EXPORT_AS(refuse, cudaGraphRetainUserObject);
EXPORT_AS(refuse, cudaMemcpyBatchAsync);
EXPORT_AS(refuse, cudaStreamUpdateCaptureDependencies);
EXPORT_AS(refuse, cudaUserObjectCreate);

static int create_object(void **object)
{
    *object = malloc(1);
    return CUDA_OK;
}
EXPORT_AS(create_object, cudaStreamCreate);
EXPORT_AS(create_object, cudaStreamCreateWithFlags);
EXPORT_AS(create_object, cudaStreamCreateWithPriority);
EXPORT_AS(create_object, cudaEventCreate);
EXPORT_AS(create_object, cudaEventCreateWithFlags);
EXPORT_AS(create_object, cudaMemPoolCreate);
EXPORT_AS(create_object, cuCtxCreate);
EXPORT_AS(create_object, cuCtxGetCurrent);

static int give_same_pointer(void **result, void *pointer)
{
    *result = pointer;
    return CUDA_OK;
}
EXPORT_AS(give_same_pointer, cudaHostGetDevicePointer);
EXPORT_AS(give_same_pointer, cudaGetFuncBySymbol);

static int give_same_number(int *result, int number)
{
    *result = number;
    return CUDA_OK;
}
EXPORT_AS(give_same_number, cuDeviceGet);

static int say_yes(int *answer)
{
    *answer = 1;
    return CUDA_OK;
}
EXPORT_AS(say_yes, cudaDeviceCanAccessPeer);

static int say_no(int *answer)
{
    *answer = 0;
    return CUDA_OK;
}
EXPORT_AS(say_no, cuPointerGetAttribute);

static int get_gpu(int *gpu)
{
    *gpu = cuda_current_gpu;
    return CUDA_OK;
}
EXPORT_AS(get_gpu, cudaGetDevice);
EXPORT_AS(get_gpu, cuCtxGetDevice);

static int set_gpu(int gpu)
{
    if (gpu < 0 || gpu >= node_gpu_count())
        return CUDA_NO_SUCH_DEVICE;
    cuda_current_gpu = gpu;
    return CUDA_OK;
}
EXPORT_AS(set_gpu, cudaSetDevice);

static int count_gpus(int *count)
{
    *count = node_gpu_count();
    return CUDA_OK;
}
EXPORT_AS(count_gpus, cudaGetDeviceCount);

static int get_version(int *version)
{
    *version = 13000;
    return CUDA_OK;
}
EXPORT_AS(get_version, cudaDriverGetVersion);
EXPORT_AS(get_version, cudaRuntimeGetVersion);
EXPORT_AS(get_version, cuDriverGetVersion);

static int get_bus_id(char *bus_id, int size, int gpu)
{
    if (gpu < 0 || gpu >= node_gpu_count())
        return CUDA_NO_SUCH_DEVICE;
    snprintf(bus_id, (size_t)size, "%s", node_gpu_bus_id(gpu));
    return CUDA_OK;
}
EXPORT_AS(get_bus_id, cudaDeviceGetPCIBusId);

static int find_gpu(int *gpu, const char *bus_id)
{
    *gpu = node_gpu_at(bus_id);
    if (*gpu < 0)
        return CUDA_NO_SUCH_DEVICE;
    return CUDA_OK;
}
EXPORT_AS(find_gpu, cudaDeviceGetByPCIBusId);

static int get_uuid(char *uuid, int gpu)
{
    memset(uuid, 0, CUDA_UUID_SIZE);
    gethostname(uuid, CUDA_UUID_SIZE - 1);
    uuid[CUDA_UUID_SIZE - 1] = (char)(gpu + 1);
    return CUDA_OK;
}
EXPORT_AS(get_uuid, cuDeviceGetUuid);

static int get_properties(struct cuda_properties *properties, int gpu)
{
    snprintf(properties->name, sizeof properties->name, "stand-in");
    return get_uuid(properties->uuid, gpu);
}
EXPORT_AS(get_properties, cudaGetDeviceProperties);
EXPORT_AS(get_properties, cudaGetDeviceProperties_v2);

static const char *error_text(void)
{
    return "an error of the stand-in for CUDA";
}
EXPORT_AS(error_text, cudaGetErrorString);
EXPORT_AS(error_text, cudaGetErrorName);

static int get_error_text(int error, const char **text)
{
    (void)error;
    *text = error_text();
    return CUDA_OK;
}
EXPORT_AS(get_error_text, cuGetErrorString);
EXPORT_AS(get_error_text, cuGetErrorName);

static int say_not_capturing(void *stream, int *status)
{
    (void)stream;
    return say_no(status);
}
EXPORT_AS(say_not_capturing, cudaStreamIsCapturing);
EXPORT_AS(say_not_capturing, cudaStreamGetCaptureInfo);
EXPORT_AS(say_not_capturing, cudaStreamGetCaptureInfo_v2);
EXPORT_AS(say_not_capturing, cudaStreamGetCaptureInfo_v3);

static int get_stream_id(void *stream, uint64_t *id)
{
    *id = (uintptr_t)stream;
    return CUDA_OK;
}
EXPORT_AS(get_stream_id, cudaStreamGetId);

static int call_on_host(void *stream, void (*function)(void *), void *data)
{
    (void)stream;
    function(data);
    return CUDA_OK;
}
EXPORT_AS(call_on_host, cudaLaunchHostFunc);

/* The figures are an H100's. */
static int attribute_value(enum cuda_attribute attribute)
{
    switch (attribute) {
    case CUDA_CAPABILITY_MAJOR:
        return node_gpu_capability() / 10;
    case CUDA_CAPABILITY_MINOR:
        return node_gpu_capability() % 10;
    case CUDA_MOST_SHARED_MEMORY:
        return 227 << 10;
    case CUDA_MULTIPROCESSORS:
        return 132;
    case CUDA_HAS_RDMA:
    case CUDA_HAS_RDMA_TO_VIRTUAL_MEMORY:
        return node_setting("MOCK_GDR", 1);
    case CUDA_HAS_VIRTUAL_MEMORY:
    case CUDA_HAS_MULTICAST:
        return node_setting("MOCK_NVLS", node_nvlink_domain() != 0);
    case CUDA_HAS_FABRIC_HANDLES:
        return node_nvlink_domain() != 0;
    default:
        return 0;
    }
}

static int get_attribute(int *value, enum cuda_attribute attribute)
{
    *value = attribute_value(attribute);
    return CUDA_OK;
}
EXPORT_AS(get_attribute, cudaDeviceGetAttribute);
EXPORT_AS(get_attribute, cuDeviceGetAttribute);

static int find_function(const char *name, void **function)
{
    *function = dlsym(RTLD_DEFAULT, name);
    if (!*function)
        *function = (void *)refuse;
    return CUDA_OK;
}
EXPORT_AS(find_function, cuGetProcAddress);

static int find_entry(const char *name, void **function, uint64_t flags, int *status)
{
    (void)flags;
    if (status)
        *status = CUDA_OK;
    return find_function(name, function);
}
EXPORT_AS(find_entry, cudaGetDriverEntryPoint);

static int find_entry_of_version(const char *name, void **function, int version, uint64_t flags,
                                 int *status)
{
    (void)version;
    return find_entry(name, function, flags, status);
}
EXPORT_AS(find_entry_of_version, cudaGetDriverEntryPointByVersion);
