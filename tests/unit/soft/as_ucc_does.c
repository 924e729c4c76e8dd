/* Run under srun --mpi=pmix: uses libsharp_coll in the way that UCC does. */
#include <string.h>

#include "libsharp/coll/sharp/api/sharp.h"
#include "tests/unit/soft/mpi_common.h"

enum {
    MAX_RANKS = 16
};

static int oob_bcast(void *context, void *buffer, int bytes, int root)
{
    return -MPI_Bcast(buffer, bytes, MPI_BYTE, root, *(MPI_Comm *)context);
}

static int oob_gather(void *context, int root, void *send, void *receive, int bytes)
{
    return -MPI_Gather(send, bytes, MPI_BYTE, receive, bytes, MPI_BYTE, root, *(MPI_Comm *)context);
}

static struct sharp_coll_data_desc ints(int *values, int count)
{
    return (struct sharp_coll_data_desc){
        SHARP_DATA_BUFFER, SHARP_MEM_TYPE_HOST, {values, count * sizeof *values, NULL}};
}

static void finish(int started, void **request)
{
    require(started == SHARP_COLL_SUCCESS, sharp_coll_strerror(started));
    while (!sharp_coll_req_test(*request))
        continue;
    sharp_coll_req_free(*request);
}

static void use(struct sharp_coll_comm *comm, int rank, int size)
{
    int mine[MAX_RANKS], got[MAX_RANKS], triangle = size * (size - 1) / 2;
    struct sharp_coll_reduce_spec reduce = {.sbuf_desc = ints(mine, size),
                                            .rbuf_desc = ints(got, size),
                                            .dtype = SHARP_DTYPE_INT,
                                            .op = SHARP_OP_SUM,
                                            .length = (size_t)size};
    struct sharp_coll_gather_spec gather = {ints(mine, 1), ints(got, size), SHARP_DTYPE_INT8, 0};
    struct sharp_coll_bcast_spec bcast = {1, ints(mine, 1), sizeof *mine};
    void *request;

    for (int i = 0; i < MAX_RANKS; i++)
        mine[i] = rank + 100 * i;
    finish(sharp_coll_do_barrier_nb(comm, &request), &request);
    finish(sharp_coll_do_allreduce_nb(comm, &reduce, &request), &request);
    require(got[0] == triangle && got[1] == triangle + 100 * size, "allreduce");
    reduce.length = 1;
    finish(sharp_coll_do_reduce_scatter_nb(comm, &reduce, &request), &request);
    require(got[0] == triangle + 100 * size * rank, "reduce-scatter");
    require(!sharp_coll_do_allgather(comm, &gather) && got[size - 1] == size - 1, "allgather");
    require(!sharp_coll_do_bcast(comm, &bcast) && mine[0] == 1, "bcast");
    reduce.op = SHARP_OP_MAXLOC;
    require(sharp_coll_do_allreduce(comm, &reduce) == SHARP_COLL_ENOT_SUPP, "maxloc");
}

/* With an argument, the ranks disagree about a collective. */
int main(int argc, char **argv)
{
    struct sharp_coll_init_spec init = {.config = sharp_coll_default_config,
                                        .oob_colls = {NULL, oob_bcast, oob_gather}};
    struct sharp_coll_comm_init_spec half = {0};
    struct sharp_coll_context *context;
    struct sharp_coll_comm *comm;
    MPI_Comm world = MPI_COMM_WORLD, halves;
    void *request;

    MPI_Init(&argc, &argv);
    init.oob_ctx = &world;
    MPI_Comm_rank(world, &init.world_rank);
    MPI_Comm_size(world, &init.world_size);
    int status = sharp_coll_init(&init, &context);
    if (status) {
        printf("no SHARP: %s\n", sharp_coll_strerror(status));
        return MPI_Finalize();
    }
    MPI_Comm_split(world, init.world_rank % 2, 0, &halves);
    half.oob_ctx = &halves;
    MPI_Comm_rank(halves, &half.rank);
    MPI_Comm_size(halves, &half.size);
    status = sharp_coll_comm_init(context, &half, &comm);
    require(!status && half.size <= MAX_RANKS, sharp_coll_strerror(status));
    if (argc > 1 && half.rank == 0)
        finish(sharp_coll_do_barrier_nb(comm, &request), &request);
    use(comm, half.rank, half.size);
    sharp_coll_comm_destroy(comm);
    sharp_coll_finalize(context);
    puts("all right");
    return MPI_Finalize();
}
