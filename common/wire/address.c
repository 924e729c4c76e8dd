#include "common/wire/address.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/number.h"
#include "common/wire/protocol.h"

static int parse_path(const char *text, struct address *address, struct error *error)
{
    size_t size = sizeof address->path.sun_path;

    address->is_unix = true;
    address->path.sun_family = AF_UNIX;
    if (snprintf(address->path.sun_path, size, "%s", text) >= (int)size)
        return fail(error, "the socket's path %s is longer than %zu bytes", text, size - 1);
    return 0;
}

int address_parse(const char *text, struct address *address, struct error *error)
{
    const char *host = text, *rest;
    size_t length;
    int64_t port;

    *address = (struct address){.port = PROTOCOL_DEFAULT_PORT};
    if (strchr(text, '/'))
        return parse_path(text, address, error);
    if (*text == '[') {
        length = strcspn(++host, "]");
        rest = host[length] ? host + length + 1 : "]";
    } else {
        bool bare_ipv6 = strchr(text, ':') != strrchr(text, ':');
        length = bare_ipv6 ? strlen(text) : strcspn(text, ":");
        rest = host + length;
    }
    if (length == 0 || length >= sizeof address->host ||
        (*rest && (*rest != ':' || !number_parse(rest + 1, 1, 65535, &port))))
        return fail(error, "\"%.80s\" is not an address: give /PATH, HOST:PORT or [IPV6]:PORT",
                    text);
    memcpy(address->host, host, length);
    if (*rest)
        snprintf(address->port, sizeof address->port, "%d", (int)port);
    return 0;
}
