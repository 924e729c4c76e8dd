/*
 * The memory in which NCCL's profiler plugin counts one step's collectives on one node. It is a
 * System V segment that slurmstepd holds, so it outlives a killed task, cannot change its size, and
 * needs no path in a container. The job can write all of it, so readers trust none of it.
 */
#ifndef COMMON_TALLY_H
#define COMMON_TALLY_H

#include <stdatomic.h>
#include <stdint.h>

/* Holds the segment's id. */
#define TALLY_VARIABLE "SHARP_GRANT_TALLY"
/* Change it with the layout: a container may have another release's plugin. */
#define TALLY_MAGIC UINT64_C(0x5348415250000001)

struct tally_counts {
    _Atomic uint64_t collectives, bytes;
};

struct tally {
    uint64_t magic;
    char grant[160], key[72];
    _Atomic uint64_t is_loaded;   /* NCCL has made a communicator with the plugin */
    _Atomic uint64_t stood_aside; /* the job has a profiler of its own */
    struct tally_counts sharp, other;
};

#endif
