/*
 * Our own declarations of what we use of NCCL's profiler interface 4, which NCCL offers from 2.27.
 * Later releases translate their events for it. Interfaces 1 to 3 do not say whether a communicator
 * spans nodes, without which NVLS cannot be judged.
 */
#ifndef LIBSHARP_PROFILER_INTERFACE_H
#define LIBSHARP_PROFILER_INTERFACE_H

#include <stddef.h>
#include <stdint.h>

enum {
    NCCL_SUCCESS = 0,
    NCCL_EVENT_GROUP = 1 << 0,
    NCCL_EVENT_COLLECTIVE = 1 << 1,
};

/* The members after `rank` are valid only for NCCL_EVENT_COLLECTIVE. */
struct nccl_event {
    uint8_t type;
    void *parent;
    int rank;
    uint64_t sequence;
    const char *function;
    const void *input;
    void *output;
    size_t count;
    int root;
    const char *datatype;
    uint8_t channels, warps;
    const char *algorithm, *protocol;
};

struct nccl_profiler {
    const char *name;
    int (*init)(void **context, int *event_mask, const char *communicator, uint64_t hash, int nodes,
                int ranks, int rank, void (*log)(void));
    int (*start_event)(void *context, void **handle, struct nccl_event *event);
    int (*stop_event)(void *handle);
    int (*record_event_state)(void *handle, int state, void *arguments);
    int (*finalize)(void *context);
};

#endif
