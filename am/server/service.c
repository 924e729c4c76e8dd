#include "am/server/service.h"

#include <string.h>

static const struct service *const services[] = {&tenancy_service, &telemetry_service,
                                                 &live_service, &rest_service};

_Static_assert(COUNT_OF(services) <= DAEMON_MAX_SERVICES, "raise DAEMON_MAX_SERVICES");

void *daemon_service_data(const struct daemon *daemon, const struct service *service)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i] == service)
            return daemon->service_data[i];
    return NULL;
}

const struct operation *services_find_operation(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        for (const struct operation *at = services[i]->operations; at && at->name; at++)
            if (!strcmp(name, at->name))
                return at;
    return NULL;
}

json_object *daemon_status(const struct daemon *daemon)
{
    json_object *status = view_status(daemon->host.core);

    json_put(status, "watchers", watchers_json(&daemon->server));
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i]->report && daemon->service_data[i])
            services[i]->report(daemon->service_data[i], status);
    return status;
}

int services_open(struct daemon *daemon, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i]->open && services[i]->open(daemon, &daemon->service_data[i], error) < 0)
            return -1;
    return 0;
}

int services_start(struct daemon *daemon, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i]->start && services[i]->start(daemon, &daemon->service_data[i], error) < 0)
            return -1;
    return 0;
}

int services_check(const struct settings *settings, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i]->check && services[i]->check(settings, error) < 0)
            return -1;
    return 0;
}

void services_stop(struct daemon *daemon)
{
    for (size_t i = COUNT_OF(services); i-- > 0;)
        if (services[i]->stop && daemon->service_data[i])
            services[i]->stop(daemon->service_data[i]);
}

void services_close(struct daemon *daemon)
{
    for (size_t i = COUNT_OF(services); i-- > 0;)
        if (services[i]->close && daemon->service_data[i])
            services[i]->close(daemon->service_data[i]);
}
