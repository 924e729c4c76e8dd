/* Numbers as people write them. Each parser takes the whole string or returns false. */
#ifndef COMMON_NUMBER_H
#define COMMON_NUMBER_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

/* Decimal (a leading 0 is not octal) or 0x hexadecimal, from min to max. */
bool number_parse(const char *text, int64_t min, int64_t max, int64_t *value);
/* One to 16 hexadecimal digits, with or without 0x. */
bool guid_parse(const char *text, uint64_t *guid);
/* TRUE, yes, on, 1 and their opposites, in any case. */
bool boolean_parse(const char *text, bool *value);

/* Writes 2 * count hexadecimal digits and a NUL. */
void hex_format(const unsigned char *bytes, size_t count, char *text);

#define GUID_FORMAT "0x%016" PRIx64
enum {
    GUID_SIZE = 19
};
/* As GUID_FORMAT, for lists of 100,000 where printf would hold up the loop. Returns the text. */
const char *guid_format(uint64_t guid, char text[GUID_SIZE]);

#endif
