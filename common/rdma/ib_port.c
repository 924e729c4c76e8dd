#include "common/rdma/ib_port.h"

#include <dirent.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "common/rdma/loader.h"

enum {
    STATE_INITIALISE = 2,
    STATE_ACTIVE = 4,
    CAPABILITY_IS_SM = 2,
    CAPABILITY_IS_SM_DISABLED = 0x400,
    DEFAULT_PKEY = 0x7fff,
};

static struct ib_port describe(const umad_port_t *found)
{
    struct ib_port port = {
        .number = found->portnum,
        .guid = be64toh(found->port_guid),
        .subnet_prefix = be64toh(found->gid_prefix),
        .manager_lid = (uint16_t)found->sm_lid,
        .manager_level = (uint8_t)found->sm_sl,
        .has_link = found->state >= STATE_INITIALISE,
        .is_active = found->state == STATE_ACTIVE,
        .runs_subnet_manager = be32toh(found->capmask) & CAPABILITY_IS_SM,
    };

    snprintf(port.device, sizeof port.device, "%s", found->ca_name);
    memcpy(port.smi_device, port.device, sizeof port.device);
    port.smi_number = port.number;
    for (unsigned i = found->pkeys_size; i-- > 0;)
        if ((found->pkeys[i] & DEFAULT_PKEY) == DEFAULT_PKEY)
            port.default_pkey_index = (uint16_t)i;
    return port;
}

static int merit(const struct ib_port *port)
{
    return port->has_link ? 1 + port->is_active + 2 * port->runs_subnet_manager : 0;
}

static const umad_port_t *port_of(const umad_ca_t *device, size_t number)
{
    const umad_port_t *port = device->ports[number];

    return port && strcmp(port->link_layer, "Ethernet") ? port : NULL;
}

static bool carries_smps(const umad_port_t *port)
{
    return !(be32toh(port->capmask) & CAPABILITY_IS_SM_DISABLED);
}

/*
 * As in umad_get_smi_gsi_pairs, which libibumad has only since release 56: the two devices have a
 * port GUID in common, and the one that is not for subnet management says so.
 */
static bool holds_planes_of(const umad_ca_t *device, const umad_port_t *port)
{
    for (size_t i = 0; port && port->port_guid && !carries_smps(port) && i < UMAD_CA_MAX_PORTS;
         i++) {
        const umad_port_t *plane = port_of(device, i);
        if (plane && plane->port_guid == port->port_guid && carries_smps(plane))
            return true;
    }
    return false;
}

static bool is_smi_device(const umad_ca_t *device, const umad_ca_t *devices, int device_count)
{
    for (int i = 0; i < device_count; i++)
        for (size_t j = 0; j < UMAD_CA_MAX_PORTS; j++)
            if (holds_planes_of(device, port_of(&devices[i], j)))
                return true;
    return false;
}

/* Any plane with a link leads to the whole fabric. A device may also hold another port's planes. */
static void choose_plane(struct ib_port *port, const umad_ca_t *smi)
{
    int best = -1;

    for (size_t i = 0; i < UMAD_CA_MAX_PORTS; i++) {
        if (!port_of(smi, i))
            continue;
        struct ib_port plane = describe(port_of(smi, i));
        int worth = 2 * merit(&plane) + (plane.guid == port->guid);
        if (worth <= best)
            continue;
        best = worth;
        memcpy(port->smi_device, plane.device, sizeof plane.device);
        port->smi_number = plane.number;
        port->runs_subnet_manager |= plane.runs_subnet_manager;
        port->has_link |= plane.has_link;
    }
}

static int add_port(const umad_port_t *found, const umad_ca_t *devices, int device_count,
                    struct ib_port *ports, int count)
{
    struct ib_port port = describe(found);
    int place = count;

    for (int i = 0; i < device_count; i++)
        if (holds_planes_of(&devices[i], found))
            choose_plane(&port, &devices[i]);
    for (; place > 0 && merit(&ports[place - 1]) < merit(&port); place--)
        ports[place] = ports[place - 1];
    ports[place] = port;
    return count + 1;
}

static int list_ports(const umad_ca_t *devices, int device_count, struct ib_port *ports)
{
    int count = 0;

    for (const umad_ca_t *device = devices; device < devices + device_count; device++) {
        if (is_smi_device(device, devices, device_count))
            continue;
        for (size_t i = 0; i < UMAD_CA_MAX_PORTS && count < IB_MAX_PORTS; i++)
            if (port_of(device, i))
                count = add_port(port_of(device, i), devices, device_count, ports, count);
    }
    return count;
}

int ib_ports_list(struct ib_port ports[IB_MAX_PORTS], struct error *error)
{
    char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
    umad_ca_t devices[UMAD_MAX_DEVICES];
    DIR *module = opendir(SYS_INFINIBAND_MAD);
    int device_count = 0;

    /* libibumad would print its complaint. */
    if (!module)
        return fail(error, "this host has no InfiniBand port, or ib_umad is not loaded");
    closedir(module);
    const struct umad_calls *umad = load_umad(error);
    if (!umad)
        return -1;
    int named = umad->init() < 0 ? 0 : umad->get_cas_names(names, UMAD_MAX_DEVICES);
    for (int i = 0; i < named; i++) {
        devices[device_count] = (umad_ca_t){0};
        device_count += umad->get_ca(names[i], &devices[device_count]) >= 0;
    }
    int count = list_ports(devices, device_count, ports);
    while (device_count > 0)
        umad->release_ca(&devices[--device_count]);
    return count ? count : fail(error, "this host has no InfiniBand port");
}
