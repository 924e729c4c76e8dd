/* For the programs that mpicc builds. Without mpicc's flags, as in a linter, Debian's path serves.
 */
#ifndef TESTS_UNIT_SOFT_MPI_COMMON_H
#define TESTS_UNIT_SOFT_MPI_COMMON_H

#if __has_include(<mpi.h>)
#include <mpi.h>
#else
#include <mpi/mpi.h>
#endif
#include <stdio.h>
#include <stdlib.h>

static inline void require(int holds, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", complaint);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

#endif
