/* Inside the stand-in for libibverbs. */
#ifndef TESTS_NCCL_VERBS_H
#define TESTS_NCCL_VERBS_H

#include <infiniband/verbs.h>

/* Zeroed memory. Aborts if there is none. */
void *verbs_allocate(size_t size);

int verbs_post_send(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **refused);
int verbs_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *work, struct ibv_recv_wr **refused);
int verbs_poll(struct ibv_cq *cq, int room, struct ibv_wc *completions);

#endif
