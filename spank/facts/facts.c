#include "spank/facts/facts.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <arpa/inet.h>

#include "common/textfile.h"
#include "spank/facts/pci.h"
#include "spank/text.h"

#define ADAPTERS "/sys/class/infiniband/"
#define PORTS ADAPTERS "*/ports/*"

enum {
    MAX_PORTS = 512,
    MAX_GPUS = 64,
    MB_PER_GBIT = 125,
};

struct port {
    char adapter[SYSFS_TEXT_SIZE];
    long number, rate;
    uint64_t guid;
    bool is_infiniband, is_active;
    bool shares_gpu_switch; /* with any GPU */
    struct pci_place place;
};

struct gpu {
    struct pci_place place;
    size_t cuda_index; /* by bus id */
    long gres_rank;
};

struct node {
    struct port ports[MAX_PORTS];
    struct gpu gpus[MAX_GPUS];
    size_t port_count, gpu_count;
};

/* The ports among which one GPU chooses. */
struct choice {
    const struct port *ports[MAX_PORTS];
    size_t count;
    long best_rate; /* of those that are active */
};

/* The GUID is the lower half of the port's first GID. */
static uint64_t read_guid(const char *directory)
{
    char text[SYSFS_TEXT_SIZE];
    unsigned char gid[16];
    uint64_t guid = 0;

    if (inet_pton(AF_INET6, sysfs_read(directory, "gids/0", text), gid) != 1)
        return 0;
    for (size_t i = 8; i < sizeof gid; i++)
        guid = guid << 8 | gid[i];
    return guid;
}

static void read_port(const char *directory, struct port *port)
{
    const char *name = directory + strlen(ADAPTERS);
    char text[SYSFS_TEXT_SIZE], device[PATH_MAX];

    snprintf(port->adapter, sizeof port->adapter, "%.*s", (int)strcspn(name, "/"), name);
    port->number = strtol(strrchr(directory, '/') + 1, NULL, 10);
    port->rate = strtol(sysfs_read(directory, "rate", text), NULL, 10);
    /* 5 is ACTIVE_DEFER, in which the link is recovering from an error. */
    port->is_active = strtol(sysfs_read(directory, "state", text), NULL, 10) >= 4;
    port->is_infiniband = !strcmp(sysfs_read(directory, "link_layer", text), "InfiniBand");
    if (port->is_infiniband)
        port->guid = read_guid(directory);
    snprintf(device, sizeof device, ADAPTERS "%s/device", port->adapter);
    pci_locate(device, &port->place);
}

/* NCCL sorts adapters by bus id, and puts those that have none last. */
static int compare_ports(const void *left, const void *right)
{
    const struct port *one = left, *other = right;
    int order = (one->place.count == 0) - (other->place.count == 0);

    if (order == 0)
        order = strcmp(one->place.hops[0].bus_id, other->place.hops[0].bus_id);
    if (order == 0)
        order = strverscmp(one->adapter, other->adapter);
    if (order == 0)
        order = (int)(one->number - other->number);
    return order;
}

static void read_ports(struct node *node)
{
    glob_t found = {0};

    glob(PORTS, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && i < MAX_PORTS; i++)
        read_port(found.gl_pathv[i], &node->ports[node->port_count++]);
    globfree(&found);
    qsort(node->ports, node->port_count, sizeof node->ports[0], compare_ports);
}

/* Slurm numbers the GPUs that NVML finds by bus id, and others by their device files. */
static bool gres_follows_device_files(void)
{
    const char *slurm_conf = or_empty(getenv("SLURM_CONF")), *slash = strrchr(slurm_conf, '/');
    bool names_files = false, follows_links = false;
    struct textfile file;
    char path[PATH_MAX];

    if (!slash)
        return false;
    snprintf(path, sizeof path, "%.*s/gres.conf", (int)(slash - slurm_conf), slurm_conf);
    if (textfile_open(&file, path, NULL) < 0)
        return false;
    for (char *line; (line = textfile_next(&file));) {
        line[strcspn(line, "#")] = '\0';
        if (strcasestr(line, "File=/dev/nvidia"))
            names_files = true;
        if (strcasestr(line, "AutoDetect=nvml") || strcasestr(line, "Links="))
            follows_links = true;
    }
    textfile_close(&file);
    return names_files && !follows_links;
}

/* The N of /dev/nvidiaN, or the fallback. */
static long read_minor(const char *bus_id, long fallback)
{
    static const char label[] = "Device Minor:";
    char path[PATH_MAX], line[256];
    long minor = fallback;

    snprintf(path, sizeof path, "/proc/driver/nvidia/gpus/%s/information", bus_id);
    FILE *file = fopen(path, "re");
    if (!file)
        return fallback;
    while (fgets(line, sizeof line, file))
        if (has_prefix(line, label))
            minor = strtol(line + strlen(label), NULL, 10);
    fclose(file);
    return minor;
}

static int compare_gpus(const void *left, const void *right)
{
    const struct gpu *one = left, *other = right;

    return (int)(one->gres_rank - other->gres_rank);
}

static bool is_nvidia_gpu(const char *device)
{
    char text[SYSFS_TEXT_SIZE];

    return !strcmp(sysfs_read(device, "vendor", text), "0x10de") &&
           has_prefix(sysfs_read(device, "class", text), "0x03");
}

static void read_gpus(struct node *node)
{
    bool by_minor = gres_follows_device_files();
    glob_t found = {0};

    glob("/sys/bus/pci/devices/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && node->gpu_count < MAX_GPUS; i++) {
        if (!is_nvidia_gpu(found.gl_pathv[i]))
            continue;
        struct gpu *gpu = &node->gpus[node->gpu_count];
        pci_locate(found.gl_pathv[i], &gpu->place);
        gpu->cuda_index = node->gpu_count++;
        gpu->gres_rank = (long)gpu->cuda_index;
        if (by_minor)
            gpu->gres_rank = read_minor(gpu->place.hops[0].bus_id, gpu->gres_rank);
    }
    globfree(&found);
    qsort(node->gpus, node->gpu_count, sizeof node->gpus[0], compare_gpus);
}

static enum pci_path_kind distance(const struct gpu *gpu, const struct port *port)
{
    return pci_path_between(&gpu->place, &port->place).kind;
}

static void mark_ports_at_gpu_switches(struct node *node)
{
    for (struct port *port = node->ports; port < node->ports + node->port_count; port++)
        for (size_t i = 0; i < node->gpu_count; i++)
            if (distance(&node->gpus[i], port) <= PATH_SWITCHES)
                port->shares_gpu_switch = true;
}

/*
 * A job with trees is confined to its rails, so a faster port for other traffic must not hide them.
 * That is Ethernet which is no nearer than InfiniBand, and a port that is under no GPU's switch
 * when this GPU has InfiniBand under its own.
 */
static void list_candidates(const struct node *node, const struct gpu *gpu, struct choice *choice)
{
    const struct port *end = node->ports + node->port_count;
    enum pci_path_kind to_infiniband = PATH_NONE;

    for (const struct port *port = node->ports; port < end; port++)
        if (port->is_infiniband)
            to_infiniband = MIN(to_infiniband, distance(gpu, port));
    for (const struct port *port = node->ports; port < end; port++) {
        if (!port->is_infiniband && distance(gpu, port) >= to_infiniband)
            continue;
        if (!port->shares_gpu_switch && to_infiniband <= PATH_SWITCHES)
            continue;
        choice->ports[choice->count++] = port;
        if (port->is_active)
            choice->best_rate = MAX(choice->best_rate, port->rate);
    }
}

/* NCCL prefers the widest path, and of those the shortest. A higher score is better. */
static int64_t score(const struct choice *choice, const struct gpu *gpu, const struct port *port)
{
    struct pci_path path = pci_path_between(&gpu->place, &port->place);
    int64_t width = path.mb_per_s, rate = port->rate;

    /* The rate of a port that is down means nothing, and it must keep its place beside its GPU. */
    if (!port->is_active)
        rate = choice->best_rate;
    if (rate > 0)
        width = MIN(width, rate * MB_PER_GBIT);
    return width * (PATH_CPUS + 1) + (PATH_CPUS - path.kind);
}

static size_t list_nearest_ports(const struct choice *choice, const struct gpu *gpu,
                                 const struct port *nearest[MAX_PORTS])
{
    int64_t best = -1;
    size_t count = 0;

    for (size_t i = 0; i < choice->count; i++) {
        int64_t points = score(choice, gpu, choice->ports[i]);
        if (points > best) {
            best = points;
            count = 0;
        }
        if (points == best)
            nearest[count++] = choice->ports[i];
    }
    return count;
}

static size_t count_nearest_gpus(const struct node *node, const struct choice *choice,
                                 const struct port *port)
{
    int64_t best = score(choice, &node->gpus[0], port);
    size_t count = 1;

    for (size_t i = 1; i < node->gpu_count; i++) {
        int64_t points = score(choice, &node->gpus[i], port);
        if (points > best) {
            best = points;
            count = 0;
        }
        if (points == best)
            count++;
    }
    return count;
}

/* How GPUs that share ports spread over them: NCCL's ncclTopoGetLocalNet, for channel 0. */
static size_t first_choice(size_t cuda_index, size_t gpu_count, size_t port_count)
{
    size_t turn = cuda_index % gpu_count, mirrored = 0;

    if (!powerof2(port_count))
        return turn % port_count;
    for (size_t low = 1, high = port_count / 2; low < port_count; low *= 2, high /= 2)
        if (turn & low)
            mirrored |= high;
    return mirrored;
}

static json_object *describe_gpu(const struct node *node, const struct gpu *gpu)
{
    json_object *json = json_object_new_object(), *names = json_object_new_array();
    const struct port *nearest[MAX_PORTS];
    struct choice choice = {0};
    char name[2 * SYSFS_TEXT_SIZE];

    list_candidates(node, gpu, &choice);
    size_t count = list_nearest_ports(&choice, gpu, nearest), first = 0;
    if (count > 0)
        first = first_choice(gpu->cuda_index, count_nearest_gpus(node, &choice, nearest[0]), count);
    for (size_t i = 0; i < count; i++) {
        const struct port *port = nearest[(first + i) % count];
        snprintf(name, sizeof name, "%s:%ld", port->adapter, port->number);
        json_push(names, json_new_text(name));
    }
    json_put_text(json, "bus_id", gpu->place.hops[0].bus_id);
    json_put(json, "ports", names);
    return json;
}

static json_object *describe_port(const struct port *port)
{
    json_object *json = json_object_new_object();

    json_put_text(json, "name", port->adapter);
    json_put_int(json, "port", port->number);
    if (port->guid)
        json_put_guid(json, "guid", port->guid);
    if (port->is_infiniband)
        json_put_text(json, "link_layer", "InfiniBand");
    else
        json_put_text(json, "link_layer", "Ethernet");
    json_put_bool(json, "active", port->is_active);
    json_put_int(json, "rate", port->rate);
    return json;
}

json_object *facts_read(const char *plugin_release, int64_t started, const char *nvlink_domain)
{
    struct node *node = calloc(1, sizeof *node);

    if (!node)
        return NULL;
    read_ports(node);
    read_gpus(node);
    mark_ports_at_gpu_switches(node);
    json_object *facts = json_object_new_object();
    json_object *ports = json_object_new_array(), *gpus = json_object_new_array();
    for (size_t i = 0; i < node->port_count; i++)
        json_push(ports, describe_port(&node->ports[i]));
    for (size_t i = 0; i < node->gpu_count; i++)
        json_push(gpus, describe_gpu(node, &node->gpus[i]));
    json_put_text(facts, "plugin", plugin_release);
    json_put_int(facts, "started", started);
    json_put(facts, "ports", ports);
    json_put(facts, "gpus", gpus);
    if (nvlink_domain[0])
        json_put_text(facts, "nvlink_domain", nvlink_domain);
    free(node);
    return facts;
}

void facts_read_port_states(struct buffer *states)
{
    char text[SYSFS_TEXT_SIZE];
    glob_t found = {0};

    glob(PORTS, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        buffer_printf(states, "%s %s\n", found.gl_pathv[i],
                      sysfs_read(found.gl_pathv[i], "state", text));
    globfree(&found);
}
