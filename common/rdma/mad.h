/*
 * Management datagrams (MADs), one request at a time. A channel carries one of two classes, and so
 * never that of the aggregation nodes, 0x0B, whose layouts are not public.
 */
#ifndef COMMON_RDMA_MAD_H
#define COMMON_RDMA_MAD_H

#include "common/rdma/ib_port.h"
#include "common/rdma/loader.h"

enum mad_class {
    MAD_TO_SA = 0x03,
    MAD_BY_ROUTE = 0x81, /* to a node's subnet management agent, along a directed route */
};

enum {
    MAD_BYTES = 256,
    MAD_GET = 0x01,
    MAD_SET = 0x02,
    MAD_DELETE = 0x15,
};

struct mad_channel {
    const struct umad_calls *umad;
    const struct ib_port *port; /* borrowed */
    enum mad_class class;
    int fd;
    uint32_t agent, transaction;
    const char *device; /* which of the port's two carries this class */
    int number;
};

/* Call mad_close even after failure. */
int mad_open(struct mad_channel *channel, const struct ib_port *port, enum mad_class class,
             struct error *error);
void mad_close(struct mad_channel *channel);

/*
 * Fills in the common header, but for the attribute's modifier and a route's length; sends, up to
 * three times; and replaces the request with the reply. Returns the reply's status, or -1.
 */
int mad_call(struct mad_channel *channel, uint8_t method, uint16_t attribute,
             uint8_t mad[MAD_BYTES], int timeout_ms, struct error *error);

/* Big-endian numbers of `size` bytes. */
void mad_put_number(uint8_t *at, size_t size, uint64_t value);
uint64_t mad_number(const uint8_t *at, size_t size);

#endif
