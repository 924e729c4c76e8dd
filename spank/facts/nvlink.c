#include "spank/facts/nvlink.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "common/nvml.h"

enum {
    UNSETTLED_MS = 30 * 1000,
    /* An administrator can divide a rack anew under a loaded driver. */
    IN_DOMAIN_MS = 5 * 60 * 1000,
    CHILD_SECONDS = 120,
};

/* Returns false if NVML cannot tell yet. Only for a process that ends next. */
static bool ask_nvml(char *domain, size_t size)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    struct nvml_fabric_info info = {.version = NVML_FABRIC_INFO_V2};
    nvml_init *init;
    nvml_get_device *get_device;
    nvml_get_fabric_info *get_fabric_info;
    char uuid[2 * sizeof info.cluster_uuid + 1];

    if (!library)
        return false;
    *(void **)&init = dlsym(library, "nvmlInit_v2");
    *(void **)&get_device = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    *(void **)&get_fabric_info = dlsym(library, "nvmlDeviceGetGpuFabricInfoV");
    if (!init || !get_device || !get_fabric_info)
        return true;
    if (init() != NVML_SUCCESS || get_device(0, &device) != NVML_SUCCESS)
        return false;
    int result = get_fabric_info(device, &info);
    if (result != NVML_SUCCESS)
        return result == NVML_ERROR_NOT_SUPPORTED;
    if (info.state != NVML_FABRIC_COMPLETED || info.status != NVML_SUCCESS)
        return info.state == NVML_FABRIC_NOT_SUPPORTED;
    hex_format(info.cluster_uuid, sizeof info.cluster_uuid, uuid);
    /* NVSwitches that serve only one node have a UUID of zero. */
    if (uuid[strspn(uuid, "0")])
        snprintf(domain, size, "%.8s-%.4s-%.4s-%.4s-%.12s.%u", uuid, uuid + 8, uuid + 12, uuid + 16,
                 uuid + 20, info.clique);
    return true;
}

static void start_child(struct nvlink *nvlink)
{
    char domain[sizeof nvlink->domain] = "";
    int ends[2];

    nvlink->next_ms = clock_steady_ms() + UNSETTLED_MS;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(CHILD_SECONDS);
        if (ask_nvml(domain, sizeof domain))
            _exit(write(ends[1], domain, sizeof domain) < 0);
        _exit(1);
    }
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return;
    }
    nvlink->child = child;
    nvlink->answer_fd = ends[0];
}

static void take_answer(struct nvlink *nvlink, int wait_ms)
{
    struct pollfd answer = {.fd = nvlink->answer_fd, .events = POLLIN};
    char domain[sizeof nvlink->domain];

    if (poll(&answer, 1, wait_ms) <= 0)
        return;
    if (read(answer.fd, domain, sizeof domain) == (ssize_t)sizeof domain) {
        memcpy(nvlink->domain, domain, sizeof domain);
        nvlink->next_ms = INT64_MAX;
        if (domain[0])
            nvlink->next_ms = clock_steady_ms() + IN_DOMAIN_MS;
    }
    close(answer.fd);
    nvlink->child = 0;
}

void nvlink_update(struct nvlink *nvlink, int wait_ms)
{
    struct stat driver;

    /* An earlier child may have taken its time to close the GPUs. */
    waitpid(-1, NULL, WNOHANG);
    /* NVML would load a driver that the administrator has unloaded. */
    if (!nvlink->child && stat("/sys/bus/pci/drivers/nvidia", &driver) == 0) {
        if (driver.st_ino != nvlink->driver || clock_steady_ms() >= nvlink->next_ms)
            start_child(nvlink);
        nvlink->driver = driver.st_ino;
    }
    if (nvlink->child)
        take_answer(nvlink, wait_ms);
}
