/*
 * A network plugin for NCCL's set-up alone. The network connects to nobody and moves nothing.
 * CollNet joins a group through libsharp, and proves it with one sum.
 */
#include "tests/nccl/net.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libsharp/include/slurm-sharp/collectives.h"
#include "tests/nccl/nccl.h"
#include "tests/nccl/node.h"

enum {
    JOIN_TIMEOUT_MS = 60000,
    NO_TREE = -1,
    MAX_MESSAGE = 1 << 29
};

struct net_link {
    int device;
    struct sharp_group *group;
};

static struct net_properties_v6 devices[NODE_MAX_DEVICES];
static int device_count;
static net_logger *logger;

/* Knows two forms of NCCL_IB_HCA: slurm-sharp's "=mlx5_0:1,mlx5_1:1", and "^roce0" to omit one. */
static bool is_selected(const char *adapter)
{
    const char *list = getenv("NCCL_IB_HCA");
    char port[NODE_NAME_SIZE + 2];

    if (!list)
        return true;
    if (*list == '^')
        return strcmp(list + 1, adapter) != 0;
    snprintf(port, sizeof port, "%s:1", adapter);
    return strstr(list, port) != NULL;
}

static void add_device(int adapter)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "/sys/class/infiniband/%s/device", node_adapter_name(adapter));
    devices[device_count++] = (struct net_properties_v6){
        .name = node_adapter_name(adapter),
        .pci_path = realpath(path, NULL),
        .guid = 0x1000 + (unsigned)adapter,
        .memory_kinds = NET_HOST_MEMORY | NET_GPU_MEMORY,
        .mbps = node_adapter_port(adapter).gbps * 1000,
        .port = 1,
        .max_links = 1 << 17,
        .max_receives = 1,
    };
}

static int start(net_logger *given)
{
    if (logger)
        return NCCL_OK;
    logger = given;
    for (int adapter = 0; adapter < node_adapter_count(); adapter++)
        if (is_selected(node_adapter_name(adapter)))
            add_device(adapter);
    return NCCL_OK;
}

static int start_v12(void **context, uint64_t comm_id, net_logger *given)
{
    (void)comm_id;
    *context = devices;
    return start(given);
}

static int count_devices(int *count)
{
    *count = device_count;
    return NCCL_OK;
}

static int describe(int device, struct net_properties_v6 *properties)
{
    *properties = devices[device];
    return NCCL_OK;
}

static int describe_v12(int device, struct net_properties_v12 *properties)
{
    const struct net_properties_v6 *old = &devices[device];

    *properties = (struct net_properties_v12){
        .name = old->name,
        .pci_path = old->pci_path,
        .guid = old->guid,
        .memory_kinds = old->memory_kinds,
        .mbps = old->mbps,
        .port = old->port,
        .max_links = old->max_links,
        .max_receives = old->max_receives,
        .part_count = 1,
        .parts = {device},
        .max_message = MAX_MESSAGE,
        .max_collective = MAX_MESSAGE,
        .max_requests = 1,
        .rail = NET_NO_ID,
        .plane = NET_NO_ID,
    };
    return NCCL_OK;
}

static int open_link(int device, struct net_link **link)
{
    *link = calloc(1, sizeof **link);
    if (!*link)
        return NCCL_SYSTEM_ERROR;
    (*link)->device = device;
    return NCCL_OK;
}

static int close_link(struct net_link *link)
{
    if (link)
        sharp_group_leave(link->group);
    free(link);
    return NCCL_OK;
}

/* The index of the tree that this adapter is in, or NO_TREE. */
static int find_tree(const char *adapter)
{
    struct sharp_grant *grant = NULL;
    const struct sharp_tree_info *tree;
    char port[NODE_NAME_SIZE + 2];
    int found = NO_TREE;

    snprintf(port, sizeof port, "%s:1", adapter);
    sharp_grant_open(NULL, &grant, NULL);
    for (unsigned i = 0; (tree = sharp_grant_tree(grant, i)); i++)
        if (tree->hca && !strcmp(tree->hca, port))
            found = (int)i;
    sharp_grant_close(grant);
    return found;
}

/* A handle is a text that is unique in the lab. Rank 0's becomes the name of the group. */
static int listen_on(int device, void *handle, struct net_link **listener)
{
    static _Atomic unsigned serial;

    snprintf(handle, NET_HANDLE_SIZE, "nccl %d.%u", getpid(), serial++);
    return open_link(device, listener);
}

/* For CollNet, the text also names the grant and the tree. */
static int listen_for_group(int device, void *handle, struct net_link **listener)
{
    const char *grant = getenv("SHARP_GRANT_ID");
    int status = listen_on(device, handle, listener);
    size_t length = strlen(handle);

    if (!grant)
        grant = "none";
    snprintf((char *)handle + length, NET_HANDLE_SIZE - length, " @%s/%d", grant,
             find_tree(devices[device].name));
    return status;
}

static int listen_for_group_v12(void *context, int device, void *handle, struct net_link **listener)
{
    (void)context;
    return listen_for_group(device, handle, listener);
}

static int connect_to(int device, void *handle, struct net_link **link)
{
    (void)handle;
    return open_link(device, link);
}

static int accept_from(struct net_link *listener, struct net_link **link)
{
    return open_link(listener->device, link);
}

static int register_memory(struct net_link *link, void *data, size_t size, int kind, void **key)
{
    (void)link;
    (void)size;
    (void)kind;
    *key = data;
    return NCCL_OK;
}

/* As a call that starts a transfer, it leaves the request NULL, which tells NCCL to ask again. */
static int do_nothing(void)
{
    return NCCL_OK;
}

static int can_reduce(int type, int operation, int *can)
{
    (void)type;
    *can = operation == NCCL_SUM || operation == NCCL_MIN || operation == NCCL_MAX;
    return NCCL_OK;
}

/* Returns the number of ranks that took part in the sum, or 0 with an error. */
static int join_and_count(const struct sharp_group_options *options, struct sharp_group **group,
                          struct sharp_error *error)
{
    struct sharp_grant *grant = NULL;
    int one = 1, sum = 0;

    if (sharp_grant_open(NULL, &grant, error))
        return 0;
    enum sharp_status status = sharp_group_join(grant, options, group, error);
    sharp_grant_close(grant);
    if (status || sharp_allreduce(*group, &one, &sum, 1, SHARP_INT32, SHARP_SUM, NULL, error))
        return 0;
    return sum;
}

/* sharp_group_join does not know where the other ranks are, and would wait for them in vain. */
static bool share_a_tree(void *handles[], int ranks)
{
    for (int i = 1; i < ranks; i++)
        if (strcmp(strchr(handles[0], '@'), strchr(handles[i], '@')))
            return false;
    return true;
}

static int join(void *handles[], int ranks, int rank, struct net_link *listener,
                struct net_link **link)
{
    const char *adapter = devices[listener->device].name;
    struct sharp_group_options options = {.size = sizeof options,
                                          .rank = (unsigned)rank,
                                          .ranks = (unsigned)ranks,
                                          .name = handles[0],
                                          .hcas = adapter,
                                          .timeout_ms = JOIN_TIMEOUT_MS};
    struct sharp_error error = {"a wrong sum, or no memory"};
    struct sharp_group *group = NULL;

    if (!share_a_tree(handles, ranks)) {
        logger(NET_LOG_WARN, ~0UL, __FILE__, __LINE__,
               "stand-in: no group on %s: no tree joins these ranks' hosts", adapter);
        return NCCL_SYSTEM_ERROR;
    }
    if (join_and_count(&options, &group, &error) != ranks || open_link(listener->device, link)) {
        logger(NET_LOG_WARN, ~0UL, __FILE__, __LINE__, "stand-in: no group on %s: %s", adapter,
               error.message);
        sharp_group_leave(group);
        return NCCL_SYSTEM_ERROR;
    }
    (*link)->group = group;
    logger(NET_LOG_INFO, NET_LOG_INIT, __FILE__, __LINE__, "stand-in: joined %d ranks on %s", ranks,
           adapter);
    return NCCL_OK;
}

const struct net_v6 ncclNetPlugin_v6 = {
    .name = "stand-in",
    .init = start,
    .devices = count_devices,
    .get_properties = describe,
    .listen = listen_on,
    .connect = connect_to,
    .accept = accept_from,
    .reg_mr = register_memory,
    .dereg_mr = do_nothing,
    .isend = do_nothing,
    .irecv = do_nothing,
    .close_send = close_link,
    .close_recv = close_link,
    .close_listen = close_link,
};

/* sharp_cmd used knows NVIDIA's plugin by this name. */
const struct collnet_v6 ncclCollNetPlugin_v6 = {
    .name = "SHARP",
    .init = start,
    .devices = count_devices,
    .get_properties = describe,
    .listen = listen_for_group,
    .connect = join,
    .reduce_support = can_reduce,
    .reg_mr = register_memory,
    .dereg_mr = do_nothing,
    .iallreduce = do_nothing,
    .close_coll = close_link,
    .close_listen = close_link,
};

const struct collnet_v12 ncclCollNetPlugin_v12 = {
    .name = "SHARP",
    .init = start_v12,
    .devices = count_devices,
    .get_properties = describe_v12,
    .listen = listen_for_group_v12,
    .connect = join,
    .reduce_support = can_reduce,
    .reg_mr = register_memory,
    .dereg_mr = do_nothing,
    .iallreduce = do_nothing,
    .iallgather = do_nothing,
    .ireducescatter = do_nothing,
    .close_coll = close_link,
    .close_listen = close_link,
    .finalize = do_nothing,
};
