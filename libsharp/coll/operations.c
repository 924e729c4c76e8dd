/* The collectives. A blocking one is started, and then waited for. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "libsharp/coll/private.h"

_Static_assert((int)SHARP_DTYPE_DOUBLE == SHARP_DOUBLE && (int)SHARP_OP_LXOR == SHARP_LXOR,
               "the two headers number types and operations alike");

struct handle {
    struct sharp_request *request; /* NULL once it has ended */
    int status;
    bool test_returns_errors;
    struct sharp_error error;
};

/* NVIDIA's plugin for NCCL polls a request even if it was refused, so none may be left stale. */
static void clear_request(void **request)
{
    if (request)
        *request = NULL;
}

static int new_handle(const struct sharp_coll_comm *comm, void **result, struct handle **handle)
{
    if (!comm || !result)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    if (!(*handle = malloc(sizeof **handle)))
        return coll_fail(SHARP_COLL_ENOMEM, "out of memory");
    (*handle)->status = SHARP_COLL_SUCCESS;
    (*handle)->test_returns_errors = comm->test_returns_errors;
    return SHARP_COLL_SUCCESS;
}

static int hand_over(struct handle *handle, enum sharp_status started, void **result)
{
    int status = coll_status(started, &handle->error);

    if (status)
        free(handle);
    *result = status ? NULL : handle;
    return status;
}

static int check_buffer(const struct sharp_coll_data_desc *buffer, size_t count, size_t size)
{
    if (buffer->type != SHARP_DATA_BUFFER || buffer->mem_type != SHARP_MEM_TYPE_HOST)
        return coll_fail(SHARP_COLL_ENOT_SUPP, "only plain buffers in host memory are supported");
    if (size && count > buffer->buffer.length / size)
        return coll_fail(SHARP_COLL_EINVAL, "a buffer is too short");
    return SHARP_COLL_SUCCESS;
}

static int check_reduction(const struct sharp_coll_reduce_spec *spec, size_t blocks)
{
    if (!spec)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    size_t size = sharp_type_size((enum sharp_type)spec->dtype);
    if (!size || spec->op > SHARP_OP_LXOR)
        return coll_fail(SHARP_COLL_ENOT_SUPP, "the type or the operation is not supported");
    int status = check_buffer(&spec->sbuf_desc, spec->length, size * blocks);
    return status ? status : check_buffer(&spec->rbuf_desc, spec->length, size);
}

int sharp_coll_do_barrier_nb(struct sharp_coll_comm *comm, void **request)
{
    struct handle *handle;

    clear_request(request);
    int status = new_handle(comm, request, &handle);
    if (status)
        return status;
    return hand_over(handle, sharp_barrier(comm->group, &handle->request, &handle->error), request);
}

int sharp_coll_do_bcast_nb(struct sharp_coll_comm *comm, struct sharp_coll_bcast_spec *spec,
                           void **request)
{
    struct handle *handle;

    clear_request(request);
    if (!spec)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    int status = check_buffer(&spec->buf_desc, spec->size, 1);
    if (status || (status = new_handle(comm, request, &handle)))
        return status;
    return hand_over(handle,
                     sharp_broadcast(comm->group, spec->buf_desc.buffer.ptr, spec->size,
                                     (unsigned)spec->root, &handle->request, &handle->error),
                     request);
}

static int start_reduction(struct sharp_coll_comm *comm, const struct sharp_coll_reduce_spec *spec,
                           bool scatters, void **request)
{
    struct handle *handle;

    clear_request(request);
    int status = check_reduction(spec, scatters && comm ? comm->ranks : 1);
    if (!status && scatters && spec->offset)
        status = coll_fail(SHARP_COLL_ENOT_SUPP, "only the offset 0 is supported");
    if (status || (status = new_handle(comm, request, &handle)))
        return status;
    enum sharp_status started = (scatters ? sharp_reduce_scatter : sharp_allreduce)(
        comm->group, spec->sbuf_desc.buffer.ptr, spec->rbuf_desc.buffer.ptr, spec->length,
        (enum sharp_type)spec->dtype, (enum sharp_operation)spec->op, &handle->request,
        &handle->error);
    return hand_over(handle, started, request);
}

int sharp_coll_do_allreduce_nb(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec,
                               void **request)
{
    return start_reduction(comm, spec, false, request);
}

int sharp_coll_do_reduce_scatter_nb(struct sharp_coll_comm *comm,
                                    struct sharp_coll_reduce_spec *spec, void **request)
{
    return start_reduction(comm, spec, true, request);
}

int sharp_coll_do_allgather_nb(struct sharp_coll_comm *comm, struct sharp_coll_gather_spec *spec,
                               void **request)
{
    struct handle *handle;

    clear_request(request);
    if (!comm || !spec)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    size_t bytes = spec->sbuf_desc.buffer.length;
    int status = spec->offset ? coll_fail(SHARP_COLL_ENOT_SUPP, "only the offset 0 is supported")
                              : check_buffer(&spec->sbuf_desc, bytes, 1);
    if (status || (status = check_buffer(&spec->rbuf_desc, bytes, comm->ranks)) ||
        (status = new_handle(comm, request, &handle)))
        return status;
    return hand_over(handle,
                     sharp_allgather(comm->group, spec->sbuf_desc.buffer.ptr,
                                     spec->rbuf_desc.buffer.ptr, bytes, &handle->request,
                                     &handle->error),
                     request);
}

static int conclude(struct handle *handle)
{
    if (handle->request)
        handle->status =
            coll_status(sharp_request_wait(handle->request, &handle->error), &handle->error);
    handle->request = NULL;
    return handle->status;
}

static _Noreturn void abort_for(const char *event, const char *cause)
{
    fprintf(stderr, "libsharp_coll: %s: %s\n", event, cause);
    abort();
}

int sharp_coll_req_test(void *request)
{
    struct handle *handle = request;

    /* A caller that has ignored a refusal would hang on 0, and take anything else for a result. */
    if (!handle)
        abort_for("the caller waits for a collective that was refused", coll_last_failure());
    if (!sharp_request_test(handle->request)) {
        sched_yield(); /* the caller spins, perhaps on the processor that the nodes need */
        return 0;
    }
    if (conclude(handle) && !handle->test_returns_errors)
        abort_for("a collective has failed", handle->error.message);
    return handle->status ? handle->status : 1;
}

int sharp_coll_req_free(void *request)
{
    if (!request)
        return coll_fail(SHARP_COLL_EINVAL, "there is no request: the collective was refused");
    int status = conclude(request);
    free(request);
    return status;
}

static int await(int started, void **request)
{
    return started ? started : sharp_coll_req_free(*request);
}

int sharp_coll_do_barrier(struct sharp_coll_comm *comm)
{
    void *request = NULL;

    return await(sharp_coll_do_barrier_nb(comm, &request), &request);
}

int sharp_coll_do_bcast(struct sharp_coll_comm *comm, struct sharp_coll_bcast_spec *spec)
{
    void *request = NULL;

    return await(sharp_coll_do_bcast_nb(comm, spec, &request), &request);
}

int sharp_coll_do_allreduce(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec)
{
    void *request = NULL;

    return await(sharp_coll_do_allreduce_nb(comm, spec, &request), &request);
}

int sharp_coll_do_reduce_scatter(struct sharp_coll_comm *comm, struct sharp_coll_reduce_spec *spec)
{
    void *request = NULL;

    return await(sharp_coll_do_reduce_scatter_nb(comm, spec, &request), &request);
}

int sharp_coll_do_allgather(struct sharp_coll_comm *comm, struct sharp_coll_gather_spec *spec)
{
    void *request = NULL;

    return await(sharp_coll_do_allgather_nb(comm, spec, &request), &request);
}
