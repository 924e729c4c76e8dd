/* libibverbs for the node's adapters: devices, ports and memory. The queues are in verbs_queues.c.
 */
#include "tests/nccl/verbs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/nccl/node.h"

enum {
    WIDTH_4X = 2,
    SPEED_HDR = 64,
    SPEED_NDR = 128,
    VENDOR_MELLANOX = 0x2c9
};

static struct ibv_device devices[NODE_MAX_DEVICES];

static int do_nothing(void)
{
    return 0;
}
EXPORT_AS(do_nothing, ibv_fork_init);
EXPORT_AS(do_nothing, ibv_ack_async_event);
EXPORT_AS(do_nothing, ibv_query_qp);
EXPORT_AS(do_nothing, ibv_close_device);
EXPORT_AS(do_nothing, ibv_dealloc_pd);
EXPORT_AS(do_nothing, ibv_destroy_cq);
EXPORT_AS(do_nothing, ibv_destroy_qp);

static int refuse(void)
{
    return EOPNOTSUPP;
}
EXPORT_AS(refuse, ibv_query_ece);
EXPORT_AS(refuse, ibv_set_ece);

static void *refuse_object(void)
{
    errno = EOPNOTSUPP;
    return NULL;
}
EXPORT_AS(refuse_object, ibv_reg_dmabuf_mr);

static int free_object(void *object)
{
    free(object);
    return 0;
}
EXPORT_AS(free_object, ibv_free_device_list);
EXPORT_AS(free_object, ibv_dereg_mr);

static int await_event(void)
{
    for (;;)
        pause();
    return 0;
}
EXPORT_AS(await_event, ibv_get_async_event);

static const char *name_event(void)
{
    return "event";
}
EXPORT_AS(name_event, ibv_event_type_str);

static struct ibv_device **list_devices(int *count)
{
    struct ibv_device **list = verbs_allocate(sizeof *list * (NODE_MAX_DEVICES + 1));

    for (int i = 0; i < node_adapter_count(); i++) {
        list[i] = &devices[i];
        list[i]->node_type = IBV_NODE_CA;
        snprintf(list[i]->name, sizeof list[i]->name, "%s", node_adapter_name(i));
    }
    if (count)
        *count = node_adapter_count();
    return list;
}
EXPORT_AS(list_devices, ibv_get_device_list);

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = verbs_allocate(sizeof *context);

    /* The other ranks write into this process. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    context->device = device;
    context->ops.post_send = verbs_post_send;
    context->ops.post_recv = verbs_post_receive;
    context->ops.poll_cq = verbs_poll;
    return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    *attributes = (struct ibv_device_attr){
        .phys_port_cnt = 1,
        .max_qp = 1 << 17,
        .vendor_id = VENDOR_MELLANOX,
        .sys_image_guid = 0x1000 + (uint64_t)(context->device - devices),
    };
    return 0;
}

/* The caller's structure may be of an older, shorter layout, so only its members are written. */
static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes)
{
    struct node_port own = node_adapter_port((int)(context->device - devices));

    (void)port;
    attributes->state = IBV_PORT_ACTIVE;
    attributes->max_mtu = IBV_MTU_4096;
    attributes->active_mtu = IBV_MTU_4096;
    attributes->gid_tbl_len = 1;
    attributes->pkey_tbl_len = 1;
    attributes->lid = 1;
    attributes->active_width = WIDTH_4X;
    attributes->active_speed = SPEED_NDR;
    if (own.gbps < 400)
        attributes->active_speed = SPEED_HDR;
    attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
    if (own.is_ethernet)
        attributes->link_layer = IBV_LINK_LAYER_ETHERNET;
    return 0;
}
EXPORT_AS(query_port, ibv_query_port);

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
    (void)context;
    (void)port;
    (void)index;
    *gid = (union ibv_gid){.raw = {0xfe, 0x80, [15] = 1}};
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key)
{
    (void)context;
    (void)port;
    (void)index;
    *key = 0xffff;
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *domain = verbs_allocate(sizeof *domain);

    domain->context = context;
    return domain;
}

static struct ibv_mr *register_memory(struct ibv_pd *domain, void *address, size_t size)
{
    struct ibv_mr *region = verbs_allocate(sizeof *region);

    *region = (struct ibv_mr){.context = domain->context,
                              .pd = domain,
                              .addr = address,
                              .length = size,
                              .lkey = 1,
                              .rkey = 1};
    return region;
}
EXPORT_AS(register_memory, ibv_reg_mr);
EXPORT_AS(register_memory, ibv_reg_mr_iova2);

void *verbs_allocate(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        abort();
    return memory;
}
