/*
 * Queue pairs between processes of one machine. A pair's number holds its process id, RDMA is a
 * copy between processes, and immediate data goes through a ring in a file.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/nccl/verbs.h"

enum {
    DEPTH = 4096,
    PAIRS_PER_PROCESS = 1024
};

struct arrival {
    uint32_t immediate, bytes;
};

struct ring {
    _Atomic unsigned written;
    struct arrival arrivals[DEPTH];
};

struct pair {
    struct ibv_qp qp;
    struct ring *in, *out;
    unsigned peer, received, posted;
    uint64_t receive_ids[DEPTH];
    struct pair *next; /* of those that receive on one completion queue */
};

struct completions {
    struct ibv_cq cq;
    unsigned read, written;
    struct ibv_wc sent[DEPTH];
    struct pair *pairs;
};

/* NULL on failure. */
static struct ring *map_ring(unsigned pair_number, int flags)
{
    char path[PATH_MAX];
    void *ring = MAP_FAILED;

    snprintf(path, sizeof path, "%s/qp%u", getenv("MOCK_RUN"), pair_number);
    int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        return NULL;
    if (ftruncate(fd, sizeof(struct ring)) == 0)
        ring = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (ring == MAP_FAILED)
        return NULL;
    return ring;
}

static bool transfer(const struct pair *pair, const struct ibv_send_wr *work, size_t bytes)
{
    pid_t peer = (pid_t)(pair->peer / PAIRS_PER_PROCESS);
    /* NOLINTBEGIN(performance-no-int-to-ptr): verbs gives addresses as numbers. */
    struct iovec here = {(void *)work->sg_list->addr, bytes};
    struct iovec there = {(void *)work->wr.rdma.remote_addr, bytes};
    /* NOLINTEND(performance-no-int-to-ptr) */

    if (work->opcode == IBV_WR_RDMA_READ)
        return process_vm_readv(peer, &here, 1, &there, 1, 0) >= 0;
    return process_vm_writev(peer, &here, 1, &there, 1, 0) >= 0;
}

static void send_one(struct pair *pair, const struct ibv_send_wr *work)
{
    struct completions *queue = (struct completions *)pair->qp.send_cq;
    struct ibv_wc done = {
        .wr_id = work->wr_id, .qp_num = pair->qp.qp_num, .opcode = IBV_WC_RDMA_WRITE};
    uint32_t bytes = 0;

    if (work->num_sge)
        bytes = work->sg_list->length;
    if (bytes && !transfer(pair, work, bytes))
        done.status = IBV_WC_RETRY_EXC_ERR;
    if (work->opcode == IBV_WR_RDMA_READ)
        done.opcode = IBV_WC_RDMA_READ;
    if (work->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
        pair->out->arrivals[pair->out->written % DEPTH] =
            (struct arrival){.immediate = work->imm_data, .bytes = bytes};
        pair->out->written++;
    }
    if (done.status || work->send_flags & IBV_SEND_SIGNALED)
        queue->sent[queue->written++ % DEPTH] = done;
}

int verbs_post_send(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **refused)
{
    (void)refused;
    for (; work; work = work->next)
        send_one((struct pair *)qp, work);
    return 0;
}

int verbs_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *work, struct ibv_recv_wr **refused)
{
    struct pair *pair = (struct pair *)qp;

    (void)refused;
    for (; work; work = work->next)
        pair->receive_ids[pair->posted++ % DEPTH] = work->wr_id;
    return 0;
}

static bool receive_one(struct pair *pair, struct ibv_wc *done)
{
    if (pair->received == pair->in->written || pair->received == pair->posted)
        return false;
    unsigned slot = pair->received++ % DEPTH;
    *done = (struct ibv_wc){.wr_id = pair->receive_ids[slot],
                            .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
                            .imm_data = pair->in->arrivals[slot].immediate,
                            .byte_len = pair->in->arrivals[slot].bytes,
                            .qp_num = pair->qp.qp_num,
                            .wc_flags = IBV_WC_WITH_IMM};
    return true;
}

int verbs_poll(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
    struct completions *queue = (struct completions *)cq;
    int count = 0;

    while (count < room && queue->read != queue->written)
        completions[count++] = queue->sent[queue->read++ % DEPTH];
    for (struct pair *pair = queue->pairs; pair; pair = pair->next)
        while (count < room && receive_one(pair, &completions[count]))
            count++;
    if (!count)
        sched_yield();
    return count;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *data,
                             struct ibv_comp_channel *channel, int vector)
{
    struct completions *queue = verbs_allocate(sizeof *queue);

    (void)channel;
    (void)vector;
    queue->cq = (struct ibv_cq){.context = context, .cq_context = data, .cqe = size};
    return &queue->cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes)
{
    static _Atomic unsigned made;
    struct completions *queue = (struct completions *)attributes->recv_cq;
    unsigned serial = made++, number = (unsigned)getpid() * PAIRS_PER_PROCESS + serial;

    if (serial >= PAIRS_PER_PROCESS) {
        errno = ENOMEM;
        return NULL;
    }
    struct ring *in = map_ring(number, O_CREAT | O_TRUNC);
    if (!in)
        return NULL;
    struct pair *pair = verbs_allocate(sizeof *pair);
    pair->qp = (struct ibv_qp){.context = domain->context,
                               .qp_context = attributes->qp_context,
                               .pd = domain,
                               .send_cq = attributes->send_cq,
                               .recv_cq = attributes->recv_cq,
                               .qp_num = number};
    pair->in = in;
    pair->next = queue->pairs;
    queue->pairs = pair;
    return &pair->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask)
{
    struct pair *pair = (struct pair *)qp;

    qp->state = attributes->qp_state;
    if (!(mask & IBV_QP_DEST_QPN))
        return 0;
    pair->peer = attributes->dest_qp_num;
    pair->out = map_ring(pair->peer, 0);
    if (!pair->out)
        return EINVAL;
    return 0;
}
