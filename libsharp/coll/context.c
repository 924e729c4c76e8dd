/* A context is a grant, and a communicator a group. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libsharp/coll/private.h"

struct sharp_coll_context {
    struct sharp_grant *grant;
    struct sharp_coll_oob_colls oob;
    char *devices;
    int flags;
};

const struct sharp_coll_config sharp_coll_default_config = {0};

static _Thread_local struct {
    int status;
    struct sharp_error error;
} last_failure;

void coll_remember(enum sharp_coll_status status, const char *text)
{
    snprintf(last_failure.error.message, sizeof last_failure.error.message, "%s", text);
    last_failure.status = status;
}

const char *coll_last_failure(void)
{
    if (!last_failure.status)
        return "no call has failed in this thread";
    return last_failure.error.message;
}

int coll_status(enum sharp_status status, const struct sharp_error *error)
{
    switch (status) {
    case SHARP_OK:
        return SHARP_COLL_SUCCESS;
    case SHARP_ERR_INVALID:
    case SHARP_ERR_MISMATCH:
        return coll_fail(SHARP_COLL_EINVAL, error->message);
    case SHARP_ERR_NO_MEMORY:
        return coll_fail(SHARP_COLL_ENOMEM, error->message);
    case SHARP_ERR_UNSUPPORTED:
        return coll_fail(SHARP_COLL_ENOT_SUPP, error->message);
    case SHARP_ERR_NO_GRANT:
    case SHARP_ERR_NO_RESOURCE:
        return coll_fail(SHARP_COLL_ENO_RESOURCE, error->message);
    default:
        return coll_fail(SHARP_COLL_ERROR, error->message);
    }
}

const char *sharp_coll_strerror(int status)
{
    static const char *const texts[] = {"success",       "failure",          "not supported",
                                        "out of memory", "invalid argument", "no resource"};

    if (status && status == last_failure.status)
        return last_failure.error.message;
    return status <= 0 && status >= SHARP_COLL_ENO_RESOURCE ? texts[-status] : "unknown status";
}

/* A caller falls back to something else when we fail, which works only if all its ranks do. */
static int agree(const struct sharp_coll_oob_colls *oob, void *oob_ctx, int rank, int size,
                 int status)
{
    char failed = (char)(status != SHARP_COLL_SUCCESS), *all = calloc((size_t)size, 1);

    if (!all)
        return coll_fail(SHARP_COLL_ENOMEM, "out of memory");
    bool heard = oob->gather(oob_ctx, 0, &failed, all, 1) >= 0;
    if (rank == 0)
        failed = (char)(!heard || memchr(all, 1, (size_t)size));
    free(all);
    if (oob->bcast(oob_ctx, &failed, 1, 0) < 0 || !heard)
        return coll_fail(SHARP_COLL_ERROR, "the caller's own collective has failed");
    return failed && !status ? coll_fail(SHARP_COLL_ENO_RESOURCE, "another rank has failed")
                             : status;
}

static int open_context(const struct sharp_coll_init_spec *spec, struct sharp_coll_context *context)
{
    const char *devices = spec->config.ib_dev_list;
    struct sharp_error error;

    if (!context || (devices && !(context->devices = strdup(devices))))
        return coll_fail(SHARP_COLL_ENOMEM, "out of memory");
    context->oob = spec->oob_colls;
    context->flags = spec->config.flags;
    int status = coll_status(sharp_grant_open(NULL, &context->grant, &error), &error);
    if (!status && strcmp(sharp_grant_info(context->grant)->driver, "soft"))
        return coll_fail(SHARP_COLL_ENOT_SUPP,
                         "this libsharp_coll is slurm-sharp's, and works only with driver soft");
    return status;
}

int sharp_coll_init(struct sharp_coll_init_spec *spec, struct sharp_coll_context **result)
{
    if (!spec || !result || !spec->oob_colls.bcast || !spec->oob_colls.gather ||
        spec->world_rank < 0 || spec->world_rank >= spec->world_size)
        return coll_fail(SHARP_COLL_EINVAL, "give a rank, a size, and the bcast and gather calls");
    struct sharp_coll_context *context = calloc(1, sizeof *context);
    int status = agree(&spec->oob_colls, spec->oob_ctx, spec->world_rank, spec->world_size,
                       open_context(spec, context));
    if (status)
        sharp_coll_finalize(context);
    *result = status ? NULL : context;
    return status;
}

int sharp_coll_finalize(struct sharp_coll_context *context)
{
    if (context) {
        sharp_grant_close(context->grant);
        free(context->devices);
        free(context);
    }
    return SHARP_COLL_SUCCESS;
}

int sharp_coll_caps_query(struct sharp_coll_context *context, struct sharp_coll_caps *caps)
{
    if (!context || !caps)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    caps->support_mask.dtypes = (1U << SHARP_DTYPE_NULL) - 1;
    caps->support_mask.feature_mask =
        sharp_grant_info(context->grant)->type == SHARP_TREE_STREAMING ? SHARP_FEATURE_SAT : 0;
    return SHARP_COLL_SUCCESS;
}

int sharp_coll_progress(struct sharp_coll_context *context)
{
    (void)context;
    return 0;
}

static int join(struct sharp_coll_context *context, const struct sharp_coll_comm_init_spec *spec,
                struct sharp_coll_comm *comm)
{
    uint64_t token = 0;
    char name[32];
    struct sharp_group_options options = {.size = sizeof options,
                                          .rank = (unsigned)spec->rank,
                                          .ranks = (unsigned)spec->size,
                                          .name = name,
                                          .hcas = context->devices};
    struct sharp_error error;

    if (spec->rank == 0 && getrandom(&token, sizeof token, 0) < 0)
        token = 0;
    if (context->oob.bcast(spec->oob_ctx, &token, sizeof token, 0) < 0 || !token)
        return coll_fail(SHARP_COLL_ERROR, "the ranks could not agree on a name for their group");
    if (!comm)
        return coll_fail(SHARP_COLL_ENOMEM, "out of memory");
    snprintf(name, sizeof name, "coll %" PRIx64, token);
    comm->ranks = options.ranks;
    comm->test_returns_errors = context->flags & SHARP_COLL_TEST_RETURNS_ERRORS;
    return coll_status(sharp_group_join(context->grant, &options, &comm->group, &error), &error);
}

/* The index of this host's block under groups=N. */
static int own_block(const struct sharp_grant *grant)
{
    const struct sharp_tree_info *tree;

    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++)
        if (tree->hca)
            return (int)tree->group;
    return -1;
}

/* Ranks on different trees would wait for each other until they time out. */
static int check_block(struct sharp_coll_context *context,
                       const struct sharp_coll_comm_init_spec *spec)
{
    int block = own_block(context->grant);
    char own[128] = "", first[sizeof own];

    /* Each component of a heterogeneous job has a grant of its own. */
    snprintf(own, sizeof own, "%d %s", block, sharp_grant_info(context->grant)->id);
    memcpy(first, own, sizeof own);
    bool shared = context->oob.bcast(spec->oob_ctx, first, sizeof first, 0) >= 0 && block >= 0 &&
                  !memcmp(own, first, sizeof own);
    int status = shared ? SHARP_COLL_SUCCESS
                        : coll_fail(SHARP_COLL_ENO_RESOURCE, "no tree joins these ranks' hosts");

    return agree(&context->oob, spec->oob_ctx, spec->rank, spec->size, status);
}

int sharp_coll_comm_init(struct sharp_coll_context *context, struct sharp_coll_comm_init_spec *spec,
                         struct sharp_coll_comm **result)
{
    if (!context || !spec || !result || spec->rank < 0 || spec->rank >= spec->size)
        return coll_fail(SHARP_COLL_EINVAL, "give a context, a rank and a size");
    *result = NULL;
    int status = check_block(context, spec);
    if (status)
        return status;
    struct sharp_coll_comm *comm = calloc(1, sizeof *comm);
    status = agree(&context->oob, spec->oob_ctx, spec->rank, spec->size, join(context, spec, comm));
    if (status)
        sharp_coll_comm_destroy(comm);
    else
        *result = comm;
    return status;
}

int sharp_coll_comm_destroy(struct sharp_coll_comm *comm)
{
    if (comm)
        sharp_group_leave(comm->group);
    free(comm);
    return SHARP_COLL_SUCCESS;
}

/* A GPU's memory has addresses in the process, but the processor cannot read it. */
static bool is_unreadable(void *buffer)
{
    char byte;
    struct iovec to = {.iov_base = &byte, .iov_len = 1};
    struct iovec from = {.iov_base = buffer, .iov_len = 1};

    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

int sharp_coll_reg_mr(struct sharp_coll_context *context, void *buffer, size_t bytes, void **mr)
{
    if (!context || !mr)
        return coll_fail(SHARP_COLL_EINVAL, "an argument is NULL");
    /* NVIDIA's plugin for NCCL heeds a refusal here, but not that of a collective. */
    if (bytes && is_unreadable(buffer))
        return coll_fail(SHARP_COLL_ENOT_SUPP, "only host memory is supported");
    *mr = buffer;
    return SHARP_COLL_SUCCESS;
}

int sharp_coll_dereg_mr(struct sharp_coll_context *context, void *mr)
{
    (void)context;
    (void)mr;
    return SHARP_COLL_SUCCESS;
}
