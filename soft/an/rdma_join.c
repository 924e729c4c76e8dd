/* Where there is an RDMA device, hosts may send their hello over the management queue pair. */
#include "common/log.h"
#include "common/rdma/node.h"
#include "soft/an/group.h"

static struct link *find_stranger(const struct an *an, const struct hello *hello)
{
    struct link *link = an->links;

    while (link &&
           (link->state != LINK_STRANGER || memcmp(link->nonce, hello->nonce, sizeof link->nonce)))
        link = link->next;
    return link;
}

static void receive(evutil_socket_t fd, short events, void *argument)
{
    struct join_port *port = argument;
    struct ud_message message;
    struct hello hello;
    struct error error;

    (void)fd;
    (void)events;
    while (ud_receive(port->ud, &message, 0, &error) > 0) {
        if (message.length != sizeof hello)
            continue;
        memcpy(&hello, message.bytes, sizeof hello);
        struct link *link = find_stranger(port->an, &hello);
        if (link)
            group_admit(link, &hello);
    }
    links_settle(port->an);
}

static int open_port(struct an *an, bool user_qkey, struct error *error)
{
    struct join_port *port = &an->join_ports[user_qkey];

    port->an = an;
    if (!(port->ud = ud_open(an->settings->rdma_device, user_qkey, error)))
        return -1;
    port->readable = event_new(an->base, ud_fd(port->ud), EV_READ | EV_PERSIST, receive, port);
    if (port->readable && event_add(port->readable, NULL) == 0)
        return 0;
    ud_close(port->ud);
    port->ud = NULL;
    return fail_memory(error);
}

int rdma_join_open(struct an *an, struct error *error)
{
    const char *device = an->settings->rdma_device;

    if (!an->settings->rdma_join || (!device && !rdma_node_has_device()))
        return 0;
    if (open_port(an, true, error) < 0) {
        if (device)
            return -1;
        log_warning("hosts will join over TCP: %s", error->text);
        return 0;
    }
    bool privileged = open_port(an, false, error) == 0;
    log_info("hosts join over %s, with the user QKey%s", ud_adapter(an->join_ports[true].ud),
             privileged ? " or the privileged one" : " only");
    return 0;
}

void rdma_join_close(struct an *an)
{
    for (size_t i = 0; i < COUNT_OF(an->join_ports); i++) {
        if (an->join_ports[i].readable)
            event_free(an->join_ports[i].readable);
        ud_close(an->join_ports[i].ud);
    }
}
