/*
 * libsharp: collectives on a grant's trees, under sharp_am's driver soft.
 *
 * Every rank of a group makes the same calls in the same order. A failure after a call's arguments
 * were accepted is the whole group's, and final: leave, and join again if there is a reason to.
 */
#ifndef SLURM_SHARP_COLLECTIVES_H
#define SLURM_SHARP_COLLECTIVES_H

#include "sharp.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SHARP_MAX_RAILS 32

enum sharp_type {
    SHARP_INT8,
    SHARP_UINT8,
    SHARP_INT16,
    SHARP_UINT16,
    SHARP_INT32,
    SHARP_UINT32,
    SHARP_INT64,
    SHARP_UINT64,
    SHARP_HALF, /* IEEE 754 binary16 */
    SHARP_BFLOAT16,
    SHARP_FLOAT,
    SHARP_DOUBLE,
};

/* Integer sums wrap; a NaN wins in min and max. The last six are for integers only. */
enum sharp_operation {
    SHARP_SUM,
    SHARP_MIN,
    SHARP_MAX,
    SHARP_BAND,
    SHARP_BOR,
    SHARP_BXOR,
    SHARP_LAND,
    SHARP_LOR,
    SHARP_LXOR,
};

/* Zero it and set `size`. */
struct sharp_group_options {
    size_t size; /* sizeof(struct sharp_group_options) */
    /* With no ranks: the tasks of this srun, mpirun or torchrun that are in this host's group. */
    unsigned rank, ranks;
    /* Tells apart the job's groups that form at the same time. NULL: one name for each step. */
    const char *name;
    /* The adapters to use, as "mlx5_0:1,mlx5_1". NULL: all of the grant's. */
    const char *hcas;
    /* How long to wait for other ranks. 0: SHARP_GROUP_TIMEOUT_MS, else 300,000. */
    unsigned timeout_ms;
};

/* The library owns it, and later releases may add members at its end. */
struct sharp_group_info {
    unsigned rank, ranks;
    unsigned host_ranks; /* those that are combined on this host */
    unsigned rail_count;
    uint32_t lost_rails;   /* a bit for each rail that is lost, or was not chosen */
    size_t fragment_bytes; /* a longer message is streamed, and striped over the rails */
    uint64_t rail_fragments[SHARP_MAX_RAILS]; /* the results that each rail has brought */
    int joined_over_rdma;
};

struct sharp_group;
struct sharp_request;

/*
 * Returns once every rank has joined. The options may be NULL, and the grant may be closed
 * afterwards. On success the caller ends *group with sharp_group_leave; on failure it is NULL.
 */
SHARP_EXPORT enum sharp_status sharp_group_join(const struct sharp_grant *grant,
                                                const struct sharp_group_options *options,
                                                struct sharp_group **group,
                                                struct sharp_error *error);
/* Waits up to ten seconds for the other ranks to leave too. Frees its requests. NULL is allowed. */
SHARP_EXPORT void sharp_group_leave(struct sharp_group *group);
/* As things stand now; valid until the next call of this function, or leaving. */
SHARP_EXPORT const struct sharp_group_info *sharp_group_info(struct sharp_group *group);

/*
 * With a NULL `request` a collective returns when it is done. Otherwise it returns at once, and its
 * buffers are the library's until sharp_request_wait. `send` may be `receive`; in an allgather it
 * may instead be this rank's block of it. Counts are in elements, and for each rank.
 */
SHARP_EXPORT enum sharp_status
sharp_barrier(struct sharp_group *group, struct sharp_request **request, struct sharp_error *error);
SHARP_EXPORT enum sharp_status sharp_broadcast(struct sharp_group *group, void *buffer,
                                               size_t bytes, unsigned root,
                                               struct sharp_request **request,
                                               struct sharp_error *error);
/* Only the root's `receive` is used. */
SHARP_EXPORT enum sharp_status sharp_reduce(struct sharp_group *group, const void *send,
                                            void *receive, size_t count, enum sharp_type type,
                                            enum sharp_operation operation, unsigned root,
                                            struct sharp_request **request,
                                            struct sharp_error *error);
SHARP_EXPORT enum sharp_status sharp_allreduce(struct sharp_group *group, const void *send,
                                               void *receive, size_t count, enum sharp_type type,
                                               enum sharp_operation operation,
                                               struct sharp_request **request,
                                               struct sharp_error *error);
/* `send` has a block of `count` for each rank, and `receive` gets this rank's. */
SHARP_EXPORT enum sharp_status
sharp_reduce_scatter(struct sharp_group *group, const void *send, void *receive, size_t count,
                     enum sharp_type type, enum sharp_operation operation,
                     struct sharp_request **request, struct sharp_error *error);
/* `receive` gets each rank's `bytes`, in the order of the ranks. */
SHARP_EXPORT enum sharp_status sharp_allgather(struct sharp_group *group, const void *send,
                                               void *receive, size_t bytes,
                                               struct sharp_request **request,
                                               struct sharp_error *error);

/* Does what can be done without waiting. Not 0 once sharp_request_wait would return at once. */
SHARP_EXPORT int sharp_request_test(struct sharp_request *request);
/* Returns how the collective ended, and frees the request. */
SHARP_EXPORT enum sharp_status sharp_request_wait(struct sharp_request *request,
                                                  struct sharp_error *error);

/* In bytes; 0 for an unknown type. */
SHARP_EXPORT size_t sharp_type_size(enum sharp_type type);

#ifdef __cplusplus
}
#endif

#endif
