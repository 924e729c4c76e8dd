#include "spank/rdma_policy.h"

#include <string.h>

#include "common/rdma/node.h"
#include "common/rdma/service_record.h"

struct rdma_policy rdma_policy_for(const struct site *site, const char *driver)
{
    bool asks_node = site->user_qkey == USER_QKEY_AUTO || site->sr_query_source == SR_SOURCE_AUTO;
    bool restricted = asks_node && rdma_node_has_device() && !rdma_node_allows_privileged_qkey();
    /* Only our own daemon is known to serve its record; NVIDIA's may lack rdma_sr_enable. */
    int source = restricted && !strcmp(driver, "soft") ? RECORD_FROM_DAEMON : RECORD_FROM_EITHER;

    return (struct rdma_policy){
        .user_qkey =
            site->user_qkey == USER_QKEY_AUTO ? restricted : site->user_qkey == USER_QKEY_YES,
        .sr_query_source =
            site->sr_query_source == SR_SOURCE_AUTO ? source : site->sr_query_source - 1,
    };
}
