/* What SHARP_USE_USER_QKEY and SHARP_SR_QUERY_SOURCE are to be on this node. */
#ifndef SPANK_RDMA_POLICY_H
#define SPANK_RDMA_POLICY_H

#include "spank/site.h"

struct rdma_policy {
    bool user_qkey;
    int sr_query_source;
};

/* `driver` is sharp_am's, or "" if that is not known. */
struct rdma_policy rdma_policy_for(const struct site *site, const char *driver);

#endif
