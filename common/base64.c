/* By the C library's resolver, so that the scheduler plugin need not load libcrypto. */
#include "common/base64.h"

#include <resolv.h>
#include <stdlib.h>
#include <string.h>

json_object *json_new_base64(const void *bytes, size_t count)
{
    size_t size = count / 3 * 4 + 5;
    char *text = size > INT32_MAX ? NULL : malloc(size);

    if (!text)
        return NULL;
    json_object *json = json_object_new_string_len(text, b64_ntop(bytes, count, text, size));
    free(text);
    return json;
}

char *base64_decode(const char *text, size_t *count)
{
    size_t size = strlen(text) + 1;
    unsigned char *bytes = size > INT32_MAX ? NULL : malloc(size);

    *count = 0;
    if (!bytes)
        return NULL;
    int decoded = b64_pton(text, bytes, size);
    if (decoded < 0) {
        explicit_bzero(bytes, size); /* It may hold the beginning of a secret. */
        free(bytes);
        return NULL;
    }
    bytes[decoded] = '\0';
    *count = (size_t)decoded;
    return (char *)bytes;
}
