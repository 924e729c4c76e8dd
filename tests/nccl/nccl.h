/* As much of NCCL's public interface as train needs, so that it compiles without NCCL. */
#ifndef TESTS_NCCL_NCCL_H
#define TESTS_NCCL_NCCL_H

#include <limits.h>
#include <stddef.h>

enum nccl_result {
    NCCL_OK = 0,
    NCCL_SYSTEM_ERROR = 2
};
enum nccl_operation {
    NCCL_SUM = 0,
    NCCL_MAX = 2,
    NCCL_MIN = 3
};
enum {
    NCCL_FLOAT = 7,
    NCCL_UNSET = INT_MIN
};

struct nccl_comm;

struct nccl_id {
    char bytes[128];
};

/* ncclConfig_t as far as collnetEnable, which came with 2.27. NCCL reads `size` bytes of it. */
struct nccl_config {
    size_t size;
    unsigned magic, version;
    int blocking, cluster_size, min_ctas, max_ctas;
    const char *net_name;
    int split_share, traffic_class;
    const char *name;
    int collnet_enable, cta_policy;
};

int ncclGetVersion(int *version);
int ncclGetUniqueId(struct nccl_id *id);
int ncclCommInitRank(struct nccl_comm **comm, int ranks, struct nccl_id id, int rank);
int ncclCommCount(struct nccl_comm *comm, int *ranks);
int ncclCommDestroy(struct nccl_comm *comm);
int ncclAllReduce(const void *in, void *out, size_t count, int type, int operation,
                  struct nccl_comm *comm, void *stream);
int ncclReduceScatter(const void *in, void *out, size_t count, int type, int operation,
                      struct nccl_comm *comm, void *stream);
int ncclAllGather(const void *in, void *out, size_t count, int type, struct nccl_comm *comm,
                  void *stream);

/* Older releases lack these. */
__attribute__((weak)) int ncclCommInitRankConfig(struct nccl_comm **comm, int ranks,
                                                 struct nccl_id id, int rank,
                                                 struct nccl_config *config);
__attribute__((weak)) int ncclCommSplit(struct nccl_comm *parent, int colour, int key,
                                        struct nccl_comm **comm, struct nccl_config *config);

#endif
