#include "common/rdma/mad.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/rdma/ud.h"

enum {
    ATTEMPTS = 3,
    PERMISSIVE_LID = 0xffff,
    DIRECTION_BIT = 0x8000,
    AT_METHOD = 3,
    AT_STATUS = 4,
    AT_OWN_TRANSACTION = 12, /* the kernel takes the four bytes before */
    AT_ATTRIBUTE = 16,
};

/* libibumad's header, then the MAD. */
struct envelope {
    _Alignas(8) uint8_t bytes[sizeof(struct ib_user_mad) + MAD_BYTES];
};

void mad_put_number(uint8_t *at, size_t size, uint64_t value)
{
    for (; size-- > 0; value >>= 8)
        at[size] = (uint8_t)value;
}

uint64_t mad_number(const uint8_t *at, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[i];
    return value;
}

static uint8_t class_version(enum mad_class class)
{
    return class == MAD_TO_SA ? 2 : 1;
}

int mad_open(struct mad_channel *channel, const struct ib_port *port, enum mad_class class,
             struct error *error)
{
    struct umad_reg_attr wish = {.mgmt_class = class, .mgmt_class_version = class_version(class)};

    *channel = (struct mad_channel){load_umad(error), port, class, .fd = -1};
    channel->device = class == MAD_BY_ROUTE ? port->smi_device : port->device;
    channel->number = class == MAD_BY_ROUTE ? port->smi_number : port->number;
    if (!channel->umad)
        return -1;
    errno = 0;
    channel->fd = channel->umad->open_port(channel->device, channel->number);
    int problem = channel->fd >= 0 ? channel->umad->register2(channel->fd, &wish, &channel->agent)
                  : errno          ? errno
                                   : -channel->fd;
    if (problem)
        return fail(error, "cannot use the umad device of %s:%d: %s", channel->device,
                    channel->number, strerror(problem));
    return 0;
}

void mad_close(struct mad_channel *channel)
{
    if (channel->fd >= 0)
        channel->umad->close_port(channel->fd);
    channel->fd = -1;
}

static int send_request(const struct mad_channel *channel, const uint8_t *mad, int timeout_ms)
{
    const struct umad_calls *umad = channel->umad;
    const struct ib_port *port = channel->port;
    struct envelope envelope = {0};

    memcpy(umad->get_mad(&envelope), mad, MAD_BYTES);
    if (channel->class == MAD_TO_SA) {
        umad->set_addr(&envelope, port->manager_lid, 1, port->manager_level, (int)QKEY_PRIVILEGED);
        umad->set_pkey(&envelope, port->default_pkey_index);
    } else {
        umad->set_addr(&envelope, PERMISSIVE_LID, 0, 0, 0);
    }
    return umad->send(channel->fd, (int)channel->agent, &envelope, MAD_BYTES, timeout_ms, 0);
}

static bool await_reply(const struct mad_channel *channel, uint8_t *mad, int timeout_ms)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;

    for (int64_t left = timeout_ms; left > 0; left = deadline - clock_steady_ms()) {
        struct envelope envelope = {0};
        const uint8_t *reply = channel->umad->get_mad(&envelope);
        int length = MAD_BYTES;
        if (channel->umad->recv(channel->fd, &envelope, &length, (int)left) < 0)
            return false;
        if (mad_number(reply + AT_OWN_TRANSACTION, 4) != channel->transaction)
            continue;
        if (channel->umad->status(&envelope))
            return false;
        memcpy(mad, reply, MAD_BYTES);
        return true;
    }
    return false;
}

int mad_call(struct mad_channel *channel, uint8_t method, uint16_t attribute,
             uint8_t mad[MAD_BYTES], int timeout_ms, struct error *error)
{
    int each_ms = timeout_ms / ATTEMPTS + 1;

    mad[0] = 1;
    mad[1] = channel->class;
    mad[2] = class_version(channel->class);
    mad[AT_METHOD] = method;
    mad_put_number(mad + AT_ATTRIBUTE, 2, attribute);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        mad_put_number(mad + AT_OWN_TRANSACTION, 4, ++channel->transaction);
        if (send_request(channel, mad, each_ms) < 0)
            return fail(error, "cannot send on %s:%d: %s", channel->device, channel->number,
                        strerror(errno));
        if (await_reply(channel, mad, each_ms))
            return (int)mad_number(mad + AT_STATUS, 2) & ~DIRECTION_BIT;
    }
    return fail(error, "no answer on %s:%d", channel->device, channel->number);
}
