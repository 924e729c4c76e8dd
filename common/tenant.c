#include "common/tenant.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/number.h"

bool pkey_parse(const char *text, uint16_t *pkey)
{
    int64_t number;

    if (strncasecmp(text, "0x", 2) || !number_parse(text, 0, UINT16_MAX, &number) ||
        !(number & PKEY_DEFAULT))
        return false;
    *pkey = (uint16_t)(number & PKEY_DEFAULT);
    return true;
}

const char *pkey_format(uint16_t pkey, char text[PKEY_TEXT_SIZE])
{
    snprintf(text, PKEY_TEXT_SIZE, "0x%x", (unsigned)(pkey & PKEY_DEFAULT));
    return text;
}

char *tenant_normalise(char *name)
{
    char text[PKEY_TEXT_SIZE];
    uint16_t pkey;

    if (pkey_parse(name, &pkey))
        memcpy(name, text, strlen(pkey_format(pkey, text)) + 1);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

bool tenant_equal(const char *a, const char *b)
{
    uint16_t first, second;

    return pkey_parse(a, &first) ? pkey_parse(b, &second) && first == second : !strcasecmp(a, b);
}
