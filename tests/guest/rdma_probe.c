/* Drives common/rdma from the shell, for the tests in the guest. */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>

#include "common/number.h"
#include "common/rdma/node.h"
#include "common/rdma/ud.h"
#include "spank/environment.h"

enum {
    ROUND_TRIPS = 100, /* more than there are receive slots */
    PATIENCE_MS = 1000,
};

static int echo(struct ud *ud, struct error *error)
{
    struct ud_message message;
    int result = 0;

    while (result == 0 && poll(&(struct pollfd){ud_fd(ud), POLLIN, 0}, 1, -1) > 0)
        while ((result = ud_receive(ud, &message, 0, error)) > 0)
            if (ud_send(ud, &message.from, message.bytes, message.length, error) < 0)
                return -1;
    return result;
}

/* The peer is GID/QPN: RoCE has no LID. */
static int ping(struct ud *ud, char *peer, struct error *error)
{
    uint8_t bytes[UD_MAX_MESSAGE];
    struct ud_message reply;
    struct ud_address to = {0};
    int64_t queue_pair;

    if (inet_pton(AF_INET6, strsep(&peer, "/"), to.gid) != 1 || !peer ||
        !number_parse(peer, 0, UINT32_MAX, &queue_pair))
        return fail(error, "expected GID/QPN");
    to.queue_pair = (uint32_t)queue_pair;
    for (size_t i = 0; i < ROUND_TRIPS; i++) {
        size_t count = sizeof bytes - 10 * i;
        memset(bytes, (int)i, count);
        int got = ud_send(ud, &to, bytes, count, error) < 0
                      ? -1
                      : ud_receive(ud, &reply, PATIENCE_MS, error);
        if (got <= 0)
            return got < 0 ? -1 : fail(error, "no answer");
        if (reply.length != count || memcmp(reply.bytes, bytes, count) ||
            reply.from.queue_pair != to.queue_pair)
            return fail(error, "answer %zu is wrong", i);
    }
    return printf("%d round trips\n", ROUND_TRIPS) < 0;
}

static int use_queue_pair(char **words, struct error *error)
{
    char gid[INET6_ADDRSTRLEN];
    bool user_qkey;
    struct ud *ud =
        ud_read_qkey_choice(&user_qkey, error) < 0 ? NULL : ud_open(words[1], user_qkey, error);

    if (!ud)
        return -1;
    inet_ntop(AF_INET6, ud_address(ud)->gid, gid, sizeof gid);
    printf("%s %s/%u\n", ud_adapter(ud), gid, ud_address(ud)->queue_pair);
    fflush(stdout);
    int result = !strcmp(words[0], "echo") ? echo(ud, error)
                 : words[2]                ? ping(ud, words[2], error)
                                           : 0;
    ud_close(ud);
    return result;
}

/* What `rdma system set privileged-qkey` sends; Debian 12's iproute2 lacks it. */
static int allow_privileged_qkey(bool allow, struct error *error)
{
    struct {
        struct nlmsghdr header;
        struct nlattr attribute;
        uint8_t value[4];
    } request = {
        {sizeof request, (5 << 10) + 7, NLM_F_REQUEST | NLM_F_ACK, 0, 0}, {5, 96}, {allow}};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply;
    int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
    bool done = send(fd, &request, sizeof request, 0) > 0 &&
                recv(fd, &reply, sizeof reply, 0) > 0 && reply.outcome.error == 0;

    close(fd);
    return done ? 0 : fail(error, "the kernel refused");
}

/* What the plugin would export here with its default settings. */
static int print_policy(const char *driver)
{
    struct site site = {.user_qkey = USER_QKEY_AUTO, .sr_query_source = SR_SOURCE_AUTO};
    struct verdict verdict = {.status = VERDICT_GRANTED};

    snprintf(verdict.driver, sizeof verdict.driver, "%s", driver);
    environment_apply(&process_environment, &site, &(struct words){0}, &verdict,
                      &(struct buffer){0});
    return printf("SHARP_USE_USER_QKEY=%s SHARP_SR_QUERY_SOURCE=%s\n",
                  getenv("SHARP_USE_USER_QKEY"), getenv("SHARP_SR_QUERY_SOURCE")) < 0;
}

static int run(int count, char **words, struct error *error)
{
    if (count == 1 && !strcmp(words[0], "node"))
        return printf("device=%d privileged_qkey=%d\n", rdma_node_has_device(),
                      rdma_node_allows_privileged_qkey()) < 0;
    if (count == 2 && !strcmp(words[0], "policy"))
        return print_policy(words[1]);
    if (count == 2 && !strcmp(words[0], "privileged-qkey"))
        return allow_privileged_qkey(!strcmp(words[1], "on"), error);
    if (count >= 2 && (!strcmp(words[0], "open") || !strcmp(words[0], "echo")))
        return use_queue_pair(words, error);
    return fail(error, "usage: node | policy DRIVER | privileged-qkey on|off | "
                       "open ADAPTER [PEER] | echo ADAPTER");
}

int main(int argc, char **argv)
{
    struct error error;
    int result = run(argc - 1, argv + 1, &error);

    if (result < 0)
        fprintf(stderr, "%s\n", error.text);
    return result != 0;
}
