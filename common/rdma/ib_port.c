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
    for (unsigned i = found->pkeys_size; i-- > 0;)
        if ((found->pkeys[i] & DEFAULT_PKEY) == DEFAULT_PKEY)
            port.default_pkey_index = (uint16_t)i;
    return port;
}

static int merit(const struct ib_port *port)
{
    return port->has_link ? 1 + port->is_active + 2 * port->runs_subnet_manager : 0;
}

static int add_ports(const umad_ca_t *device, struct ib_port *ports, int count)
{
    for (size_t i = 0; i < COUNT_OF(device->ports) && count < IB_MAX_PORTS; i++) {
        if (!device->ports[i] || !strcmp(device->ports[i]->link_layer, "Ethernet"))
            continue;
        struct ib_port port = describe(device->ports[i]);
        int place = count++;
        for (; place > 0 && merit(&ports[place - 1]) < merit(&port); place--)
            ports[place] = ports[place - 1];
        ports[place] = port;
    }
    return count;
}

int ib_ports_list(struct ib_port ports[IB_MAX_PORTS], struct error *error)
{
    char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
    DIR *module = opendir(SYS_INFINIBAND_MAD);
    int count = 0;

    /* libibumad would print its complaint. */
    if (!module)
        return fail(error, "this host has no InfiniBand port, or ib_umad is not loaded");
    closedir(module);
    const struct umad_calls *umad = load_umad(error);
    if (!umad)
        return -1;
    int devices = umad->init() < 0 ? 0 : umad->get_cas_names(names, UMAD_MAX_DEVICES);
    for (int i = 0; i < devices; i++) {
        umad_ca_t device = {0};
        if (umad->get_ca(names[i], &device) < 0)
            continue;
        count = add_ports(&device, ports, count);
        umad->release_ca(&device);
    }
    return count ? count : fail(error, "this host has no InfiniBand port");
}
