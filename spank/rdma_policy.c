#include "spank/rdma_policy.h"

struct rdma_policy rdma_policy_for(const struct site *site, const char *driver)
{
    (void)driver;
    return (struct rdma_policy){
        .user_qkey = site->user_qkey == USER_QKEY_YES,
        .sr_query_source = site->sr_query_source == SR_SOURCE_AUTO ? 2 : site->sr_query_source - 1,
    };
}
