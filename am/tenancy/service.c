#include "am/server/service.h"

#include <stdlib.h>

#include "am/tenancy/pkeys.h"

struct tenancy_service {
    struct tenancy tenancy;
    struct core *core;
};

static void pkeys_changed(struct tenancy *tenancy)
{
    core_reconsider(CONTAINER_OF(tenancy, struct tenancy_service, tenancy)->core);
}

static int open_tenancy(struct daemon *daemon, void **data, struct error *error)
{
    struct tenancy_service *service = *data = calloc(1, sizeof *service);

    if (!service)
        return fail_memory(error);
    service->tenancy = (struct tenancy){.settings = daemon->settings, .changed = pkeys_changed};
    service->core = daemon->host.core;
    service->core->tenancy = &service->tenancy;
    return 0;
}

static void close_tenancy(void *data)
{
    struct tenancy_service *service = data;

    tenancy_free(&service->tenancy);
    free(service);
}

const struct service tenancy_service = {.open = open_tenancy, .close = close_tenancy};
