/* Where a device sits in the PCI tree, as NCCL sees it (its graph/xml.cc, topo.cc and paths.cc). */
#ifndef SPANK_FACTS_PCI_H
#define SPANK_FACTS_PCI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PCI_MAX_DEPTH = 12,
    PCI_ID_SIZE = 20,
    SYSFS_TEXT_SIZE = 64,
};

/* The device, and then each switch above it. There are none if it is no PCI device. */
struct pci_place {
    struct pci_hop {
        char bus_id[PCI_ID_SIZE];
        int mb_per_s; /* of its link towards the CPU */
    } hops[PCI_MAX_DEPTH];
    size_t count;
    long numa_node;
};

/* The shortest first. */
enum pci_path_kind {
    PATH_ONE_SWITCH,
    PATH_SWITCHES,
    PATH_ONE_CPU,
    PATH_CPUS,
    PATH_NONE,
};

struct pci_path {
    enum pci_path_kind kind;
    int mb_per_s;
};

/* Gives the file's first line, which is empty if it cannot be read. Returns `text`. */
const char *sysfs_read(const char *directory, const char *name, char text[SYSFS_TEXT_SIZE]);
/* `device` is a device's directory in sysfs, or a link to it. */
void pci_locate(const char *device, struct pci_place *place);
struct pci_path pci_path_between(const struct pci_place *one, const struct pci_place *other);

#endif
