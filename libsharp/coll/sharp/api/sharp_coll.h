/*
 * slurm-sharp's libsharp_coll: the calls that UCC's SHARP transport makes, on software aggregation
 * nodes. The names are those in UCC's source; values and layouts are our own, so a program must be
 * compiled against this header. It is no part of NVIDIA's SHARP, and cannot drive a switch.
 */
#ifndef SLURM_SHARP_API_SHARP_COLL_H
#define SLURM_SHARP_API_SHARP_COLL_H

#include <stddef.h>
#include <stdint.h>

#include "version.h"

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* What the calls return, unless they say otherwise. */
enum sharp_coll_status {
    SHARP_COLL_SUCCESS = 0,
    SHARP_COLL_ERROR = -1,
    SHARP_COLL_ENOT_SUPP = -2,
    SHARP_COLL_ENOMEM = -3,
    SHARP_COLL_EINVAL = -4,
    SHARP_COLL_ENO_RESOURCE = -5,
};

/* UCC also indexes a table of its own with these, so they must stay small. */
enum sharp_datatype {
    SHARP_DTYPE_INT8,
    SHARP_DTYPE_UINT8,
    SHARP_DTYPE_SHORT,
    SHARP_DTYPE_UNSIGNED_SHORT,
    SHARP_DTYPE_INT,
    SHARP_DTYPE_UNSIGNED,
    SHARP_DTYPE_LONG,
    SHARP_DTYPE_UNSIGNED_LONG,
    SHARP_DTYPE_FLOAT_SHORT,
    SHARP_DTYPE_BFLOAT16,
    SHARP_DTYPE_FLOAT,
    SHARP_DTYPE_DOUBLE,
    SHARP_DTYPE_NULL,
};

enum sharp_reduce_op {
    SHARP_OP_SUM,
    SHARP_OP_MIN,
    SHARP_OP_MAX,
    SHARP_OP_BAND,
    SHARP_OP_BOR,
    SHARP_OP_BXOR,
    SHARP_OP_LAND,
    SHARP_OP_LOR,
    SHARP_OP_LXOR,
    SHARP_OP_MINLOC, /* not supported */
    SHARP_OP_MAXLOC, /* not supported */
    SHARP_OP_NULL,
};

enum sharp_data_memory_type {
    SHARP_MEM_TYPE_HOST,
    SHARP_MEM_TYPE_CUDA, /* not supported */
    SHARP_MEM_TYPE_LAST,
};

enum {
    SHARP_DATA_BUFFER = 0,
    SHARP_AGGREGATION_NONE = 0,
    SHARP_FEATURE_SAT = 1,
};

/* Flags of struct sharp_coll_config. */
enum {
    SHARP_COLL_HIDE_ERRORS = 1,                       /* always so: see sharp_coll_strerror */
    SHARP_COLL_DISABLE_LAZY_GROUP_RESOURCE_ALLOC = 2, /* always so */
    SHARP_COLL_TEST_RETURNS_ERRORS = 4,               /* our own: see sharp_coll_req_test */
};

struct sharp_coll_context;
struct sharp_coll_comm;

struct sharp_coll_config {
    const char *ib_dev_list; /* as "mlx5_0:1,mlx5_1:1"; NULL or "" is all of the grant's */
    int user_progress_num_polls;
    int flags;
};

/* The caller's own collectives. Each returns a negative number on failure. */
struct sharp_coll_oob_colls {
    int (*barrier)(void *oob_ctx);
    int (*bcast)(void *oob_ctx, void *buffer, int bytes, int root);
    int (*gather)(void *oob_ctx, int root, void *send, void *receive, int bytes);
};

struct sharp_coll_init_spec {
    uint64_t job_id;
    int world_rank, world_size, world_local_rank, group_channel_idx;
    int enable_thread_support;
    int (*progress_func)(void);
    void *oob_ctx;
    struct sharp_coll_config config;
    struct sharp_coll_oob_colls oob_colls;
};

struct sharp_coll_comm_init_spec {
    int rank, size;
    void *oob_ctx;
    const uint32_t *group_world_ranks;
};

struct sharp_coll_caps {
    struct {
        uint64_t dtypes; /* a bit for each enum sharp_datatype */
        uint64_t feature_mask;
    } support_mask;
};

struct sharp_coll_data_desc {
    int type;
    enum sharp_data_memory_type mem_type;
    struct {
        void *ptr;
        size_t length; /* in bytes */
        void *mem_handle;
    } buffer;
};

/* `length` is in elements: of a reduce-scatter, those that each rank gets. */
struct sharp_coll_reduce_spec {
    struct sharp_coll_data_desc sbuf_desc, rbuf_desc;
    enum sharp_datatype dtype;
    enum sharp_reduce_op op;
    size_t length;
    size_t offset; /* of a reduce-scatter; only 0 is supported */
    int aggr_mode;
};

struct sharp_coll_bcast_spec {
    int root;
    struct sharp_coll_data_desc buf_desc;
    size_t size; /* in bytes */
};

/* Each rank gives all of its send buffer. */
struct sharp_coll_gather_spec {
    struct sharp_coll_data_desc sbuf_desc, rbuf_desc;
    enum sharp_datatype dtype;
    size_t offset; /* only 0 is supported */
    size_t size;   /* not read: programs built before it was added pass a shorter struct */
};

extern const struct sharp_coll_config sharp_coll_default_config;

/* Opens the job's grant. It succeeds on every rank, or on none. */
int sharp_coll_init(struct sharp_coll_init_spec *spec, struct sharp_coll_context **context);
int sharp_coll_finalize(struct sharp_coll_context *context);
int sharp_coll_caps_query(struct sharp_coll_context *context, struct sharp_coll_caps *caps);
/* Has nothing to do: sharp_coll_req_test and a thread of the library move collectives on. */
int sharp_coll_progress(struct sharp_coll_context *context);

int sharp_coll_comm_init(struct sharp_coll_context *context, struct sharp_coll_comm_init_spec *spec,
                         struct sharp_coll_comm **comm);
int sharp_coll_comm_destroy(struct sharp_coll_comm *comm);

/* Data goes through sockets, so any host memory will do, registered or not. Other is refused. */
int sharp_coll_reg_mr(struct sharp_coll_context *context, void *buffer, size_t bytes, void **mr);
int sharp_coll_dereg_mr(struct sharp_coll_context *context, void *mr);

int sharp_coll_do_barrier(struct sharp_coll_comm *comm);
int sharp_coll_do_bcast(struct sharp_coll_comm *comm, struct sharp_coll_bcast_spec *spec);
int sharp_coll_do_allreduce(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec);
int sharp_coll_do_reduce_scatter(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec);
int sharp_coll_do_allgather(struct sharp_coll_comm *comm, struct sharp_coll_gather_spec *spec);

/* A call that fails sets *request to NULL. */
int sharp_coll_do_barrier_nb(struct sharp_coll_comm *comm, void **request);
int sharp_coll_do_bcast_nb(struct sharp_coll_comm *comm, struct sharp_coll_bcast_spec *spec,
                           void **request);
int sharp_coll_do_allreduce_nb(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec,
                               void **request);
int sharp_coll_do_reduce_scatter_nb(struct sharp_coll_comm *comm,
                                    struct sharp_coll_reduce_spec *spec, void **request);
int sharp_coll_do_allgather_nb(struct sharp_coll_comm *comm, struct sharp_coll_gather_spec *spec,
                               void **request);

/*
 * 0 while the collective is under way, then 1. UCC takes anything but 0 for success, so a
 * collective that has failed prints why and aborts the process, rather than pass for a result. With
 * SHARP_COLL_TEST_RETURNS_ERRORS it returns the negative status instead. For NULL, the request of a
 * collective that was refused, it always aborts.
 */
int sharp_coll_req_test(void *request);
/* Waits for the collective if it is still under way, and returns how it ended. NULL is invalid. */
int sharp_coll_req_free(void *request);

/* For this thread's last failure the text has the cause; it is valid until the next one. */
const char *sharp_coll_strerror(int status);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
