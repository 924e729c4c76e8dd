/*
 * What travels along a software tree, over TCP: a header, then its payload. Numbers are in the
 * sender's byte order; the greeting's magic number keeps a host of the other order out.
 */
#ifndef SOFT_PROTOCOL_FRAME_H
#define SOFT_PROTOCOL_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/rdma/ud.h"

enum {
    FRAME_MAGIC = 0x53534101, /* its last byte is the version */
    FRAME_STREAM_PAYLOAD = 128 << 10,
    FRAME_LOW_LATENCY_PAYLOAD = 8 << 10,
    FRAME_CONTROL_PAYLOAD = 512,
    /* Fragments that a host may have on their way, over all its rails. */
    FRAME_WINDOW = 8,
    FRAME_MAX_RAILS = 32,
    FRAME_MAX_RANKS = 1 << 20,
    FRAME_TREE_NAME_SIZE = 184,
    FRAME_ID_BYTES = 16,
    FRAME_PROOF_BYTES = 32,
    /* A ping goes out every second, and a peer is lost after this many without a word from it. */
    FRAME_SILENT_SECONDS = 5,
};

enum frame_kind {
    FRAME_CHALLENGE = 1, /* down: struct challenge */
    FRAME_HELLO,         /* up: struct hello */
    FRAME_WELCOME,       /* down */
    FRAME_CENSUS,        /* up, whenever it changes: struct census */
    FRAME_READY,         /* down: the root has counted every rank */
    FRAME_DATA,          /* up a contribution, down a result */
    FRAME_RESET,         /* to all: lost_rails has grown, and older data is void */
    FRAME_PING,
    FRAME_PONG,
    FRAME_CLOSE, /* to all: `flags` is an enum close_cause, and the payload a sentence */
};

enum {
    DATA_ABSENT = 1, /* the sender has nothing to add */
    DATA_FINAL = 2,  /* the result as the sender got it before a reset; it overrides the others */
};

enum close_cause {
    CLOSE_LOST,     /* this rail is gone; another may serve */
    CLOSE_FULL,     /* a node has no room for the group */
    CLOSE_MISMATCH, /* the ranks disagree */
    CLOSE_RANK,     /* a rank has left or failed */
};

struct frame {
    uint32_t length;
    uint8_t kind, type, operation, flags;
    uint32_t lost_rails;
    uint32_t signature; /* of the collective and the fragment's number: the same for all ranks */
};

struct challenge {
    uint32_t magic;
    uint8_t nonce[FRAME_ID_BYTES];
    /* Where the hello may go instead, with the privileged QKey and with the user's; or zeros. */
    struct ud_address queue_pairs[2];
};

struct hello {
    uint32_t magic, ranks;
    uint64_t node, sender; /* the switch that is addressed; the port or switch below it */
    char tree[FRAME_TREE_NAME_SIZE];
    uint8_t group[FRAME_ID_BYTES], nonce[FRAME_ID_BYTES];
    uint8_t proof[FRAME_PROOF_BYTES];
};

/* The ranks below a link. The checksum shows up a rank that is there twice. */
struct census {
    uint32_t count, lowest;
    uint64_t checksum;
};

void census_add(struct census *total, const struct census *part);
struct census census_of_rank(uint32_t rank);
bool census_is_complete(const struct census *census, uint32_t ranks);

/* A tree's name stays the same when it is rebuilt. */
void tree_name(char name[FRAME_TREE_NAME_SIZE], const char *grant, unsigned group, unsigned rail);
uint64_t mix_bits(uint64_t bits);

/* HMAC-SHA256 under the key's text. Each is false if that cannot be computed. */
bool keyed_digest(const char *key, const void *bytes, size_t count,
                  uint8_t digest[FRAME_PROOF_BYTES]);
bool hello_sign(struct hello *hello, const char *job_key);
bool hello_holds(const struct hello *hello, const char *job_key);

#endif
