#include "common/rdma/adapter_name.h"

#include <string.h>

#include "common/number.h"

int adapter_name_parse(const char *text, struct adapter_name *name, struct error *error)
{
    int64_t port = 0;

    *name = (struct adapter_name){0};
    if (!text || !*text)
        return 0;
    size_t length = strcspn(text, ":");
    if (length == 0 || length >= sizeof name->device ||
        (text[length] && !number_parse(text + length + 1, 1, 254, &port)))
        return fail(error, "\"%.80s\" names no adapter: write it as mlx5_0 or mlx5_0:1", text);
    memcpy(name->device, text, length);
    name->port = (unsigned)port;
    return 0;
}

bool adapter_name_matches(const struct adapter_name *name, const char *device, unsigned port)
{
    return (!*name->device || !strcmp(name->device, device)) &&
           (!name->port || !port || name->port == port);
}
