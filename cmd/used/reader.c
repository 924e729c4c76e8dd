/*
 * Ranks that share a file tear each other's lines, so a log is not cut into lines. It is searched
 * for a few pairs of letters, and wording.c looks at the text around each.
 */
#include "cmd/used/reader.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "cmd/used/wording.h"

enum {
    BLOCK = 192 << 10, /* small enough to stay in the processor's cache between the passes */
    STRETCH = 64 * 64, /* a word of bits for each 64 bytes, and one for those words */
    ESCAPE = 0x1b,
};

typedef unsigned char bytes16 __attribute__((vector_size(16)));
typedef uint64_t words16 __attribute__((vector_size(16)));

struct window {
    char *next; /* the first byte not yet searched; WORDING_BEHIND bytes before it are kept */
    char *end;
    enum {
        IN_TEXT,
        AFTER_ESCAPE,
        IN_SEQUENCE
    } colour;
    char bytes[WORDING_BEHIND + WORDING_AHEAD + BLOCK + WORDING_AHEAD];
};

/*
 * Takes a terminal's control sequences and NUL bytes out of new text, and returns its new end. NFS
 * leaves NULs where two nodes append to one file.
 */
static char *clean(struct window *window, char *text, char *end)
{
    char *out = text;

    while (text < end) {
        if (window->colour == IN_TEXT) {
            *end = '\0';
            size_t plain = (size_t)(strchrnul(text, ESCAPE) - text);
            if (out != text)
                memmove(out, text, plain);
            out += plain;
            text += plain;
            if (text < end && *text++ == ESCAPE)
                window->colour = AFTER_ESCAPE;
        } else if (!*text || (window->colour == IN_SEQUENCE && *text >= ' ' && *text < '@')) {
            text++;
        } else if (window->colour == AFTER_ESCAPE && *text == '[') {
            window->colour = IN_SEQUENCE;
            text++;
        } else {
            text += window->colour == IN_SEQUENCE && *text >= '@';
            window->colour = IN_TEXT;
        }
    }
    return out;
}

/* Marks each of the 16 bytes at which one of WORDING_PAIRS starts. */
static inline words16 find_pairs(const char *at)
{
    bytes16 first, second, found = {0};

    memcpy(&first, at, sizeof first);
    memcpy(&second, at + 1, sizeof second);
#define PAIR(a, b) found |= (bytes16)((first == (a)) & (second == (b)));
    WORDING_PAIRS
#undef PAIR
    return (words16)found;
}

#ifdef __x86_64__
/* The same search at twice the width, which keeps up with grep. Returns where it stopped. */
__attribute__((target("avx2"))) static const char *search_wide(struct evidence *evidence,
                                                               const char *at, const char *end)
{
    typedef unsigned char bytes32 __attribute__((vector_size(32)));

    while (end - at >= STRETCH) {
        /* Without a branch for each pair, the processor has nothing to guess wrong. */
        uint64_t marks[STRETCH / 64], marked = 0;
        for (unsigned i = 0; i < COUNT_OF(marks); i++) {
            marks[i] = 0;
#pragma GCC unroll 2
            for (unsigned half = 0; half < 64; half += sizeof(bytes32)) {
                bytes32 first, second, found = {0};
                memcpy(&first, at + 64 * (size_t)i + half, sizeof first);
                memcpy(&second, at + 64 * (size_t)i + half + 1, sizeof second);
#define PAIR(a, b) found |= (bytes32)((first == (a)) & (second == (b)));
                WORDING_PAIRS
#undef PAIR
                marks[i] |= (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)found) << half;
            }
            marked |= (uint64_t)(marks[i] != 0) << i;
        }
        for (; marked; marked &= marked - 1) {
            size_t i = (size_t)__builtin_ctzll(marked);
            for (uint64_t rest = marks[i]; rest; rest &= rest - 1)
                wording_read(evidence, at + 64 * i + __builtin_ctzll(rest));
        }
        at += STRETCH;
    }
    return at;
}
#endif

static void search(struct evidence *evidence, const char *at, const char *end)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        at = search_wide(evidence, at, end);
#endif
    for (; at < end; at += 2 * sizeof(bytes16)) {
        words16 low = find_pairs(at), high = find_pairs(at + sizeof(bytes16)), any = low | high;
        if (!(any[0] | any[1]))
            continue;
        /* The product gathers the lowest bit of each byte into the top byte. */
        const uint64_t words[] = {low[0], low[1], high[0], high[1]};
        uint32_t marks = 0;
        for (unsigned i = 0; i < COUNT_OF(words); i++)
            marks |= (uint32_t)(((le64toh(words[i]) & UINT64_C(0x0101010101010101)) *
                                 UINT64_C(0x0102040810204080)) >>
                                56)
                     << (8 * i);
        for (; marks && at + __builtin_ctz(marks) < end; marks &= marks - 1)
            wording_read(evidence, at + __builtin_ctz(marks));
    }
}

const char *log_unpacker(const char *bytes, size_t count)
{
    static const struct {
        const char *magic, *program;
    } formats[] = {
        {"\x1f\x8b", "zcat"},
        {"\x28\xb5\x2f\xfd", "zstdcat"},
        {"\xfd\x37zXZ", "xzcat"},
        {"BZh91AY", "bzcat"},
        {"PK\x03\x04", "unzip -p"},
        {"\xff\xfe", "iconv -f UTF-16"},
        {"\xfe\xff", "iconv -f UTF-16"},
    };

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (count >= strlen(formats[i].magic) &&
            !memcmp(bytes, formats[i].magic, strlen(formats[i].magic)))
            return formats[i].program;
    return NULL;
}

/* Moves what is still needed to the window's start, if too little room is left after it. */
static size_t make_room(struct window *window)
{
    const char *limit = window->bytes + sizeof window->bytes - WORDING_AHEAD;

    if (limit - window->end < BLOCK / 4) {
        size_t unsearched = (size_t)(window->end - window->next);
        memmove(window->bytes, window->next - WORDING_BEHIND, WORDING_BEHIND + unsearched);
        window->next = window->bytes + WORDING_BEHIND;
        window->end = window->next + unsearched;
    }
    return (size_t)(limit - window->end);
}

static int read_through(struct evidence *evidence, struct window *window, int fd,
                        struct error *error)
{
    for (bool first = true;; first = false) {
        size_t room = make_room(window);
        ssize_t count = read(fd, window->end, room);
        if (count < 0)
            return fail(error, "cannot read %s: %s", evidence->file, strerror(errno));
        if (!count)
            break;
        const char *program = log_unpacker(window->end, (size_t)count);
        if (first && program)
            return fail(error, "%s is not a text file; run: %s FILE | sharp_cmd used -",
                        evidence->file, program);
        window->end = clean(window, window->end, window->end + count);
        if (window->end - window->next > WORDING_AHEAD) {
            search(evidence, window->next, window->end - WORDING_AHEAD);
            window->next = window->end - WORDING_AHEAD;
        }
    }
    memset(window->end, '\n', WORDING_AHEAD);
    search(evidence, window->next, window->end);
    return 0;
}

int log_read(struct evidence *evidence, int fd, const char *name, struct error *error)
{
    struct window *window = malloc(sizeof *window);

    if (!window)
        return fail_memory(error);
    memset(window->bytes, '\n', WORDING_BEHIND);
    window->next = window->end = window->bytes + WORDING_BEHIND;
    window->colour = IN_TEXT;
    evidence->file = name;
    int result = read_through(evidence, window, fd, error);
    free(window);
    return result;
}
