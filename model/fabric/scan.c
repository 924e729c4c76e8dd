#include "model/fabric/scan.h"

static char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

bool scan_literal(char **cursor, const char *literal)
{
    char *at = skip_blanks(*cursor);

    for (; *literal; literal++, at++)
        if (*at != *literal)
            return false;
    *cursor = at;
    return true;
}

static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    if ((c | 0x20) >= 'a' && (c | 0x20) <= 'f')
        return (unsigned)((c | 0x20) - 'a' + 10);
    return 16;
}

static bool scan_digits(char **cursor, char *at, unsigned base, int most, uint64_t *value)
{
    uint64_t sum = 0;
    int count = 0;

    for (unsigned digit; (digit = digit_value(at[count])) < base; count++) {
        if (count == most)
            return false;
        sum = sum * base + digit;
    }
    if (!count)
        return false;
    *cursor = at + count;
    *value = sum;
    return true;
}

bool scan_hex(char **cursor, uint64_t *value)
{
    char *at = skip_blanks(*cursor);

    if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    return scan_digits(cursor, at, 16, 16, value);
}

bool scan_decimal(char **cursor, uint64_t *value)
{
    return scan_digits(cursor, skip_blanks(*cursor), 10, 9, value);
}

bool scan_port(char **cursor, int base, uint8_t *port)
{
    char *at = *cursor;
    uint64_t value;

    if (!(base == 16 ? scan_hex(&at, &value) : scan_decimal(&at, &value)) || value > UINT8_MAX)
        return false;
    *cursor = at;
    *port = (uint8_t)value;
    return true;
}
