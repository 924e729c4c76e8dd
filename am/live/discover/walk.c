#include "am/live/discover/walk.h"

#include <stdio.h>
#include <string.h>

#include "common/rdma/mad.h"
#include "model/fabric/rate.h"

/* Offsets and values from the InfiniBand specification, volume 1, chapter 14. */
enum {
    NODE_INFO_SYSTEM_GUID = 4,
    NODE_INFO_PKEY_CAPACITY = 28,
    NODE_INFO_DEVICE_ID = 30,
    PORT_INFO_CAPABILITIES = 20,
    PORT_INFO_WIDTH = 31,
    PORT_INFO_STATE = 32,
    PORT_INFO_SPEED = 35,
    PORT_INFO_EXTENDED_SPEED = 62,
    CAPABILITY_EXTENDED_SPEEDS = 1 << 14,
    CAPABILITY_IS_SM = 2,
    STATE_UNKNOWN = 0,
    STATE_INITIALISE = 2,
    STATE_ACTIVE = 4,
    ATTRIBUTE_PKEY_TABLE = 0x16,
    PKEYS_PER_BLOCK = 32,
    SMP_HOP_COUNT = 7,
    SMP_MODIFIER = 20,
    SMP_ROUTE_LIDS = 32,
    SMP_DATA = 64,
    SMP_PATH = 128,
    MOST_HOPS = 63,
};

enum {
    SMPS_ON_WIRE = 4, /* as OpenSM: their lane has no flow control */
    PKEY_TIMEOUT_MS = 600,
};

struct walk {
    struct survey *survey;
    int least_state;            /* of a port whose cable counts */
    struct mad_channel *routed; /* NULL unless PKeys are wanted */
};

static int state_of(const ibnd_port_t *port)
{
    return port ? port->info[PORT_INFO_STATE] & 0x0f : STATE_UNKNOWN;
}

static bool has_cable(const struct walk *walk, const ibnd_port_t *port)
{
    const ibnd_port_t *far = port ? port->remoteport : NULL;

    return far && far != port && far->remoteport == port && port->node->guid && far->node->guid &&
           port->guid && far->guid && state_of(port) >= walk->least_state &&
           state_of(far) >= walk->least_state;
}

static bool is_silent(const struct walk *walk, const ibnd_port_t *port)
{
    return state_of(port) == STATE_UNKNOWN ||
           (state_of(port) >= walk->least_state && state_of(port->remoteport) == STATE_UNKNOWN);
}

static enum node_kind kind_of(const ibnd_node_t *node)
{
    return node->type == IB_NODE_SWITCH ? NODE_SWITCH
           : node->type == IB_NODE_CA   ? NODE_ADAPTER
                                        : NODE_ROUTER;
}

static struct link_end end_of(const ibnd_port_t *port)
{
    return (struct link_end){
        .node_guid = port->node->guid,
        .port_guid = port->guid,
        .kind = kind_of(port->node),
        .port = (uint8_t)port->portnum,
        .runs_subnet_manager =
            mad_number(port->info + PORT_INFO_CAPABILITIES, 4) & CAPABILITY_IS_SM,
    };
}

static uint8_t rate_of(const ibnd_port_t *port)
{
    static const uint8_t lanes[UINT8_MAX + 1] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
    static const enum lane_speed plain[16] = {[1] = SPEED_SDR, [2] = SPEED_DDR, [4] = SPEED_QDR};
    static const enum lane_speed extended[16] = {
        [1] = SPEED_FDR, [2] = SPEED_EDR, [4] = SPEED_HDR, [8] = SPEED_NDR};
    const ibnd_port_t *capable = port;
    enum lane_speed speed = plain[port->info[PORT_INFO_SPEED] >> 4];
    unsigned extension = port->info[PORT_INFO_EXTENDED_SPEED] >> 4;

    /* A switch gives its capabilities on port 0 only. */
    if (port->node->type == IB_NODE_SWITCH)
        capable = port->node->ports[0];
    if (!capable)
        speed = SPEED_UNKNOWN;
    else if (extension &&
             mad_number(capable->info + PORT_INFO_CAPABILITIES, 4) & CAPABILITY_EXTENDED_SPEEDS)
        speed = extended[extension];
    return rate_make(lanes[port->info[PORT_INFO_WIDTH]], speed);
}

/* An adapter gives the table of the port that it is asked on, so the route ends with its cable. */
static int read_pkey_block(const struct walk *walk, const ibnd_port_t *port, unsigned block,
                           uint8_t *mad)
{
    const ib_dr_path_t *route = &port->remoteport->node->path_portid.drpath;

    if (route->cnt >= MOST_HOPS)
        return -1;
    memcpy(mad + SMP_PATH, route->p, (size_t)route->cnt + 1);
    mad[SMP_PATH + route->cnt + 1] = (uint8_t)port->remoteport->portnum;
    mad[SMP_HOP_COUNT] = port->guid == walk->routed->port->guid ? 0 : (uint8_t)(route->cnt + 1);
    mad_put_number(mad + SMP_ROUTE_LIDS, 4, UINT32_MAX);
    mad_put_number(mad + SMP_MODIFIER, 4, block);
    return mad_call(walk->routed, MAD_GET, ATTRIBUTE_PKEY_TABLE, mad, PKEY_TIMEOUT_MS, NULL);
}

/* A table that cannot be read whole is left out. */
static int add_pkeys(const struct walk *walk, const ibnd_port_t *port, struct error *error)
{
    uint64_t capacity = mad_number(port->node->info + NODE_INFO_PKEY_CAPACITY, 2);
    struct marks *pkeys = &walk->survey->pkeys;
    size_t before = pkeys->count;
    uint8_t mad[MAD_BYTES];

    /* The planes of an XDR port that share its GUID share its table too. */
    if (before && pkeys->items[before - 1].guid == port->guid)
        return 0;
    if (marks_add(pkeys, port->guid, 0, error) < 0)
        return -1;
    for (unsigned i = 0; i < capacity; i++) {
        if (i % PKEYS_PER_BLOCK == 0 &&
            read_pkey_block(walk, port, i / PKEYS_PER_BLOCK, memset(mad, 0, sizeof mad)) != 0) {
            pkeys->count = before;
            break;
        }
        uint16_t pkey = (uint16_t)mad_number(mad + SMP_DATA + 2 * (i % PKEYS_PER_BLOCK), 2);
        if (pkey & 0x7fff && marks_add(pkeys, port->guid, pkey, error) < 0)
            return -1;
    }
    return 0;
}

static int add_node(const struct walk *walk, ibnd_node_t *found, struct error *error)
{
    struct builder *builder = &walk->survey->builder;
    struct node node = {
        .guid = found->guid,
        .kind = kind_of(found),
        .device_id = (uint16_t)mad_number(found->info + NODE_INFO_DEVICE_ID, 2),
        .port_count = (uint8_t)found->numports,
        .description = found->nodedesc,
        .system_guid = mad_number(found->info + NODE_INFO_SYSTEM_GUID, 8),
    };
    bool wants_pkeys =
        walk->routed && node.kind == NODE_ADAPTER && node.device_id != DEVICE_AGGREGATION_NODE;

    found->nodedesc[sizeof found->nodedesc - 1] = '\0';
    for (int number = 1; number <= found->numports && number <= BUILDER_MAX_PORT; number++) {
        const ibnd_port_t *port = found->ports[number];
        if (has_cable(walk, port)) {
            struct link link = {
                .near = end_of(port), .far = end_of(port->remoteport), .rate = rate_of(port)};
            if (builder_add_node(builder, &node, error) < 0 ||
                builder_add_link(builder, &link, error) < 0 ||
                (wants_pkeys && add_pkeys(walk, port, error) < 0))
                return -1;
        } else if (node.kind == NODE_SWITCH && is_silent(walk, port) &&
                   marks_add(&walk->survey->silent, node.guid, (uint16_t)number, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int walk_fabric(const struct ib_port *from, bool with_pkeys, struct survey *survey,
                struct error *error)
{
    const struct netdisc_calls *netdisc = load_netdisc(error);
    struct ibnd_config config = {.max_smps = SMPS_ON_WIRE};
    struct ib_port port = *from;
    struct mad_channel routed = {.fd = -1};
    /* Until a subnet manager has been round no link is active, and the cabling is all there is. */
    struct walk walk = {survey,
                        port.is_active && port.manager_lid ? STATE_ACTIVE : STATE_INITIALISE,
                        with_pkeys ? &routed : NULL};

    if (!netdisc)
        return -1;
    ibnd_fabric_t *fabric =
        netdisc->discover_fabric(port.smi_device, port.smi_number, NULL, &config);
    if (!fabric)
        return fail(error,
                    "cannot discover the fabric from %s:%d; that takes the right to its umad "
                    "device, which usually only root has",
                    port.smi_device, port.smi_number);
    int result = with_pkeys ? mad_open(&routed, &port, MAD_BY_ROUTE, error) : 0;
    for (ibnd_node_t *node = fabric->nodes; node && result == 0; node = node->next)
        result = add_node(&walk, node, error);
    mad_close(&routed);
    netdisc->destroy_fabric(fabric);
    if (result == 0 && !survey->builder.link_count)
        return fail(error, "nothing answers behind %s:%d", port.smi_device, port.smi_number);
    return result;
}
