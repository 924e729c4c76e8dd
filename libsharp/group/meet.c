/*
 * The ranks of a host meet at an abstract socket, named after the group and the Slurm node. Whoever
 * binds it leads. Neither it nor the board has a file, so a crash leaves nothing behind.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/number.h"
#include "libsharp/group/group.h"

enum {
    INTRODUCTION_MS = 5000,
    MEETING_MS = 10000,
};

struct introduction {
    uint32_t magic, rank, ranks;
};

/* With the board's file, unless the status is a failure. */
struct invitation {
    int status, joined_over_rdma;
    unsigned seat, host_ranks, leader_rank, leader_seat;
    struct error failure;
};

union file_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static socklen_t meeting_place(const struct sharp_group *group, const struct sharp_grant *grant,
                               struct sockaddr_un *address)
{
    char text[2 * FRAME_ID_BYTES + sizeof grant->source.host], name[2 * FRAME_ID_BYTES + 1];
    uint8_t digest[FRAME_PROOF_BYTES];

    hex_format(group->id, sizeof group->id, name);
    snprintf(text, sizeof text, "%s%s", name, grant->source.host);
    if (!keyed_digest(grant->source.key, text, strlen(text), digest))
        return 0;
    hex_format(digest, FRAME_ID_BYTES, name);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "slurm-sharp-%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool is_same_user(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static bool await_readable(int fd, int64_t timeout_ms)
{
    int64_t deadline = clock_steady_ms() + timeout_ms, left;

    while ((left = deadline - clock_steady_ms()) > 0)
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, left < INT32_MAX ? (int)left : INT32_MAX) > 0)
            return true;
    return false;
}

/* Returns 0, or the errno. */
static int lead_or_follow(struct sharp_group *group, const struct sockaddr *address,
                          socklen_t length)
{
    struct introduction self = {FRAME_MAGIC, group->info.rank, group->info.ranks};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    if (bind(fd, address, length) == 0 && listen(fd, MAX_HOST_RANKS) == 0) {
        group->leads = true;
        group->listener = fd;
        return 0;
    }
    int problem = errno != EADDRINUSE || connect(fd, address, length) < 0 ? errno
                  : !is_same_user(fd)                                     ? EPERM
                  : send(fd, &self, sizeof self, MSG_NOSIGNAL) < 0        ? errno
                                                                          : 0;
    if (problem)
        close(fd);
    else
        group->mates[group->mate_count++].fd = fd;
    return problem;
}

void meet_begin(struct sharp_group *group, const struct sharp_grant *grant)
{
    int64_t deadline = clock_steady_ms() + MEETING_MS;
    struct sockaddr_un address;
    socklen_t length = meeting_place(group, grant, &address);
    int problem = length ? lead_or_follow(group, (struct sockaddr *)&address, length) : ENOMEM;

    /* The leader may be between its bind and its listen. */
    while ((problem == ECONNREFUSED || problem == EAGAIN) && clock_steady_ms() < deadline) {
        clock_sleep_ms(1);
        problem = lead_or_follow(group, (struct sockaddr *)&address, length);
    }
    if (problem)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "cannot meet this host's other ranks: %s",
                   strerror(problem));
}

void meet_accept(struct sharp_group *group)
{
    int fd = accept4(group->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct introduction other;

    if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "cannot meet this host's other ranks: %s",
                   strerror(errno));
    if (fd < 0)
        return;
    if (!is_same_user(fd) || !await_readable(fd, INTRODUCTION_MS) ||
        recv(fd, &other, sizeof other, 0) != sizeof other || other.magic != FRAME_MAGIC) {
        close(fd);
        return;
    }
    group->mates[group->mate_count++] = (struct mate){.fd = fd, .rank = other.rank};
    if (other.ranks != group->info.ranks)
        group_fail(group, SHARP_ERR_MISMATCH,
                   "one rank says that the group has %u ranks, another %u", group->info.ranks,
                   other.ranks);
    else if (group->mate_count == MAX_HOST_RANKS)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "a host may have at most %d ranks of a group",
                   MAX_HOST_RANKS);
}

static unsigned seat_of(const struct sharp_group *group, unsigned rank)
{
    unsigned seat = group->info.rank < rank;

    for (unsigned i = 0; i < group->mate_count; i++)
        seat += group->mates[i].rank < rank;
    return seat;
}

static void invite(const struct sharp_group *group, const struct mate *mate, int file)
{
    struct invitation invitation = {.status = group->status,
                                    .joined_over_rdma = group->info.joined_over_rdma,
                                    .seat = mate->seat,
                                    .host_ranks = group->info.host_ranks,
                                    .leader_rank = group->info.rank,
                                    .leader_seat = group->seat,
                                    .failure = group->failure};
    union file_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&invitation, sizeof invitation},
                             .msg_iovlen = 1};

    if (file >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.room + CMSG_LEN(0), &file, sizeof file);
    }
    if (mate->fd >= 0)
        sendmsg(mate->fd, &message, MSG_NOSIGNAL);
}

void meet_conclude(struct sharp_group *group)
{
    int file = -1;

    close(group->listener);
    group->listener = -1;
    group->info.host_ranks = group->mate_count + 1;
    group->seat = seat_of(group, group->info.rank);
    if (group->status == SHARP_OK && (file = board_map(group, -1)) < 0)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "cannot make shared memory: %s", strerror(errno));
    if (group->board)
        group->board->lost_rails = group->exchange.lost;
    for (unsigned i = 0; i < group->mate_count; i++) {
        group->mates[i].seat = seat_of(group, group->mates[i].rank);
        invite(group, &group->mates[i], file);
    }
    if (file >= 0)
        close(file);
}

void meet_await_leader(struct sharp_group *group)
{
    struct mate *leader = &group->mates[0];
    struct invitation invitation;
    union file_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&invitation, sizeof invitation},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int file = -1;

    if (!await_readable(leader->fd, group->timeout_ms + MEETING_MS) ||
        recvmsg(leader->fd, &message, MSG_CMSG_CLOEXEC) != sizeof invitation) {
        group_fail(group, SHARP_ERR_PEER, "the rank that was joining for this host has gone");
        return;
    }
    if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&file, control.room + CMSG_LEN(0), sizeof file);
    *leader = (struct mate){leader->fd, invitation.leader_rank, invitation.leader_seat};
    group->seat = invitation.seat;
    group->info.host_ranks = invitation.host_ranks;
    group->info.joined_over_rdma = invitation.joined_over_rdma;
    if (invitation.status != SHARP_OK)
        group_fail(group, invitation.status, "%.1000s", invitation.failure.text);
    else if (file < 0 || board_map(group, file) < 0)
        group_fail(group, SHARP_ERR_NO_RESOURCE, "cannot map shared memory: %s",
                   strerror(file < 0 ? EMFILE : errno));
    if (file >= 0)
        close(file);
}

void meet_part(struct sharp_group *group)
{
    for (struct mate *mate = group->mates; mate < group->mates + group->mate_count; mate++) {
        if (mate->fd >= 0) {
            shutdown(mate->fd, SHUT_RDWR);
            close(mate->fd);
        }
        mate->fd = -1;
    }
}
