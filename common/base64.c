#include "common/base64.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

json_object *json_new_base64(const void *bytes, size_t count)
{
    unsigned char *text = count > INT32_MAX / 2 ? NULL : malloc(count / 3 * 4 + 5);
    json_object *json =
        text ? json_object_new_string_len((char *)text, EVP_EncodeBlock(text, bytes, (int)count))
             : NULL;

    free(text);
    return json;
}

char *base64_decode(const char *text, size_t *count)
{
    size_t length = strlen(text);
    unsigned char *bytes = length > INT32_MAX ? NULL : malloc(length + 1);
    int decoded = bytes ? EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)length) : -1;

    /* OpenSSL counts the padding as bytes. */
    for (size_t i = 1; i <= 2 && i <= length && text[length - i] == '='; i++)
        decoded--;
    *count = decoded < 0 ? 0 : (size_t)decoded;
    if (decoded < 0) {
        free(bytes);
        return NULL;
    }
    bytes[decoded] = '\0';
    return (char *)bytes;
}
