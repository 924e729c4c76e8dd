/* The public collectives, each as a reduction of one vector. */
#include <stdlib.h>

#include "common/clock.h"
#include "libsharp/group/group.h"
#include "soft/protocol/reduce.h"

_Static_assert((int)SHARP_DOUBLE == REDUCE_DOUBLE && (int)SHARP_LXOR == REDUCE_LXOR &&
                   SHARP_MAX_RAILS == FRAME_MAX_RAILS,
               "the public numbers are those that travel");

enum kind {
    BARRIER,
    FAREWELL,
    BROADCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    ALLGATHER,
};

struct call {
    enum kind kind;
    const void *send;
    void *receive;
    size_t count;
    unsigned type, operation, root;
};

/* What only moves bytes is an "or" to which one rank contributes, and the others zeros. */
static struct call moving(enum kind kind, const void *send, void *receive, size_t bytes,
                          unsigned root)
{
    return (struct call){kind, send, receive, bytes, REDUCE_UINT8, REDUCE_BOR, root};
}

static int describe(const struct sharp_group_info *group, const struct call *call,
                    struct sharp_request *request, struct error *error)
{
    bool in_blocks = call->kind == REDUCE_SCATTER || call->kind == ALLGATHER;
    bool is_root = group->rank == call->root;
    size_t block, total;

    if (!reduce_find(call->type, call->operation))
        return fail(error, "type %u has no operation %u", call->type, call->operation);
    if (call->root >= group->ranks)
        return fail(error, "the root %u is not among the %u ranks", call->root, group->ranks);
    if (__builtin_mul_overflow(call->count, reduce_type_size(call->type), &block) ||
        __builtin_mul_overflow(block, in_blocks ? group->ranks : 1, &total) || total > PTRDIFF_MAX)
        return fail(error, "the count %zu is too large", call->count);
    *request = (struct sharp_request){
        .type = (uint8_t)call->type,
        .operation = (uint8_t)call->operation,
        .signature = mix_bits(mix_bits(total) ^ ((uint64_t)call->root << 8 | call->kind)),
        .total = total,
        .input = {0, total, (unsigned char *)call->send},
        .output = {0, total, call->receive},
    };
    if (call->kind == BROADCAST)
        (is_root ? &request->output : &request->input)->length = 0;
    if (call->kind == REDUCE && !is_root)
        request->output.length = 0;
    if (in_blocks) {
        struct span *own = call->kind == ALLGATHER ? &request->input : &request->output;
        *own = (struct span){group->rank * block, block, own->bytes};
    }
    if ((request->input.length && !call->send) || (request->output.length && !call->receive))
        return fail(error, "a buffer is NULL");
    if (call->kind == ALLGATHER && call->send == call->receive && total)
        request->input.bytes += request->input.start;
    return 0;
}

/* With the lock held, which it gives back. */
static enum sharp_status conclude(struct sharp_request *request, struct sharp_error *error)
{
    struct sharp_group *group = request->group;

    progress_wait(request);
    enum sharp_status status = group->delivered >= request->end ? SHARP_OK : group->status;
    request_remove(request);
    report(status, &group->failure, error);
    pthread_mutex_unlock(&group->lock);
    return status;
}

static enum sharp_status run(struct sharp_group *group, struct call call,
                             struct sharp_request **result, struct sharp_error *error)
{
    struct sharp_request local, *request = &local;
    struct error cause;

    if (result)
        *result = NULL;
    if (!group)
        return report(SHARP_ERR_INVALID, &(struct error){"there is no group"}, error);
    if (describe(&group->info, &call, &local, &cause) < 0)
        return report(SHARP_ERR_INVALID, &cause, error);
    if (result && !(request = malloc(sizeof *request)))
        return report(SHARP_ERR_NO_MEMORY, &(struct error){"out of memory"}, error);
    if (result)
        *request = local;
    pthread_mutex_lock(&group->lock);
    request_add(group, request);
    if (!result || group->status != SHARP_OK) {
        enum sharp_status status = conclude(request, error);
        if (result)
            free(request);
        return status;
    }
    progress_step(group);
    pthread_mutex_unlock(&group->lock);
    *result = request;
    return SHARP_OK;
}

int sharp_request_test(struct sharp_request *request)
{
    if (!request)
        return 1;
    struct sharp_group *group = request->group;
    pthread_mutex_lock(&group->lock);
    /* The keeper may never find the lock free. */
    if (!request_is_over(request) && !progress_step(group) && clock_steady_ms() > group->watched_ms)
        progress_listen(group, 0);
    bool is_over = request_is_over(request);
    pthread_mutex_unlock(&group->lock);
    return is_over;
}

enum sharp_status sharp_request_wait(struct sharp_request *request, struct sharp_error *error)
{
    if (!request)
        return report(SHARP_ERR_INVALID, &(struct error){"there is no request"}, error);
    pthread_mutex_lock(&request->group->lock);
    enum sharp_status status = conclude(request, error);
    free(request);
    return status;
}

void collective_farewell(struct sharp_group *group)
{
    run(group, moving(FAREWELL, NULL, NULL, 0, 0), NULL, NULL);
}

enum sharp_status sharp_barrier(struct sharp_group *group, struct sharp_request **request,
                                struct sharp_error *error)
{
    return run(group, moving(BARRIER, NULL, NULL, 0, 0), request, error);
}

enum sharp_status sharp_broadcast(struct sharp_group *group, void *buffer, size_t bytes,
                                  unsigned root, struct sharp_request **request,
                                  struct sharp_error *error)
{
    return run(group, moving(BROADCAST, buffer, buffer, bytes, root), request, error);
}

enum sharp_status sharp_reduce(struct sharp_group *group, const void *send, void *receive,
                               size_t count, enum sharp_type type, enum sharp_operation operation,
                               unsigned root, struct sharp_request **request,
                               struct sharp_error *error)
{
    return run(group, (struct call){REDUCE, send, receive, count, type, operation, root}, request,
               error);
}

enum sharp_status sharp_allreduce(struct sharp_group *group, const void *send, void *receive,
                                  size_t count, enum sharp_type type,
                                  enum sharp_operation operation, struct sharp_request **request,
                                  struct sharp_error *error)
{
    return run(group, (struct call){ALLREDUCE, send, receive, count, type, operation, 0}, request,
               error);
}

enum sharp_status sharp_reduce_scatter(struct sharp_group *group, const void *send, void *receive,
                                       size_t count, enum sharp_type type,
                                       enum sharp_operation operation,
                                       struct sharp_request **request, struct sharp_error *error)
{
    return run(group, (struct call){REDUCE_SCATTER, send, receive, count, type, operation, 0},
               request, error);
}

enum sharp_status sharp_allgather(struct sharp_group *group, const void *send, void *receive,
                                  size_t bytes, struct sharp_request **request,
                                  struct sharp_error *error)
{
    return run(group, moving(ALLGATHER, send, receive, bytes, 0), request, error);
}

size_t sharp_type_size(enum sharp_type type)
{
    return reduce_type_size(type);
}
