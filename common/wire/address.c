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

bool address_next(const char **list, char address[ADDRESS_MAX_TEXT])
{
    const char *at = *list + strspn(*list, ", ");
    size_t length = 0;

    /* A comma in one of a path's directories does not end it. */
    while (at[length] &&
           (at[length] != ',' ||
            (*at == '/' && strcspn(at + length + 1, ",") > strcspn(at + length + 1, ",/") &&
             at[length + 1 + strspn(at + length + 1, " ")] != '/')))
        length++;
    *list = at + length;
    while (length && at[length - 1] == ' ')
        length--;
    snprintf(address, ADDRESS_MAX_TEXT, "%.*s",
             (int)(length < ADDRESS_MAX_TEXT ? length : ADDRESS_MAX_TEXT), at);
    return length > 0;
}

int address_check_list(const char *list, struct error *error)
{
    char address[ADDRESS_MAX_TEXT] = "";

    address_next(&list, address);
    do {
        if (address_parse(address, &(struct address){0}, error) < 0)
            return -1;
    } while (address_next(&list, address));
    return 0;
}
