/* In a build without rdma-core's headers, nothing opens. */
#include <errno.h>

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

/* NOLINTEND(misc-unused-parameters) */
