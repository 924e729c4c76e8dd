/* The service record at the subnet administrator. */
#include <string.h>

#include "common/rdma/mad.h"
#include "common/rdma/service_record.h"

enum {
    ATTRIBUTE_SERVICE_RECORD = 0x31,
    STATUS_NO_RECORDS = 0x0300,
    STATUS_TOO_MANY_RECORDS = 0x0400,
    /* Offsets in the MAD. */
    AT_MASK = 48,
    AT_ID = 56,
    AT_GID = 64,
    AT_PKEY = 80,
    AT_LEASE = 84,
    AT_NAME = 104,
    AT_DATA = 168,
    /* The mask says which members count. */
    HAS_ID = 1 << 0,
    HAS_IDENTITY = HAS_ID | 1 << 1 | 1 << 2, /* with the GID and the PKey */
    HAS_LEASE = 1 << 4,
    HAS_NAME = 1 << 6,
};

#define HAS_DATA 0x1fffffff80ULL

static int ask(const struct ib_port *port, uint8_t method, uint64_t mask, uint8_t *mad,
               int timeout_ms, struct error *error)
{
    struct mad_channel channel;

    if (!port->is_active || !port->manager_lid)
        return fail(error, "%s:%d is not active", port->device, port->number);
    mad_put_number(mad + AT_MASK, 8, mask);
    mad_put_number(mad + AT_ID, 8, SERVICE_ID);
    mad_put_number(mad + AT_GID, 8, port->subnet_prefix);
    mad_put_number(mad + AT_GID + 8, 8, port->guid);
    mad_put_number(mad + AT_PKEY, 2, 0xffff);
    memcpy(mad + AT_NAME, SERVICE_NAME, sizeof SERVICE_NAME);
    int status = mad_open(&channel, port, MAD_TO_SA, error) < 0
                     ? -1
                     : mad_call(&channel, method, ATTRIBUTE_SERVICE_RECORD, mad, timeout_ms, error);
    mad_close(&channel);
    if (status == STATUS_NO_RECORDS && method == MAD_DELETE)
        return 0;
    if (status == STATUS_NO_RECORDS || status == STATUS_TOO_MANY_RECORDS)
        return fail(error, "%s " SERVICE_NAME " on the subnet of %s:%d",
                    status == STATUS_NO_RECORDS ? "no record of" : "several records of",
                    port->device, port->number);
    if (status > 0)
        return fail(error, "refused with status 0x%04x on %s:%d", status, port->device,
                    port->number);
    return status;
}

int sa_register(const struct ib_port *port, const char *address, uint32_t lease_seconds,
                int timeout_ms, struct error *error)
{
    uint8_t mad[MAD_BYTES] = {0};

    if (service_address_read(address, strlen(address) + 1, (char *)mad + AT_DATA, error) < 0)
        return -1;
    mad_put_number(mad + AT_LEASE, 4, lease_seconds);
    return ask(port, MAD_SET, HAS_IDENTITY | HAS_LEASE | HAS_NAME | HAS_DATA, mad, timeout_ms,
               error);
}

int sa_withdraw(const struct ib_port *port, int timeout_ms, struct error *error)
{
    return ask(port, MAD_DELETE, HAS_IDENTITY, (uint8_t[MAD_BYTES]){0}, timeout_ms, error);
}

int sa_find(const struct ib_port *port, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error)
{
    uint8_t mad[MAD_BYTES] = {0};

    if (ask(port, MAD_GET, HAS_ID | HAS_NAME, mad, timeout_ms, error) < 0)
        return -1;
    return service_address_read(mad + AT_DATA, SERVICE_ADDRESS_SIZE, address, error);
}
