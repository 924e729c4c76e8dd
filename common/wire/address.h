/* Where sharp_am listens: /PATH, HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. */
#ifndef COMMON_WIRE_ADDRESS_H
#define COMMON_WIRE_ADDRESS_H

#include <stdbool.h>
#include <sys/un.h>

#include "common/error.h"

enum {
    ADDRESS_MAX_TEXT = 512
};

struct address {
    bool is_unix;
    struct sockaddr_un path;
    char host[256];
    char port[8];
};

int address_parse(const char *text, struct address *address, struct error *error);

/*
 * Where a standby may take over, there are several addresses, with commas between. Copies the first
 * of *list and moves past it; false at the end.
 */
bool address_next(const char **list, char address[ADDRESS_MAX_TEXT]);
int address_check_list(const char *list, struct error *error);

#endif
