/* In a build without rdma-core's headers, nothing opens. */
#include <errno.h>

#include "common/rdma/service_record.h"
#include "common/rdma/ud.h"

static int refuse(struct error *error)
{
    errno = ENODEV;
    return fail(error, "this " PACKAGE_NAME " was built without rdma-core");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct ud *ud_open(const char *adapter, bool user_qkey, struct error *error)
{
    refuse(error);
    return NULL;
}

void ud_close(struct ud *ud)
{
}

const struct ud_address *ud_address(const struct ud *ud)
{
    return NULL;
}

const char *ud_adapter(const struct ud *ud)
{
    return NULL;
}

int ud_send(struct ud *ud, const struct ud_address *to, const void *bytes, size_t count,
            struct error *error)
{
    return refuse(error);
}

int ud_receive(struct ud *ud, struct ud_message *message, int timeout_ms, struct error *error)
{
    return refuse(error);
}

int ud_fd(const struct ud *ud)
{
    return -1;
}

int ib_ports_list(struct ib_port ports[IB_MAX_PORTS], struct error *error)
{
    return refuse(error);
}

int sa_find(const struct ib_port *port, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error)
{
    return refuse(error);
}

int cm_find(const char *daemon, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error)
{
    refuse(error);
    return CM_NO_DEVICE;
}

struct cm_server *cm_server_open(const char *host, int family, unsigned port, const char *address,
                                 struct error *error)
{
    refuse(error);
    return NULL;
}

int cm_server_fd(const struct cm_server *server)
{
    return -1;
}

unsigned cm_server_answer(struct cm_server *server)
{
    return 0;
}

void cm_server_close(struct cm_server *server)
{
}

/* NOLINTEND(misc-unused-parameters) */
