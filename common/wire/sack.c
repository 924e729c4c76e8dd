#include "common/wire/sack.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/wire/link.h"
#include "common/wire/protocol.h"

enum {
    SACK_VERSION = 40 << 8, /* Slurm 23.11's, the first to have the service */
    SACK_CREATE = 64001,
    SACK_VERIFY = 64002,
    SACK_TIMEOUT_S = 5,
};

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval timeout = {.tv_sec = SACK_TIMEOUT_S};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                   connect(fd, (struct sockaddr *)&address, sizeof address) == 0))
        return fd;
    close(fd);
    return -1;
}

/* Looks where Slurm's own programs do. */
static int connect_to_service(void)
{
    const char *chosen = getenv("SLURM_SACK_SOCKET"), *cluster = getenv("SLURM_CLUSTER_NAME");
    char of_cluster[128];
    const char *paths[] = {of_cluster, "/run/slurm/sack.socket", "/run/slurmctld/sack.socket",
                           "/run/slurmdbd/sack.socket"};
    int fd = -1;

    if (chosen)
        return connect_to(chosen);
    snprintf(of_cluster, sizeof of_cluster, "/run/slurm-%.64s/sack.socket", cluster ? cluster : "");
    for (size_t i = cluster && !strchr(cluster, '/') ? 0 : 1; i < COUNT_OF(paths) && fd < 0; i++)
        fd = connect_to(paths[i]);
    return fd;
}

bool sack_is_offered(void)
{
    int fd = connect_to_service();

    return fd >= 0 && close(fd) == 0;
}

static void put_number(struct buffer *out, size_t number)
{
    uint32_t bytes = htonl((uint32_t)number);

    buffer_append(out, (const char *)&bytes, sizeof bytes);
}

static bool transfer(int fd, char *bytes, size_t count, bool sending)
{
    while (count) {
        ssize_t done = sending ? send(fd, bytes, count, MSG_NOSIGNAL) : recv(fd, bytes, count, 0);
        if (done == 0 || (done < 0 && errno != EINTR))
            return false;
        bytes += done > 0 ? done : 0;
        count -= done > 0 ? (size_t)done : 0;
    }
    return true;
}

/* Returns the connection, with the reply's first number read; or -1. */
static int call_service(uint32_t call, const char *bytes, size_t count, uint32_t *number,
                        struct error *error)
{
    uint16_t version = htons(SACK_VERSION);
    struct buffer request = {0};
    int fd = connect_to_service();

    if (fd < 0)
        return fail(error,
                    "auth/slurm: no sackd, slurmd or slurmctld on this host offers its socket");
    buffer_append(&request, (const char *)&version, sizeof version);
    put_number(&request, (call == SACK_CREATE ? 4 : 3) * sizeof(uint32_t) + count);
    put_number(&request, call);
    if (call == SACK_CREATE)
        put_number(&request, UINT32_MAX); /* any user may verify it */
    put_number(&request, count);
    buffer_append(&request, bytes, count);
    bool answered = !request.failed && transfer(fd, request.data, request.length, true) &&
                    transfer(fd, (char *)number, sizeof *number, false);
    buffer_free(&request);
    *number = ntohl(*number);
    if (answered)
        return fd;
    close(fd);
    return fail(error, call == SACK_CREATE
                           ? "auth/slurm: the service does not sign"
                           : "auth/slurm: the token is refused; do both hosts have one slurm.key, "
                             "and the right time?");
}

json_object *sack_sign(json_object *message, struct error *error)
{
    const char *text = json_text(message);
    uint32_t length = 0;
    int fd =
        text ? call_service(SACK_CREATE, text, strlen(text), &length, error) : fail_memory(error);

    if (fd < 0)
        return NULL;
    char *token = length && length < 4 * PROTOCOL_MAX_REQUEST ? calloc(1, length + 1) : NULL;
    json_object *envelope = NULL;
    if (token && transfer(fd, token, length, false))
        envelope = envelope_new("sack", token, error);
    else
        error_format(error, "auth/slurm: the service gave no token");
    close(fd);
    free(token);
    return envelope;
}

int sack_verify(const char *token, struct error *error)
{
    uint32_t status = 1;
    int fd = call_service(SACK_VERIFY, token, strlen(token) + 1, &status, error);

    if (fd < 0)
        return -1;
    close(fd);
    return status == 0 ? 0 : fail(error, "auth/slurm: the token is refused");
}
