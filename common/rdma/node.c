#include "common/rdma/node.h"

#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>

/* From the kernel's rdma_netlink.h, whose older copies lack the last. */
enum {
    NLDEV_SYS_GET = (5 << 10) + 6,
    NLDEV_ATTR_PRIVILEGED_QKEY_MODE = 96,
};

bool rdma_node_has_device(void)
{
    DIR *directory = opendir("/dev/infiniband");
    bool found = false;

    if (!directory)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));)
        found = !strncmp(entry->d_name, "uverbs", strlen("uverbs"));
    closedir(directory);
    return found;
}

bool rdma_node_has_adapter(const char *name)
{
    char path[128];

    snprintf(path, sizeof path, "/sys/class/infiniband/%.*s", (int)strcspn(name, ":"), name);
    return access(path, F_OK) == 0;
}

static bool reply_says_allowed(const uint8_t *reply, size_t length)
{
    struct nlmsghdr header;
    struct nlattr attribute;

    memcpy(&header, reply, sizeof header);
    if (header.nlmsg_type != NLDEV_SYS_GET)
        return false;
    for (size_t at = sizeof header; at + sizeof attribute < length;
         at += ((size_t)attribute.nla_len + 3) / 4 * 4) {
        memcpy(&attribute, reply + at, sizeof attribute);
        if (attribute.nla_len < sizeof attribute)
            break;
        if (attribute.nla_type == NLDEV_ATTR_PRIVILEGED_QKEY_MODE)
            return reply[at + sizeof attribute] != 0;
    }
    return false;
}

bool rdma_node_allows_privileged_qkey(void)
{
    struct nlmsghdr request = {sizeof request, NLDEV_SYS_GET, NLM_F_REQUEST, 0, 0};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_RDMA);
    uint8_t reply[1024];

    if (fd < 0)
        return false;
    /* The kernel answers from within the send. */
    ssize_t length =
        send(fd, &request, sizeof request, 0) < 0 ? -1 : recv(fd, reply, sizeof reply, 0);
    close(fd);
    return length >= (ssize_t)sizeof request && reply_says_allowed(reply, (size_t)length);
}
