/*
 * The management queue pair: unreliable datagrams over InfiniBand or RoCE. One thread at a time.
 *
 * Only ends with the same QKey can talk, since no sender can put another's privileged key on the
 * wire. So a server opens one queue pair for each key that it may set, and publishes both.
 */
#ifndef COMMON_RDMA_UD_H
#define COMMON_RDMA_UD_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define QKEY_PRIVILEGED 0x80010000U
#define QKEY_USER 0x00010000U

enum {
    UD_MAX_MESSAGE = 1024
};

struct ud_address {
    uint8_t gid[16]; /* may be zero on InfiniBand, where the LID counts */
    uint32_t queue_pair;
    uint16_t lid; /* 0 on RoCE */
};

struct ud_message {
    struct ud_address from;
    size_t length;
    uint8_t bytes[UD_MAX_MESSAGE];
};

struct ud;

/*
 * Opens it on "mlx5_0:1", on the first active port of "mlx5_0", or with NULL on the node's first
 * active port; never on another than the one named. NULL on failure, with errno ENETDOWN if no
 * such port is up. If the kernel forbids the privileged QKey, the error names SHARP_USE_USER_QKEY.
 */
struct ud *ud_open(const char *adapter, bool user_qkey, struct error *error);
/* NULL is allowed. */
void ud_close(struct ud *ud);

const struct ud_address *ud_address(const struct ud *ud);
/* The port in use, as "mlx5_0:1". */
const char *ud_adapter(const struct ud *ud);

/* Returns once the adapter has taken it. It may still be lost. */
int ud_send(struct ud *ud, const struct ud_address *to, const void *bytes, size_t count,
            struct error *error);
/* Returns 1 with a message, 0 if none came in that time (which may be 0), or -1. */
int ud_receive(struct ud *ud, struct ud_message *message, int timeout_ms, struct error *error);
/* Becomes readable when a message comes; then call ud_receive until it returns 0. */
int ud_fd(const struct ud *ud);

/* Reads SHARP_USE_USER_QKEY; unset is false. Fails if it is neither true nor false. */
int ud_read_qkey_choice(bool *user_qkey, struct error *error);

#endif
