/* Where sharp_am listens: /PATH, HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. */
#ifndef COMMON_WIRE_ADDRESS_H
#define COMMON_WIRE_ADDRESS_H

#include <stdbool.h>
#include <sys/un.h>

#include "common/error.h"

struct address {
    bool is_unix;
    struct sockaddr_un path;
    char host[256];
    char port[8];
};

int address_parse(const char *text, struct address *address, struct error *error);

#endif
