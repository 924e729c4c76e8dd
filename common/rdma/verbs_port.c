#include "common/rdma/verbs_port.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/rdma/adapter_name.h"

/* Adds what is wrong with each port to `seen`. */
static bool find_active_port(struct verbs_port *port, const struct adapter_name *name,
                             struct buffer *seen)
{
    const char *device = port->context->device->name;
    struct ibv_device_attr attributes = {0};

    port->verbs->query_device(port->context, &attributes);
    for (unsigned number = 1; number <= attributes.phys_port_cnt; number++) {
        bool active =
            !port->verbs->query_port(port->context, (uint8_t)number, (void *)&port->attributes) &&
            port->attributes.state == IBV_PORT_ACTIVE;
        if (active && adapter_name_matches(name, device, number)) {
            port->number = (uint8_t)number;
            snprintf(port->name, sizeof port->name, "%s:%u", device, port->number);
            return true;
        }
        buffer_printf(seen, ", %s:%u%s", device, number, active ? "" : " (down)");
    }
    return false;
}

static bool try_device(struct verbs_port *port, struct ibv_device *device,
                       const struct adapter_name *name, struct buffer *seen)
{
    if (!adapter_name_matches(name, device->name, 0)) {
        buffer_printf(seen, ", %s", device->name);
        return false;
    }
    if (!(port->context = port->verbs->open_device(device))) {
        buffer_printf(seen, ", %s (%s)", device->name, strerror(errno));
        return false;
    }
    if (find_active_port(port, name, seen))
        return true;
    verbs_port_close(port);
    return false;
}

int verbs_port_open(struct verbs_port *port, const char *adapter, struct error *error)
{
    struct adapter_name name;
    struct buffer seen = {0};
    bool found = false;

    *port = (struct verbs_port){0};
    if (adapter_name_parse(adapter, &name, error) < 0 || !(port->verbs = load_verbs(error)))
        return -1;
    struct ibv_device **devices = port->verbs->get_device_list(NULL);
    for (size_t i = 0; devices && devices[i] && !found; i++)
        found = try_device(port, devices[i], &name, &seen);
    if (devices)
        port->verbs->free_device_list(devices);
    if (!found)
        error_format(error, "no active RDMA port%s%s: this node has %s", *name.device ? " " : "",
                     *name.device ? adapter : "",
                     seen.length ? buffer_text(&seen) + 2 : "no RDMA device");
    buffer_free(&seen);
    return found ? 0 : -1;
}

void verbs_port_close(struct verbs_port *port)
{
    if (port->context)
        port->verbs->close_device(port->context);
    port->context = NULL;
}

bool verbs_port_is_roce(const struct verbs_port *port)
{
    return port->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
}

/* RoCE v2 before v1, which no router passes; then IPv4, global IPv6, link-local. 0: of no use. */
static int rank_gid(const struct verbs_port *port, int index, const union ibv_gid *gid,
                    const uint8_t *peer)
{
    struct in6_addr own, other;
    char path[IBV_SYSFS_PATH_MAX + 64], type[16] = "";

    memcpy(&own, gid->raw, sizeof own);
    memcpy(&other, peer ? peer : gid->raw, sizeof other);
    if (IN6_IS_ADDR_UNSPECIFIED(&own) ||
        IN6_IS_ADDR_V4MAPPED(&own) != IN6_IS_ADDR_V4MAPPED(&other) ||
        IN6_IS_ADDR_LINKLOCAL(&own) != IN6_IS_ADDR_LINKLOCAL(&other))
        return 0;
    snprintf(path, sizeof path, "%s/ports/%u/gid_attrs/types/%d", port->context->device->ibdev_path,
             port->number, index);
    FILE *file = fopen(path, "re");
    bool is_v2 = file && fgets(type, sizeof type, file) && strstr(type, "v2");
    if (file)
        fclose(file);
    return (is_v2 ? 4 : 1) + (IN6_IS_ADDR_V4MAPPED(&own) ? 2 : !IN6_IS_ADDR_LINKLOCAL(&own));
}

int verbs_port_choose_gid(const struct verbs_port *port, const uint8_t *peer, union ibv_gid *gid)
{
    /* An address handle holds the index in one byte; tables are filled from the start. */
    enum {
        MOST_GIDS = 64
    };
    int best = -1, best_rank = 0;

    if (!verbs_port_is_roce(port))
        return port->verbs->query_gid(port->context, port->number, 0, gid) ? -1 : 0;
    for (int index = 0; index < port->attributes.gid_tbl_len && index < MOST_GIDS; index++) {
        union ibv_gid candidate;
        if (port->verbs->query_gid(port->context, port->number, index, &candidate))
            continue;
        int rank = rank_gid(port, index, &candidate, peer);
        if (rank > best_rank) {
            best = index;
            best_rank = rank;
            *gid = candidate;
        }
    }
    return best;
}
