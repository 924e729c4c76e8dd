/* The node's devices, and the few calls of libc that must answer differently on a lab's node. */
#include "tests/nccl/node.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

struct devices {
    int count;
    char names[NODE_MAX_DEVICES][NODE_NAME_SIZE];
};

static struct devices gpus, adapters;
static struct node_port ports[NODE_MAX_DEVICES];
static int nvlink_domain;

/* The file's first line, which is empty if it cannot be read. Valid until the next call. */
static const char *first_line(const char *directory, const char *name)
{
    static char line[64];
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    if (!fgets(line, sizeof line, file))
        line[0] = '\0';
    fclose(file);
    return line;
}

static bool is_gpu(const char *directory)
{
    return strcmp(first_line(directory, "class"), "0x030200\n") == 0;
}

/* The machine's own adapters show on a lab's node too, and are left alone. */
static bool is_active_adapter(const char *directory)
{
    char path[PATH_MAX];

    if (!realpath(directory, path) || strncmp(path, "/sys/class/", strlen("/sys/class/")))
        return false;
    return strcmp(first_line(directory, "ports/1/state"), "4: ACTIVE\n") == 0;
}

static void find_devices(struct devices *devices, const char *pattern, bool (*wanted)(const char *))
{
    glob_t found;

    if (glob(pattern, 0, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc && devices->count < NODE_MAX_DEVICES; i++) {
        const char *path = found.gl_pathv[i];

        if (wanted(path))
            snprintf(devices->names[devices->count++], NODE_NAME_SIZE, "%s", basename(path));
    }
    globfree(&found);
}

/* A task sees only its job's GPUs, as under Slurm's ConstrainDevices. */
static void keep_visible_gpus(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    struct devices visible = {0};
    char *end;

    if (!list)
        return;
    while (visible.count < gpus.count) {
        long gpu = strtol(list, &end, 10);

        if (end == list || gpu < 0 || gpu >= gpus.count)
            break;
        memcpy(visible.names[visible.count++], gpus.names[gpu], NODE_NAME_SIZE);
        list = end + strspn(end, ",");
    }
    gpus = visible;
}

static void read_ports(void)
{
    char path[PATH_MAX];

    for (int i = 0; i < adapters.count; i++) {
        snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/1", adapters.names[i]);
        ports[i].gbps = (int)strtol(first_line(path, "rate"), NULL, 10);
        ports[i].is_ethernet = strcmp(first_line(path, "link_layer"), "Ethernet\n") == 0;
    }
}

__attribute__((constructor)) static void start(void)
{
    struct rlimit files;

    find_devices(&gpus, "/sys/bus/pci/devices/*", is_gpu);
    find_devices(&adapters, "/sys/class/infiniband/*", is_active_adapter);
    keep_visible_gpus();
    read_ports();
    nvlink_domain = (int)strtol(first_line("/sys/bus/pci/drivers/nvidia", "lab_clique"), NULL, 10);
    /* Each block of GPU memory takes a descriptor. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int node_setting(const char *name, int otherwise)
{
    const char *value = getenv(name);

    if (!value)
        return otherwise;
    return (int)strtol(value, NULL, 10);
}

int node_gpu_count(void)
{
    return gpus.count;
}

const char *node_gpu_bus_id(int gpu)
{
    return gpus.names[gpu];
}

int node_gpu_at(const char *bus_id)
{
    for (int gpu = 0; gpu < gpus.count; gpu++)
        if (strcasecmp(gpus.names[gpu], bus_id) == 0)
            return gpu;
    return -1;
}

int node_gpu_capability(void)
{
    return node_setting("MOCK_SM", 90);
}

int node_nvlink_domain(void)
{
    return nvlink_domain;
}

int node_adapter_count(void)
{
    return adapters.count;
}

const char *node_adapter_name(int adapter)
{
    return adapters.names[adapter];
}

struct node_port node_adapter_port(int adapter)
{
    return ports[adapter];
}

/* NCCL tells hosts apart by their names, and the lab's nodes share one. */
int gethostname(char *name, size_t size)
{
    const char *node = getenv("SLURMD_NODENAME");

    if (!node)
        node = "localhost";
    snprintf(name, size, "%s", node);
    return 0;
}

/* A network plugin looks for the kernel's module that lets adapters reach GPU memory. */
int access(const char *path, int mode)
{
    bool is_module = strstr(path, "/nvidia_peermem/") || strstr(path, "/nv_mem/");

    if (is_module && node_setting("MOCK_GDR", 1))
        return 0;
    return faccessat(AT_FDCWD, path, mode, 0);
}

/* NCCL waits by spinning on the three calls below, which would starve ranks that share a core. */
static void nap(void)
{
    int error = errno;

    usleep(1000);
    errno = error;
}

int sched_yield(void)
{
    nap();
    return 0;
}

ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    ssize_t received = recvfrom(fd, buffer, size, flags, NULL, NULL);

    if (received < 0 && errno == EAGAIN) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 5);
        errno = EAGAIN;
    }
    return received;
}

int poll(struct pollfd *fds, nfds_t count, int ms)
{
    if (ms < 0)
        return ppoll(fds, count, NULL, NULL);
    if (ms == 0)
        ms = 1;
    struct timespec limit = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
    return ppoll(fds, count, &limit, NULL);
}
