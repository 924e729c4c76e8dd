/*
 * The groups that NCCL opens where NVLink joins hosts. It takes a domain for one node, and opens a
 * group for each of that node's first adapters, with one member in each domain.
 */
#ifndef MODEL_ALLOC_NVLINK_H
#define MODEL_ALLOC_NVLINK_H

#include "common/words.h"
#include "model/fabric/fabric.h"

#define NVLINK_NO_GROUP UINT32_MAX

/* Only NCCL merges a domain's hosts, and a job that may run MPI on its trees needs them all. */
bool nvlink_applies(const struct shape *shape);

/* Whether these hosts, given as indexes in the fabric, are all in one domain. */
bool nvlink_joins_all(const struct fabric *fabric, const uint32_t *hosts, uint32_t count);

/*
 * Divides one communicator's hosts, in the order of their ranks, among the groups that it opens on
 * each of `rails` rails. Writes each host's group, or NVLINK_NO_GROUP, and returns the number of
 * groups: 0 within one domain, and 1 if nothing is merged. Returns -1 when out of memory.
 */
int nvlink_divide(const struct fabric *fabric, const uint32_t *hosts, uint32_t count,
                  unsigned rails, uint32_t *group_of);

#endif
