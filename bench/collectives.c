/*
 * Run under srun --mpi=pmix by bench/collectives: libsharp's allreduce beside Open MPI's, in the
 * same processes and by turns, so that whatever else the machine does falls on both.
 */
#include <stdbool.h>

#include "libsharp/include/slurm-sharp/collectives.h"
#include "tests/unit/soft/mpi_common.h"

enum {
    TURNS = 21,
    LONG_COUNT = (16 << 20) / sizeof(float),
};

static struct sharp_group *group;
static struct sharp_error error;
static float input[LONG_COUNT], output[LONG_COUNT];
static int rank, ranks;

static void allreduce(bool ours, int count)
{
    if (ours)
        require(!sharp_allreduce(group, input, output, count, SHARP_FLOAT, SHARP_SUM, NULL, &error),
                error.message);
    else
        MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

/* Microseconds a call. Each side starts and ends its turn together, by its own means. */
static double take_turn(bool ours, int count, int calls)
{
    allreduce(ours, 1);
    output[count - 1] = 0;
    double started = MPI_Wtime();
    for (int i = 0; i < calls; i++)
        allreduce(ours, count);
    require(output[count - 1] == (float)ranks, "a sum is wrong");
    allreduce(ours, 1);
    return (MPI_Wtime() - started) * 1e6 / calls;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare(int count, int calls, bool as_bandwidth)
{
    double ours[TURNS], theirs[TURNS], ratios[TURNS], bytes = (double)count * sizeof(float);

    take_turn(true, count, 1);
    take_turn(false, count, 1);
    for (int turn = 0; turn < TURNS; turn++) {
        ours[turn] = take_turn(true, count, calls);
        theirs[turn] = take_turn(false, count, calls);
        if (as_bandwidth) {
            ours[turn] = bytes / ours[turn];
            theirs[turn] = bytes / theirs[turn];
        }
        ratios[turn] = ours[turn] / theirs[turn];
    }
    qsort(ours, TURNS, sizeof *ours, ascending);
    qsort(theirs, TURNS, sizeof *theirs, ascending);
    qsort(ratios, TURNS, sizeof *ratios, ascending);
    if (rank == 0)
        printf("%5d  %-22s %9.1f %9.1f %6.2f  (%.2f to %.2f)\n", ranks,
               as_bandwidth ? "16 MiB bandwidth, MB/s" : "8 B latency, us", ours[TURNS / 2],
               theirs[TURNS / 2], ratios[TURNS / 2], ratios[TURNS / 4], ratios[TURNS * 3 / 4]);
}

int main(int argc, char **argv)
{
    struct sharp_grant *grant;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < LONG_COUNT; i++)
        input[i] = 1;
    require(!sharp_grant_open(NULL, &grant, &error) &&
                !sharp_group_join(grant, NULL, &group, &error),
            error.message);
    compare(2, 200, false);
    compare(LONG_COUNT, 2, true);
    sharp_group_leave(group);
    sharp_grant_close(grant);
    return MPI_Finalize();
}
