#include "common/rdma/ud.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/rdma/verbs_port.h"

enum {
    /* Under 64 kB in all, the usual limit on locked memory. */
    RECEIVE_SLOTS = 48,
    SEND_TIMEOUT_MS = 1000,
    SPINS_BEFORE_SLEEP = 1000,
    FIRST_ORDINARY_QUEUE_PAIR = 2,
};

struct slot {
    struct ibv_grh header;
    uint8_t bytes[UD_MAX_MESSAGE];
};

struct ud {
    struct verbs_port port;
    const struct verbs_calls *verbs;
    struct ibv_pd *domain;
    struct ibv_mr *region;
    struct ibv_comp_channel *channel;
    struct ibv_cq *sent, *received;
    struct ibv_qp *queue_pair;
    struct ibv_ah *route; /* to the last peer */
    struct ud_address address, peer;
    uint32_t qkey;
    bool sending; /* the adapter still has `outgoing` */
    struct {
        struct slot slots[RECEIVE_SLOTS];
        uint8_t outgoing[UD_MAX_MESSAGE];
    } memory;
};

static int fail_call(const struct ud *ud, const char *action, int number, struct error *error)
{
    return fail(error, "cannot %s on %s: %s", action, ud->port.name, strerror(number));
}

static int create_resources(struct ud *ud, struct error *error)
{
    const struct verbs_calls *verbs = ud->verbs;
    struct ibv_context *context = ud->port.context;

    if (!(ud->domain = verbs->alloc_pd(context)) ||
        !(ud->region =
              verbs->reg_mr(ud->domain, &ud->memory, sizeof ud->memory, IBV_ACCESS_LOCAL_WRITE)))
        return fail_call(ud, "register memory (see ulimit -l)", errno, error);
    if (!(ud->channel = verbs->create_comp_channel(context)) ||
        fcntl(ud->channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
        !(ud->sent = verbs->create_cq(context, 1, NULL, NULL, 0)) ||
        !(ud->received = verbs->create_cq(context, RECEIVE_SLOTS, NULL, ud->channel, 0)))
        return fail_call(ud, "make a completion queue", errno, error);
    struct ibv_qp_init_attr wish = {
        .send_cq = ud->sent,
        .recv_cq = ud->received,
        .cap = {.max_send_wr = 1,
                .max_recv_wr = RECEIVE_SLOTS,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_UD,
        .sq_sig_all = 1,
    };
    if (!(ud->queue_pair = verbs->create_qp(ud->domain, &wish)))
        return fail_call(ud, "make a queue pair", errno, error);
    return 0;
}

static int post_slot(struct ud *ud, uint64_t index)
{
    struct ibv_sge piece = {(uintptr_t)&ud->memory.slots[index], sizeof(struct slot),
                            ud->region->lkey};
    struct ibv_recv_wr request = {.wr_id = index, .sg_list = &piece, .num_sge = 1}, *bad;

    return ibv_post_recv(ud->queue_pair, &request, &bad);
}

/* Returns 0, or an error number. */
static int make_ready(struct ud *ud)
{
    struct ibv_qp_attr state = {
        .qp_state = IBV_QPS_INIT, .port_num = ud->port.number, .qkey = ud->qkey};
    int number = ud->verbs->modify_qp(ud->queue_pair, &state,
                                      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);

    for (uint64_t i = 0; i < RECEIVE_SLOTS && !number; i++)
        number = post_slot(ud, i);
    if (!number)
        number = ibv_req_notify_cq(ud->received, 0);
    state.qp_state = IBV_QPS_RTR;
    if (!number)
        number = ud->verbs->modify_qp(ud->queue_pair, &state, IBV_QP_STATE);
    state.qp_state = IBV_QPS_RTS;
    return number ? number
                  : ud->verbs->modify_qp(ud->queue_pair, &state, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

static int find_port(struct ud *ud, const char *adapter, struct error *error)
{
    union ibv_gid gid;

    if (verbs_port_open(&ud->port, adapter, error) < 0)
        return -1;
    ud->verbs = ud->port.verbs;
    if (verbs_port_choose_gid(&ud->port, NULL, &gid) < 0)
        return fail(error, "%s has no GID; does its interface have an address?", ud->port.name);
    memcpy(ud->address.gid, gid.raw, sizeof gid.raw);
    ud->address.lid = ud->port.attributes.lid;
    return 0;
}

static int start(struct ud *ud, struct error *error)
{
    if (create_resources(ud, error) < 0)
        return -1;
    int number = make_ready(ud);
    if (number == EPERM && ud->qkey == QKEY_PRIVILEGED)
        return fail(
            error,
            "the kernel forbids this user the privileged QKey 0x%x on %s: set "
            "SHARP_USE_USER_QKEY=TRUE, or have root run `rdma system set privileged-qkey on`",
            ud->qkey, ud->port.name);
    if (number)
        return fail_call(ud, "start a queue pair", number, error);
    ud->address.queue_pair = ud->queue_pair->qp_num;
    return 0;
}

struct ud *ud_open(const char *adapter, bool user_qkey, struct error *error)
{
    struct ud *ud = calloc(1, sizeof *ud);

    if (!ud) {
        error_format(error, "out of memory");
        return NULL;
    }
    ud->qkey = user_qkey ? QKEY_USER : QKEY_PRIVILEGED;
    bool has_port = find_port(ud, adapter, error) == 0;
    if (has_port && start(ud, error) == 0)
        return ud;
    ud_close(ud);
    errno = has_port ? EIO : ENETDOWN;
    return NULL;
}

void ud_close(struct ud *ud)
{
    if (!ud)
        return;
    if (ud->queue_pair)
        ud->verbs->destroy_qp(ud->queue_pair);
    if (ud->route)
        ud->verbs->destroy_ah(ud->route);
    if (ud->received)
        ud->verbs->destroy_cq(ud->received);
    if (ud->sent)
        ud->verbs->destroy_cq(ud->sent);
    if (ud->channel)
        ud->verbs->destroy_comp_channel(ud->channel);
    if (ud->region)
        ud->verbs->dereg_mr(ud->region);
    if (ud->domain)
        ud->verbs->dealloc_pd(ud->domain);
    verbs_port_close(&ud->port);
    free(ud);
}

const struct ud_address *ud_address(const struct ud *ud)
{
    return &ud->address;
}

const char *ud_adapter(const struct ud *ud)
{
    return ud->port.name;
}

int ud_fd(const struct ud *ud)
{
    return ud->channel->fd;
}

static int route_to(struct ud *ud, const struct ud_address *to, struct error *error)
{
    struct ibv_ah_attr path = {.dlid = to->lid, .port_num = ud->port.number};

    if (ud->route && ud->peer.lid == to->lid && !memcmp(ud->peer.gid, to->gid, sizeof to->gid))
        return 0;
    if (verbs_port_is_roce(&ud->port)) {
        int index = verbs_port_choose_gid(&ud->port, to->gid, &(union ibv_gid){0});
        if (index < 0)
            return fail(error, "%s has no address of the peer's family", ud->port.name);
        path.is_global = 1;
        path.grh = (struct ibv_global_route){.sgid_index = (uint8_t)index, .hop_limit = 64};
        memcpy(path.grh.dgid.raw, to->gid, sizeof to->gid);
    }
    if (ud->route)
        ud->verbs->destroy_ah(ud->route);
    if (!(ud->route = ud->verbs->create_ah(ud->domain, &path)))
        return fail_call(ud, "find a way to the peer", errno, error);
    ud->peer = *to;
    return 0;
}

static int finish_sending(struct ud *ud, struct error *error)
{
    int64_t deadline = clock_steady_ms() + SEND_TIMEOUT_MS;
    struct ibv_wc done = {.status = IBV_WC_SUCCESS};

    for (unsigned spins = 0; ud->sending; spins++) {
        int count = ibv_poll_cq(ud->sent, 1, &done);
        if (count < 0 || (count == 0 && clock_steady_ms() > deadline))
            return fail_call(ud, "send", count < 0 ? EIO : ETIMEDOUT, error);
        ud->sending = count == 0;
        if (ud->sending && spins > SPINS_BEFORE_SLEEP)
            clock_sleep_ms(1);
    }
    if (done.status != IBV_WC_SUCCESS)
        return fail(error, "cannot send on %s: %s", ud->port.name,
                    ud->verbs->wc_status_str(done.status));
    return 0;
}

int ud_send(struct ud *ud, const struct ud_address *to, const void *bytes, size_t count,
            struct error *error)
{
    if (count > UD_MAX_MESSAGE || count > (size_t)128 << ud->port.attributes.active_mtu)
        return fail_call(ud, "send", EMSGSIZE, error);
    if (to->queue_pair < FIRST_ORDINARY_QUEUE_PAIR)
        return fail(error, "queue pair 0x%x is the fabric's own: nothing is sent to it",
                    to->queue_pair);
    if (finish_sending(ud, error) < 0 || route_to(ud, to, error) < 0)
        return -1;
    memcpy(ud->memory.outgoing, bytes, count);
    struct ibv_sge piece = {(uintptr_t)ud->memory.outgoing, (uint32_t)count, ud->region->lkey};
    struct ibv_send_wr *bad, request = {.sg_list = &piece,
                                        .num_sge = count > 0,
                                        .opcode = IBV_WR_SEND,
                                        .wr.ud = {ud->route, to->queue_pair, ud->qkey}};
    int number = ibv_post_send(ud->queue_pair, &request, &bad);
    if (number)
        return fail_call(ud, "send", number, error);
    ud->sending = true;
    return finish_sending(ud, error);
}

static int take_message(struct ud *ud, struct ud_message *message, struct error *error)
{
    struct ibv_ah_attr back = {0};
    struct ibv_wc done;
    int count = ibv_poll_cq(ud->received, 1, &done);

    if (count <= 0)
        return count < 0 ? fail_call(ud, "receive", EIO, error) : 0;
    if (done.status != IBV_WC_SUCCESS)
        return fail(error, "cannot receive on %s: %s", ud->port.name,
                    ud->verbs->wc_status_str(done.status));
    struct slot *slot = &ud->memory.slots[done.wr_id];
    message->from = (struct ud_address){.queue_pair = done.src_qp};
    if (!verbs_port_is_roce(&ud->port))
        message->from.lid = done.slid;
    else if (!ud->verbs->init_ah_from_wc(ud->port.context, ud->port.number, &done, &slot->header,
                                         &back))
        memcpy(message->from.gid, back.grh.dgid.raw, sizeof message->from.gid);
    message->length = done.byte_len - sizeof slot->header;
    memcpy(message->bytes, slot->bytes, message->length);
    int number = post_slot(ud, done.wr_id);
    return number ? fail_call(ud, "receive", number, error) : 1;
}

/* Comes before each look at the queue, so that whatever the look misses wakes the descriptor. */
static void rearm(struct ud *ud)
{
    struct ibv_cq *queue;
    void *unused;

    while (ud->verbs->get_cq_event(ud->channel, &queue, &unused) == 0) {
        ud->verbs->ack_cq_events(queue, 1);
        ibv_req_notify_cq(queue, 0);
    }
}

int ud_receive(struct ud *ud, struct ud_message *message, int timeout_ms, struct error *error)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;

    for (;;) {
        rearm(ud);
        int result = take_message(ud, message, error);
        int64_t left = deadline - clock_steady_ms();
        if (result != 0 || left <= 0)
            return result;
        if (poll(&(struct pollfd){ud_fd(ud), POLLIN, 0}, 1, (int)left) < 0 && errno != EINTR)
            return fail_call(ud, "wait", errno, error);
    }
}
