/*
 * sharp_am's service record: it says where the daemon listens. The subnet administrator (SA) holds
 * it, and the daemon itself serves it over rdmacm. Anyone may forge one, so it is only a hint.
 */
#ifndef COMMON_RDMA_SERVICE_RECORD_H
#define COMMON_RDMA_SERVICE_RECORD_H

#include <stddef.h>

#include "common/rdma/ib_port.h"

/* Never NVIDIA's name, or its clients would come to us. The id is a locally administered one. */
#define SERVICE_NAME "slurm-sharp.am"
#define SERVICE_ID 0x0273736861727001ULL

enum {
    /* "HOST:PORT" and its NUL, in the first bytes of the record's data. */
    SERVICE_ADDRESS_SIZE = 56
};

/* The values of SHARP_SR_QUERY_SOURCE. */
enum record_source {
    RECORD_FROM_SA,
    RECORD_FROM_DAEMON,
    RECORD_FROM_EITHER,
};

/* Takes a record's data, if that is a network address which fits. */
int service_address_read(const void *bytes, size_t count, char address[SERVICE_ADDRESS_SIZE],
                         struct error *error);

/* Each blocks for at most timeout_ms. Registering again renews the lease. */
int sa_register(const struct ib_port *port, const char *address, uint32_t lease_seconds,
                int timeout_ms, struct error *error);
int sa_withdraw(const struct ib_port *port, int timeout_ms, struct error *error);
int sa_find(const struct ib_port *port, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error);

enum {
    CM_NO_DEVICE = 1
};

/*
 * Asks the daemon at "HOST:PORT" over rdmacm. Returns 0; CM_NO_DEVICE, with the cause, if no RDMA
 * device of this node leads there; or -1.
 */
int cm_find(const char *daemon, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error);

struct cm_server;

/* A NULL host is all of this one's; the family may be AF_UNSPEC. NULL on failure. */
struct cm_server *cm_server_open(const char *host, int family, unsigned port, const char *address,
                                 struct error *error);
int cm_server_fd(const struct cm_server *server);
/* Call it when the descriptor is readable. It does not block. Returns how many it answered. */
unsigned cm_server_answer(struct cm_server *server);
/* NULL is allowed. */
void cm_server_close(struct cm_server *server);

#endif
