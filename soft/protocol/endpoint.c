#include "soft/protocol/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/wire/address.h"

void endpoint_host(const struct sockaddr *address, socklen_t length, char text[ENDPOINT_TEXT_SIZE])
{
    static const char mapped[] = "::ffff:";

    if (getnameinfo(address, length, text, ENDPOINT_TEXT_SIZE, NULL, 0, NI_NUMERICHOST))
        snprintf(text, ENDPOINT_TEXT_SIZE, "unknown");
    /* An IPv4 host is the same source on an IPv6 socket. */
    if (!strncmp(text, mapped, strlen(mapped)) && strchr(text, '.'))
        memmove(text, text + strlen(mapped), strlen(text) - strlen(mapped) + 1);
}

static bool has_port(const char *text)
{
    const char *colon = strrchr(text, ':');

    return colon && colon > text && (*text == '[' ? colon[-1] == ']' : colon == strchr(text, ':'));
}

static int split(const char *text, struct address *parts, struct error *error)
{
    if (!has_port(text) || address_parse(text, parts, NULL) < 0 || parts->is_unix)
        return fail(error, "\"%.80s\" is not an address: give HOST:PORT or [IPV6]:PORT", text);
    return 0;
}

int endpoint_check(const char *text, struct error *error)
{
    return split(text, &(struct address){0}, error);
}

int endpoint_parse(const char *text, bool resolve, struct endpoint *endpoint, struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_NUMERICSERV | (resolve ? 0 : AI_NUMERICHOST)};
    struct addrinfo *found;
    struct address parts;
    char host[ENDPOINT_TEXT_SIZE];

    if (split(text, &parts, error) < 0)
        return -1;
    int status = getaddrinfo(parts.host, parts.port, &hints, &found);
    if (status)
        return fail(error, "%s: %s", parts.host, gai_strerror(status));
    *endpoint = (struct endpoint){.length = found->ai_addrlen};
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint_host(found->ai_addr, found->ai_addrlen, host);
    snprintf(endpoint->text, sizeof endpoint->text,
             found->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, parts.port);
    freeaddrinfo(found);
    return 0;
}

void stream_tune(int fd)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},  {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 5}, {IPPROTO_TCP, TCP_KEEPINTVL, 2},
        {IPPROTO_TCP, TCP_KEEPCNT, 5},
    };

    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

int endpoint_connect(const struct endpoint *endpoint, int type)
{
    int fd = socket(endpoint->address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    if (type == SOCK_STREAM)
        stream_tune(fd);
    if (connect(fd, (const struct sockaddr *)&endpoint->address, endpoint->length) == 0 ||
        errno == EINPROGRESS)
        return fd;
    int problem = errno;
    close(fd);
    errno = problem;
    return -1;
}
