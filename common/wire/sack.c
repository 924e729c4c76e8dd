#include "common/wire/sack.h"

#include <arpa/inet.h>
#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/json.h"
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
static int connect_to_service(const char *cluster)
{
    const char *chosen = getenv("SLURM_SACK_SOCKET");
    char of_cluster[128];
    const char *paths[] = {of_cluster, "/run/slurm/sack.socket", "/run/slurmctld/sack.socket",
                           "/run/slurmdbd/sack.socket"};
    int fd = -1;

    if (chosen)
        return connect_to(chosen);
    snprintf(of_cluster, sizeof of_cluster, "/run/slurm-%.64s/sack.socket", cluster);
    for (size_t i = *cluster && !strchr(cluster, '/') ? 0 : 1; i < COUNT_OF(paths) && fd < 0; i++)
        fd = connect_to(paths[i]);
    return fd;
}

bool sack_is_offered(const char *cluster)
{
    int fd = connect_to_service(cluster);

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
static int call_service(const char *cluster, uint32_t call, uid_t reader, const char *bytes,
                        size_t count, uint32_t *number, struct error *error)
{
    uint16_t version = htons(SACK_VERSION);
    struct buffer request = {0};
    int fd = connect_to_service(cluster);

    if (fd < 0)
        return fail(error,
                    "auth/slurm: no sackd, slurmd or slurmctld on this host offers its socket");
    buffer_append(&request, (const char *)&version, sizeof version);
    put_number(&request, (call == SACK_CREATE ? 4 : 3) * sizeof(uint32_t) + count);
    put_number(&request, call);
    if (call == SACK_CREATE)
        put_number(&request, reader);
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

char *sack_sign(const char *cluster, const char *text, uid_t reader, struct error *error)
{
    uint32_t length = 0;
    int fd = call_service(cluster, SACK_CREATE, reader, text, strlen(text), &length, error);
    char *token = NULL;

    if (fd < 0)
        return NULL;
    if (length && length < 4 * PROTOCOL_MAX_REQUEST)
        token = calloc(1, length + 1);
    bool is_whole = token && transfer(fd, token, length, false);
    close(fd);
    if (is_whole)
        return token;
    free(token);
    error_format(error, "auth/slurm: the service gave no token");
    return NULL;
}

static int verify(const char *cluster, const char *token, struct error *error)
{
    uint32_t status = 1;
    int fd = call_service(cluster, SACK_VERIFY, 0, token, strlen(token) + 1, &status, error);

    if (fd < 0)
        return -1;
    close(fd);
    return status == 0 ? 0 : fail(error, "auth/slurm: the token is refused");
}

/* A JSON Web Token uses base64's URL alphabet, and no padding. The caller frees the text. */
static char *decode(const char *encoded, size_t length)
{
    struct buffer padded = {0};
    char *text = calloc(1, length + 4);

    buffer_append(&padded, encoded, length);
    for (size_t i = 0; i < padded.length; i++) {
        if (padded.data[i] == '-')
            padded.data[i] = '+';
        if (padded.data[i] == '_')
            padded.data[i] = '/';
    }
    buffer_append(&padded, "===", (4 - length % 4) % 4);
    if (text && b64_pton(buffer_text(&padded), (unsigned char *)text, length + 3) <= 0) {
        free(text);
        text = NULL;
    }
    buffer_free(&padded);
    return text;
}

char *sack_open(const char *cluster, const char *token, uid_t *sender, struct error *error)
{
    const char *dot = strchr(token, '.'); /* the claims lie between the two dots */
    json_object *claims = NULL;
    char *claims_text = NULL, *text = NULL;

    if (verify(cluster, token, error) < 0)
        return NULL;
    if (dot)
        claims_text = decode(dot + 1, strcspn(dot + 1, "."));
    if (claims_text)
        claims = json_parse_request(claims_text, strlen(claims_text), NULL);
    const char *payload = json_get_text(claims, "payload", NULL);
    int64_t uid = json_get_int(claims, "uid", -1);
    if (payload && uid >= 0 && uid < UINT32_MAX)
        text = decode(payload, strlen(payload));
    if (!text)
        error_format(error, "auth/slurm: the token holds no message");
    *sender = (uid_t)uid;
    json_object_put(claims);
    free(claims_text);
    return text;
}
