/* Where a sharp_an listens, on TCP and UDP alike. */
#ifndef SOFT_PROTOCOL_ENDPOINT_H
#define SOFT_PROTOCOL_ENDPOINT_H

#include <stdbool.h>
#include <sys/socket.h>

#include "common/error.h"

enum {
    ENDPOINT_TEXT_SIZE = 80
};

struct endpoint {
    struct sockaddr_storage address;
    socklen_t length;
    char text[ENDPOINT_TEXT_SIZE]; /* in numbers, with the port */
};

/* Takes HOST:PORT or [IPV6]:PORT. Only with `resolve` may HOST be a name, and the call block. */
int endpoint_parse(const char *text, bool resolve, struct endpoint *endpoint, struct error *error);
/* Only whether it has that form. */
int endpoint_check(const char *text, struct error *error);
/* The host alone, in numbers. */
void endpoint_host(const struct sockaddr *address, socklen_t length, char text[ENDPOINT_TEXT_SIZE]);
/* A socket that does not block, and whose connection may still be under way; -1 with errno set. */
int endpoint_connect(const struct endpoint *endpoint, int type);
/* Sends small frames at once, and notices a peer that has lost power. */
void stream_tune(int fd);

#endif
