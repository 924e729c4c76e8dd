#include "common/rdma/service_record.h"

#include <string.h>

#include "common/wire/address.h"

int service_address_read(const void *bytes, size_t count, char address[SERVICE_ADDRESS_SIZE],
                         struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789.-_:[]%";
    const char *text = bytes;

    if (!text || !memchr(text, '\0', count < SERVICE_ADDRESS_SIZE ? count : SERVICE_ADDRESS_SIZE) ||
        text[strspn(text, allowed)] || address_parse(text, &(struct address){0}, NULL) < 0)
        return fail(error, "a service record holds HOST:PORT, in at most %d characters",
                    SERVICE_ADDRESS_SIZE - 1);
    strncpy(address, text, SERVICE_ADDRESS_SIZE - 1);
    address[SERVICE_ADDRESS_SIZE - 1] = '\0';
    return 0;
}
