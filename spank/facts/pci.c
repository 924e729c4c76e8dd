#include "spank/facts/pci.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* NCCL takes from 6 to 40 GB/s by the CPU's model. This is its figure for AMD's. */
    BETWEEN_CPUS_MB_PER_S = 16000,
    /* What NCCL assumes of a link that does not say. */
    DEFAULT_LANES = 16,
    DEFAULT_LANE_MB_PER_S = 750,
};

const char *sysfs_read(const char *directory, const char *name, char text[SYSFS_TEXT_SIZE])
{
    char path[PATH_MAX];

    text[0] = '\0';
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path)
        return text;
    FILE *file = fopen(path, "re");
    if (!file)
        return text;
    if (!fgets(text, SYSFS_TEXT_SIZE, file))
        text[0] = '\0';
    fclose(file);
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static long read_number(const char *directory, const char *name)
{
    char text[SYSFS_TEXT_SIZE];

    return strtol(sysfs_read(directory, name, text), NULL, 0);
}

/* The lesser of what the two ends of a link can do, or 0 if neither says. */
static long read_link(const char *device, const char *own_file, const char *port_file)
{
    long own = read_number(device, own_file), port = read_number(device, port_file);

    if (own <= 0 || port <= 0)
        return MAX(0, MAX(own, port));
    return MIN(own, port);
}

static int link_mb_per_s(const char *device)
{
    long lanes = read_link(device, "max_link_width", "../max_link_width");
    long transfers = read_link(device, "max_link_speed", "../max_link_speed");
    long lane = DEFAULT_LANE_MB_PER_S;

    if (lanes == 0)
        lanes = DEFAULT_LANES;
    if (transfers >= 8)
        lane = transfers * DEFAULT_LANE_MB_PER_S / 8;
    else if (transfers == 5)
        lane = DEFAULT_LANE_MB_PER_S / 2;
    else if (transfers == 2)
        lane = DEFAULT_LANE_MB_PER_S / 4;
    return (int)(lanes * lane);
}

/* Broadcom's switches show as two levels, 0 above 1, which NCCL takes for one. 0 for any other. */
static int broadcom_generation(const char *device, long level)
{
    if (read_number(device, "vendor") != 0x1000 ||
        read_number(device, "subsystem_vendor") != 0x1000)
        return 0;
    long model = read_number(device, "device");
    long variant = read_number(device, "subsystem_device") >> 12;
    if (model == 0xc010 && variant == 0xa)
        return 4;
    if (model == 0xc030 && variant == level)
        return 5;
    return 0;
}

/* The path's last part if that is a PCI address, else NULL. */
static const char *bus_id_of(const char *path)
{
    const char *name = strrchr(path, '/');
    int length = 0;

    if (!name)
        return NULL;
    name++;
    sscanf(name, "%*[0-9a-f]:%*[0-9a-f]:%*[0-9a-f].%*[0-9a-f]%n", &length);
    if (length == 0 || name[length])
        return NULL;
    return name;
}

static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    return bus_id_of(path) != NULL;
}

void pci_locate(const char *device, struct pci_place *place)
{
    char path[PATH_MAX];
    int generation_below = 0;

    *place = (struct pci_place){0};
    if (!realpath(device, path) || !bus_id_of(path))
        return;
    place->numa_node = read_number(path, "numa_node");
    while (place->count < PCI_MAX_DEPTH) {
        if (generation_below && generation_below == broadcom_generation(path, 0))
            place->count--;
        generation_below = broadcom_generation(path, 1);
        struct pci_hop *hop = &place->hops[place->count++];
        snprintf(hop->bus_id, sizeof hop->bus_id, "%s", bus_id_of(path));
        hop->mb_per_s = link_mb_per_s(path);
        /* A switch is two directories: the port that leads down, and the one that leads up. */
        if (!go_up(path))
            return;
        if (!go_up(path))
            return;
    }
}

static int narrowest(const struct pci_place *place, size_t count)
{
    int least = INT_MAX;

    for (size_t i = 0; i < count; i++)
        least = MIN(least, place->hops[i].mb_per_s);
    return least;
}

struct pci_path pci_path_between(const struct pci_place *one, const struct pci_place *other)
{
    size_t up = one->count, down = other->count;
    struct pci_path path = {.kind = PATH_SWITCHES};

    while (up > 1 && down > 1 && !strcmp(one->hops[up - 1].bus_id, other->hops[down - 1].bus_id)) {
        up--;
        down--;
    }
    path.mb_per_s = MIN(narrowest(one, up), narrowest(other, down));
    if (up < one->count) {
        if (up == 1 && down == 1)
            path.kind = PATH_ONE_SWITCH;
    } else if (other->count && one->numa_node == other->numa_node) {
        path.kind = PATH_ONE_CPU;
    } else {
        path.kind = PATH_CPUS;
        path.mb_per_s = MIN(path.mb_per_s, BETWEEN_CPUS_MB_PER_S);
    }
    return path;
}
