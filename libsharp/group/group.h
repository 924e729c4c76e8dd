/*
 * Inside libsharp: a group of ranks.
 *
 * Every collective is a reduction of one long vector, to a part of which each rank contributes and
 * a part of which it keeps. It is cut into fragments, numbered from the group's start. The ranks of
 * a host post theirs on a board in shared memory; one of them, the leader, combines them, exchanges
 * them with the trees, and puts the results on the board.
 */
#ifndef LIBSHARP_GROUP_GROUP_H
#define LIBSHARP_GROUP_GROUP_H

#include <poll.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "libsharp/grant.h"
#include "libsharp/group/rail.h"
#include "libsharp/include/slurm-sharp/collectives.h"
#include "soft/protocol/spin.h"

enum {
    /* A window of results on their way, and a window of older ones that another host may lack. */
    RESULT_SLOTS = 2 * FRAME_WINDOW,
    MAX_HOST_RANKS = 1024,
    CACHE_LINE = 64,
};

struct seat {
    alignas(CACHE_LINE) _Atomic uint64_t posted;
    atomic_bool asleep;
    struct frame offers[FRAME_WINDOW];
};

/* The payloads follow the seats, which are in the order of their ranks. */
struct board {
    _Atomic uint64_t completed;
    _Atomic uint64_t rail_fragments[FRAME_MAX_RAILS];
    _Atomic uint32_t lost_rails;
    _Atomic int status; /* why the leader has gone */
    struct error failure;
    struct frame results[RESULT_SLOTS];
    struct seat seats[];
};

/* For the leader, each other rank of the host; for those, the leader. The socket is a doorbell. */
struct mate {
    int fd; /* -1 once it has gone */
    unsigned rank, seat;
};

/* A range of bytes of the vector, and where this rank has them. */
struct span {
    size_t start, length;
    unsigned char *bytes;
};

struct sharp_request {
    struct sharp_group *group;
    uint8_t type, operation;
    uint64_t signature;
    size_t total;
    struct span input, output;
    uint64_t first, end; /* its fragments */
    struct sharp_request *prev, *next;
};

/* The leader's side of the trees. */
struct exchange {
    struct rail *rails;
    uint32_t lost;
    uint8_t live[FRAME_MAX_RAILS]; /* fragment n goes on live[n % live_count] */
    unsigned live_count;
    enum {
        EXCHANGE_FLOWING,
        EXCHANGE_RESET,    /* a rail was lost */
        EXCHANGE_AGREEING, /* on the fragment to go on from */
    } state;
    uint64_t own_start; /* its word in that */
    uint64_t sent, arrived;
    bool has_arrived[FRAME_WINDOW];
};

struct sharp_group {
    struct sharp_group_info info;
    uint8_t id[FRAME_ID_BYTES];
    int64_t timeout_ms, spin_us;
    enum sharp_status status;
    struct error failure;

    bool leads;
    int listener; /* the leader's, while the group forms */
    struct mate *mates;
    unsigned mate_count, seat;
    struct board *board;
    size_t board_bytes;
    struct exchange exchange;
    struct pollfd *watched;

    struct sharp_request *requests, *posting, *delivering;
    uint64_t issued, posted, delivered;
    const void *offered[FRAME_WINDOW]; /* the payloads of this rank's offers */
    int64_t watched_ms, second_ms, stalled_ms;
    struct spin spin;

    pthread_mutex_t lock;
    pthread_t keeper;
    int keeper_stop; /* an eventfd; -1 without a keeper */
};

/* identity.c: fills in the rank, the count of ranks, the id and the time limits. */
enum sharp_status identity_read(struct sharp_group *group, const struct sharp_grant *grant,
                                const struct sharp_group_options *options, struct error *error);

/* meet.c: the ranks of a host find each other. Failures go to group_fail. */
void meet_begin(struct sharp_group *group, const struct sharp_grant *grant);
void meet_accept(struct sharp_group *group);
/* The leader hands out the board, or says why there is none. */
void meet_conclude(struct sharp_group *group);
void meet_await_leader(struct sharp_group *group);
void meet_part(struct sharp_group *group);

/* board.c. Without a file, mapping makes one. Returns the file, or -1 with errno set. */
int board_map(struct sharp_group *group, int file);
unsigned char *board_result(const struct sharp_group *group, uint64_t fragment);
/* The seat after the last holds the host's combined offers. */
unsigned char *board_offer(const struct sharp_group *group, unsigned seat, uint64_t fragment);
/* Wakes those mates that sleep. */
void board_ring(struct sharp_group *group);
void board_hear(struct mate *mate);
/* The host's offer, if all its ranks have posted theirs. */
bool board_gather(struct sharp_group *group, uint64_t fragment, struct frame *frame,
                  const void **payload);
/* Fails the group if it needs a mate that has gone. */
void board_check_mates(struct sharp_group *group);

/* join.c: the leader's. */
void join_trees(struct sharp_group *group, const struct sharp_grant *grant, const char *hcas);
/* A frame on a rail that is not ready yet. */
void join_hear(struct rail *rail);

/* exchange.c: the leader's. */
void exchange_start(struct sharp_group *group);
void exchange_lose(struct sharp_group *group, uint32_t rails);
void exchange_read(struct sharp_group *group, struct rail *rail);
/* Returns whether a fragment was sent or has arrived. */
bool exchange_step(struct sharp_group *group);
bool exchange_is_recovering(const struct sharp_group *group);
void exchange_each_second(struct sharp_group *group);
void exchange_close(struct sharp_group *group);

/* request.c. The first two return whether they did anything. */
bool requests_post(struct sharp_group *group);
bool requests_deliver(struct sharp_group *group);
void request_add(struct sharp_group *group, struct sharp_request *request);
void request_remove(struct sharp_request *request);
bool request_is_over(const struct sharp_request *request);

/* progress.c. All but the keeper's two need the group's lock. */
bool progress_step(struct sharp_group *group);
/* Hears every rail and mate, waiting that long for one of them. */
void progress_listen(struct sharp_group *group, int wait_ms);
void progress_wait(struct sharp_request *request);
void progress_start_keeper(struct sharp_group *group);
void progress_stop_keeper(struct sharp_group *group);

/* group.c. The first failure stands; the other ranks are told. */
void group_fail(struct sharp_group *group, enum sharp_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* collectives.c: a barrier that only ranks which are leaving take part in. */
void collective_farewell(struct sharp_group *group);

#endif
