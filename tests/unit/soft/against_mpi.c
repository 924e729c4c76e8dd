/* Run under srun --mpi=pmix: libsharp and Open MPI get the same random inputs, and must agree. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "libsharp/include/slurm-sharp/collectives.h"
#include "tests/unit/soft/mpi_common.h"

enum {
    MAX_COUNT = 70001
};

static struct sharp_group *group;
static struct sharp_error error;
static int rank, ranks, compared;
static unsigned short random_state[3];
static double send[MAX_COUNT], ours[MAX_COUNT], theirs[MAX_COUNT], wide[MAX_COUNT];

static void allreduce(size_t count, enum sharp_type type, enum sharp_operation operation)
{
    require(!sharp_allreduce(group, send, ours, count, type, operation, NULL, &error),
            error.message);
    compared++;
}

static void compare_integers(size_t count, enum sharp_type type, MPI_Datatype mpi_type)
{
    MPI_Op operations[] = {MPI_SUM,  MPI_MIN,  MPI_MAX, MPI_BAND, MPI_BOR,
                           MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    size_t size = sharp_type_size(type);

    for (int operation = SHARP_SUM; operation <= SHARP_LXOR; operation++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t value =
                (uint64_t)jrand48(random_state) << 32 ^ (uint64_t)jrand48(random_state);
            value *= value % 5 != 0;
            memcpy((char *)send + i * size, &value, size);
        }
        allreduce(count, type, operation);
        MPI_Allreduce(send, theirs, (int)count, mpi_type, operations[operation], MPI_COMM_WORLD);
        snprintf(error.message, sizeof error.message, "type %d, operation %d, count %zu", type,
                 operation, count);
        require(!memcmp(ours, theirs, count * size), error.message);
    }
}

static double element(const void *values, enum sharp_type type, size_t i)
{
    if (type == SHARP_FLOAT || type == SHARP_DOUBLE)
        return type == SHARP_FLOAT ? ((const float *)values)[i] : ((const double *)values)[i];
    int bits = ((const uint16_t *)values)[i], shift = type == SHARP_HALF ? 10 : 7;
    int exponent = (bits & 0x7fff) >> shift, fraction = bits & ((1 << shift) - 1);
    return (bits >> 15 ? -1 : 1) *
           ldexp(exponent ? fraction + (1 << shift) : fraction,
                 (exponent ? exponent : 1) + 1 - (1 << (14 - shift)) - shift);
}

/* Of a size below 2. */
static void randomise(enum sharp_type type, size_t i)
{
    if (type == SHARP_DOUBLE)
        send[i] = 4 * erand48(random_state) - 2;
    else if (type == SHARP_FLOAT)
        memcpy((char *)send + 4 * i, &(float){(float)(4 * erand48(random_state) - 2)}, 4);
    else
        memcpy(
            (char *)send + 2 * i,
            &(uint16_t){(jrand48(random_state) & 0xbfff) | (type == SHARP_HALF ? 0x3000 : 0x3e00)},
            2);
}

/* Open MPI has no half or bfloat16, so it gets those as doubles. */
static void compare_floats(size_t count, enum sharp_type type, int precision)
{
    MPI_Op operations[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    bool is_float = type == SHARP_FLOAT;

    for (int operation = SHARP_SUM; operation <= SHARP_MAX; operation++) {
        /* Each of the two makes ranks - 1 roundings, of sums below 2 * ranks. */
        double slack = operation == SHARP_SUM ? ldexp(4.0 * ranks * (ranks - 1), -precision) : 0;
        for (size_t i = 0; i < count; i++) {
            randomise(type, i);
            wide[i] = element(send, type, i);
        }
        allreduce(count, type, operation);
        MPI_Allreduce(is_float ? send : wide, theirs, (int)count, is_float ? MPI_FLOAT : MPI_DOUBLE,
                      operations[operation], MPI_COMM_WORLD);
        snprintf(error.message, sizeof error.message, "type %d, operation %d, count %zu", type,
                 operation, count);
        for (size_t i = 0; i < count; i++)
            require(fabs(element(ours, type, i) -
                         element(theirs, is_float ? SHARP_FLOAT : SHARP_DOUBLE, i)) <= slack,
                    error.message);
    }
}

static void compare_the_others(int count)
{
    size_t bytes = (size_t)count * sizeof(int32_t);

    for (int i = 0; i < count * ranks; i++)
        memcpy((char *)send + i * sizeof(int32_t), &(int32_t){(int32_t)jrand48(random_state)}, 4);
    require(!sharp_allgather(group, send, ours, bytes, NULL, &error), error.message);
    MPI_Allgather(send, count, MPI_INT32_T, theirs, count, MPI_INT32_T, MPI_COMM_WORLD);
    require(!memcmp(ours, theirs, bytes * ranks), "allgather");
    require(!sharp_reduce_scatter(group, send, ours, count, SHARP_INT32, SHARP_MAX, NULL, &error),
            error.message);
    MPI_Reduce_scatter_block(send, theirs, count, MPI_INT32_T, MPI_MAX, MPI_COMM_WORLD);
    require(!memcmp(ours, theirs, bytes), "reduce-scatter");
    require(!sharp_reduce(group, send, ours, count, SHARP_INT32, SHARP_MIN, 1, NULL, &error),
            error.message);
    MPI_Reduce(send, theirs, count, MPI_INT32_T, MPI_MIN, 1, MPI_COMM_WORLD);
    require(!memcmp(ours, theirs, bytes), "reduce");
    memcpy(ours, send, bytes);
    require(!sharp_broadcast(group, ours, bytes, ranks - 1, NULL, &error), error.message);
    MPI_Bcast(send, count, MPI_INT32_T, ranks - 1, MPI_COMM_WORLD);
    require(!memcmp(ours, (void *)send, bytes), "broadcast");
    compared += 4;
}

int main(int argc, char **argv)
{
    static const size_t counts[] = {1, 257, MAX_COUNT};
    struct sharp_grant *grant;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    random_state[1] = (unsigned short)(rank + 1);
    require(!sharp_grant_open(NULL, &grant, &error) &&
                !sharp_group_join(grant, NULL, &group, &error),
            error.message);
    require(sharp_group_info(group)->rank == (unsigned)rank, "the ranks are not MPI's");
    MPI_Datatype integers[] = {MPI_INT8_T,  MPI_UINT8_T,  MPI_INT16_T, MPI_UINT16_T,
                               MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        for (int type = SHARP_INT8; type <= SHARP_UINT64; type++)
            compare_integers(counts[i], type, integers[type]);
        compare_floats(counts[i], SHARP_HALF, 11);
        compare_floats(counts[i], SHARP_BFLOAT16, 8);
        compare_floats(counts[i], SHARP_FLOAT, 24);
        compare_floats(counts[i], SHARP_DOUBLE, 53);
        compare_the_others((int)counts[i] / ranks + 1);
    }
    sharp_group_leave(group);
    sharp_grant_close(grant);
    if (rank == 0)
        printf("%d results of %d ranks agree\n", compared, ranks);
    return MPI_Finalize();
}
