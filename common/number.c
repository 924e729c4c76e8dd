#include "common/number.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/error.h"

bool number_parse(const char *text, int64_t min, int64_t max, int64_t *value)
{
    const char *digits = text + (*text == '-');
    char *end;

    if (!isdigit((unsigned char)*digits))
        return false;
    errno = 0;
    long long parsed = strtoll(text, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
    if (errno || *end || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

bool guid_parse(const char *text, uint64_t *guid)
{
    if (!strncasecmp(text, "0x", 2))
        text += 2;
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (digits == 0 || digits > 16 || text[digits])
        return false;
    *guid = strtoull(text, NULL, 16);
    return true;
}

bool boolean_parse(const char *text, bool *value)
{
    static const char *const false_then_true[] = {"false", "true", "no", "yes",
                                                  "off",   "on",   "0",  "1"};

    for (size_t i = 0; i < COUNT_OF(false_then_true); i++) {
        if (!strcasecmp(text, false_then_true[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

void hex_format(const unsigned char *bytes, size_t count, char *text)
{
    for (size_t i = 0; i < count; i++) {
        *text++ = "0123456789abcdef"[bytes[i] >> 4];
        *text++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *text = '\0';
}

const char *guid_format(uint64_t guid, char text[GUID_SIZE])
{
    guid = htobe64(guid);
    hex_format((const unsigned char *)&guid, sizeof guid, stpcpy(text, "0x"));
    return text;
}
