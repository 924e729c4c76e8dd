/*
 * The node's NVLink domain. NVML is loaded only in a short-lived child, so that nothing keeps the
 * GPUs or their driver open, and a driver that hangs holds up nothing else.
 */
#ifndef SPANK_FACTS_NVLINK_H
#define SPANK_FACTS_NVLINK_H

#include <stdint.h>
#include <sys/types.h>

/* Start with zero. */
struct nvlink {
    char domain[64]; /* "UUID.CLIQUE", or empty */
    ino_t driver;    /* differs each time that the driver is loaded */
    int64_t next_ms;
    pid_t child;
    int answer_fd;
};

/* Asks NVML if that is due, and waits so long for an answer. A later call takes a late one. */
void nvlink_update(struct nvlink *nvlink, int wait_ms);

#endif
