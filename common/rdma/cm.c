/*
 * The service record over rdmacm. It travels in the reply to a datagram service's look-up, so
 * neither end needs a queue pair, a QKey or any state.
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/rdma/loader.h"
#include "common/rdma/node.h"
#include "common/rdma/service_record.h"
#include "common/wire/address.h"

enum {
    BACKLOG = 4096,
    ANSWERS_AT_ONCE = 64,
};

struct endpoint {
    const struct cm_calls *cm;
    struct rdma_event_channel *channel;
    struct rdma_cm_id *id;
};

struct record {
    char name[16];
    char address[SERVICE_ADDRESS_SIZE];
};

struct cm_server {
    struct endpoint endpoint;
    struct record record;
};

static int endpoint_open(struct endpoint *end, struct error *error)
{
    *end = (struct endpoint){0};
    if (!rdma_node_has_device())
        return fail(error, "this host has no RDMA device");
    if (!(end->cm = load_cm(error)))
        return -1;
    if (!(end->channel = end->cm->create_event_channel()) ||
        fcntl(end->channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
        end->cm->create_id(end->channel, &end->id, NULL, RDMA_PS_UDP) < 0)
        return fail(error, "cannot use /dev/infiniband/rdma_cm: %s", strerror(errno));
    return 0;
}

static void endpoint_close(struct endpoint *end)
{
    if (end->id)
        end->cm->destroy_id(end->id);
    if (end->channel)
        end->cm->destroy_event_channel(end->channel);
}

/* Fills in the record, unless that is NULL, from the event. */
static int await(struct endpoint *end, enum rdma_cm_event_type wanted, int64_t deadline,
                 struct record *record, struct error *error)
{
    struct rdma_cm_event *event;

    while (end->cm->get_cm_event(end->channel, &event) < 0) {
        int64_t left = deadline - clock_steady_ms();
        if (errno != EAGAIN && errno != EINTR)
            return fail(error, "%s", strerror(errno));
        if (left <= 0)
            return fail(error, "no answer");
        poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, (int)left);
    }
    enum rdma_cm_event_type type = event->event;
    if (type == wanted && record && event->param.ud.private_data_len >= sizeof *record)
        memcpy(record, event->param.ud.private_data, sizeof *record);
    end->cm->ack_cm_event(event);
    return type == wanted ? 0 : fail(error, "%s", end->cm->event_str(type));
}

static int request(struct endpoint *end, struct sockaddr *peer, int timeout_ms, char *address,
                   struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    struct record record = {0};

    if (end->cm->resolve_addr(end->id, NULL, peer, timeout_ms) < 0 ||
        await(end, RDMA_CM_EVENT_ADDR_RESOLVED, deadline, NULL, error) < 0 ||
        end->cm->resolve_route(end->id, timeout_ms) < 0 ||
        await(end, RDMA_CM_EVENT_ROUTE_RESOLVED, deadline, NULL, error) < 0) {
        error_format(error, "no RDMA device leads there");
        return CM_NO_DEVICE;
    }
    if (end->cm->connect(end->id, &(struct rdma_conn_param){0}) < 0)
        return fail(error, "%s", strerror(errno));
    if (await(end, RDMA_CM_EVENT_ESTABLISHED, deadline, &record, error) < 0)
        return fail(error, "%s; does sharp_am run, with rdma_sr_enable?", error->text);
    if (memcmp(record.name, SERVICE_NAME, sizeof SERVICE_NAME))
        return fail(error, "another service answers there");
    return service_address_read(record.address, sizeof record.address, address, error);
}

int cm_find(const char *daemon, char address[SERVICE_ADDRESS_SIZE], int timeout_ms,
            struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    struct addrinfo *found = NULL;
    struct address where;
    int result = CM_NO_DEVICE;

    error_format(error, "no RDMA device leads there");
    if (!rdma_node_has_device() || address_parse(daemon, &where, error) < 0 || where.is_unix ||
        getaddrinfo(where.host, where.port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found))
        return CM_NO_DEVICE;
    for (const struct addrinfo *at = found; at && result == CM_NO_DEVICE; at = at->ai_next) {
        int64_t left = deadline - clock_steady_ms();
        struct endpoint end;
        if (endpoint_open(&end, error) == 0)
            result = request(&end, at->ai_addr, left > 1 ? (int)left : 1, address, error);
        endpoint_close(&end);
    }
    freeaddrinfo(found);
    return result;
}

/* Bound to IPv6's wildcard, it takes IPv4 too unless told not to. */
static int listen_on(struct endpoint *end, const char *host, int family, unsigned port,
                     struct error *error)
{
    struct addrinfo *found, hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_DGRAM};
    int only_ipv6 = family == AF_INET6;
    char service[16];

    hints.ai_family = family == AF_UNSPEC && !host ? AF_INET6 : family;
    snprintf(service, sizeof service, "%u", port);
    int problem = getaddrinfo(host, service, &hints, &found);
    if (problem)
        return fail(error, "cannot find %s: %s", host ? host : "this host", gai_strerror(problem));
    end->cm->set_option(end->id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only_ipv6,
                        sizeof only_ipv6);
    if (end->cm->bind_addr(end->id, found->ai_addr) < 0 || end->cm->listen(end->id, BACKLOG) < 0)
        problem = errno;
    freeaddrinfo(found);
    return problem ? fail(error, "cannot listen on RDMA port %u: %s", port, strerror(problem)) : 0;
}

struct cm_server *cm_server_open(const char *host, int family, unsigned port, const char *address,
                                 struct error *error)
{
    struct cm_server *server = calloc(1, sizeof *server);

    if (!server) {
        error_format(error, "out of memory");
        return NULL;
    }
    memcpy(server->record.name, SERVICE_NAME, sizeof SERVICE_NAME);
    if (service_address_read(address, strlen(address) + 1, server->record.address, error) == 0 &&
        endpoint_open(&server->endpoint, error) == 0 &&
        listen_on(&server->endpoint, host, family, port, error) == 0)
        return server;
    cm_server_close(server);
    return NULL;
}

int cm_server_fd(const struct cm_server *server)
{
    return server->endpoint.channel->fd;
}

unsigned cm_server_answer(struct cm_server *server)
{
    const struct endpoint *end = &server->endpoint;
    struct rdma_conn_param reply = {.private_data = &server->record,
                                    .private_data_len = sizeof server->record};
    struct rdma_cm_event *event;
    unsigned answered = 0;

    for (int i = 0; i < ANSWERS_AT_ONCE && end->cm->get_cm_event(end->channel, &event) == 0; i++) {
        struct rdma_cm_id *asker = event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : NULL;
        answered += asker && end->cm->accept(asker, &reply) == 0;
        end->cm->ack_cm_event(event);
        if (asker)
            end->cm->destroy_id(asker);
    }
    return answered;
}

void cm_server_close(struct cm_server *server)
{
    if (server)
        endpoint_close(&server->endpoint);
    free(server);
}
