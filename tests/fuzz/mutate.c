/* Changing bytes at random mostly breaks a line's syntax, so half the changes move words and lines.
 */
#include <ctype.h>

#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t count, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed);

static const char *const telling_words[] = {
    "",     "0",     "1",     "2",          "3",          "-1",
    "255",  "65535", "65536", "2147483647", "4294967295", "9223372036854775807",
    "true", "false", "null",  "off",        "wait",       "required",
    "llt",  "n1",    "\xff",
};

struct span {
    size_t start, length;
};

static bool is_inside(uint8_t byte, bool of_line)
{
    return of_line ? byte != '\n' : isalnum(byte) || byte == '_';
}

/* A line comes with its end. */
static struct span pick(const uint8_t *bytes, size_t count, bool line, unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % count, end;

    while (start > 0 && !is_inside(bytes[start], line))
        start--;
    while (start > 0 && is_inside(bytes[start - 1], line))
        start--;
    for (end = start; end < count && is_inside(bytes[end], line);)
        end++;
    return (struct span){start, end - start + (line && end < count)};
}

/* Values are changed more often than keys, which mostly end in a quotation mark and a colon. */
static struct span pick_value(const uint8_t *bytes, size_t count, unsigned *seed)
{
    struct span word = {0};

    for (int tries = 0; tries < 4; tries++) {
        word = pick(bytes, count, false, seed);
        size_t end = word.start + word.length;
        if (end + 1 >= count || bytes[end + 1] != ':')
            break;
    }
    return word;
}

static size_t replace(uint8_t *bytes, size_t count, size_t room, struct span old, const void *text,
                      size_t length)
{
    uint8_t copy[4096];

    if (length > sizeof copy || count - old.length + length > room)
        return count;
    memcpy(copy, text, length);
    memmove(bytes + old.start + length, bytes + old.start + old.length,
            count - old.start - old.length);
    memcpy(bytes + old.start, copy, length);
    return count - old.length + length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed)
{
    int choice = rand_r(&seed) % 12;

    if (!count || choice >= 6)
        return LLVMFuzzerMutate(bytes, count, room);
    bool lines = choice >= 4;
    struct span from = lines ? pick(bytes, count, true, &seed) : pick_value(bytes, count, &seed);
    struct span to = lines ? pick(bytes, count, true, &seed) : pick_value(bytes, count, &seed);
    const char *word = telling_words[(size_t)rand_r(&seed) % COUNT_OF(telling_words)];
    if (choice < 2)
        return replace(bytes, count, room, to, word, strlen(word));
    if (choice == 5) /* an insertion */
        to.length = 0;
    return replace(bytes, count, room, to, bytes + from.start, from.length);
}
