/* The parts of ud.h that need no rdma-core. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/number.h"
#include "common/rdma/ud.h"

void ud_address_format(const struct ud_address *address, char text[UD_ADDRESS_TEXT_SIZE])
{
    char gid[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, address->gid, gid, sizeof gid);
    snprintf(text, UD_ADDRESS_TEXT_SIZE, "%s/%u/0x%x", gid, address->lid, address->queue_pair);
}

int ud_address_parse(const char *text, struct ud_address *address, struct error *error)
{
    char copy[UD_ADDRESS_TEXT_SIZE], *rest = copy;
    bool fits = snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy;
    const char *gid = strsep(&rest, "/"), *lid_text = strsep(&rest, "/");
    struct ud_address result = {0};
    int64_t lid, queue_pair;

    /* Queue pairs 0 and 1 take the fabric's own management traffic, which ours must never be. */
    if (!fits || !rest || inet_pton(AF_INET6, gid, result.gid) != 1 ||
        !number_parse(lid_text, 0, 0xbfff, &lid) || !number_parse(rest, 2, 0xfffffe, &queue_pair))
        return fail(error, "\"%.80s\" is no queue pair's address: expected GID/LID/QPN", text);
    result.lid = (uint16_t)lid;
    result.queue_pair = (uint32_t)queue_pair;
    *address = result;
    return 0;
}

int ud_read_qkey_choice(bool *user_qkey, struct error *error)
{
    const char *text = getenv("SHARP_USE_USER_QKEY");

    *user_qkey = false;
    if (text && *text && !boolean_parse(text, user_qkey))
        return fail(error, "SHARP_USE_USER_QKEY must be TRUE or FALSE, not \"%.40s\"", text);
    return 0;
}
